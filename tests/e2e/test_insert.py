"""INSERT, CREATE TABLE AS and COPY: the rows that they store, and the tablets that those end up in."""

import datetime

import psycopg
import pytest

from support.loading import Folder


def tablet_rows(connection, table="t"):
    query = "SELECT rows FROM system.tablets WHERE table_name = %s ORDER BY tablet"
    return [rows for (rows,) in connection.execute(query, [table])]


def tablet_partitions(connection):
    return connection.execute("SELECT partition, rows FROM system.tablets ORDER BY tablet").fetchall()


def test_values_column_lists_names_and_defaults(connection):
    connection.execute("CREATE TABLE t (a INT, b TEXT DEFAULT 'none', c DOUBLE DEFAULT 1.5)")
    assert connection.execute("INSERT INTO t VALUES (1, 'x', 2), (2, DEFAULT, NULL)").rowcount == 2
    connection.execute("INSERT INTO t (c, a) VALUES (7, 3)")
    connection.execute("INSERT INTO t BY NAME SELECT 'y' AS B, 4 AS a")
    connection.execute("INSERT INTO t DEFAULT VALUES")
    assert connection.execute("FROM t").fetchall() == [
        (1, "x", 2.0),
        (2, "none", None),
        (3, "none", 7.0),
        (4, "y", 1.5),
        (None, "none", 1.5),
    ]


def test_no_rows_make_no_tablet(connection):
    connection.execute("CREATE TABLE t SORTED BY (range) AS FROM range(10) WHERE range < 0")
    assert connection.execute("INSERT INTO t FROM range(10) WHERE random() < 0").rowcount == 0
    assert tablet_rows(connection) == []


def test_returning_gives_the_rows_in_the_order_of_the_statement(connection):
    connection.execute("CREATE TABLE t (a BIGINT, b TEXT DEFAULT 'd') SORTED BY (a)")
    assert connection.execute("INSERT INTO t (a) VALUES (3), (1), (2) RETURNING a * 2, b").fetchall() == [
        (6, "d"),
        (2, "d"),
        (4, "d"),
    ]
    returned = connection.execute("INSERT INTO t (a) FROM range(9000, 0, -1) UNION ALL SELECT 5 RETURNING a")
    assert [a for (a,) in returned] == [*range(9000, 0, -1), 5]
    assert connection.execute("INSERT INTO t FROM t WHERE false RETURNING a").fetchall() == []


def test_a_prepared_insert_runs_again(connection):
    connection.execute("CREATE TABLE t (a INT) SORTED BY (a)")
    for a in range(3):
        assert connection.execute("INSERT INTO t VALUES (%s) RETURNING a", [a], prepare=True).fetchall() == [(a,)]
        connection.execute("CREATE OR REPLACE TABLE u SORTED BY (a) AS FROM t", prepare=True)
    assert connection.execute("FROM u").fetchall() == [(0,), (1,), (2,)]


@pytest.mark.parametrize("layout", ["", "SORTED BY (a)"])
@pytest.mark.parametrize(
    ("late_value", "error", "message"),
    [("NULL", psycopg.errors.NotNullViolation, 'column "b"'), ("error('late')", psycopg.DataError, "late")],
)
def test_a_late_failure_leaves_no_rows_and_no_files(connection, data, files, layout, late_value, error, message):
    connection.execute(f"CREATE TABLE t (a BIGINT, b BIGINT NOT NULL) {layout} WITH (tablet_rows = 10000)")
    with pytest.raises(error, match=message):
        connection.execute(f"INSERT INTO t SELECT i, if(i = 250000, {late_value}, i) FROM range(300000) r(i)")
    assert connection.execute("SELECT count(*) FROM t").fetchall() == [(0,)]
    assert Folder(data, files).stored_files() == []


def test_a_failed_create_table_as_leaves_no_table(connection):
    with pytest.raises(psycopg.DataError):
        connection.execute("CREATE TABLE t AS SELECT if(i = 5000, error('late'), i) AS i FROM range(9000) r(i)")
    assert connection.execute("SELECT count(*) FROM system.tables").fetchall() == [(0,)]


