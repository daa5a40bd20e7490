"""Tables with a primary key, those that merge, and the options that say so."""

from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from psycopg import errors

from support.loading import Folder
from support.statements import refusal, rows


def test_the_last_row_with_a_key_wins(server, connection):
    connection.execute("CREATE TABLE t (v TEXT, region TEXT, id INT, PRIMARY KEY (id, region))")
    assert connection.execute("INSERT INTO t VALUES ('a', 'x', 1), ('b', 'y', 1), ('c', 'x', 1)").rowcount == 3
    connection.execute("CALL flush('t')")
    with connection.cursor().copy("COPY t FROM STDIN") as copy:
        copy.write("d\ty\t1\n\\N\ty\t1\ne\t\t2\n")
    expected = [("c", "x", 1), (None, "y", 1), ("e", "", 2)]
    assert rows(connection, "FROM t ORDER BY id, region") == expected
    assert refusal(connection, "INSERT INTO t VALUES ('f', 'x', 1), ('g', NULL, 1)") == "23502"
    server.kill()
    server.start()
    assert rows(server.connect(), "FROM t ORDER BY id, region") == expected


@pytest.mark.parametrize("between", ["flush", "compact"])
def test_a_filter_never_finds_an_old_version(connection, between):
    connection.execute("CREATE TABLE t (id INT PRIMARY KEY, state INT) PARTITIONED BY (state)")
    for state in (1, 0, 1):
        connection.execute("INSERT INTO t VALUES (1, %s)", [state])
        connection.execute(f"CALL {between}('t')")
    assert rows(connection, "FROM t WHERE state = 0") == []
    assert rows(connection, "FROM t") == [(1, 1)]


def test_the_count_of_keys_holds_while_they_are_rewritten_and_flushed(server, connection):
    connection.execute("CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t SELECT range, 0 FROM range(3000)")
    writer = server.connect()

    def rewrite():
        for round_number in range(12):
            writer.execute(f"INSERT INTO t SELECT range, 1 FROM range({round_number}, 3000, 3)")
            writer.execute(f"UPDATE t SET n = n + 1 WHERE id % 5 = {round_number % 5}")
            writer.execute("CALL compact('t')" if round_number % 4 == 3 else "CALL flush('t')")

    with ThreadPoolExecutor() as pool:
        writing = pool.submit(rewrite)
        finished = False
        while not finished:
            finished = writing.done()
            assert rows(connection, "SELECT count(*) FROM t") == [(3000,)]
            assert rows(connection, "SELECT count(n), sum(id) FROM t") == [(3000, 2999 * 1500)]
        writing.result()


def test_keys_of_every_ordered_type_are_matched_by_value(connection):
    for name, first, same, other in [
        ("DOUBLE", "'0.0'", "'-0.0'", "'nan'"),
        ("FLOAT", "'nan'", "'-nan'", "'inf'"),
        ("UBIGINT", "18446744073709551615", "'18446744073709551615'", "0"),
        ("DECIMAL(30, 2)", "1.5", "1.50", "-1.5"),
        ("UUID", f"'{'ab' * 16}'", f"'{'AB' * 16}'", f"'{'00' * 16}'"),
        ("TIMESTAMPTZ", "'2024-01-01 02:00+02'", "'2024-01-01 00:00+00'", "'infinity'"),
        ("TEXT", "repeat('k', 99)", "repeat('k', 99)", "repeat('k', 99) || ' '"),
        ("ENUM ('b', 'a')", "'a'", "'a'", "'b'"),
    ]:
        connection.execute(f"CREATE OR REPLACE TABLE t (k {name} PRIMARY KEY, n INT)")
        connection.execute(f"INSERT INTO t VALUES ({first}, 1), ({other}, 2)")
        connection.execute("CALL flush('t')")
        connection.execute(f"INSERT INTO t VALUES ({same}, 3)")
        assert rows(connection, "SELECT n FROM t ORDER BY n") == [(2,), (3,)], name


def test_each_merge_rule_passes_over_null(server, connection):
    connection.execute("""
        CREATE TABLE t (id INT PRIMARY KEY, n UBIGINT, money DECIMAL(25, 2), r FLOAT, low TEXT, high INT, tags INT[])
        WITH (merge = 'SUM(n), sum(money), sum(r), min(low), max("HIGH")')""")
    connection.execute("INSERT INTO t VALUES (1, 5, -1.25, 0.5, 'm', -7, [1]), (2, NULL, NULL, NULL, NULL, NULL, NULL)")
    connection.execute("CALL flush('t')")
    connection.execute("INSERT INTO t VALUES (1, 6, 0.05, 0.25, 'z', -3, [2]), (1, NULL, 3, NULL, 'a', -9, NULL)")
    connection.execute("INSERT INTO t (id, n) VALUES (2, 1), (1, 1)")
    expected = [(1, 12, Decimal("1.80"), 0.75, "a", -3, [2]), (2, 1, None, None, None, None, None)]
    assert rows(connection, "FROM t ORDER BY id") == expected
    server.kill()
    server.start()
    assert rows(server.connect(), "FROM t ORDER BY id") == expected


