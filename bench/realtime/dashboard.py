"""The top ten countries of one channel, asked by many clients at once."""

import random
import sys
from collections.abc import Sequence
from pathlib import Path

from bench.engines import Table
from bench.measure import Options
from bench.realtime import data
from bench.realtime.clients import Measurement, pgbench, print_measurements
from bench.realtime.libraries import ask_at_random, libraries
from bench.realtime.servers import servers, store_folder
from bench.report import Target, at_least
from driver.reference import Row, connect_duckdb, literal

QUERY = """SELECT country, count(*) AS plays, sum(watch_ms) AS total_ms FROM plays WHERE channel_id = {}
GROUP BY country ORDER BY total_ms DESC, country LIMIT 10"""
CHECKED_CHANNELS = 20


def run(options: Options) -> list[Target]:
    table = data.plays(options.rows)
    assert table.source
    channels = data.channel_count(options.rows)
    right = _right_answers(table.source, channels)
    found: dict[str, Measurement] = {}

    for server in servers(options):
        with server.open([table]) as endpoint, endpoint.connect() as connection:
            connection.prepare_threshold = 0
            _check(server.name, right, {key: connection.execute(QUERY.format("%s"), [key]).fetchall() for key in right})
            script = f"\\set channel random(0, {channels - 1})\n{QUERY.format(':channel')};"
            found[server.name] = pgbench(endpoint, script, options)

    source = Table("plays", table.source / "*.parquet", ["channel_id"], is_sorted=True, low_cardinality=["country"])
    for engine in libraries(store_folder("peers", options), source, options):
        with engine.open() as ask:
            _check(engine.name, right, {key: ask(QUERY.format(key)) for key in right})
        found[engine.name] = ask_at_random(engine, source, QUERY, channels, options)

    title = f"dashboard over {data.ROWS_PER_CHANNEL:,} rows of {options.rows:,}"
    print_measurements(title, "Queries", found)
    ours = found.pop("Fulmar")
    if options.no_peers or options.no_clickhouse:
        return []
    best = max(found, key=lambda name: found[name].operations_per_second)
    return [at_least(title, ours.rate_over(found[best]), f"times the best peer, {best}", 10)]


def _right_answers(source: Path, channels: int) -> dict[int, Sequence[Row]]:
    sample = random.Random(0).choices(range(channels), k=CHECKED_CHANNELS)
    with connect_duckdb() as reference:
        reference.execute(f"CREATE VIEW plays AS FROM {literal(source / '*.parquet')}")
        return {key: reference.execute(QUERY.format(key)).fetchall() for key in [0, *sample, channels - 1]}


def _check(engine: str, right: dict[int, Sequence[Row]], answers: dict[int, Sequence[Row]]) -> None:
    for channel, rows in answers.items():
        if rows != right[channel]:
            sys.exit(f"bench: {engine}'s dashboard for channel {channel} is {rows}, not {right[channel]}")
