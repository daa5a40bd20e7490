"""Small Hive partitions on HDFS, beside one DistCp job for each."""

import contextlib
import itertools
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.copying.frame import FULMAR, fulmar_copy, run, scratch
from bench.copying.hdfs import SETTINGS, SMALL_FILE_BYTES
from bench.measure import Options, say
from bench.report import Target, at_least, print_table
from driver import binary
from driver.distcp import HadoopDistCp
from driver.hdfs import HdfsCluster
from driver.hive_client import HiveClient
from driver.metastore import Metastore

NEW_JVM = "a DistCp job each"
WARM_JVM = "a DistCp job each, in a JVM that stays up"
FILES_ALONE = "the files alone, by `fulmar copy`"
METASTORES_ALONE = "the metastores' calls alone"
PARTITIONS_AT_ONCE = 250
# DistCp's rate does not depend on the number of jobs, so each of its workers runs only this many.
NEW_JVM_JOBS = 2
WARM_JVM_JOBS = 15


class Lake:
    """Tables of one file for each partition, all at the source, and the means to copy them."""

    def __init__(self, folder: Path, cluster: HdfsCluster, source: Metastore, target: Metastore) -> None:
        self.folder, self.cluster, self.source, self.target = folder, cluster, source, target
        self.root = f"hdfs://{cluster.rpc_addresses[0]}"
        self.environment = cluster.environment()
        self._numbers = itertools.count()
        source.client.create_database("lake", f"{self.root}/source")
        target.client.create_database("lake", f"{self.root}/target")

    def create(self, client: HiveClient) -> str:
        table = f"t{next(self._numbers)}"
        client.create_table(f"lake.{table}", {"line": "string"}, {"hour": "int"})
        return table

    def load(self, partitions: int) -> str:
        table = self.create(self.source.client)
        tree = self.folder / table
        for hour in range(partitions):
            (tree / f"hour={hour}").mkdir(parents=True)
            (tree / f"hour={hour}/part-0").write_bytes(content(hour))
        fulmar_copy(tree, f"{self.root}/source/{table}", env=self.environment)
        for hours in itertools.batched(range(partitions), PARTITIONS_AT_ONCE):
            self.source.client.add_partitions(f"lake.{table}", [([str(hour)], None) for hour in hours])
        return table

    def check(self, table: str, partitions: int, tool: str) -> None:
        folders = {int(each.values[0]): each.sd.location for each in self.target.client.partitions(f"lake.{table}")}
        is_whole = sorted(folders) == list(range(partitions)) and all(
            folder.startswith(f"{self.root}/target/") and self.cluster.read(f"{folder}/part-0") == content(hour)
            for hour, folder in folders.items()
        )
        if not is_whole:
            sys.exit(f"bench: {tool}'s copy of a table differs from its source")

    def replicate(self, table: str) -> float:
        ends = ["--from", self.source.url, "--to", self.target.url, "--tables", f"lake.{table}"]
        roots = ["--from-root", f"{self.root}/source", "--to-root", f"{self.root}/target"]
        command = binary.command("replicate", *ends, *roots, "--state", self.folder / f"state-{table}", "--once")
        return run(command, env=self.environment).seconds

    def register(self, clients: Sequence[HiveClient], table: str, new_table: str, hours: Sequence[int]) -> None:
        """Reads these partitions from the source's metastore, and adds them to a table of the target's."""
        source, target = clients
        partitions = source.thrift.get_partitions_by_names("lake", table, [f"hour={hour}" for hour in hours])
        for partition in partitions:
            partition.tableName = new_table
            partition.sd.location = f"{self.root}/target/{new_table}/hour={partition.values[0]}"
        target.thrift.add_partitions(partitions)

    def start_distcp(self) -> HadoopDistCp:
        return HadoopDistCp(Path(tempfile.mkdtemp(dir=self.folder)), self.environment)

    def distcp_rate(self, table: str, jvms: Sequence[HadoopDistCp | None], jobs_each: int) -> float:
        """Each worker copies and registers one partition at a time, in its JVM or else in a new one."""
        new_table = self.create(self.target.client)

        def work(worker: int) -> None:
            clients = [self.source.connect(), self.target.connect()]
            for hour in range(worker * jobs_each, (worker + 1) * jobs_each):
                paths = f"{self.root}/source/{table}/hour={hour}", f"{self.root}/target/{new_table}/hour={hour}"
                with contextlib.ExitStack() as stack:
                    distcp = jvms[worker] or stack.enter_context(self.start_distcp())
                    if distcp.run("-direct", "-m", 1, *paths).exit_code != 0:
                        sys.exit(f"bench: DistCp failed:\n{distcp.log.read_text()[-3000:]}")
                self.register(clients, table, new_table, [hour])

        seconds = timed(work, range(len(jvms)), len(jvms))
        self.check(new_table, len(jvms) * jobs_each, "DistCp")
        return len(jvms) * jobs_each / seconds

    def metastore_rate(self, table: str, partitions: int, threads: int) -> float:
        """For partitions whose folders are there already."""
        new_table = self.create(self.target.client)
        fulmar_copy(f"{self.root}/source/{table}", f"{self.root}/target/{new_table}", env=self.environment)

        def work(hours: Sequence[int]) -> None:
            self.register([self.source.connect(), self.target.connect()], table, new_table, hours)

        return partitions / timed(work, list(itertools.batched(range(partitions), PARTITIONS_AT_ONCE)), threads)


