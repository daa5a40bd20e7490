"""Seeded queries over fields and lists give stock DuckDB's answers, with each kind of index and without."""

import os
from random import Random

import pytest

from driver.reference import connect_duckdb
from support import random_nested
from support.statements import rows

FIRST_SEED, LAST_SEED = map(int, os.environ.get("SEEDS", "1-1").split("-"))
TABLES = ["plain", "inverted", "bloom"]
QUERIES_AT_EACH_STEP = 25


class Tables:
    """The same rows in stock DuckDB and in a table for each kind of index."""

    def __init__(self, server, seed):
        self.seed = seed
        self.queries = random_nested.Queries(Random(seed))
        self.reference = connect_duckdb()
        self.reference.execute(f"{random_nested.MACROS} CREATE TABLE plain ({random_nested.COLUMNS})")
        self.connection = server.connect()
        self.connection.execute(random_nested.MACROS)
        for table in TABLES:
            self.connection.execute(f"CREATE TABLE {table} ({random_nested.COLUMNS}) WITH (tablet_rows = 4500)")

    def insert(self, begin, end):
        for database in (self.reference, self.connection):
            database.execute(f"INSERT INTO plain {random_nested.rows(self.seed, begin, end)}")
        for table in TABLES[1:]:
            self.connection.execute(f"INSERT INTO {table} FROM plain WHERE id >= {begin}")

    def change(self, statement):
        self.reference.execute(statement.format(table="plain"))
        for table in TABLES:
            self.connection.execute(statement.format(table=table))

    def compare(self):
        for _ in range(QUERIES_AT_EACH_STEP):
            query = self.queries.query()
            right = sorted(rows(self.reference, query.format(table="plain")), key=str)
            for native, tables in [("on", TABLES), ("off", ["inverted"])]:
                self.connection.execute(f"SET native = {native}")
                for table in tables:
                    answer = [tuple(map(exact, row)) for row in rows(self.connection, query.format(table=table))]
                    assert sorted(answer, key=str) == right, (native, table, query)
        self.connection.execute("SET native = on")


def exact(value):
    """A sum of integers reaches a PostgreSQL client as a decimal."""
    return value if value is None or isinstance(value, str) else int(value)


@pytest.mark.parametrize("seed", range(FIRST_SEED, LAST_SEED + 1))
def test_answers_are_duckdbs_at_each_step_of_a_tables_life(server, seed):
    tables = Tables(server, seed)
    connection = tables.connection
    tables.insert(0, 1000)
    connection.execute("CALL flush()")
    for method in TABLES[1:]:
        for column in random_nested.INDEXED.split():
            connection.execute(f"CREATE INDEX {method}_{column} ON {method} USING {method} ({column})")

    # One tablet is older than the indexes, and the others have them.
    tables.insert(1000, 5800)
    connection.execute("CALL flush()")
    tables.insert(5800, 6000)
    assert rows(connection, "SELECT DISTINCT buffered_rows FROM system.tables") == [(200,)]
    assert rows(connection, "SELECT DISTINCT tablets - tablets_indexed FROM system.indexes") == [(1,)]
    tables.compare()

    tables.change("DELETE FROM {table} WHERE 2 = ANY(numbers) OR info.size IN (0, 9)")
    tables.change("UPDATE {table} SET numbers = [2, 399], word = 'a' WHERE words && ['é'] AND id % 7 = 0")
    tables.compare()

    connection.execute("CALL compact()")
    assert rows(connection, "SELECT DISTINCT tablets - tablets_indexed FROM system.indexes") == [(0,)]
    tables.compare()

    tables.change("ALTER TABLE {table} DROP COLUMN info")
    tables.change("""
        ALTER TABLE {table} ADD COLUMN info
        STRUCT(size INTEGER, name VARCHAR, ids BIGINT[], deep STRUCT(real FLOAT, day DATE))
        DEFAULT {{size: 1, name: 'a', ids: [2, NULL], deep: NULL}}""")
    server.restart()
    tables.connection = server.connect()
    tables.compare()