def test_a_table_can_be_written_from_itself(connection):
    connection.execute("CREATE TABLE t WITH (tablet_rows = 1000) AS SELECT range AS a FROM range(5000)")
    connection.execute("INSERT INTO t SELECT a + 5000 FROM t")
    connection.execute("CREATE OR REPLACE TABLE t AS SELECT -a AS a FROM t")
    connection.execute("CREATE TABLE IF NOT EXISTS t AS SELECT 1 AS other")
    assert [a for (a,) in connection.execute("FROM t")] == list(range(0, -10000, -1))


def test_rows_are_sorted_over_the_whole_statement_with_nulls_last(connection):
    connection.execute("SET default_null_order = 'nulls_first'")
    connection.execute(
        "CREATE TABLE t SORTED BY (b, a) WITH (tablet_rows = 4) AS FROM (VALUES "
        "(2, 'b'), (NULL, 'a'), (1, NULL), (3, 'a'), (-1, 'b'), (0, 'B'), (NULL, NULL), (5, 'é'), (7, '')) v(a, b)"
    )
    assert connection.execute("SELECT b, a FROM t").fetchall() == [
        *[("", 7), ("B", 0), ("a", 3), ("a", None), ("b", -1), ("b", 2), ("é", 5), (None, 1), (None, None)]
    ]
    assert tablet_rows(connection) == [4, 4, 1]


def test_each_tablet_holds_one_partition(connection):
    connection.execute("CREATE TABLE t (c TEXT, n INT) PARTITIONED BY (c, n % 2) SORTED BY (n) WITH (tablet_rows = 2)")
    connection.execute("SET native = off")  # A served insert always goes to the buffer.
    connection.execute("INSERT INTO t VALUES ('b', 5), (NULL, 1), ('a', 2), ('b', 1), ('b', 3), ('a', NULL), ('b', 4)")
    assert tablet_partitions(connection) == [
        (["a", "0"], 1),
        (["a", None], 1),
        (["b", "0"], 1),
        (["b", "1"], 2),
        (["b", "1"], 1),
        ([None, "1"], 1),
    ]
    assert [n for (n,) in connection.execute("SELECT n FROM t")] == [2, None, 4, 1, 3, 5, 1]


def test_partitions_do_not_depend_on_the_time_zone(connection):
    connection.execute("SET TimeZone = 'Pacific/Auckland'")
    connection.execute("CREATE TABLE t (ts TIMESTAMPTZ) PARTITIONED BY (ts::DATE)")
    connection.execute("INSERT INTO t VALUES ('2024-03-01 23:30+00'), ('2024-03-02 00:30+00'), ('2024-03-01 01:00+00')")
    connection.execute("CALL flush('t')")
    assert tablet_partitions(connection) == [(["2024-03-01"], 2), (["2024-03-02"], 1)]


def test_copy_from_a_file_fills_in_defaults_and_sorts(connection, files):
    (files / "in.csv").write_text("day,n\n2024-01-02,2\n2024-01-01,1\n")
    connection.execute("CREATE TABLE t (n INT, day DATE, source TEXT DEFAULT 'file') SORTED BY (day)")
    assert connection.execute(f"COPY t (day, n) FROM '{files}/in.csv' (HEADER)").rowcount == 2
    assert connection.execute("FROM t").fetchall() == [
        (1, datetime.date(2024, 1, 1), "file"),
        (2, datetime.date(2024, 1, 2), "file"),
    ]


def test_on_conflict_needs_a_key(connection):
    connection.execute("CREATE TABLE t (a INT)")
    with pytest.raises(psycopg.ProgrammingError, match="PRIMARY KEY"):
        connection.execute("INSERT INTO t VALUES (1) ON CONFLICT DO NOTHING")


