"""What the benchmarks of Fulmar to Fulmar share."""

import contextlib
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from bench.measure import STORES, Options, say
from driver import binary
from driver.ports import HOST
from driver.server import Server

LARGE_TABLE = "large"
# Eight columns that don't compress.
ROW_BYTES = 64
LARGE_ROWS = (
    "SELECT " + ", ".join(f"hash(i * 8 + {column}) AS c{column}" for column in range(8)) + " FROM range({}) t(i)"
)


def ends(source_port: int, target_port: int) -> list[str]:
    return ["--from", f"fulmar://{HOST}:{source_port}", "--to", f"fulmar://{HOST}:{target_port}"]


@contextlib.contextmanager
def large_source(options: Options) -> Iterator[Server]:
    """A server that has LARGE_TABLE. Its folder is kept for --reuse."""
    data = STORES / f"replication-{options.backfill_gigabytes:g}"
    if not options.reuse:
        shutil.rmtree(data, ignore_errors=True)
    with Server(data) as server:
        say("loading the source")
        rows = LARGE_ROWS.format(int(options.backfill_gigabytes * 1e9 / ROW_BYTES))
        server.connect().execute(f"CREATE TABLE IF NOT EXISTS {LARGE_TABLE} AS {rows}")
        yield server


def verify(source: Server, target: Server, *arguments: str) -> None:
    binary.run("replicate", *ends(source.http_port, target.http_port), "--verify", *arguments, timeout_seconds=None)


def catch_up(folder: Path, source: Server, target: Server, *arguments: str) -> float:
    """Returns the seconds that it took."""
    start = time.perf_counter()
    call = ["replicate", *ends(source.http_port, target.http_port), "--once", *arguments]
    binary.run(*call, cwd=folder, timeout_seconds=None)
    return time.perf_counter() - start
