"""A day of one series among many, as a mean for each five minutes, asked by many clients at once."""

import datetime
import http.client
import random
import shutil
import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bench.engines import DuckDB, Table
from bench.measure import STORES, Options, say
from bench.realtime.clients import Measurement, pgbench, print_measurements
from bench.realtime.libraries import ask_at_random, libraries
from bench.realtime.servers import Endpoint, is_kept
from bench.report import Target, at_least
from driver import binary
from driver.cache import generated
from driver.reference import Answer, Row, connect_duckdb, literal
from driver.server import HOST, Server

DAY = np.datetime64("2026-01-01", "ms")
MILLISECONDS_IN_DAY = 86_400_000
SERIES_PER_FILE = 5000
CHECKED_SERIES = 20

CHART = """SELECT {bucket} AS bucket, {mean} AS mean FROM {table}
WHERE series_id = {{}} AND ts >= '2026-01-01' AND ts < '2026-01-02' GROUP BY bucket ORDER BY bucket"""
BUCKET = "time_bucket(INTERVAL 5 MINUTE, ts)"
IN_FULMAR = CHART.format(bucket=BUCKET, mean="sum(total) / sum(n)", table="prometheus.samples")
IN_DUCKDB = CHART.format(bucket=BUCKET, mean="avg(value)", table="samples")
IN_CLICKHOUSE = CHART.format(bucket="toStartOfFiveMinutes(ts)::DateTime64", mean="avg(value)", table="samples")


def run(options: Options) -> list[Target]:
    name = f"samples-{options.series}-{options.daily_samples}"
    table = Table(
        "samples",
        generated(name, lambda folder: _generate(folder, options)) / "*.parquet",
        ["series_id", "ts"],
        is_sorted=True,
    )
    with connect_duckdb() as reference:
        reference.execute(f"CREATE VIEW samples AS FROM {literal(table.source)}")
        checked = [0, *random.Random(0).choices(range(options.series), k=CHECKED_SERIES), options.series - 1]
        right = {series: Answer(reference, IN_DUCKDB.format(series)) for series in checked}

        def check(engine: str, query: str, ask: Callable[[str], Sequence[Row]]) -> None:
            for series, answer in right.items():
                try:
                    answer.check([(_naive(bucket), mean) for bucket, mean in ask(query.format(series))])
                except AssertionError as difference:
                    sys.exit(f"bench: {engine}'s chart of series {series} is wrong: {difference}")

        data = _load_fulmar(STORES / name / "fulmar", table.source, options)
        say("measuring Fulmar")
        with Server(data, "--threads", options.threads) as server:
            connection = server.connect()
            check("Fulmar", IN_FULMAR, lambda sql: connection.execute(sql).fetchall())
            script = f"\\set series random(0, {options.series - 1})\n{IN_FULMAR.format(':series')};"
            ours = pgbench(Endpoint("Fulmar", server.url, server.process.pid), script, options)

        peers: dict[str, Measurement] = {}
        for engine in libraries(STORES / name, table, options):
            query = IN_DUCKDB if isinstance(engine, DuckDB) else IN_CLICKHOUSE
            with engine.open() as ask:
                check(engine.name, query, ask)
            fetch = duckdb.DuckDBPyConnection.fetchnumpy
            peers[engine.name] = ask_at_random(engine, table, query, options.series, options, fetch)

    title = f"a day's chart of 1 of {options.series:,} series"
    print_measurements(title, "Queries", {"Fulmar": ours, **peers})
    if options.no_peers or options.no_clickhouse:
        return []
    best = max(peers, key=lambda peer: peers[peer].operations_per_second)
    return [at_least(title, ours.rate_over(peers[best]), f"times the faster peer, {best}", 5)]


def _generate(folder: Path, options: Options) -> None:
    """Gauges that wander in hundredths, each scraped at its own offset."""
    step = MILLISECONDS_IN_DAY // options.daily_samples
    for first in range(0, options.series, SERIES_PER_FILE):
        generator = np.random.default_rng(first)
        ids = np.arange(first, min(first + SERIES_PER_FILE, options.series))
        times = DAY + generator.integers(step, size=(len(ids), 1)) + step * np.arange(options.daily_samples)
        values = generator.integers(10_000, size=(len(ids), 1)) + generator.integers(-50, 51, times.shape).cumsum(1)
        columns = {
            "series_id": ids.repeat(options.daily_samples),
            "ts": times.ravel().astype("datetime64[us]"),
            "value": values.ravel() / 100,
        }
        pq.write_table(pa.table(columns), folder / f"{first:09}.parquet", row_group_size=1 << 17, use_dictionary=False)


def _load_fulmar(folder: Path, source: Path, options: Options) -> Path:
    """Fills the tables that remote write makes, less the rules, which would downsample so old a day."""
    data, loaded = folder / "data", folder / "loaded"
    if not is_kept(loaded, False, options):
        say(f"loading {folder}")
        shutil.rmtree(folder, ignore_errors=True)
        with Server(data) as server, closing(http.client.HTTPConnection(HOST, server.http_port)) as web:
            web.request("POST", "/v1/prometheus/write")
            web.getresponse().read()
        script = f"""ALTER TABLE prometheus.stored_samples RESET (ttl, downsample, aggregate);
                     INSERT INTO prometheus.stored_samples BY NAME FROM {literal(source)}"""
        binary.run("sql", "--data", data, "--threads", options.threads, "-c", script, timeout_seconds=None)
        loaded.touch()
    return data


def _naive(moment: datetime.datetime) -> datetime.datetime:
    return moment.astimezone(datetime.UTC).replace(tzinfo=None) if moment.tzinfo else moment
