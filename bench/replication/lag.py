"""How long an acknowledged commit takes to show on the replica."""

import contextlib
import itertools
import math
import queue
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from bench.copying.frame import scratch
from bench.measure import Options, say
from bench.replication.frame import LARGE_TABLE, catch_up, ends, large_source, verify
from bench.report import Target, at_most, print_table
from driver.link import Link
from driver.regions import Replicator
from driver.server import Server

TABLES = 100
COMMITS_A_SECOND = 100
# Long enough for every table to be flushed meanwhile.
DURATION_FACTOR = 14
DELAY_SECONDS = 0.05
POLL_SECONDS = 0.001

type Commit = tuple[int, float]


def run_alone(options: Options) -> list[Target]:
    with scratch() as folder, Server(folder / "source") as source, Server(folder / "target") as target:
        _create_tables(source)
        catch_up(folder, source, target)
        with Replicator(folder, *ends(source.http_port, target.http_port)):
            end = time.monotonic() + DURATION_FACTOR * options.seconds
            lags = _measure(source, target, lambda: time.monotonic() < end)
        verify(source, target)
    _print({"alone": lags})
    return [
        at_most("lag of 100 commits a second: p99", _quantile(lags, 0.99), "s", 1),
        at_most("lag of 100 commits a second: p99.9", _quantile(lags, 0.999), "s", 2),
    ]


def run_beside_backfill(options: Options) -> list[Target]:
    size = f"{options.backfill_gigabytes:g} GB"
    with large_source(options) as source:
        lags = {
            f"beside {size} through the servers": _beside_backfill(source, 0, "--relay"),
            f"beside {size} from store to store, 50 ms each way": _beside_backfill(source, DELAY_SECONDS),
        }
    _print(lags)
    return [at_most(f"lag {name}: p99", _quantile(each, 0.99), "s", 3) for name, each in lags.items()]


def _beside_backfill(source: Server, delay_seconds: float, *flags: str) -> list[float]:
    with scratch() as folder, Server(folder / "target") as target, contextlib.ExitStack() as stack:
        _create_tables(source)
        catch_up(folder, source, target, "--tables", f"!{LARGE_TABLE}")
        ports = [source.http_port, target.http_port]
        if delay_seconds:
            ports = [stack.enter_context(Link(port, delay_seconds)).port for port in ports]
        stack.enter_context(Replicator(folder, *ends(*ports), *flags))
        watcher = target.connect()
        lacks_it = f"SELECT count(*) = 0 FROM duckdb_tables() WHERE table_name = '{LARGE_TABLE}'"
        lags = _measure(source, target, lambda: watcher.execute(lacks_it).fetchall() == [(True,)])
        verify(source, target)
        return lags


def _create_tables(source: Server) -> None:
    statements = (f"CREATE OR REPLACE TABLE t{table} (number BIGINT, note TEXT)" for table in range(TABLES))
    source.connect().execute(";".join(statements))


def _measure(source: Server, target: Server, goes_on: Callable[[], bool]) -> list[float]:
    """Commits at a fixed rate for as long as `goes_on`, which is asked twice a second."""
    say("measuring the lag")
    commits: queue.SimpleQueue[Commit | None] = queue.SimpleQueue()
    with ThreadPoolExecutor(1) as pool, source.connect() as writer:
        lags = pool.submit(_watch, target, commits)
        start = time.monotonic()
        for number in itertools.count():
            if number % (COMMITS_A_SECOND // 2) == 0 and number > 0 and not goes_on():
                break
            time.sleep(max(start + number / COMMITS_A_SECOND - time.monotonic(), 0))
            writer.execute(f"INSERT INTO t{number % TABLES} VALUES ({number}, 'a row')")
            commits.put((number, time.monotonic()))
        say(f"{number / (time.monotonic() - start):.0f} commits a second")
        commits.put(None)
        return lags.result()


def _watch(target: Server, commits: queue.SimpleQueue[Commit | None]) -> list[float]:
    """A commit is looked for only once all earlier ones have been seen, so no lag is understated."""
    lags = []
    with target.connect() as reader:
        while commit := commits.get():
            number, acknowledged = commit
            while not reader.execute(f"SELECT note FROM t{number % TABLES} WHERE number = {number}").fetchall():
                time.sleep(POLL_SECONDS)
            lags.append(time.monotonic() - acknowledged)
    return lags


def _quantile(lags: list[float], share: float) -> float:
    return sorted(lags)[math.ceil(share * len(lags)) - 1]


def _print(lags: dict[str, list[float]]) -> None:
    shares = [0.5, 0.99, 0.999, 1]
    rows = [
        [name, f"{len(each):,}", *(f"{_quantile(each, share) * 1000:,.1f}" for share in shares)]
        for name, each in lags.items()
    ]
    print_table([["Lag, ms", "Commits", "p50", "p99", "p99.9", "Highest"], *rows])
