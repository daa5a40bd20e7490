"""A real HDFS, from Hadoop's minicluster, on free loopback ports."""

import itertools
import os
import select
import subprocess
import tempfile
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from driver import hadoop
from driver.ports import HOST
from driver.webhdfs import WAIT_SECONDS, WebHdfs, path_of

NAME_SERVICE = "lake"
SUPERUSER = "hdfs"
LAUNCHER = Path(__file__).with_name("HdfsCluster.java")

CLIENT_SETTINGS = {
    "dfs.nameservices": NAME_SERVICE,
    f"dfs.ha.namenodes.{NAME_SERVICE}": "nn0,nn1",
    f"dfs.client.failover.proxy.provider.{NAME_SERVICE}": (
        "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider"
    ),
    "dfs.replication": 1,
}
SERVER_SETTINGS = {
    "fs.defaultFS": f"hdfs://{NAME_SERVICE}",
    "dfs.namenode.fs-limits.min-block-size": 512,
    "dfs.namenode.resource.du.reserved": 0,
    "dfs.namenode.redundancy.considerLoad": "false",
    "dfs.datanode.scan.period.hours": -1,
    "dfs.webhdfs.rest-csrf.enabled": "true",
    "dfs.webhdfs.rest-csrf.browser-useragents-regex": "^(?!Java).*",
    # The machine's own groups stay out of it.
    "hadoop.security.group.mapping": "org.apache.hadoop.security.NullGroupsMapping",
}
QUICK_CLIENT_SETTINGS = {
    "dfs.blocksize": 1 << 20,
    "dfs.client.block.write.locateFollowingBlock.initial.delay.ms": 5,
    "dfs.client.block.write.locateFollowingBlock.retries": 15,
    "dfs.client.failover.sleep.base.millis": 20,
}
QUICK_SERVER_SETTINGS = {
    "driver.sync": "false",
    # As many as the smallest erasure code needs.
    "driver.datanodes": 3,
    "dfs.namenode.ec.system.default.policy": "XOR-2-1-1024k",
    "dfs.ls.limit": 50,
    "dfs.heartbeat.interval": "1s",
}


def _environment(configuration: Path) -> dict[str, str]:
    return {"HADOOP_CONF_DIR": str(configuration), "HADOOP_USER_NAME": SUPERUSER}


