"""What UPDATE, DELETE, MERGE and ON CONFLICT report and refuse. tests/sql/changes.test has more results."""

import pytest

from support.loading import Folder
from support.statements import refusal, rows

START = [(1, 10), (2, 20), (3, 30)]


@pytest.fixture
def keyed(connection):
    """A connection whose table `t` has two rows in a tablet and one in its buffer."""
    connection.execute("CREATE TABLE t (id INT PRIMARY KEY, n INT NOT NULL); INSERT INTO t VALUES (1, 10), (2, 20)")
    connection.execute("CALL flush('t')")
    connection.execute("INSERT INTO t VALUES (3, 30)")
    return connection


def test_each_statement_reports_the_rows_that_it_changed(keyed):
    for statement, tag in [
        ("UPDATE t SET n = n WHERE id > 1", "UPDATE 2"),
        ("UPDATE t SET n = 0 WHERE false", "UPDATE 0"),
        ("UPDATE t SET n = n + 1 FROM range(5000) WHERE id = 1", "UPDATE 1"),
        ("INSERT INTO t VALUES (1, 0), (4, 0), (4, 1) ON CONFLICT DO NOTHING", "INSERT 0 1"),
        ("INSERT INTO t VALUES (1, 0), (2, 0), (5, 0) ON CONFLICT (id) DO UPDATE SET n = 0 WHERE n = 11", "INSERT 0 2"),
        ("MERGE INTO t USING (SELECT 5 AS id) USING (id) WHEN MATCHED THEN DELETE", "MERGE 1"),
        ("DELETE FROM t USING range(5000) WHERE n = 0", "DELETE 2"),
        ("TRUNCATE t", "TRUNCATE TABLE"),
        ("DELETE FROM t", "DELETE 0"),
    ]:
        assert keyed.execute(statement).statusmessage == tag, statement


def test_returning(keyed):
    assert rows(keyed, "UPDATE t SET n = n + id WHERE id = 2 RETURNING n, id * 2") == [(22, 4)]
    assert rows(keyed, "INSERT OR IGNORE INTO t VALUES (1, 0), (4, 40) RETURNING *") == [(4, 40)]
    assert rows(keyed, "DELETE FROM t USING (VALUES (1), (1)) v(k) WHERE id = k RETURNING n") == [(10,)]
    merge = """
        MERGE INTO t USING (VALUES (2, 0), (3, 1), (5, 50)) v(id, n) USING (id)
        WHEN MATCHED AND v.n = 0 THEN DELETE WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT
        RETURNING merge_action, *"""
    assert sorted(rows(keyed, merge)) == [("DELETE", 2, 22), ("INSERT", 5, 50), ("UPDATE", 3, 1)]
    keyed.execute("CREATE TABLE moved (id INT, n INT)")
    keyed.execute("WITH old AS (DELETE FROM t WHERE id > 3 RETURNING *) INSERT INTO moved FROM old")
    assert rows(keyed, "FROM moved ORDER BY id") == [(4, 40), (5, 50)]
    assert rows(keyed, "FROM t") == [(3, 1)]


def test_prepared_changes_run_again(keyed):
    for key in (1, 2, 1):
        keyed.execute("UPDATE t SET n = n + %s WHERE id = %s", [1, key], prepare=True)
        upsert = "INSERT INTO t VALUES (%s, %s) ON CONFLICT (id) DO UPDATE SET n = t.n + excluded.n"
        keyed.execute(upsert, [key + 3, 5], prepare=True)
        keyed.execute("DELETE FROM t WHERE id = %s", [key + 1 if key == 2 else 0], prepare=True)
    assert rows(keyed, "FROM t ORDER BY id") == [(1, 12), (2, 21), (4, 10), (5, 5)]


def test_rows_may_swap_keys(keyed):
    keyed.execute("UPDATE t SET id = id % 3 + 1")
    assert rows(keyed, "FROM t ORDER BY id") == [(1, 30), (2, 10), (3, 20)]


