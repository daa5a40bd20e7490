"""TPC-H in a cluster whose servers all run on this machine."""

import contextlib
import statistics
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.copying.frame import scratch
from bench.engines import Fulmar, Table
from bench.measure import STORES, Options, load, say
from bench.tpch import tables_of
from driver import binary
from driver.cluster import ALL_BUT_DATA, Cluster, Node, new_catalog
from driver.postgresql import PostgreSql
from driver.reference import Row, same_row
from driver.server import Connection, Server

ONE_THREAD = ("--threads", "1", "--memory", "4GB")
BUCKETS = {"lineitem": "hash(l_orderkey) % 32", "orders": "hash(o_orderkey) % 32"}

# The stores that this run has loaded.
_loaded: set[Path] = set()


class BucketedFulmar(Fulmar):
    def load_arguments(self, table: Table) -> list[binary.Argument]:
        layout = ["--partition-by", BUCKETS[table.name]] if table.name in BUCKETS else []
        return [*super().load_arguments(table), *layout]


def tpch_folder(options: Options, is_bucketed: bool = False) -> Path:
    """A data folder with the tables sorted as in the TPC-H benchmark, and perhaps with two of them in buckets."""
    kind, name = (BucketedFulmar, "fulmar-bucketed") if is_bucketed else (Fulmar, "fulmar")
    folder = STORES / f"tpch-{options.scale:g}" / name
    load(kind(folder, options.threads), tables_of(options.scale), options.reuse or folder in _loaded)
    _loaded.add(folder)
    return folder


@contextlib.contextmanager
def migrated(
    data: Path, storage: str | None = None, env: Mapping[str, str] | None = None
) -> Iterator[tuple[Cluster, Node]]:
    """A cluster with a copy of `data`, by default in a shared folder, and its root. It has no data server yet."""
    with scratch() as folder, PostgreSql(folder, {}) as postgresql:
        catalog, storage = new_catalog(postgresql), storage or str(folder / "storage")
        say(f"migrating {data} to {storage}")
        binary.run("migrate", "--data", data, "--catalog", catalog, "--storage", storage, env=env, timeout_seconds=None)
        with Cluster(folder, catalog, storage, env=env or {}) as cluster:
            yield cluster, cluster.start("root", ALL_BUT_DATA)


def connect(server: Server) -> Connection:
    return server.connect(prepare_threshold=None)


@dataclass(frozen=True)
class Cost:
    rows: Sequence[Row]
    seconds: float
    # For each server that was watched.
    cpu_seconds: Sequence[float]


def cost_of(connection: Connection, sql: str, servers: Sequence[Server], runs: int) -> Cost:
    """After one run that warms the caches: the median time, and the mean CPU time."""
    rows = connection.execute(sql).fetchall()
    before = [server.cpu_seconds for server in servers]
    times = [seconds_of(connection, sql) for _ in range(runs)]
    used = [(server.cpu_seconds - start) / runs for server, start in zip(servers, before, strict=True)]
    return Cost(rows, statistics.median(times), used)


def seconds_of(connection: Connection, sql: str) -> float:
    start = time.perf_counter()
    connection.execute(sql).fetchall()
    return time.perf_counter() - start


def require_same(name: str, rows: Sequence[Row], right: Sequence[Row]) -> None:
    if len(rows) != len(right) or not all(map(same_row, rows, right)):
        sys.exit(f"bench: the answers to {name} differ")
