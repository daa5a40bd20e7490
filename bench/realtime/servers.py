"""The two servers behind one interface. Each keeps its tables from one benchmark to the next."""

import shutil
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import psycopg
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from bench.measure import STORES, Options, say
from bench.realtime.data import ServedTable
from bench.realtime.postgresql import SETTINGS
from driver import binary
from driver.postgresql import PostgreSql as PostgreSqlServer
from driver.reference import literal
from driver.server import Connection, Server

STARTED = time.time()


@dataclass(frozen=True)
class Endpoint:
    """A running server."""

    name: str
    url: str
    process_id: int

    def connect(self) -> Connection:
        return psycopg.connect(self.url, autocommit=True, prepare_threshold=None)


def store_folder(engine: str, options: Options) -> Path:
    return STORES / f"realtime-{options.keys}-{options.rows}" / engine.lower()


def is_kept(path: Path, is_peer: bool, options: Options) -> bool:
    """Whether `path` exists, and was written by this run or may be taken from an earlier one."""
    return path.exists() and (options.reuse or (options.reuse_peers and is_peer) or path.stat().st_mtime > STARTED)


class Served(ABC):
    name: ClassVar[str]

    def __init__(self, options: Options) -> None:
        self.options = options
        self.folder = store_folder(self.name, options)

    @contextmanager
    def open(self, tables: Sequence[ServedTable], changing: ServedTable | None = None) -> Iterator[Endpoint]:
        """Serves the tables with the rows of their sources. One that is `changing` is loaded anew for its next use."""
        created = self.folder / "created"
        if not is_kept(created, self.name != FulmarServer.name, self.options):
            shutil.rmtree(self.folder, ignore_errors=True)
            self.folder.mkdir(parents=True)
            created.touch()
        for table in tables:
            loaded = self.folder / f"{table.name}.loaded"
            if not loaded.exists():
                say(f"loading {table.name} into {self.name}")
                self.load(table)
                loaded.touch()
            if table == changing:
                loaded.unlink()
        with self.serve(tables) as endpoint:
            say(f"measuring {self.name}")
            yield endpoint

    @abstractmethod
    def load(self, table: ServedTable) -> None: ...

    @abstractmethod
    def serve(self, tables: Sequence[ServedTable]) -> AbstractContextManager[Endpoint]: ...


class FulmarServer(Served):
    name = "Fulmar"

    def load(self, table: ServedTable) -> None:
        script = f"DROP TABLE IF EXISTS {table.name}; CREATE TABLE {table.name} {table.in_fulmar};"
        if table.source:
            script += f"INSERT INTO {table.name} FROM {literal(table.source / '*.parquet')}"
        binary.run("sql", "--data", self.folder / "data", "-c", script, timeout_seconds=None)

    @contextmanager
    def serve(self, tables: Sequence[ServedTable]) -> Iterator[Endpoint]:
        with Server(self.folder / "data", "--threads", self.options.threads) as server:
            yield Endpoint(self.name, server.url, server.process.pid)


class PostgreSQLServer(Served):
    name = "PostgreSQL"

    def load(self, table: ServedTable) -> None:
        with self.serve([]) as endpoint, endpoint.connect() as connection:
            with connection.transaction():
                connection.execute(f"DROP TABLE IF EXISTS {table.name}")
                connection.execute(f"CREATE TABLE {table.name} {table.in_postgresql}")
                if table.source:
                    with connection.cursor().copy(f"COPY {table.name} FROM STDIN (FORMAT csv, FREEZE)") as copy:
                        for piece in _as_csv(table.source):
                            copy.write(piece)
                if table.indexing:
                    connection.execute(table.indexing)
            connection.execute(f"VACUUM ANALYZE {table.name}")

    @contextmanager
    def serve(self, tables: Sequence[ServedTable]) -> Iterator[Endpoint]:
        settings = SETTINGS | {"max_connections": str(self.options.clients + 20)}
        with PostgreSqlServer(self.folder, settings, self.options.postgresql) as server:
            endpoint = Endpoint(self.name, server.url, server.process.pid)
            with endpoint.connect() as connection:
                connection.execute("CREATE EXTENSION IF NOT EXISTS pg_prewarm")
                for relation in (relation for table in tables for relation in table.warm):
                    connection.execute("SELECT pg_prewarm(%s)", [relation])
            yield endpoint


def _as_csv(folder: Path) -> Iterator[memoryview]:
    for path in sorted(folder.iterdir()):
        for batch in pq.ParquetFile(path).iter_batches():
            text = pa.BufferOutputStream()
            pyarrow.csv.write_csv(batch, text, pyarrow.csv.WriteOptions(include_header=False))
            yield memoryview(text.getvalue()).cast("B")


def servers(options: Options) -> list[Served]:
    return [FulmarServer(options)] if options.no_peers else [FulmarServer(options), PostgreSQLServer(options)]
