"""The served INSERT stores what DuckDB's path stores, and fails as it fails."""

import datetime
import decimal
import itertools
import os
import random
import uuid
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from psycopg.types.numeric import Float4, Int2, Int8

from support.serving import metric

# Of the values that each type is tried with. CONVERSION_SHARE=1 tries them all.
SHARE = float(os.environ.get("CONVERSION_SHARE", "0.4"))
TYPES = [
    *("BOOLEAN", "TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UTINYINT", "UINTEGER", "UBIGINT", "HUGEINT", "FLOAT"),
    *("DOUBLE", "DECIMAL(6, 2)", "VARCHAR", "BLOB", "BIT", "UUID", "JSON", "DATE", "TIME", "TIMESTAMP", "TIMESTAMP_S"),
    *("TIMESTAMPTZ", "INTERVAL", "INTEGER[]", "TEXT[]", "ENUM('a', '12')", "STRUCT(a INT)"),
]
LITERALS = [
    *("1", "-129", "256", "2147483648", "-9223372036854775808", "9223372036854775808", "9007199254740993", "2.5"),
    *("-0.005", "1e3", "NULL", "true", "''", "'12'", "' 12 '", "'1.5'", "'it''s é'", "'[1, x]'", "'{a: 1}'"),
    *("'2024-03-31 03:30:00.5'", "TIMESTAMPTZ '2024-03-31 01:30:00+00'", "'infinity'", "[1, 2]", "['a', NULL]"),
    *("5::INTEGER", "5000000000::INTEGER", "7 / 2", "7 // 0", "2147483647 + 1", "2.50 * 3", "INTERVAL 90 SECOND"),
]
MOMENT = datetime.datetime(2024, 3, 31, 3, 30, 0, 5)
PARAMETERS = [
    *(None, True, Int2(-1), 70000, Int8(2**63 - 1), 2**70, 1.5, float("nan"), Float4(0.1), decimal.Decimal("12.345")),
    *("12", "-", "é", b"\x00\xff", uuid.UUID(int=5), MOMENT, MOMENT.replace(tzinfo=datetime.UTC), MOMENT.date()),
    *(datetime.timedelta(days=1, seconds=2), [1, None], ["a"], []),
]


@pytest.fixture
def served(server):
    return lambda: metric(server, 'statements_total{path="served_insert"}')


def outcome(connection, sql, parameters=None):
    try:
        return connection.execute(sql, parameters).statusmessage
    except psycopg.Error as error:
        return error.sqlstate, error.diag.message_primary.replace("general.", "served.")


class Twins:
    """Runs each statement on the served path and on DuckDB's, each with a schema of its own."""

    def __init__(self, server, **options):
        self.connections = [server.connect(**options), server.connect(**options)]
        for connection, schema in zip(self.connections, ["served", "general"], strict=True):
            connection.execute(f"CREATE SCHEMA {schema}; SET search_path = {schema}")
        self.connections[1].execute("SET native = off")

    def run(self, sql, parameters=None):
        served, general = (outcome(connection, sql, parameters) for connection in self.connections)
        assert served == general, (sql, parameters)
        return served

    def rows(self, table):
        sql = f"SELECT COLUMNS(*)::VARCHAR FROM {table} ORDER BY ALL"
        served, general = (connection.execute(sql).fetchall() for connection in self.connections)
        assert served == general
        return served


@pytest.fixture
def twins(server):
    return Twins(server)


def test_literals_and_parameters_are_converted_as_duckdb_does(twins, served):
    def some(values):
        return enumerate(chance.sample(values, round(len(values) * SHARE)))

    chance = random.Random(1)
    twins.run("SET TimeZone = 'Europe/Bucharest'")
    twins.run("; ".join(f"CREATE TABLE t{i} (n INT, v {kind})" for i, kind in enumerate(TYPES)))
    stored = 0
    for i in range(len(TYPES)):
        outcomes = [twins.run(f"INSERT INTO t{i} VALUES ({n}, {value})") for n, value in some(LITERALS)]
        for n, value in some(PARAMETERS):
            outcomes.append(twins.run(f"INSERT INTO t{i} VALUES (%s, %{chance.choice('tb')})", [100 + n, value]))
        assert len(twins.rows(f"t{i}")) == outcomes.count("INSERT 0 1")
        stored += outcomes.count("INSERT 0 1")
    assert served() > 0.9 * stored


