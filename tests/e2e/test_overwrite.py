"""A batch replaces the partitions that it falls in, all at once."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support.statements import refusal, rows

TOTALS = "SELECT part, count(*), sum(v) FROM t GROUP BY 1 ORDER BY 1"


@pytest.fixture
def table(connection):
    connection.execute("""
        CREATE TABLE t (part TEXT, v INT) PARTITIONED BY (lower(part)) WITH (tablet_rows = 100);
        INSERT INTO t SELECT ['a', 'b', NULL][i % 3 + 1], 1 FROM range(300) r(i);
        INSERT INTO t VALUES ('A', 1), ('b', 1), (NULL, 1)""")


@pytest.mark.usefixtures("table")
@pytest.mark.parametrize("size", [2, 500])
def test_it_replaces_only_the_partitions_of_its_rows(server, connection, size):
    batch = "INSERT OVERWRITE t SELECT part, %s FROM unnest(['a', 'c', NULL]) p(part), range(%s)"
    for value in (5, 7):
        assert connection.execute(batch, [value, size]).rowcount == 3 * size
    connection.execute("INSERT OVERWRITE INTO t (v, part) SELECT 1, 'b' WHERE false")
    expected = [("a", size, 7 * size), ("b", 101, 101), ("c", size, 7 * size), (None, size, 7 * size)]
    assert rows(connection, TOTALS) == expected
    server.kill()
    server.start()
    assert rows(server.connect(), TOTALS) == expected


@pytest.mark.usefixtures("table")
def test_it_replaces_the_earlier_rows_of_its_own_transaction(connection):
    connection.execute("""
        BEGIN; INSERT INTO t VALUES ('c', 1), ('d', 1);
        INSERT OVERWRITE TABLE t VALUES ('c', 2), ('e', 2); INSERT OVERWRITE t VALUES ('e', 3); COMMIT""")
    assert rows(connection, "FROM t WHERE part > 'b' ORDER BY 1") == [("c", 2), ("d", 1), ("e", 3)]


@pytest.mark.usefixtures("table")
def test_a_batch_that_fails_changes_nothing(connection):
    before = rows(connection, TOTALS)
    assert (
        refusal(connection, "INSERT OVERWRITE t SELECT 'a', if(i = 9999, 'x', '1') FROM range(10000) r(i)") == "22P02"
    )
    assert refusal(connection, "INSERT OVERWRITE t VALUES ('a', 1) RETURNING v") == "0A000"
    assert refusal(connection, "CALL replace_partitions('t')") == "55000"
    assert rows(connection, TOTALS) == before


def test_a_table_with_a_key_is_replaced_unless_it_merges(connection):
    connection.execute("""
        CREATE TABLE keyed (k INT PRIMARY KEY, v INT); INSERT INTO keyed VALUES (1, 1), (2, 1);
        CREATE TABLE merging (k INT PRIMARY KEY, v INT) WITH (merge = 'sum(v)');
        INSERT OVERWRITE keyed VALUES (2, 5), (3, 5)""")
    assert rows(connection, "FROM keyed ORDER BY k") == [(2, 5), (3, 5)]
    assert refusal(connection, "INSERT OVERWRITE merging VALUES (1, 1)") == "0A000"


@pytest.mark.usefixtures("table")
@pytest.mark.parametrize("part", ["a", "empty"])
@pytest.mark.parametrize("writes_first", [False, True])
def test_two_batches_for_one_partition_never_both_land(server, connection, part, writes_first):
    other = server.connect()
    batch = f"INSERT OVERWRITE t VALUES ('{part}', 2)"
    other.execute(f"BEGIN; {batch if writes_first else TOTALS}")
    connection.execute(f"INSERT OVERWRITE t VALUES ('{part}', 3)")
    assert refusal(other, "COMMIT" if writes_first else f"{batch}; COMMIT") == "40001"
    assert rows(connection, f"SELECT v FROM t WHERE lower(part) = '{part}'") == [(3,)]


@pytest.mark.usefixtures("table")
def test_batches_for_different_partitions_both_land(server, connection):
    other = server.connect()
    other.execute("BEGIN; INSERT OVERWRITE t VALUES ('a', 2), ('c', 2)")
    connection.execute("INSERT OVERWRITE t VALUES ('b', 3), ('d', 3)")
    other.execute("COMMIT")
    assert rows(connection, "FROM t WHERE part IS NOT NULL ORDER BY 1") == [("a", 2), ("b", 3), ("c", 2), ("d", 3)]


def test_a_reader_of_a_virtual_table_sees_each_day_once_while_batches_land(server, connection):
    connection.execute("""
        CREATE TABLE live AS SELECT DATE '2026-12-20' + (i % 4)::INT AS day, 1 AS v FROM range(800) r(i);
        CREATE TABLE batch (day DATE, v INT) PARTITIONED BY (day) WITH (tablet_rows = 100);
        CREATE VIRTUAL TABLE stats DIMENSIONS (day DATE) METRICS (v BIGINT SUM) WITH (time_column = 'day')
          FROM batch, live WITH (realtime)""")

    def land(writer):
        for turn, size in enumerate([1, 200, 2] * 6):
            writer.execute(f"INSERT OVERWRITE batch SELECT '2026-12-2{turn % 4}', {200 // size} FROM range({size})")

    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(land, server.connect()) for _ in range(2)]
        while not all(writer.done() for writer in writers):
            assert rows(connection, "SELECT sum(v) FROM stats") == [(800,)]
        for writer in writers:
            writer.result()
    assert rows(connection, "SELECT sum(v) FROM batch") == [(800,)]


def test_load_overwrites_in_a_folder_and_on_a_server(fulmar, data, files, start_server):
    def load(place, text, status=0):
        (files / "batch.csv").write_text(f"part,v\n{text}")
        fulmar("load", *place, "--overwrite", "--partition-by", "part", "t", files / "batch.csv", status=status)

    load(["--data", data], "a,1\nb,1\nc,1\n")
    load(["--data", data], "a,2\na,2\n")
    server = start_server()
    load(["--server", server.url], "b,3\nd,3\n")
    load(["--server", server.url], "c,4\nc,wrong\n", status=1)
    load(["--server", server.url], "")
    assert rows(server.connect(), TOTALS) == [("a", 2, 4), ("b", 1, 3), ("c", 1, 1), ("d", 1, 3)]
