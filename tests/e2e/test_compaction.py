"""CALL flush and CALL compact, and the compaction that a server does by itself."""

import random
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from support.statements import rows
from support.waiting import wait_for_rows, wait_until


@pytest.fixture
def manual(start_server):
    """A connection to a server that compacts only when it is told to."""
    return start_server("--compaction-interval", 0).connect()


@pytest.fixture
def eager(start_server):
    return start_server("--compaction-interval", 5).connect()


def tablet_rows(connection, table="t"):
    query = "SELECT rows FROM system.tablets WHERE table_name = %s ORDER BY ALL"
    return [count for (count,) in connection.execute(query, [table])]


def key_ranges(connection, column):
    return rows(
        connection,
        f"SELECT minimum::INT, maximum::INT FROM system.tablet_columns WHERE column_name = '{column}' ORDER BY ALL",
    )


def test_flush_finds_a_table_as_a_query_would(manual):
    manual.execute("CREATE SCHEMA s")
    for table in ["a", "s.b", "s.c", 's."Odd. name"', "d"]:
        manual.execute(f"CREATE TABLE {table} (k INT); INSERT INTO {table} VALUES (1)")
    manual.execute("CALL flush('A'); CALL flush('s.b'); CALL flush('fulmar.s.\"Odd. name\"')")
    manual.execute("SET search_path = s; CALL flush('c')")
    assert [tablet_rows(manual, table) for table in ["a", "b", "c", "Odd. name"]] == [[1]] * 4
    manual.execute("CALL flush()")
    assert tablet_rows(manual, "d") == [1]


@pytest.mark.parametrize("procedure", ["flush", "compact"])
def test_procedures_take_only_stored_tables(manual, procedure):
    manual.execute("CREATE VIEW v AS SELECT 1")
    manual.execute("CREATE TEMP TABLE scratch (k INT)")
    for name, error in [
        ("'missing'", psycopg.errors.UndefinedTable),
        ("'v'", psycopg.errors.WrongObjectType),
        ("'scratch'", psycopg.errors.WrongObjectType),
        ("NULL", psycopg.errors.InvalidParameterValue),
    ]:
        with pytest.raises(error):
            manual.execute(f"CALL {procedure}({name})")


def test_procedures_leave_an_open_transaction_its_own_rows(manual):
    manual.execute("CREATE TABLE t (k INT PRIMARY KEY)")
    manual.execute("INSERT INTO t VALUES (1), (2)")
    with manual.transaction():
        manual.execute("INSERT INTO t VALUES (3); DELETE FROM t WHERE k = 1; CREATE TABLE new (k INT)")
        manual.execute("CALL compact('t'); CALL compact('new')")
    assert rows(manual, "FROM t ORDER BY k") == [(2,), (3,)]


def test_compact_merges_each_partition_and_drops_dead_rows(manual, data):
    manual.execute("CREATE TABLE t (p INT, k INT, nested STRUCT(a TEXT[])) PARTITIONED BY (p) SORTED BY (k)")
    for batch in range(3):
        manual.execute(f"INSERT INTO t SELECT nullif(i % 3, 0), i, {{a: [i::TEXT]}} FROM range({batch}, 300, 4) r(i)")
        manual.execute("CALL flush('t')")
    manual.execute("ALTER TABLE t ADD COLUMN later TEXT DEFAULT 'old'")
    manual.execute("INSERT INTO t VALUES (1, -1, NULL, 'new')")
    manual.execute("DELETE FROM t WHERE p = 2 OR k = 0")
    before = rows(manual, "FROM t ORDER BY k")
    manual.execute("CALL compact('t')")
    assert rows(manual, "FROM t ORDER BY k") == before
    assert tablet_rows(manual) == [74, 76]
    wait_until(lambda: len(list((data / "tablets").iterdir())) == 2)


def test_compact_sorts_overlapping_tablets_into_disjoint_ranges(manual):
    manual.execute("CREATE TABLE t (k INT) SORTED BY (k) WITH (tablet_rows = 100)")
    for batch in range(4):
        manual.execute(f"INSERT INTO t FROM range({batch}, 400, 4)")
        manual.execute("CALL flush('t')")
    manual.execute("CALL compact('t')")
    assert key_ranges(manual, "k") == [(0, 99), (100, 199), (200, 299), (300, 399)]


def test_compact_has_nothing_to_do_twice_however_alike_the_keys(manual):
    manual.execute("CREATE TABLE t (a TEXT, b INT, PRIMARY KEY (a, b)) WITH (tablet_rows = 10)")
    for batch in range(3):
        manual.execute(f"INSERT INTO t SELECT repeat('x', 100) || i % 2, i FROM range({batch}, 90, 3) r(i)")
        manual.execute("CALL flush('t')")
    for _ in range(2):
        manual.execute("CALL compact()")
        assert rows(manual, "SELECT rows_rewritten FROM system.compaction") == [(90,)]


def test_layers_are_merged_though_memory_holds_few_of_their_rows(start_server):
    connection = start_server("--compaction-interval", 0, "--memory", "100MB").connect()
    connection.execute("CREATE TABLE t (k INT PRIMARY KEY, v TEXT)")
    for batch in range(6):
        connection.execute(f"INSERT INTO t SELECT i, 'v' || i FROM range({batch}, 240000, 6) r(i)")
        connection.execute("CALL flush('t')")
    connection.execute("CALL compact('t')")
    ranges = key_ranges(connection, "k")
    assert [low for low, _ in ranges] + [240000] == [0] + [high + 1 for _, high in ranges]
    assert rows(connection, "SELECT count(*) FROM t WHERE v = 'v' || k") == [(240000,)]


