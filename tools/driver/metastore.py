"""A real Hive Metastore, from Maven, on Derby and a free loopback port."""

import os
import select
import shutil
import socket
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from driver import hadoop, maven
from driver.cache import generated
from driver.hdfs import SUPERUSER
from driver.hive_client import HiveClient
from driver.ports import HOST, reserve_port

VERSION = "4.0.1"
ARTIFACTS = (
    f"org.apache.hive:hive-standalone-metastore-server:{VERSION}",
    *(
        f"org.apache.hadoop:hadoop-{module}:3.3.6"
        for module in ("common", "hdfs", "hdfs-client", "mapreduce-client-core")
    ),
)
LAUNCHER = Path(__file__).with_name("MetastoreServer.java")
DATABASE = "metastore_db"
WAIT_SECONDS = 300
PLAIN, GZIP = "json-0.2", "gzip(json-2.0)"

SETTINGS = {
    "metastore.thrift.bind.host": HOST,
    "metastore.transactional.event.listeners": f"{LAUNCHER.stem}$Listener",
    "metastore.dml.events": "true",
    "metastore.expression.proxy": "org.apache.hadoop.hive.metastore.DefaultPartitionExpressionProxy",
    "metastore.schema.verification": "false",
    "metastore.server.min.threads": 4,
    "metastore.hmshandler.retry.interval": "100ms",
    "metastore.hmshandler.retry.attempts": 50,
}
HADOOP_SETTINGS = {
    f"hadoop.proxyuser.{SUPERUSER}.hosts": "*",
    f"hadoop.proxyuser.{SUPERUSER}.groups": "*",
    "hadoop.security.group.mapping": "org.apache.hadoop.security.NullGroupsMapping",
    "fs.s3a.impl": f"{LAUNCHER.stem}$Buckets",
}
LOG_SETTINGS = """\
rootLogger.level=WARN
rootLogger.appenderRef.console.ref=console
appender.console.type=Console
appender.console.name=console
appender.console.target=SYSTEM_ERR
"""
JAVA_OPTIONS = ("-Xmx1g", "--add-opens=java.base/java.net=ALL-UNNAMED", "-Dderby.locks.deadlockTimeout=1")


def _configure(folder: Path, settings: Mapping[str, object]) -> None:
    hadoop.write_site(folder / "metastore-site.xml", {**SETTINGS, **settings})
    hadoop.write_site(folder / "core-site.xml", HADOOP_SETTINGS)
    (folder / "log4j2.properties").write_text(LOG_SETTINGS)


def _java(folder: Path) -> list[str]:
    # ORC brings a second, shaded Hadoop. In this order Log4j 2 hides the older one.
    found = sorted(Path(maven.class_path(*ARTIFACTS)).parent.glob("*.jar"))
    jars = ":".join(str(jar) for jar in found if not jar.name.startswith("hadoop-client-api"))
    class_path = f"{folder}:{hadoop.compiled(LAUNCHER, jars)}:{jars}"
    options = (f"-Djava.io.tmpdir={folder}", *hadoop.JAVA_OPTIONS, *hadoop.QUICK_START_OPTIONS, *JAVA_OPTIONS)
    return ["java", *options, "-cp", class_path, LAUNCHER.stem]


def _make_database(folder: Path) -> None:
    _configure(folder, {})
    result = subprocess.run(_java(folder), cwd=folder, capture_output=True, text=True)
    if result.returncode != 0:
        raise RuntimeError(f"the metastore's database could not be made:\n{result.stderr[-10_000:]}")


class Metastore:
    """Runs in the empty `folder` until its `with` block ends, or this process does.

    It starts in the background, so that several can start at once: `wait` before using `url`. It lets only the
    HADOOP_USER_NAME of `environment` read its notification log.
    """

    def __init__(self, folder: Path) -> None:
        self.warehouse = folder / "warehouse"
        self.log = folder / "metastore.log"
        self._folder = folder
        self._reservation = reserve_port()
        self.port: int = self._reservation.getsockname()[1]
        self.url = f"hive://{HOST}:{self.port}"
        self._client: HiveClient | None = None
        shutil.copytree(generated(f"metastore-{VERSION}", _make_database) / DATABASE, folder / DATABASE)
        _configure(folder, {"metastore.warehouse.dir": self.warehouse.as_uri()})
        self.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        self._reservation.close()

    @staticmethod
    def environment() -> dict[str, str]:
        return {"HADOOP_USER_NAME": SUPERUSER}

    @property
    def client(self) -> HiveClient:
        """For one thread. It waits for the metastore to start."""
        self._client = self._client or self.connect()
        return self._client

    def connect(self) -> HiveClient:
        self.wait()
        return HiveClient(HOST, self.port, SUPERUSER)

    def start(self) -> None:
        """After `kill`, on the same port and with the same tables."""
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [*_java(self._folder), str(self.port)],
                cwd=self._folder,
                env={name: value for name, value in os.environ.items() if name != "HADOOP_USER_NAME"}
                | {"LC_ALL": "C.UTF-8"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )

    def wait(self) -> None:
        deadline = time.monotonic() + WAIT_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex((HOST, self.port)) == 0:
                    return
            time.sleep(0.05)
        raise RuntimeError(f"the metastore did not start:\n{self.log.read_text()[-10_000:]}")

    def kill(self) -> None:
        if self._client:
            self._client.close()
            self._client = None
        if self.process.returncode is None:
            self.process.kill()
            self.process.communicate()

    def expire_events(self) -> None:
        """Empties the notification log, as the metastore does with events that are a day old."""
        self._command("expire", -3600)

    def set_message_format(self, name: str) -> None:
        """PLAIN or GZIP, which is the default."""
        self._command("format", name)

    def _command(self, *words: object) -> None:
        assert self.process.stdin and self.process.stdout
        self.wait()
        print(*words, sep="\t", file=self.process.stdin, flush=True)
        ready, _, _ = select.select([self.process.stdout], [], [], WAIT_SECONDS)
        if not ready or self.process.stdout.readline() != "done\n":
            raise RuntimeError(f"the metastore did not answer {words[0]}:\n{self.log.read_text()[-10_000:]}")
