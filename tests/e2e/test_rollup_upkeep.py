"""Materialized views as objects: their statements, their building, their files, and what they forbid."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor
from random import Random

import psycopg
import pytest

from support.faulty_disk import FaultyDisk
from support.http import Web
from support.random_rollups import Checker
from support.waiting import wait_for, wait_for_rows

TABLE = "CREATE TABLE t (id INT PRIMARY KEY, k INT, x INT, spare INT) WITH (tablet_rows = 1000)"
ROWS = "INSERT INTO t SELECT i, i % 4, i, 0 FROM range(4000) r(i)"
VIEW = "CREATE MATERIALIZED VIEW v AS SELECT k, count(*) AS n, sum(t.x) AS total FROM t GROUP BY k"
TOTALS = "SELECT count(*), sum(x) FROM t"
ALL_ROWS = [("4000", "7998000")]
IS_BUILT = "SELECT tablets > 0 AND tablets_built = tablets FROM system.rollups"


def fill(server):
    checker = Checker(server)
    for sql in [TABLE, ROWS, "CALL flush()", VIEW]:
        checker.run(sql)
    return checker


@pytest.fixture
def checker(server):
    checker = fill(server)
    checker.run("REFRESH MATERIALIZED VIEW v")
    return checker


def files_of(data, pattern="*"):
    return sorted((data / "rollups").glob(pattern))


def progress(checker):
    return checker.run("SELECT tablets, tablets_built, rows, rows_covered, groups FROM system.rollups").fetchone()


def refusal(checker, sql):
    with pytest.raises(psycopg.Error) as caught:
        checker.run(sql)
    return caught.value.sqlstate, str(caught.value)


def test_a_view_is_right_before_it_is_built_and_shows_its_progress(server):
    checker = fill(server)
    assert progress(checker) == (4, 0, 4000, 0, 0)
    assert checker.ask("SELECT sum(n), sum(total) FROM v") == ALL_ROWS
    assert "not built for any tablet" in checker.explain(TOTALS)[0]
    checker.run("REFRESH MATERIALIZED VIEW v")
    assert progress(checker) == (4, 4, 4000, 4000, 16)
    checker.run("INSERT INTO t VALUES (5, 9, 6, 0)")
    assert progress(checker) == (4, 3, 4000, 3000, 12)
    assert checker.ask(TOTALS, routed=True) == [("4000", "7998001")]


def test_the_background_follows_tablets_and_removes_files(start_server, data):
    checker = fill(start_server("--compaction-interval", 10))
    wait_for_rows(checker.plain, IS_BUILT, [(True,)])
    checker.run("DELETE FROM t WHERE id = 7")
    wait_for(lambda: progress(checker)[3], 3999)
    checker.run("DELETE FROM t WHERE id >= 1000")
    wait_for(lambda: (progress(checker)[:2], len(files_of(data))), ((1, 1), 2))
    checker.run("DROP TABLE t CASCADE")
    wait_for(lambda: files_of(data), [])


def test_answers_are_exact_while_rows_are_written_compacted_and_expired(start_server):
    server = start_server("--compaction-interval", 5)
    checker = Checker(server)
    checker.run(
        "CREATE TABLE t (id INT PRIMARY KEY, k INT, x INT, ts TIMESTAMP)"
        " WITH (tablet_rows = 500, time_column = 'ts', ttl = '1 year')"
    )
    for sql in [VIEW, "INSERT INTO t SELECT i, i % 4, i, '2999-01-01' FROM range(5000) r(i)", "CALL flush('t')"]:
        checker.run(sql)
    stop, random, writing = threading.Event(), Random(1), server.connect()

    def write():
        while not stop.is_set():
            first, year = random.randrange(3000), random.choice([1990, 2999, 2999])
            rows = f"SELECT i, i % 4, {first}, '{year}-01-01' FROM range({first}, {first + 99}) r(i)"
            with contextlib.suppress(psycopg.errors.SerializationFailure):
                writing.execute(f"INSERT INTO t {rows}")
            if random.random() < 0.3:
                writing.execute("CALL flush('t')")

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        try:
            for connection in checker.connections[:2] * 60:
                with connection.transaction():
                    answer = connection.execute("FROM v ORDER BY k").fetchall()
                    connection.execute("SET LOCAL rollups = off")
                    assert answer == connection.execute("FROM v ORDER BY k").fetchall()
        finally:
            stop.set()
        writer.result()
    wait_for_rows(checker.plain, "SELECT count(*) FROM t WHERE ts < '2000-01-01'", [(0,)])
    wait_for_rows(checker.plain, IS_BUILT, [(True,)])
    checker.ask("FROM v")
    assert checker.uses() > 0


def test_a_transaction_sees_its_own_snapshot_whatever_is_built_meanwhile(checker):
    old = checker.server.connect()
    old.execute("BEGIN; DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (-1, 0, 100, 0)")
    # The tablet then has as many dead rows in both, but not the same ones.
    checker.run("DELETE FROM t WHERE id = 2")
    checker.run("REFRESH MATERIALIZED VIEW v")
    assert old.execute(TOTALS).fetchone() == (4000, 7998099)
    checker.run("CALL compact('t')")
    assert old.execute(TOTALS).fetchone() == (4000, 7998099)
    old.execute("ROLLBACK")
    assert checker.ask(TOTALS, routed=True) == [("3999", "7997998")]


@pytest.fixture
def streaming(start_server):
    """A view that is in use, and has groups for the 30,000 rows of the buffer too."""
    checker = Checker(start_server("--compaction-interval", 10))
    for sql in [TABLE.replace("1000", "1000000"), ROWS, VIEW, "CALL flush()"]:
        checker.run(sql)
    stream(checker, 4000, 34_000)
    return checker


def stream(checker, begin, end):
    checker.run(f"INSERT INTO t SELECT i, i % 4, i, 0 FROM range({begin}, {end}) r(i)")
    wait_for(lambda: (checker.ask("FROM v ORDER BY k", routed=True), uncovered(checker))[1], 0)


def uncovered(checker):
    return checker.run("SELECT rows - rows_covered FROM system.rollups").fetchone()[0]


def test_a_view_in_use_has_groups_for_the_buffer(streaming):
    assert progress(streaming) == (1, 1, 34_000, 34_000, 8)
    # Segments are joined on the way, and the groups of those that have gone must not count twice.
    for end in range(38_000, 70_001, 4000):
        stream(streaming, end - 4000, end)
        assert streaming.ask(TOTALS, routed=True) == [(str(end), str(end * (end - 1) // 2))]
    streaming.run("CALL flush()")
    assert streaming.ask(TOTALS, routed=True) == [("70000", "2449965000")]
    assert progress(streaming)[2:4] == (70_000, 70_000)


@pytest.mark.parametrize(
    ("change", "totals"),
    [
        ("DELETE FROM t WHERE id = 5000", ("33999", "577978000")),
        ("UPDATE t SET x = 0 WHERE id = 5000", ("34000", "577978000")),
        ("INSERT INTO t VALUES (5000, 7, 1, 0)", ("34000", "577978001")),
        ("DELETE FROM t WHERE id >= 4000", ALL_ROWS[0]),
    ],
)
def test_the_groups_of_the_buffer_serve_only_snapshots_that_have_all_their_rows(streaming, change, totals):
    before, own = streaming.server.connect(), streaming.server.connect()
    before.execute(f"BEGIN; {TOTALS}")
    own.execute(f"BEGIN; {change}")
    assert own.execute(TOTALS).fetchone() == tuple(map(int, totals))
    assert streaming.ask(TOTALS, routed=True) == [("34000", "577983000")]
    own.execute("COMMIT")
    for _ in range(10):
        assert streaming.ask(TOTALS, routed=True) == [totals]
    assert before.execute(TOTALS).fetchone() == (34_000, 577_983_000)


def test_a_snapshot_does_not_see_the_groups_of_later_rows(streaming):
    before = streaming.server.connect()
    before.execute(f"BEGIN; {TOTALS}")
    stream(streaming, 34_000, 40_000)
    assert before.execute(TOTALS).fetchone() == (34_000, 577_983_000)


def test_rows_of_the_buffer_that_hardly_shrink_are_read_from_the_table(streaming):
    streaming.run("INSERT INTO t SELECT i, i, i, 0 FROM range(34000, 40000) r(i)")
    streaming.run("INSERT INTO t SELECT i, 0, i, 0 FROM range(40000, 43000) r(i)")
    wait_for(lambda: (streaming.ask(TOTALS, routed=True), uncovered(streaming)), ([("43000", "924478500")], 6000))


def test_small_parts_are_read_as_one_while_all_of_them_are_valid(server):
    checker = Checker(server)
    for sql in [TABLE.replace("1000", "400"), ROWS, VIEW, "CALL flush()"]:
        checker.run(sql)
    assert progress(checker) == (10, 10, 4000, 4000, 4)
    old = server.connect()
    old.execute(f"BEGIN; {TOTALS}")
    checker.run("DELETE FROM t WHERE id = 5")
    assert progress(checker) == (10, 9, 3999, 3600, 36)
    assert checker.ask(TOTALS, routed=True) == [("3999", "7997995")]
    checker.run("REFRESH MATERIALIZED VIEW v")
    assert progress(checker) == (10, 10, 3999, 3999, 4)
    assert checker.ask(TOTALS, routed=True) == [("3999", "7997995")]
    assert old.execute(TOTALS).fetchone() == (4000, 7998000)


def test_a_replica_builds_its_own_parts(regions):
    source, target = regions.start(), regions.start("--compaction-interval", 10)
    origin, replica = fill(source), Checker(target)
    for change, totals in [("SELECT 1", ALL_ROWS), ("DELETE FROM t WHERE id = 5", [("3999", "7997995")])]:
        origin.run(change)
        regions.catch_up(source, target)
        wait_for_rows(replica.plain, IS_BUILT, [(True,)])
        assert replica.ask("SELECT sum(n), sum(total) FROM v", routed=True) == totals
    origin.run("DROP MATERIALIZED VIEW v")
    regions.catch_up(source, target)
    wait_for(lambda: files_of(target.data), [])


def test_rows_sent_twice_count_twice_unless_they_have_one_key(server):
    checker, web = Checker(server), Web(server)
    checker.run("CREATE TABLE t (k INT, x INT)")
    checker.run(VIEW)
    for headers, total in [({}, "2"), ({"Idempotency_Key": "once"}, "3")]:
        for _ in range(2):
            assert web.post("t", '{"k": 1, "x": 1}', **headers).status == 200
            checker.run("CALL flush('t')")
        assert checker.ask("FROM v", routed=True) == [("1", total, total)]


def test_parts_outlast_a_restart_and_go_with_their_view(checker, data, fulmar):
    before = files_of(data)
    checker.server.kill()
    assert fulmar("sql", "--data", data, "--format", "csv", "-c", IS_BUILT).stdout.split()[-1] == "true"
    assert files_of(data) == before
    fulmar("sql", "--data", data, "-c", "DROP MATERIALIZED VIEW v")
    assert files_of(data) == []


@pytest.mark.parametrize("operations", [1, 4, 8])
def test_a_power_cut_while_parts_are_written_leaves_only_whole_ones(start_server, data, operations):
    disk = FaultyDisk(data)
    server = start_server(env=disk.environment)
    checker = fill(server)
    with disk.kill_at(operations, "rollups"), pytest.raises(psycopg.OperationalError):
        checker.run("REFRESH MATERIALIZED VIEW v")
    server.kill()
    disk.cut_power(Random(operations))
    server.start()
    checker.connect()
    assert checker.run("FROM fulmar_check()").fetchall() == []
    assert checker.ask(TOTALS) == ALL_ROWS
    checker.run("REFRESH MATERIALIZED VIEW v")
    assert checker.ask(TOTALS, routed=True) == ALL_ROWS
    assert len(files_of(data)) == 8


def test_check_finds_a_damaged_part_and_refresh_replaces_it(checker, data, fulmar):
    checker.server.stop()
    damaged, stray = files_of(data, "*.tablet")[0], data / "rollups" / "notes.txt"
    content = bytearray(damaged.read_bytes())
    content[len(content) // 2] ^= 1
    damaged.write_bytes(content)
    stray.write_text("mine")
    report = fulmar("check", "--data", data, status=1).stdout.splitlines()
    assert sorted(line.split()[0].rstrip(":") for line in report) == [f"rollups/{damaged.name}", "rollups/notes.txt"]
    assert "checksum" in fulmar("sql", "--data", data, "-c", TOTALS, status=1).stderr
    stray.unlink()
    fulmar("sql", "--data", data, "-c", "REFRESH MATERIALIZED VIEW v")
    fulmar("check", "--data", data)
    assert not damaged.exists()


def test_what_would_break_a_view_is_refused(checker):
    for sql in [
        "DROP TABLE t",
        "CREATE OR REPLACE TABLE t (k INT)",
        "ALTER TABLE t DROP COLUMN x",
        "ALTER TABLE t RENAME COLUMN k TO key",
    ]:
        state, message = refusal(checker, sql)
        assert (state, 'materialized view "v"' in message) == ("2BP01", True)
    for sql in ["DROP VIEW v", "CREATE OR REPLACE VIEW v AS SELECT 1", "DROP MATERIALIZED VIEW t"]:
        assert refusal(checker, sql)[0] == "42809"
    assert refusal(checker, VIEW)[0] == "42P07"
    assert refusal(checker, "REFRESH MATERIALIZED VIEW missing")[0] == "42P01"
    refusal(checker, "INSERT INTO v VALUES (1, 1, 1)")
    assert checker.ask(TOTALS, routed=True) == ALL_ROWS


def test_other_changes_keep_a_view_and_its_parts(checker, data):
    before = files_of(data)
    for sql in [
        "ALTER TABLE t ADD COLUMN later INT DEFAULT 3",
        "ALTER TABLE t DROP COLUMN spare",
        "ALTER TABLE t RENAME TO u",
        "ALTER MATERIALIZED VIEW v RENAME TO w",
        "ALTER VIEW w RENAME TO last",
        "CREATE MATERIALIZED VIEW IF NOT EXISTS last AS SELECT count(*) FROM u",
        "DROP MATERIALIZED VIEW IF EXISTS v",
        "BEGIN; DROP MATERIALIZED VIEW last; ROLLBACK",
    ]:
        checker.run(sql)
    checker.server.restart()
    checker.connect()
    assert checker.ask("SELECT sum(n), sum(total) FROM last", routed=True) == ALL_ROWS
    assert files_of(data) == before


def test_a_view_may_be_replaced_and_lie_in_another_schema(checker):
    checker.run(
        "CREATE OR REPLACE MATERIALIZED VIEW v (a, b) SORTED BY (b) AS SELECT DISTINCT k, x // 100 FROM t GROUP BY ALL"
    )
    checker.run("CREATE SCHEMA s; CREATE MATERIALIZED VIEW s.w AS SELECT k, x FROM t GROUP BY ALL ORDER BY x WITH DATA")
    listed = "SELECT schema_name, view_name, sorted_by FROM system.rollups ORDER BY 1"
    assert checker.run(listed).fetchall() == [("public", "v", ["(x // 100)", "k"]), ("s", "w", ["x", "k"])]
    assert checker.ask("SELECT max(a), max(b) FROM v") == [("3", "39")]
    checker.run("DROP SCHEMA s CASCADE; DROP MATERIALIZED VIEW v")
    assert checker.run(listed).fetchall() == []
    checker.run("DROP TABLE t")


def test_queries_that_no_view_can_hold_are_refused(checker):
    checker.run("CREATE TEMP TABLE scratch (k INT)")
    for query, reason in [
        ("SELECT k FROM t", "needs GROUP BY or an aggregate"),
        ("SELECT count(*) FROM t JOIN t u USING (k)", "reads one table"),
        ("SELECT count(*) FROM t WHERE k IN (SELECT 1)", "reads one table"),
        ("SELECT count(*) FROM v", "not a stored table"),
        ("SELECT count(*) FROM scratch", "not a stored table"),
        ("SELECT median(x) FROM t", "can't hold median(x)"),
        ("SELECT count(DISTINCT x) FROM t", "without DISTINCT"),
        ("SELECT count(*) FROM t WHERE random() < 0.5", "different values for the same row"),
        ("SELECT count(*) FROM t WHERE x < epoch(now())", "a materialized view can't"),
        ("SELECT [k], count(*) FROM t GROUP BY 1", "can't group by"),
        ("SELECT k, count(*) FROM t GROUP BY ROLLUP (k)", "one set of"),
        ("SELECT sum(missing) FROM t", "missing"),
        ("DELETE FROM t", "defined by a SELECT"),
        ("SELECT k, count(*) AS n FROM t GROUP BY k SORTED BY (n)", "that it groups by"),
    ]:
        assert reason in refusal(checker, f"CREATE MATERIALIZED VIEW bad AS {query}")[1]
    assert checker.run("SELECT view_name FROM system.rollups").fetchall() == [("v",)]
