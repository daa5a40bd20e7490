"""Snapshots, conflicts and prepared statements, between real connections."""

import psycopg
import pytest
from psycopg import errors

from support.waiting import wait_for


def value(connection, query, **options):
    [(result,)] = connection.execute(query, **options).fetchall()
    return result


def expect_tablet_files(data, count):
    """A background thread may be the last to let go of a snapshot, and then removes its files."""
    wait_for(lambda: len(list((data / "tablets").iterdir())), count)


@pytest.fixture
def other(server, connection):
    """A second connection, to a database whose table `t` has one row."""
    connection.execute("CREATE TABLE t AS SELECT 1 AS a")
    return server.connect()


def test_a_transaction_sees_one_snapshot_and_its_own_writes(connection, other):
    connection.execute("BEGIN")
    connection.execute("INSERT INTO t VALUES (10)")
    other.execute("INSERT INTO t VALUES (100); CREATE TABLE u (a INT)")
    connection.execute("INSERT INTO t SELECT a * 1000 FROM t")
    assert value(connection, "SELECT sum(a) FROM t") == 11011
    assert value(connection, "SELECT max(a) FROM t") == 10000
    assert value(connection, "SELECT rows FROM system.tables") == 4
    assert value(connection, "SHOW TABLES") == "t"
    assert value(other, "SELECT sum(a) FROM t") == 101
    connection.execute("COMMIT")
    assert value(other, "SELECT sum(a) FROM t") == 11111


@pytest.mark.parametrize("ending", ["rollback", "error"])
def test_an_unfinished_transaction_leaves_nothing(connection, other, data, ending):
    connection.execute("""
        BEGIN; INSERT INTO t VALUES (2); ALTER TABLE t ADD b INT; DROP TABLE t;
        CREATE SCHEMA s; CREATE TABLE s.t AS SELECT 3""")
    if ending == "error":
        with pytest.raises(errors.DuplicateTable):
            connection.execute("CREATE TABLE s.t (a INT)")
    connection.execute("COMMIT" if ending == "error" else "ROLLBACK")
    assert other.execute("FROM t").fetchall() == [(1,)]
    assert value(other, "SELECT max(number) FROM system.commits") == 2
    expect_tablet_files(data, 1)


def test_a_failed_replacement_keeps_the_old_table(connection, other):
    with pytest.raises(psycopg.DataError):
        connection.execute("CREATE OR REPLACE TABLE t AS SELECT ('x' || a)::INT AS a FROM t")
    assert value(other, "FROM t") == 1


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("INSERT INTO t VALUES (2)", "DROP TABLE t"),
        ("INSERT INTO t VALUES (2)", "CREATE OR REPLACE TABLE t (a INT)"),
        ("INSERT INTO t VALUES (NULL)", "ALTER TABLE t ALTER a SET NOT NULL"),
        ("ALTER TABLE t ALTER a SET NOT NULL", "INSERT INTO t VALUES (NULL)"),
        ("CREATE OR REPLACE TABLE t AS FROM t", "INSERT INTO t VALUES (2)"),
        ("ALTER TABLE t ADD b INT", "ALTER TABLE t ADD c INT"),
        ("CREATE TABLE u AS SELECT 1", "CREATE VIEW u AS SELECT 2"),
    ],
)
def test_the_second_of_two_conflicting_commits_fails(connection, other, data, ours, theirs):
    connection.execute(f"BEGIN; {ours}")
    other.execute(theirs)
    commits = value(other, "SELECT count(*) FROM system.commits")
    with pytest.raises(errors.SerializationFailure):
        connection.execute("COMMIT")
    assert value(connection, "SELECT count(*) FROM system.commits") == commits
    expect_tablet_files(data, value(connection, "SELECT count(*) FROM system.tablets"))


def test_rows_committed_during_an_add_column_get_its_default(connection, other):
    connection.execute("BEGIN; ALTER TABLE t ADD b INT NOT NULL DEFAULT 2 + 3")
    other.execute("INSERT INTO t VALUES (2)")
    connection.execute("COMMIT")
    assert other.execute("FROM t WHERE b = 5 ORDER BY a").fetchall() == [(1, 5), (2, 5)]


def test_a_dropped_table_stays_readable_in_an_older_snapshot(connection, other, data):
    connection.execute("BEGIN; SHOW TABLES")
    other.execute("DROP TABLE t")
    assert value(connection, "FROM t") == 1
    assert value(connection, "SELECT count(*) FROM system.tablet_columns") == 1
    connection.execute("COMMIT")
    expect_tablet_files(data, 0)


@pytest.mark.parametrize("through", ["protocol", "sql"])
def test_prepared_statements_are_never_stale(connection, other, data, through):
    other.execute("CREATE VIEW v AS SELECT 1 AS n")
    queries = ["SELECT count(*) FROM t WHERE a > 100", "FROM v", "SELECT sum(rows) FROM system.tables"]
    if through == "sql":
        for number, query in enumerate(queries):
            connection.execute(f"PREPARE p{number} AS {query}")
        queries = [f"EXECUTE p{number}" for number in range(len(queries))]

    def answers():
        return [value(connection, query, prepare=True) for query in queries]

    assert answers() == [0, 1, 1]
    other.execute("INSERT INTO t VALUES (101); CREATE OR REPLACE VIEW v AS SELECT 2 AS n")
    assert answers() == [1, 2, 2]
    other.execute("CREATE OR REPLACE TABLE t AS SELECT 'x' AS b, range AS a FROM range(200)")
    expect_tablet_files(data, 1)
    assert answers() == [99, 2, 200]


def test_a_prepared_insert_follows_its_table(connection, other):
    connection.execute("INSERT INTO t (a) VALUES (2)", prepare=True)
    other.execute("CREATE OR REPLACE TABLE t (b TEXT DEFAULT 'new', a INT)")
    connection.execute("INSERT INTO t (a) VALUES (2)", prepare=True)
    assert other.execute("FROM t").fetchall() == [("new", 2)]