def test_a_new_sort_key_takes_effect_through_compaction(manual):
    manual.execute("CREATE TABLE t (a INT, b INT) SORTED BY (a) WITH (tablet_rows = 50)")
    manual.execute("INSERT INTO t SELECT i, i * 37 % 100 FROM range(100) r(i)")
    manual.execute("CALL flush('t')")
    manual.execute("ALTER TABLE t SET SORTED BY (b)")
    queries = ["SELECT a FROM t WHERE b = 37", "SELECT a FROM t ORDER BY b LIMIT 1", "SELECT b FROM t WHERE a = 2"]
    assert [rows(manual, query) for query in queries] == [[(1,)], [(0,)], [(74,)]]
    manual.execute("CALL compact('t')")
    assert key_ranges(manual, "b") == [(0, 49), (50, 99)]
    assert [rows(manual, query) for query in queries] == [[(1,)], [(0,)], [(74,)]]
    with pytest.raises(psycopg.errors.InvalidTableDefinition, match="ascending"):
        manual.execute("ALTER TABLE t SET SORTED BY (b DESC)")


def test_a_trickle_of_flushes_leaves_few_files(eager, data):
    eager.execute("CREATE TABLE t (k INT)")
    for k in range(60):
        eager.execute("INSERT INTO t VALUES (%s)", [k])
        eager.execute("CALL flush('t')")
    wait_until(lambda: len(list((data / "tablets").iterdir())) <= 7)
    assert rows(eager, "FROM t ORDER BY k") == [(k,) for k in range(60)]


def test_deleted_rows_leave_the_disk_by_themselves(eager):
    eager.execute("CREATE TABLE t (k INT) SORTED BY (k) WITH (tablet_rows = 100)")
    eager.execute("INSERT INTO t FROM range(300)")
    eager.execute("CALL flush('t')")
    eager.execute("DELETE FROM t WHERE k < 140")
    wait_for_rows(eager, "SELECT rows FROM system.tablets ORDER BY ALL", [(60,), (100,)])


def test_counters_stay_exact_while_they_are_compacted(eager):
    eager.execute("CREATE TABLE t (k INT PRIMARY KEY, n BIGINT) WITH (merge = 'sum(n)', tablet_rows = 200)")
    eager.execute("INSERT INTO t SELECT i, 0 FROM range(1000) r(i)")
    choices = random.Random(1)
    counts = [0] * 1000
    for batch in range(1, 61):
        keys = choices.choices(range(1000), k=100)
        eager.execute("INSERT INTO t SELECT unnest(%s), 1", [keys])
        for key in keys:
            counts[key] += 1
        eager.execute("CALL flush('t')")
        assert rows(eager, "SELECT count(*), sum(n) FROM t") == [(1000, batch * 100)]
    wait_for_rows(eager, "SELECT count(*) <= 15 FROM system.tablets", [(True,)])
    assert rows(eager, "FROM t ORDER BY k") == list(enumerate(counts))
    assert rows(eager, "FROM fulmar_check()") == []


def test_batches_that_wait_for_each_other_stay_exact_while_they_are_compacted(start_server):
    server = start_server("--compaction-interval", 10)
    main = server.connect()
    main.execute("""CREATE TABLE t (k BIGINT PRIMARY KEY, n BIGINT, least TEXT, unset INT)
        WITH (merge = 'sum(n), min(least), sum(unset)', serving = true, tablet_rows = 2000)""")
    main.execute("INSERT INTO t SELECT i, 0, 'z', NULL FROM range(0, 8000, 2) r(i); CALL flush()")
    batches = [random.Random(seed).choices(range(8000), k=300) for seed in range(240)]

    def write(writer):
        connection = server.connect()
        for number in range(writer, len(batches), 6):
            connection.execute("INSERT INTO t SELECT unnest(%b::BIGINT[]), 1, %s, NULL", [batches[number], str(number)])
            if number % 25 == 0:
                connection.execute("CALL flush()")

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(write, range(6)))
    expected = dict.fromkeys(range(0, 8000, 2), (0, "z"))
    for number, keys in enumerate(batches):
        for key in keys:
            count, least = expected.get(key, (0, "z"))
            expected[key] = count + 1, min(least, str(number))
    assert rows(main, "FROM t ORDER BY k") == [(key, *expected[key], None) for key in sorted(expected)]
    assert rows(main, "FROM fulmar_check()") == []


def test_a_failure_is_shown_and_holds_up_no_other_table(fulmar, data, start_server):
    writes = "".join(f"INSERT INTO {table} VALUES (1); CALL flush();" for table in ["bad", "good"] * 4)
    fulmar("sql", "--data", data, "-c", f"CREATE TABLE bad (k INT); CREATE TABLE good (k INT); {writes}")
    query = "SELECT min(file) FROM system.tablets WHERE table_name = 'bad'"
    file = data / fulmar("sql", "--data", data, "--format", "csv", "-c", query).stdout.split()[-1]
    intact = file.read_bytes()
    file.write_bytes(intact[:-1])

    server = start_server("--compaction-interval", 5)
    connection = server.connect()
    state = f"SELECT table_name, rewrites, contains(compaction_error, '{file.name}') FROM system.compaction ORDER BY 1"
    wait_for_rows(connection, state, [("bad", 0, True), ("good", 1, None)])
    wait_until(lambda: "compaction of table public.bad failed" in server.log)
    file.write_bytes(intact)
    wait_for_rows(connection, state, [("bad", 1, None), ("good", 1, None)])