@pytest.mark.parametrize(
    ("name", "most"),
    [("TINYINT", 127), ("BIGINT", 2**63 - 1), ("UBIGINT", 2**64 - 1), ("DECIMAL(3, 0)", 999), ("HUGEINT", 2**127 - 1)],
)
def test_a_sum_that_overflows_changes_nothing(connection, name, most):
    connection.execute(f"CREATE TABLE t (id INT PRIMARY KEY, n {name}) WITH (merge = 'sum(n)')")
    connection.execute(f"INSERT INTO t VALUES (1, '{most - 1}'), (1, 1)")
    assert refusal(connection, "INSERT INTO t VALUES (2, 1), (1, 1)") == "22003"
    assert rows(connection, "FROM t") == [(1, most)]


def test_only_a_plain_insert_merges(connection):
    connection.execute("CREATE TABLE t (id INT PRIMARY KEY, n INT, s TEXT) WITH (merge = 'sum(n)')")
    assert rows(connection, "INSERT INTO t VALUES (1, 10, 'a') RETURNING *") == [(1, 10, "a")]
    assert rows(connection, "INSERT INTO t (id, n) VALUES (2, 1), (1, 5) RETURNING *") == [(2, 1, None), (1, 15, "a")]
    assert rows(connection, "UPDATE t SET n = 3, s = NULL WHERE id = 1 RETURNING *") == [(1, 3, None)]
    connection.execute("INSERT OR REPLACE INTO t VALUES (2, 7, 'b'); INSERT OR IGNORE INTO t VALUES (1, 100, 'c')")
    assert rows(connection, "FROM t ORDER BY id") == [(1, 3, None), (2, 7, "b")]


def test_increments_from_concurrent_transactions_all_land(server, connection):
    connection.execute("CREATE TABLE t (id INT PRIMARY KEY, n BIGINT) WITH (merge = 'sum(n)')")
    writers = [server.connect() for _ in range(4)]
    for writer in writers:
        writer.execute("BEGIN; INSERT INTO t VALUES (0, 1)")
        assert rows(writer, "FROM t") == [(0, 1)]

    def increment(writer):
        writer.execute("COMMIT")
        for turn in range(25):
            writer.execute(
                "BEGIN; INSERT INTO t SELECT range % 3, 1 FROM range(30); INSERT INTO t VALUES (3, 2); COMMIT"
            )
            if turn % 10 == 0:
                writer.execute("CALL flush('t')")

    with ThreadPoolExecutor(len(writers)) as pool:
        list(pool.map(increment, writers))
    assert rows(connection, "FROM t ORDER BY id") == [(0, 1004), (1, 1000), (2, 1000), (3, 200)]


@pytest.mark.parametrize("key", ["", "PRIMARY KEY"])
def test_a_row_whose_partition_cannot_be_computed_fails_its_statement(connection, key):
    connection.execute(f"CREATE TABLE t (id INT {key}, s TEXT) PARTITIONED BY (s::INT); INSERT INTO t VALUES (1, '1')")
    for statement in ["INSERT INTO t VALUES (2, 'x')", "INSERT INTO t SELECT 2, 'x' FROM t", "UPDATE t SET s = 'x'"]:
        assert refusal(connection, statement) == "22P02"
    connection.execute("CALL flush('t')")
    assert rows(connection, "FROM t") == [(1, "1")]


def test_a_key_and_options_are_described_and_make_the_same_table(connection):
    connection.execute("""
        CREATE TABLE t (a INT, "b c" TEXT, n INT, s TEXT, PRIMARY KEY ("B C", a))
        WITH (merge = 'max(n)', serving = true);
        CREATE TABLE u (id INT PRIMARY KEY, x INT) SORTED BY (x)""")
    layout = "SELECT primary_key, sorted_by, bloom, merge, serving FROM system.tables ORDER BY table_name"
    expected = [
        (["b c", "a"], ["b c", "a"], ["b c"], "max(n), last(s)", True),
        (["id"], ["x"], ["id", "x"], None, False),
    ]
    assert rows(connection, layout) == expected
    assert [row[2:4] for row in rows(connection, "DESCRIBE u")] == [("NO", "PRI"), ("YES", None)]
    keys = "SELECT constraint_column_names FROM duckdb_constraints() WHERE constraint_type = 'PRIMARY KEY'"
    assert rows(connection, f"{keys} ORDER BY table_name") == [(["b c", "a"],), (["id"],)]
    for name, has_primary_key, sql in rows(connection, "SELECT table_name, has_primary_key, sql FROM duckdb_tables()"):
        assert has_primary_key
        connection.execute(f"DROP TABLE {name}; {sql}")
    assert rows(connection, layout) == expected


