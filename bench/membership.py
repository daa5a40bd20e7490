"""Membership of a rare id in long lists, with an inverted index and without."""

import shutil
import statistics
import sys
import time
from dataclasses import dataclass

from bench.measure import STORES, Options, say
from bench.report import Target, print_table
from driver.server import Connection, Server

LIST_LENGTH = 200
# Each place of a list has this many ids of its own, so no id comes twice in a list.
IDS_AT_EACH_PLACE = 50
# One in this many rows has a given rare id.
RARITY = 10_000
RARE_IDS = 10
QUERY = "SELECT count(*), sum(watch_ms) FROM views WHERE list_contains(experiments, {})"


@dataclass(frozen=True)
class Measured:
    seconds: float
    megabytes: float


def _rare_id(number: int) -> int:
    """Common ids are even, so a rare one is odd, and lies among them where no zone map can rule it out."""
    return 2 * IDS_AT_EACH_PLACE * (LIST_LENGTH // 2) + 2 * number + 1


def _load(connection: Connection, rows: int) -> None:
    common = f"2 * (place * {IDS_AT_EACH_PLACE} + (hash(i, place) >> 32)::BIGINT % {IDS_AT_EACH_PLACE})"
    rare = f"place = {LIST_LENGTH // 2} AND i % {RARITY} < {RARE_IDS}"
    connection.execute(f"""
        CREATE TABLE views AS
        SELECT (i % 997)::INTEGER AS watch_ms,
               [(CASE WHEN {rare} THEN {_rare_id(0)} + 2 * (i % {RARITY}) ELSE {common} END)::INTEGER
                FOR place IN range({LIST_LENGTH})] AS experiments
        FROM range({rows}) t(i)
    """)


def _measure(connection: Connection, rows: int, runs: int) -> Measured:
    times = []
    for _ in range(1 + runs):
        for number in range(RARE_IDS):
            start = time.perf_counter()
            answer = connection.execute(QUERY.format(_rare_id(number))).fetchone()
            times.append(time.perf_counter() - start)
            having = range(number, rows, RARITY)
            if answer != (len(having), sum(row % 997 for row in having)):
                sys.exit(f"bench: the answer for the id {_rare_id(number)} is wrong: {answer}")
    [(size,)] = connection.execute("SELECT bytes FROM system.tables").fetchall()
    return Measured(statistics.median(times[RARE_IDS:]), size / 1e6)


def run(options: Options) -> list[Target]:
    folder = STORES / "membership"
    shutil.rmtree(folder, ignore_errors=True)
    with Server(folder, "--threads", options.threads, "--compaction-interval", 0) as server:
        connection = server.connect(prepare_threshold=None)
        say(f"loading {options.list_rows:,} lists")
        _load(connection, options.list_rows)
        scan = _measure(connection, options.list_rows, options.runs)
        start = time.perf_counter()
        connection.execute("CREATE INDEX by_experiment ON views USING inverted (experiments)")
        connection.execute("CALL compact('views')")
        say(f"the index took {time.perf_counter() - start:.1f} s to build")
        indexed = _measure(connection, options.list_rows, options.runs)
    shutil.rmtree(folder)

    work = f"a rare id in {options.list_rows:,} lists of {LIST_LENGTH}"
    figures = {"no index": scan, "inverted index": indexed}
    lines = [[name, f"{each.seconds * 1000:,.2f}", f"{each.megabytes:,.0f}"] for name, each in figures.items()]
    print_table([[work, "Query, ms", "On disk, MB"], *lines])
    ratio = scan.seconds / indexed.seconds
    return [Target(work, f"{ratio:.0f} times the unindexed scan", "at least 100", ratio >= 100)]