@pytest.mark.parametrize("layout", ["", "PARTITIONED BY (a % 2) SORTED BY (a)"])
@pytest.mark.parametrize(("count", "width", "buffered"), [(65535, 1, 65535), (65536, 1, 0), (5000, 1000, 0)])
def test_only_a_small_insert_goes_to_the_buffer(connection, layout, count, width, buffered):
    connection.execute(f"CREATE TABLE t (a BIGINT, s TEXT) {layout}")
    connection.execute("BEGIN")
    assert connection.execute(f"INSERT INTO t SELECT range, repeat('x', {width}) FROM range({count})").rowcount == count
    assert connection.execute("SELECT rows, buffered_rows FROM system.tables").fetchall() == [(count, buffered)]


ROWS = 400_000
OUT_OF_PLACE = "SELECT count(*) FROM (SELECT i, row_number() OVER () - 1 AS place FROM t) WHERE {} <> place"

# Each gives the numbers from 0 in order, and reaches the writer in another way.
ORDERED_SOURCES = {
    "parallel scan": "FROM 'in.parquet'",
    "filtered scan": "SELECT j // 2 AS i FROM (SELECT unnest([2 * i, 2 * i + 1]) j FROM 'in.parquet') WHERE j % 2 = 0",
    "serial source": f"SELECT row_number() OVER () - 1 AS i FROM range({ROWS})",
    "union": "FROM 'in.parquet' WHERE i < 1234 UNION ALL FROM 'in.parquet' WHERE i >= 1234",
    "order by": f"SELECT {ROWS} - 1 - i AS i FROM 'in.parquet' ORDER BY 1",
    "limit": f"SELECT i FROM (FROM 'in.parquet' UNION ALL FROM 'in.parquet') LIMIT {ROWS}",
}


@pytest.fixture
def folder(data, files):
    folder = Folder(data, files)
    folder.sql(f"COPY (SELECT range AS i FROM range({ROWS})) TO 'in.parquet' (ROW_GROUP_SIZE 10000)")
    return folder


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("source", ORDERED_SOURCES)
def test_without_a_sort_key_rows_keep_their_order_in_full_tablets(folder, source, threads):
    folder.sql(f"CREATE TABLE t WITH (tablet_rows = 70000) AS {ORDERED_SOURCES[source]}", "--threads", threads)
    assert folder.values("SELECT rows FROM system.tablets ORDER BY tablet") == [70000] * 5 + [50000]
    assert folder.values(OUT_OF_PLACE.format("i")) == [0]


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("source", ["parallel scan", "serial source", "union"])
def test_without_a_sort_key_rows_keep_their_order_within_a_partition(folder, source, threads):
    folder.sql(f"CREATE TABLE t PARTITIONED BY (i % 4) AS {ORDERED_SOURCES[source]}", "--threads", threads)
    assert folder.values(OUT_OF_PLACE.format(f"i % 4 * {ROWS // 4} + i // 4")) == [0]


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("setting", ["", "SET debug_force_external = true;", "SET preserve_insertion_order = false;"])
def test_every_way_of_sorting_gives_one_order(folder, setting, threads):
    shuffled = f"SELECT i * 7919 % {ROWS} AS i, repeat('x', 20) || i AS text FROM 'in.parquet'"
    folder.sql(f"{setting} CREATE TABLE t SORTED BY (i) WITH (tablet_rows = 70000) AS {shuffled}", "--threads", threads)
    assert folder.values("SELECT rows FROM system.tablets ORDER BY tablet") == [70000] * 5 + [50000]
    assert folder.values(OUT_OF_PLACE.format("i")) == [0]


def test_unordered_rows_from_many_threads_make_full_tablets(folder):
    folder.sql("CREATE TABLE t WITH (tablet_rows = 70000) AS SELECT DISTINCT i FROM 'in.parquet'", "--threads", 4)
    assert folder.values("SELECT rows FROM system.tablets ORDER BY tablet") == [70000] * 5 + [50000]
    assert folder.values("SELECT count(DISTINCT i) FROM t") == [ROWS]


def test_many_partitions_fit_in_little_memory(folder):
    folder.sql("CREATE TABLE t PARTITIONED BY (i % 500) AS FROM 'in.parquet'", "--memory", "80MB", "--threads", 2)
    assert folder.rows("SELECT count(*), min(rows), max(rows) FROM system.tablets") == [(500, 800, 800)]