def test_merge_rules_follow_their_columns_and_can_be_changed(server, connection):
    connection.execute("CREATE TABLE t (gone INT, id INT PRIMARY KEY, n INT) WITH (merge = 'min(gone), sum(n)')")
    connection.execute("INSERT INTO t VALUES (0, 1, 1)")
    for change in ["DROP gone", "RENAME id TO k", "RENAME n TO total", "ADD extra INT DEFAULT 2 + 2"]:
        connection.execute(f"ALTER TABLE t {change}")
    connection.execute("INSERT INTO t VALUES (1, 1, NULL)")
    assert rows(connection, "SELECT primary_key, merge FROM system.tables") == [(["k"], "sum(total), last(extra)")]
    connection.execute("ALTER TABLE t SET (merge = 'sum(extra)', serving = true, tablet_rows = 9, bloom = '')")
    connection.execute("CALL flush('t')")
    connection.execute("INSERT INTO t VALUES (1, NULL, 1)")
    server.kill()
    server.start()
    connection = server.connect()
    options = "SELECT merge, serving, tablet_rows, bloom FROM system.tables"
    assert rows(connection, options) == [("last(total), sum(extra)", True, 9, [])]
    assert rows(connection, "FROM t") == [(1, 2, 5)]
    connection.execute("ALTER TABLE t RESET (merge, serving, tablet_rows, bloom); INSERT INTO t VALUES (1, NULL, 1)")
    assert rows(connection, options) == [(None, False, 524288, ["k"])]
    assert rows(connection, "FROM t") == [(1, None, 1)]


REFUSED = {
    "0A000": ["CREATE TABLE n (a INT REFERENCES t (id))", "CREATE TABLE n (a INT PRIMARY KEY, b INT UNIQUE)"],
    "22023": [
        "ALTER TABLE t SET (merge = 'avg(n)')",
        "ALTER TABLE t SET (merge = 'n')",
        "ALTER TABLE t SET (merge = 'sum(n) max(s)')",
        "ALTER TABLE t SET (merge = 'sum(DISTINCT n)')",
        "ALTER TABLE t SET (merge = 'sum(n) FILTER (n > 0)')",
        "ALTER TABLE t SET (serving = 'perhaps')",
        "ALTER TABLE t RESET (colour)",
    ],
    "2BP01": ["ALTER TABLE t DROP id"],
    "42701": ["ALTER TABLE t SET (merge = 'sum(n), max(N)')"],
    "42703": ["ALTER TABLE t SET (merge = 'sum(z)')"],
    "42804": ["ALTER TABLE t SET (merge = 'sum(s)')", "ALTER TABLE t SET (merge = 'max(l)')"],
    "42P16": [
        "CREATE TABLE n (a INT) WITH (merge = 'sum(a)')",
        "CREATE TABLE n (a INTERVAL PRIMARY KEY)",
        "CREATE TABLE n (a TEXT COLLATE NOCASE PRIMARY KEY)",
        "ALTER TABLE t SET (merge = 'sum(id)')",
        "ALTER TABLE t SET (merge = 'sum(n + 1)')",
        "ALTER TABLE t SET (merge = 'sum(n)')",
        "ALTER TABLE t ALTER id DROP NOT NULL",
    ],
}


def test_keys_and_rules_that_cannot_work_are_refused(connection):
    connection.execute("CREATE TABLE t (id INT PRIMARY KEY, n INT, s TEXT, l INT[]) PARTITIONED BY (s) SORTED BY (n)")
    expected = {statement: state for state, statements in REFUSED.items() for statement in statements}
    assert {statement: refusal(connection, statement) for statement in expected} == expected
    with pytest.raises(errors.InvalidTableDefinition, match='partitioned only by its primary key, which column "s"'):
        connection.execute("ALTER TABLE t SET (merge = 'sum(n)')")


def test_load_makes_a_keyed_table_and_replaces_its_rows(data, files):
    folder = Folder(data, files)
    folder.load("--primary-key", "ID", "t", folder.write("a.csv", "id,v\n2,a\n1,b\n2,c\n"))
    folder.load("--primary-key", "id", "t", folder.write("b.csv", "id,v\n1,d\n3,e\n"))
    assert "which is keyed by id" in folder.load("--primary-key", "v", "t", "b.csv", status=1)
    assert 'there is no column "z"' in folder.load("--primary-key", "z", "u", "b.csv", status=1)
    assert 'line 3, column "id"' in folder.load(
        "--primary-key", "id", "u", folder.write("c.csv", "id,v\n1,a\n,b\n"), status=1
    )
    assert folder.rows("FROM t ORDER BY id") == [(1, "d"), (2, "c"), (3, "e")]
    assert folder.tables() == ["t"]


def test_rows_keep_their_order_through_a_keyed_write_that_outgrows_memory(data, files):
    folder = Folder(data, files)
    rows_in_order = "SELECT range % 150000 AS id, range AS last, 1 AS n, repeat('x', 90) AS pad FROM range(600000)"
    folder.sql(f"COPY ({rows_in_order}) TO 'in.parquet' (ROW_GROUP_SIZE 10000)")
    folder.sql("CREATE TABLE t (id INT PRIMARY KEY, last INT, n INT, pad TEXT) WITH (merge = 'sum(n)')")
    folder.sql("COPY t FROM 'in.parquet'", "--memory", "100MB", "--threads", 4)
    assert folder.rows("SELECT last - id, n, count(*) FROM t GROUP BY ALL") == [(450000, 4, 150000)]
