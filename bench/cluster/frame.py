"""TPC-H in a cluster whose servers all run on this machine."""

import contextlib
import statistics
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.copying.frame import scratch
from bench.engines import Fulmar
from bench.measure import STORES, Options, load, say
from bench.tpch import tables_of
from driver import binary
from driver.cluster import ALL_BUT_DATA, Cluster, Node, new_catalog
from driver.postgresql import PostgreSql
from driver.reference import Row, same_row
from driver.server import Connection, Server

# A connection, and the servers whose CPU time is wanted.
type System = tuple[Connection, Sequence[Server]]

ONE_THREAD = ("--threads", "1", "--memory", "4GB")

# The stores that this run has loaded.
_loaded: set[Path] = set()


def tpch_folder(options: Options) -> Path:
    """The data folder of the TPC-H benchmark."""
    folder = STORES / f"tpch-{options.scale:g}" / "fulmar"
    load(Fulmar(folder, options.threads), tables_of(options.scale), options.reuse or folder in _loaded)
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


def costs_of(sql: str, systems: Sequence[System], runs: int) -> list[Cost]:
    """For each system, after one run that warms the caches, the medians of the others.

    The systems take turns, so that a change in the machine's speed affects all alike.
    """
    answers = [connection.execute(sql).fetchall() for connection, _ in systems]
    rounds = [[_figures(sql, *system) for system in systems] for _ in range(runs)]
    costs = []
    for rows, figures in zip(answers, zip(*rounds, strict=True), strict=True):
        require_same(sql, rows, answers[0])
        seconds, *cpu_seconds = map(statistics.median, zip(*figures, strict=True))
        costs.append(Cost(rows, seconds, cpu_seconds))
    return costs


def _figures(sql: str, connection: Connection, servers: Sequence[Server]) -> list[float]:
    before = [server.cpu_seconds for server in servers]
    seconds = seconds_of(connection, sql)
    return [seconds, *(server.cpu_seconds - start for server, start in zip(servers, before, strict=True))]


def seconds_of(connection: Connection, sql: str) -> float:
    start = time.perf_counter()
    connection.execute(sql).fetchall()
    return time.perf_counter() - start


def require_same(sql: str, rows: Sequence[Row], right: Sequence[Row]) -> None:
    if len(rows) != len(right) or not all(map(same_row, rows, right)):
        sys.exit(f"bench: the answers to this query differ: {sql}")