@pytest.mark.parametrize(
    "table",
    [
        "(k BIGINT NOT NULL, v BIGINT DEFAULT 2 * 3, s TEXT DEFAULT 'none')",
        "(k BIGINT NOT NULL, v BIGINT DEFAULT 6, s TEXT) PARTITIONED BY (k % 3, s) SORTED BY (v)",
        "(k BIGINT PRIMARY KEY, v BIGINT DEFAULT 6, s TEXT)",
        "(k BIGINT PRIMARY KEY, v BIGINT DEFAULT 6, s TEXT) WITH (merge = 'sum(v), max(s)')",
    ],
)
def test_shapes_that_are_served(twins, served, table):
    twins.run(f"CREATE TABLE t {table}")
    statements = [
        ("/* first */ insert into T values (1, -10, 'a'), (2, NULL, 'b'), (1, DEFAULT, DEFAULT);", None),
        ("INSERT INTO t (s, k) VALUES ('c', 3)", None),
        ("INSERT INTO t (s, k) VALUES ('d', 5000000000)", None),
        ("INSERT INTO t VALUES (%s, %s * 2 + 1, %s), (4, 0, NULL)", [2, 20, "e"]),
        ("INSERT INTO t SELECT 7, 8, 'f'", None),
        ("INSERT INTO t (k, v) SELECT unnest(%s::BIGINT[]), unnest(%b::BIGINT[])", [[1, 2, 1], [5, None, 7]]),
        ("INSERT INTO t SELECT unnest(%s), %s, unnest(%s::TEXT[])", [list(range(3000)), 1, ["g"] * 3000]),
        ("INSERT INTO t (k) SELECT unnest([8, 9])", None),
    ]
    for sql, parameters in statements * 2:
        before = served()
        assert twins.run(sql, parameters).startswith("INSERT 0 ")
        assert served() == before + 1, sql
    assert len(twins.rows("t")) > 3000


def test_other_shapes_and_mistakes_are_left_to_duckdb(twins, served):
    twins.run("CREATE TABLE t (k INT NOT NULL, s TEXT) PARTITIONED BY (s::INT); CREATE VIEW w AS FROM t")
    for sql, parameters in 2 * [
        ("INSERT INTO t VALUES (1, '1'), (NULL, '2')", None),
        ("INSERT INTO t VALUES (1, 'no partition')", None),
        ("INSERT INTO t (s) VALUES ('1')", None),
        ("INSERT INTO t VALUES (1)", None),
        ("INSERT INTO t VALUES (1, '1'), (2)", None),
        ("INSERT INTO t (k, k) VALUES (1, 2)", None),
        ("INSERT INTO t (k, missing) VALUES (1, 2)", None),
        ("INSERT INTO w VALUES (1, '1')", None),
        ("INSERT INTO t VALUES (1, '1'), (2, '2') LIMIT 1", None),
        ("INSERT INTO t VALUES (1.25::DECIMAL(3, 1), '1') RETURNING k", None),
        ("INSERT INTO t VALUES (10 * 1.25::DECIMAL(3, 1), '1')", None),
        ("INSERT INTO t SELECT 3, '3' WHERE false", None),
        ("INSERT INTO t SELECT * REPLACE (9 AS a) FROM (VALUES (1, '1')) v(a, b)", None),
        ("INSERT INTO t SELECT unnest(%s), unnest(%s::TEXT[])", [[4, 5], ["4"]]),
        ("INSERT INTO t SELECT unnest(%s::INT[]), '1'", [[]]),
        ("INSERT INTO t SELECT unnest(%s), '1'", [[1, 2**40]]),
    ]:
        twins.run(sql, parameters)
    assert served() == 0
    assert {k for k, _ in twins.rows("t")} == {"1", "4", "5", "9", "13"}


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kolkata"])
def test_now_is_the_start_of_the_transaction(connection, served, zone):
    connection.execute(f"SET TimeZone = '{zone}'")
    connection.execute("CREATE TABLE t (a TIMESTAMPTZ, b TIMESTAMP DEFAULT current_timestamp, id UUID DEFAULT uuid())")
    for round_number in range(1, 3):
        with connection.transaction():
            connection.execute("INSERT INTO t (a) VALUES (now() - INTERVAL '1 hour'), (now() - INTERVAL 60 MINUTE)")
            connection.execute("INSERT INTO t (a) VALUES (now() - 2 * INTERVAL '30 minutes')")
            matching = "SELECT count(DISTINCT id) FROM t WHERE a = now() - INTERVAL 1 HOUR AND b = now()::TIMESTAMP"
            assert connection.execute(matching).fetchone() == (3,)
        assert served() == 2 * round_number


