"""A dashboard of four panels, refreshed again and again while rows stream in."""

import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial

import chdb.session

from bench.engines import Ask, clickhouse_rows
from bench.event_data import LARGEST_COUNTRIES
from bench.measure import STORES, Options, say
from bench.realtime.clients import Measurement, cpu_seconds, in_threads, print_measurements, repeating
from bench.report import Target, at_least
from bench.rollups import data
from driver.reference import Row

BATCH_ROWS = 10_000
BATCHES_PER_SECOND = 10
TOTALS = "count(*) AS n, sum(watch_ms) AS total_ms FROM views"
# ClickHouse uses a projection only if the query names its keys, so there {ts} is the start of the hour.
PANELS = [
    f"SELECT CAST({{ts}} AS DATE) AS day, {TOTALS} GROUP BY day ORDER BY day",
    f"SELECT country, {TOTALS} GROUP BY country ORDER BY total_ms DESC, country LIMIT 10",
    f"SELECT {{hour}} AS hour, {TOTALS} WHERE country = 'BR' AND {{ts}} >= '2026-03-24 00:00:00'"
    " GROUP BY hour ORDER BY hour",
    f"SELECT {TOTALS} WHERE {{ts}} >= '2026-03-30 00:00:00'",
]
IN_FULMAR = [panel.format(ts="ts", hour="date_trunc('hour', ts)") for panel in PANELS]
IN_CLICKHOUSE = [panel.format(ts="toStartOfHour(ts)", hour="toStartOfHour(ts)") for panel in PANELS]
# Rows of the last hour. The same text suits both engines, given a source of numbers.
BATCH = f"""INSERT INTO views SELECT CAST('2026-03-30 23:00:00' AS TIMESTAMP) + INTERVAL (number % 3600) SECOND,
    number * 2654435761 % 4000000000, {LARGEST_COUNTRIES}[number % 13 + 1], number * 7919 % 100000 FROM """


class Stream:
    """Writes numbered batches, so that each engine can be brought to the same rows."""

    def __init__(self, run: Callable[[str], object], numbers: Callable[[int], str]) -> None:
        self._run = run
        self._numbers = numbers
        self.batches = 0

    def write(self) -> None:
        self._run(BATCH + self._numbers(self.batches * BATCH_ROWS))
        self.batches += 1

    def measure(self, ask: Ask, panels: Sequence[str], cpu: Callable[[], float], seconds: int) -> Measurement:
        with repeating([self.write], BATCHES_PER_SECOND):
            return in_threads([lambda: [ask(panel) for panel in panels]], cpu, seconds)


def run(options: Options) -> list[Target]:
    found: dict[str, Measurement] = {}
    with data.scratch_server(options, data.loaded_folder(options)) as server:
        say("measuring Fulmar")
        stream = Stream(server.connect().execute, lambda first: f"range({first}, {first + BATCH_ROWS}) r(number)")
        connection = server.connect(prepare_threshold=None)
        cpu = partial(cpu_seconds, server.process.pid)

        def ask(sql: str) -> Sequence[Row]:
            return connection.execute(sql).fetchall()

        found["Fulmar"] = stream.measure(ask, IN_FULMAR, cpu, options.seconds)
        connection.execute("SET rollups = off")
        found["Fulmar without the rollup"] = stream.measure(ask, IN_FULMAR, cpu, options.seconds)
        right = [ask(panel) for panel in IN_FULMAR]
        connection.execute("SET rollups = on")
        _check("Fulmar", [ask(panel) for panel in IN_FULMAR], right)

    title = f"dashboard over {options.rows:,} rows, {BATCH_ROWS * BATCHES_PER_SECOND:,} more a second"
    if not (options.no_clickhouse or options.no_peers):
        found["ClickHouse with a projection"] = _measure_clickhouse(options, stream.batches, right)
    print_measurements(title, "Refreshes", found)
    ours = found.pop("Fulmar")
    goals = zip(found.items(), [50, 1], strict=False)
    return [at_least(title, ours.rate_over(other), f"times {name}", goal) for (name, other), goal in goals]


def _measure_clickhouse(options: Options, batches: int, right: Sequence[Sequence[Row]]) -> Measurement:
    with (
        tempfile.TemporaryDirectory(dir=STORES) as folder,
        chdb.session.Session(folder) as reader,
        chdb.session.Session(folder) as writer,
    ):
        say("loading the events into ClickHouse")
        settings = f"SET max_threads = {options.threads}, max_insert_threads = {options.threads}"
        for session in (writer, reader):
            session.query(f"CREATE DATABASE IF NOT EXISTS store; USE store; {settings}")
        writer.query("""
            CREATE TABLE views (ts DateTime64(6, 'UTC'), video_id Int64, country LowCardinality(String), watch_ms Int32,
                PROJECTION hourly (SELECT country, toStartOfHour(ts), count(*), sum(watch_ms)
                                   GROUP BY country, toStartOfHour(ts)))
            ENGINE = MergeTree PARTITION BY toDate(ts) ORDER BY ts
        """)
        writer.query(f"INSERT INTO views SELECT {', '.join(data.COLUMNS)} FROM file({data.source(options)})")
        writer.query("OPTIMIZE TABLE views FINAL")
        writer.query("ALTER TABLE views MODIFY SETTING fsync_after_insert = 1, fsync_part_directory = 1")
        writer.query("SET session_timezone = 'UTC'")
        reader.query("SET force_optimize_projection = 1")

        say("measuring ClickHouse")
        stream = Stream(writer.query, lambda first: f"numbers({first}, {BATCH_ROWS})")
        ask = partial(clickhouse_rows, reader)
        measurement = stream.measure(ask, IN_CLICKHOUSE, time.process_time, options.seconds)
        while stream.batches < batches:
            stream.write()
        _check("ClickHouse", [ask(panel) for panel in IN_CLICKHOUSE], right)
    return measurement


def _check(engine: str, answers: Sequence[Sequence[Row]], right: Sequence[Sequence[Row]]) -> None:
    """The engines give times in different types, so rows are told by their order, and compared by their totals."""
    for number, (answer, expected) in enumerate(zip(answers, right, strict=True), start=1):
        if [row[-2:] for row in answer] != [row[-2:] for row in expected]:
            sys.exit(f"bench: {engine}'s panel {number} is {answer}, and the table's rows give {expected}")
