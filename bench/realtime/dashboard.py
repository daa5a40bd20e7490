"""The top ten countries of one channel, asked by many clients at once."""

import random
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import chdb.session

from bench.engines import ClickHouse, DuckDB, Table
from bench.measure import Options, load, say
from bench.realtime import data
from bench.realtime.clients import Measurement, in_threads, pgbench, print_measurements
from bench.realtime.servers import servers, store_folder
from bench.report import Target, at_least
from driver.reference import Row, connect_duckdb, literal

QUERY = """SELECT country, count(*) AS plays, sum(watch_ms) AS total_ms FROM plays WHERE channel_id = {}
GROUP BY country ORDER BY total_ms DESC, country LIMIT 10"""
CHECKED_CHANNELS = 20

# Asks about one channel, as cheaply as the library allows.
type Client = Callable[[int], object]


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
    for kind in [] if options.no_peers else [DuckDB] if options.no_clickhouse else [DuckDB, ClickHouse]:
        engine = kind(store_folder(kind.name, options), options.threads)
        load(engine, [source], options.reuse or options.reuse_peers)
        say(f"measuring {engine.name}")
        with engine.open() as ask:
            _check(engine.name, right, {key: ask(QUERY.format(key)) for key in right})
        connect = _duckdb_clients if isinstance(engine, DuckDB) else _clickhouse_clients
        with connect(engine.folder, options.clients) as clients:
            requests = [partial(_ask_any, client, channels) for client in clients]
            found[engine.name] = in_threads(requests, time.process_time, options.seconds)

    title = f"dashboard over {data.ROWS_PER_CHANNEL:,} rows of {options.rows:,}"
    print_measurements(title, "Queries", found)
    ours = found.pop("Fulmar")
    if options.no_peers or options.no_clickhouse:
        return []
    best = max(found, key=lambda name: found[name].operations_per_second)
    return [at_least(title, ours.rate_over(found[best]), f"times the best peer, {best}", 10)]


def _ask_any(client: Client, channels: int) -> None:
    client(random.randrange(channels))


def _right_answers(source: Path, channels: int) -> dict[int, Sequence[Row]]:
    sample = random.Random(0).choices(range(channels), k=CHECKED_CHANNELS)
    with connect_duckdb() as reference:
        reference.execute(f"CREATE VIEW plays AS FROM {literal(source / '*.parquet')}")
        return {key: reference.execute(QUERY.format(key)).fetchall() for key in [0, *sample, channels - 1]}


def _check(engine: str, right: dict[int, Sequence[Row]], answers: dict[int, Sequence[Row]]) -> None:
    for channel, rows in answers.items():
        if rows != right[channel]:
            sys.exit(f"bench: {engine}'s dashboard for channel {channel} is {rows}, not {right[channel]}")


# The clients keep every core busy, so each library runs a query on the thread that asks, and hands nothing over.
@contextmanager
def _duckdb_clients(folder: Path, count: int) -> Iterator[list[Client]]:
    with DuckDB(folder, threads=1).connect() as database, ExitStack() as stack:
        database.execute("SELECT max(channel_id + watch_ms + length(country)) FROM plays").fetchall()

        def connect() -> Client:
            cursor = stack.enter_context(database.cursor())
            cursor.execute(f"USE store; PREPARE dashboard AS {QUERY.format('$1')}")
            return lambda channel: cursor.execute(f"EXECUTE dashboard({channel})").fetchall()

        yield [connect() for _ in range(count)]


@contextmanager
def _clickhouse_clients(folder: Path, count: int) -> Iterator[list[Client]]:
    with ExitStack() as stack:

        def connect() -> Client:
            session = stack.enter_context(chdb.session.Session(str(folder)))
            session.query("USE store; SET max_threads = 1")
            return lambda channel: session.query(QUERY.format(channel), "RowBinary").bytes()

        yield [connect() for _ in range(count)]