def test_or_replace_keeps_the_last_row_with_a_key(keyed):
    assert rows(keyed, "INSERT OR REPLACE INTO t VALUES (1, 7), (1, 5), (1, 6) RETURNING n") == [(6,)]
    keyed.execute("INSERT OR REPLACE INTO t BY NAME SELECT range AS n, range % 2 + 3 AS id FROM range(9000, 0, -1)")
    assert rows(keyed, "FROM t ORDER BY id") == [(1, 6), (2, 20), (3, 2), (4, 1)]


def test_a_table_of_nothing_but_a_key(connection):
    connection.execute("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (1)")
    connection.execute("INSERT OR REPLACE INTO t VALUES (1), (2), (2); UPDATE t SET id = id + 1")
    assert rows(connection, "FROM t ORDER BY id") == [(2,), (3,)]


REFUSED = {
    "0A000": ["WITH new AS (INSERT INTO t VALUES (4, 0) RETURNING id) DELETE FROM t WHERE id < (FROM new)"],
    "21000": [
        "MERGE INTO t USING (VALUES (1), (1)) v(id) USING (id) WHEN MATCHED THEN UPDATE SET n = 0",
        "INSERT INTO t VALUES (1, 1), (1, 2) ON CONFLICT DO UPDATE SET n = n + excluded.n",
        "WITH v AS (VALUES (3, 1), (3, 2)) INSERT INTO t FROM v ON CONFLICT (id) DO UPDATE SET n = excluded.n",
    ],
    "22003": ["UPDATE t SET n = n * 100000000"],
    "23000": ["MERGE INTO t USING (SELECT 3 AS id) USING (id) WHEN MATCHED THEN ERROR 'no ' || n"],
    "23502": ["UPDATE t SET n = nullif(n, 30)", "UPDATE t SET id = NULL WHERE id = 1"],
    "23505": [
        "UPDATE t SET id = 1 WHERE id = 3",
        "UPDATE t SET id = 3 WHERE id = 1",
        "UPDATE t SET id = 9",
        "INSERT INTO t VALUES (9, 1), (9, 2) ON CONFLICT DO UPDATE SET n = n + excluded.n",
        "MERGE INTO t USING (SELECT 1 AS id, 0 AS n) v ON v.n = t.n WHEN NOT MATCHED THEN INSERT",
    ],
}


def test_a_refused_change_changes_nothing(keyed):
    expected = {statement: state for state, statements in REFUSED.items() for statement in statements}
    assert {statement: refusal(keyed, statement) for statement in expected} == expected
    assert rows(keyed, "FROM t ORDER BY id") == START


def test_a_merge_keeps_the_distinct_of_its_own_source(keyed):
    source = "(SELECT DISTINCT ON (id) * FROM (VALUES (1, 5), (1, 5)) v(id, n)) AS v"
    keyed.execute(f"MERGE INTO t USING {source} USING (id) WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT")
    assert rows(keyed, "SELECT n FROM t WHERE id = 1") == [(5,)]


def test_a_new_column_can_give_each_row_its_own_value(keyed):
    keyed.execute("ALTER TABLE t ADD COLUMN token UUID NOT NULL DEFAULT uuid()")
    assert rows(keyed, "SELECT count(DISTINCT token), sum(n) FROM t") == [(3, 60)]


def test_a_column_can_be_filled_and_then_required(keyed):
    keyed.execute("""
        BEGIN; ALTER TABLE t ADD twice INT; UPDATE t SET twice = 2 * n WHERE id > 1; DELETE FROM t WHERE twice IS NULL;
        ALTER TABLE t ALTER twice SET NOT NULL; COMMIT""")
    assert rows(keyed, "FROM t ORDER BY id") == [(2, 20, 40), (3, 30, 60)]