def test_a_plan_follows_the_table_and_the_session(server, connection):
    def insert():
        connection.execute("INSERT INTO t (k) VALUES (%s)", [1], prepare=True)

    other = server.connect()
    other.execute("CREATE TABLE t (k INT)")
    insert()
    other.execute("ALTER TABLE t ADD COLUMN v INT DEFAULT 7")
    insert()
    assert other.execute("FROM t").fetchall() == [(1, 7)] * 2
    other.execute("CREATE OR REPLACE TABLE t (v TEXT DEFAULT 'new', k BIGINT)")
    insert()
    connection.execute("CREATE TEMP TABLE t (k INT)")
    insert()
    connection.execute("DISCARD TEMP")
    connection.execute("SET default_transaction_read_only = on")
    with pytest.raises(psycopg.errors.ReadOnlySqlTransaction):
        insert()
    assert other.execute("FROM t").fetchall() == [("new", 1)]


def test_a_macro_may_hide_a_function(connection):
    connection.execute("CREATE TABLE t (v TEXT)")
    connection.execute("CREATE TEMP MACRO now() AS 'never'")
    connection.execute("INSERT INTO t VALUES (now())")
    assert connection.execute("FROM t").fetchall() == [("never",)]


def test_acknowledged_increments_are_visible_at_once_and_survive_a_kill(start_server):
    server = start_server("--io-threads", 3)
    server.connect().execute("CREATE TABLE c (id INT PRIMARY KEY, n BIGINT) WITH (merge = 'sum(n)')")

    def count(own, writer, reader):
        for n in range(1, 41):
            writer.execute("INSERT INTO c VALUES (%s, 1), (-1, 1)", [own])
            assert reader.execute("SELECT n FROM c WHERE id = %s", [own]).fetchone() == (n,)

    with ThreadPoolExecutor(6) as pool:
        for done in [pool.submit(count, own, server.connect(), server.connect()) for own in range(6)]:
            done.result()
    server.kill()
    server.start()
    assert dict(server.connect().execute("FROM c")) == {-1: 240} | dict.fromkeys(range(6), 40)


def test_inserts_outlast_changes_to_their_table(server, connection):
    connection.execute("CREATE TABLE t (k INT)")

    def insert(writer):
        for k in range(150):
            writer.execute(*(("INSERT INTO t (k) VALUES (%s)", [k]) if k % 2 else (f"INSERT INTO t (k) VALUES ({k})",)))

    with ThreadPoolExecutor(3) as pool:
        writers = [pool.submit(insert, server.connect()) for _ in range(3)]
        for n in itertools.takewhile(lambda n: not all(each.done() for each in writers), range(20)):
            connection.execute(f"ALTER TABLE t ADD COLUMN c{n} INT DEFAULT {n}")
        for writer in writers:
            writer.result()
    assert connection.execute("SELECT count(*), count(DISTINCT k) FROM t").fetchone() == (450, 150)
