"""DuckDB and ClickHouse, asked one small query after another by many threads of this process."""

import random
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import chdb.session
import duckdb

from bench.engines import ClickHouse, DuckDB, Engine, Table
from bench.measure import Options, load, say
from bench.realtime.clients import Measurement, in_threads

# Asks about one key, as cheaply as the library allows.
type Client = Callable[[int], object]
# Takes a result from DuckDB. Tuples are the cheapest form of a few rows, and arrays of many.
type Fetch = Callable[[duckdb.DuckDBPyConnection], object]


def libraries(folder: Path, table: Table, options: Options) -> Iterator[Engine]:
    """Each that the options leave in, once it holds the table."""
    for kind in [] if options.no_peers else [DuckDB] if options.no_clickhouse else [DuckDB, ClickHouse]:
        engine = kind(folder / kind.name.lower(), options.threads)
        load(engine, [table], options.reuse or options.reuse_peers)
        say(f"measuring {engine.name}")
        yield engine


def ask_at_random(
    engine: Engine,
    table: Table,
    query: str,
    keys: int,
    options: Options,
    fetch: Fetch = duckdb.DuckDBPyConnection.fetchall,
) -> Measurement:
    """`query` has {} for a key, which is drawn from range(keys)."""
    if isinstance(engine, DuckDB):
        connected = _duckdb_clients(engine.folder, table, query, options.clients, fetch)
    else:
        connected = _clickhouse_clients(engine.folder, query, options.clients)
    with connected as clients:
        return in_threads([partial(_ask_any, client, keys) for client in clients], time.process_time, options.seconds)


def _ask_any(client: Client, keys: int) -> None:
    client(random.randrange(keys))


# The clients keep every core busy, so each library runs a query on the thread that asks, and hands nothing over.
@contextmanager
def _duckdb_clients(folder: Path, table: Table, query: str, count: int, fetch: Fetch) -> Iterator[list[Client]]:
    with DuckDB(folder, threads=1).connect() as database, ExitStack() as stack:
        # Reads the table into memory.
        database.execute(f"SELECT max(hash(COLUMNS(*))) FROM {table.name}").fetchall()

        def connect() -> Client:
            cursor = stack.enter_context(database.cursor())
            cursor.execute(f"USE store; PREPARE measured AS {query.format('$1')}")
            return lambda key: fetch(cursor.execute(f"EXECUTE measured({key})"))

        yield [connect() for _ in range(count)]


@contextmanager
def _clickhouse_clients(folder: Path, query: str, count: int) -> Iterator[list[Client]]:
    with ExitStack() as stack:

        def connect() -> Client:
            session = stack.enter_context(chdb.session.Session(str(folder)))
            session.query("USE store; SET max_threads = 1")
            return lambda key: session.query(query.format(key), "RowBinary").bytes()

        yield [connect() for _ in range(count)]