def test_a_transaction_sees_its_own_changes_and_can_take_them_back(server, keyed):
    other = server.connect()
    for ending, result in [("ROLLBACK", START), ("COMMIT", [(1, 0), (3, 31), (5, 41)])]:
        keyed.execute("BEGIN; INSERT INTO t VALUES (4, 40); UPDATE t SET n = n + 1 WHERE id > 2")
        keyed.execute("DELETE FROM t WHERE id < 3; UPDATE t SET id = 5 WHERE id = 4; INSERT INTO t VALUES (1, 0)")
        assert rows(keyed, "FROM t ORDER BY id") == [(1, 0), (3, 31), (5, 41)]
        assert rows(other, "FROM t ORDER BY id") == START
        keyed.execute(ending)
        assert rows(other, "FROM t ORDER BY id") == result


# What a transaction does, what another commits meanwhile, and whether the first can then commit.
RACES = [
    ("UPDATE t SET n = n + 1 WHERE id = 1", "UPDATE t SET n = n + 2 WHERE id = 1", False),
    ("UPDATE t SET n = n + 1 WHERE id = 3", "DELETE FROM t WHERE id = 3", False),
    ("DELETE FROM t WHERE id = 1", "INSERT INTO t VALUES (1, 0)", False),
    ("UPDATE t SET id = 4 WHERE id = 1", "INSERT INTO t VALUES (4, 0)", False),
    ("INSERT OR IGNORE INTO t VALUES (4, 1)", "INSERT INTO t VALUES (4, 0)", False),
    ("INSERT INTO t SELECT id, n + 1 FROM t WHERE id = 1", "INSERT INTO t VALUES (1, 0)", False),
    ("INSERT INTO t VALUES (1, 1)", "INSERT INTO t VALUES (1, 0)", True),
    ("UPDATE t SET n = 0 WHERE id = 1", "UPDATE t SET n = 0 WHERE id = 2", True),
    ("UPDATE t SET n = n + 1", "CALL compact('t')", True),
]


@pytest.mark.parametrize("flushes", [False, True])
def test_the_second_to_change_a_row_gets_40001(server, keyed, flushes):
    other = server.connect()
    for ours, theirs, commits in RACES:
        keyed.execute("TRUNCATE t; INSERT INTO t VALUES (1, 10), (2, 20), (3, 30)")
        keyed.execute(f"BEGIN; {ours}")
        other.execute(theirs)
        if flushes:
            other.execute("CALL flush('t')")
        before = rows(other, "FROM t ORDER BY id")
        assert refusal(keyed, "COMMIT") == (None if commits else "40001"), ours
        after = rows(other, "FROM t ORDER BY id")
        assert (after != before, len(after)) == (commits, len(before)), ours


def test_system_tables_count_buffered_and_dead_rows(keyed):
    keyed.execute("BEGIN; DELETE FROM t WHERE id = 1")
    assert rows(keyed, "SELECT rows, dead_rows FROM system.tables") == [(2, 1)]
    assert rows(keyed, "SELECT rows, dead_rows FROM system.tablets WHERE dead_rows > 0") == [(2, 1)]
    keyed.execute("COMMIT")
    keyed.execute("CALL compact('t')")
    keyed.execute("BEGIN; INSERT INTO t VALUES (8, 0), (9, 0)")
    assert rows(keyed, "SELECT rows, tablets, buffered_rows, dead_rows FROM system.tables") == [(4, 1, 2, 0)]


@pytest.mark.parametrize("key", ["", "PRIMARY KEY"])
def test_changes_may_be_larger_than_memory(data, files, key):
    folder = Folder(data, files)
    folder.sql(f"CREATE TABLE t (id INT {key}, s TEXT); INSERT INTO t SELECT range, 'old' FROM range(500000)")
    changes = "UPDATE t SET id = id + 1, s = repeat('x', 250) || id; DELETE FROM t WHERE id % 2 = 0"
    folder.sql(changes, "--memory", "100MB", "--threads", 2)
    assert folder.rows("SELECT count(*), sum(id - s[251:]::INT)::INT FROM t") == [(250000, 250000)]