class HdfsCluster(WebHdfs):
    """Runs in the empty `folder` until its `with` block ends, or this process does, and is a client of itself.

    Two NameNodes stand behind `url`, and `configuration` is a HADOOP_CONF_DIR for it. For tests it has three
    DataNodes, blocks of 1 MiB and listings in pages of 50, and syncs nothing. With `full_speed`, for benchmarks, it
    has one DataNode, Hadoop's defaults and Java's optimising compiler. `settings` are for servers and clients alike.
    """

    url = f"hdfs://{NAME_SERVICE}"

    def __init__(
        self,
        folder: Path,
        full_speed: bool = False,
        settings: Mapping[str, object] | None = None,
        java_options: tuple[str, ...] = (),
    ) -> None:
        self._folder = folder
        self._log = folder / "hdfs.log"
        self._settings = {**CLIENT_SETTINGS, **({} if full_speed else QUICK_CLIENT_SETTINGS), **(settings or {})}
        servers = {**SERVER_SETTINGS, **({} if full_speed else QUICK_SERVER_SETTINGS), **self._settings}
        self._start(servers, (*(() if full_speed else hadoop.QUICK_START_OPTIONS), *java_options))
        ports = [self.command("ports", node).split() for node in range(2)]
        self.rpc_addresses, self.http_addresses, self.https_addresses = (
            [f"{HOST}:{port}" for port in kind] for kind in zip(*ports, strict=True)
        )
        super().__init__(self.http_addresses[0], SUPERUSER)
        self.configuration = self._write_configuration({}, self.rpc_addresses, self.http_addresses)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.communicate()

    def fresh_url(self) -> str:
        """A folder that doesn't exist yet."""
        return f"{self.url}/{uuid.uuid4().hex[:12]}"

    def environment(self, *addresses: str | None) -> dict[str, str]:
        """For Fulmar and for Hadoop's programs.

        `addresses`, such as a proxy's, stand in for the NameNodes' HTTP addresses, and all then goes through WebHDFS.
        """
        if given := [address for address in addresses if address]:
            return self.configured({"fulmar.hdfs.native": "false"}, http_addresses=given)
        return _environment(self.configuration)

    def configured(
        self,
        settings: Mapping[str, object] | None = None,
        rpc_addresses: Sequence[str] = (),
        http_addresses: Sequence[str] = (),
    ) -> dict[str, str]:
        """An environment with further settings, or with other addresses for the NameNodes."""
        addresses = (rpc_addresses or self.rpc_addresses, http_addresses or self.http_addresses)
        return _environment(self._write_configuration(settings or {}, *addresses))

    def data_node_addresses(self) -> list[str]:
        """Their ports for data."""
        return self.command("data-nodes").split()

    def stop_data_node(self, address: str) -> None:
        """For good. The NameNode is not told."""
        self.command("stop-data-node", address)

    def make_encryption_zone(self, url: str) -> None:
        """Needs hadoop.security.key.provider.path."""
        self.make_folder(url)
        self.command("zone", path_of(url))

    def activate(self, node: int) -> None:
        """Fails over to NameNode 0 or 1. Tests leave the first one active."""
        self.command("activate", node)
        self.address = self.http_addresses[node]

    def set_safe_mode(self, on: bool) -> None:
        self.command("safe-mode", "ENTER" if on else "LEAVE")

    def write_natively(self, url: str, content: bytes, block_bytes: int, checksum: str, chunk_bytes: int) -> None:
        """Writes with a checksum, CRC32 or CRC32C, for each `chunk_bytes`, which WebHDFS can't ask for."""
        with tempfile.NamedTemporaryFile(dir=self._folder) as source:
            Path(source.name).write_bytes(content)
            self.command("create", path_of(url), source.name, block_bytes, checksum, chunk_bytes)

    @contextmanager
    def holding_open(self, url: str) -> Iterator[None]:
        """Appends some bytes to a file, which readers can see but the NameNode does not yet count."""
        self.command("open", path_of(url))
        try:
            yield
        finally:
            self.command("close")

    def command(self, *words: object) -> str:
        """Asks HdfsCluster.java."""
        assert self.process.stdin and self.process.stdout
        print(*words, sep="\t", file=self.process.stdin, flush=True)
        ready, _, _ = select.select([self.process.stdout], [], [], WAIT_SECONDS)
        if not ready or not (answer := self.process.stdout.readline()):
            self.process.kill()
            raise RuntimeError(f"HDFS did not answer {words[0]}:\n{self._log.read_text()[-10_000:]}")
        return str(answer).strip()

    def _start(self, settings: Mapping[str, object], java_options: tuple[str, ...]) -> None:
        hadoop.write_site(self._folder / "servers.xml", settings)
        (self._folder / "log4j.properties").write_text(hadoop.LOG_SETTINGS)
        class_path = f"{self._folder}:{hadoop.compiled(LAUNCHER)}:{hadoop.class_path()}"
        options = ["-Xmx2g", f"-Djava.io.tmpdir={self._folder}", *hadoop.JAVA_OPTIONS, *java_options]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                ["java", *options, "-cp", class_path, LAUNCHER.stem, "servers.xml", self._folder / "data"],
                cwd=self._folder,
                env=os.environ | {"HADOOP_USER_NAME": SUPERUSER},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )

    def _write_configuration(self, more: Mapping[str, object], rpc: Sequence[str], http: Sequence[str]) -> Path:
        folder = Path(tempfile.mkdtemp(prefix="conf-", dir=self._folder))
        settings = {**self._settings, **more}
        addresses = {"rpc": rpc, "http": [*http, *http], "https": self.https_addresses}
        for kind, node in itertools.product(addresses, range(2)):
            settings[f"dfs.namenode.{kind}-address.{NAME_SERVICE}.nn{node}"] = addresses[kind][node]
        core = {name: value for name, value in settings.items() if not name.startswith("dfs.")}
        hadoop.write_site(folder / "core-site.xml", {"fs.defaultFS": self.url} | core)
        hadoop.write_site(folder / "hdfs-site.xml", {name: settings[name] for name in settings if name not in core})
        (folder / "log4j.properties").write_text(hadoop.LOG_SETTINGS)
        return folder