def content(hour: int) -> bytes:
    return f"{hour}\n".encode().rjust(SMALL_FILE_BYTES)


def timed[Item](work: Callable[[Item], None], items: Sequence[Item], threads: int) -> float:
    start = time.perf_counter()
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, items))
    return time.perf_counter() - start


def run_small_partitions(options: Options) -> list[Target]:
    partitions = max(options.partitions, options.threads * WARM_JVM_JOBS)
    with scratch() as folder, contextlib.ExitStack() as stack:
        source, target = (stack.enter_context(Metastore(Path(tempfile.mkdtemp(dir=folder)))) for _ in range(2))
        lake = Lake(
            folder, stack.enter_context(HdfsCluster(folder, full_speed=True, settings=SETTINGS)), source, target
        )
        say(f"writing {partitions:,} partitions to HDFS")
        table = lake.load(partitions)
        say("copying them")
        lake.replicate(lake.load(options.threads * WARM_JVM_JOBS))
        rates = _measure(lake, table, partitions, options.threads)
    print_table(
        [["Partitions of one 4 KB file", "A second"], *([name, f"{rate:,.1f}"] for name, rate in rates.items())]
    )
    limit = "the metastores are" if rates[METASTORES_ALONE] < rates[FILES_ALONE] else "HDFS, and not the metastore, is"
    print(f"\nHere {limit} the limit.")
    return [
        at_least(f"{partitions:,} small Hive partitions", rates[FULMAR] / rates[peer], f"times {peer}", 20)
        for peer in (NEW_JVM, WARM_JVM)
    ]


def _measure(lake: Lake, table: str, partitions: int, threads: int) -> dict[str, float]:
    copied = fulmar_copy(f"{lake.root}/source/{table}", lake.cluster.fresh_url(), env=lake.environment)
    parts = {
        FILES_ALONE: partitions / copied.seconds,
        METASTORES_ALONE: lake.metastore_rate(table, partitions, threads),
    }
    rates = {FULMAR: partitions / lake.replicate(table)}
    lake.check(table, partitions, FULMAR)
    rates[NEW_JVM] = lake.distcp_rate(table, [None] * threads, NEW_JVM_JOBS)
    with contextlib.ExitStack() as stack:
        jvms = [stack.enter_context(lake.start_distcp()) for _ in range(threads)]
        lake.distcp_rate(table, jvms, WARM_JVM_JOBS // 3)
        rates[WARM_JVM] = lake.distcp_rate(table, jvms, WARM_JVM_JOBS)
    return rates | parts
