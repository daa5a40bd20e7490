"""A cached plan never outlives, or reaches past, what it was made for."""

import concurrent.futures
import datetime

import pytest

from support.serving import Pair, hits, metric, misses, outcome

BOTH_WAYS = pytest.mark.parametrize("prepared", [False, True], ids=["plain", "prepared"])


@pytest.fixture
def pair(server):
    pair = Pair(server)
    pair.general.execute("""
        CREATE TABLE t (id INT PRIMARY KEY, x BIGINT, s TEXT, d DECIMAL(6, 2), f FLOAT, ts TIMESTAMP, tz TIMESTAMPTZ);
        INSERT INTO t
        SELECT i, i * 10, 's' || i, i / 4, 16777216 + 2 * i, TIMESTAMP '2026-01-01' + to_minutes(i * 7),
               TIMESTAMPTZ '2026-01-01 00:00+00' + to_hours(i)
        FROM range(-5, 40) r(i)
    """)
    return pair


# The statements of a row differ only in their literals, so each may meet the plan of those before it.
ALIKE = [
    ("SELECT x, count(*) FROM t WHERE id < 3 GROUP BY {}", ["1", "2", "3"]),
    ("SELECT id, -x FROM t ORDER BY {} LIMIT 3", ["1", "2", "0", "-1"]),
    (
        "SELECT id FROM t ORDER BY id LIMIT {}",
        ["2", "0", "7", "5000000000", "9223372036854775807", "2.6", "'3'", "'x'"],
    ),
    ("SELECT id FROM t ORDER BY id LIMIT 2 OFFSET ({})", ["-1", "2", "99", "-1"]),
    ("SELECT {}, x + {} FROM t WHERE id = 1", ["1", "2", "3000000000", "1.5", "1.50", "-1", "'3'", "'4'"]),
    ("SELECT x > {} FROM t WHERE id = 1 AND x > {}", ["1", "20"]),
    ("SELECT x // {}, count(*) FROM t GROUP BY x // 100 HAVING x // 100 > 1", ["100", "10"]),
    ("SELECT count(*) FROM t GROUP BY x > 100 HAVING x > {}", ["100", "10"]),
    ("SELECT time_bucket(INTERVAL '{}' minute, ts), count(*) FROM t GROUP BY 1", ["5", "60", "0"]),
    ("SELECT date_trunc('{}', ts), count(*) FROM t GROUP BY 1", ["eon", "hour", "day", "year"]),
    ("SELECT x FROM t WHERE id = {}", ["1", "-1", "- 2", "-0", "007", "3000000000", "-2147483649", "1" + "0" * 30]),
    (
        "SELECT x FROM t WHERE id = {}",
        ["1.0", "1.5", "10.00", "1e1", "2e1", "1e+1", "20e-1", "30e-1", "1_0", "2_0", "3.", ".5"],
    ),
    ("SELECT x FROM t WHERE id = {}", ["'1'", "'2.5'", "' 3 '", "'x'", "''", "'1'\n'0'", "'2'\n'0'", "E'\\x31'"]),
    ("SELECT x FROM t WHERE id ={}", ["1", "-1", "-2"]),
    ("SELECT x FROM t WHERE id = 4 {}", ["-1", "-2", "- 3", "--1", "--2\n+ 1", "/* 1 /* ' */ */ + 2"]),
    ("SELECT x FROM t WHERE id = {}::UTINYINT::INT", ["1", "-1", "256"]),
    ("SELECT x FROM t WHERE id = {} ^ 2", ["2", "-2"]),
    ("SELECT x FROM t WHERE id = {} + 2147483647 - 2147483647", ["0", "1", "-3", "3000000000"]),
    ("SELECT x FROM t WHERE id = TRY_CAST({} AS INT)", ["'1'", "'x'", "2", "5000000000"]),
    ("SELECT x FROM t WHERE id BETWEEN {} AND 1", ["-3", "0", "-5000000000"]),
    ("SELECT id FROM t WHERE id NOT IN (1, {})", ["2", "NULL", "-3", "2.5"]),
    ("SELECT id FROM t WHERE NOT id = ANY([1, {}])", ["2", "NULL", "3"]),
    ("SELECT id FROM t WHERE d = {}", ["1.25", "1.251", "1.250", "01.25", "-1.25", "1", "100000", "'1.251'"]),
    ("SELECT id FROM t WHERE d > {}::DECIMAL(3, 1)", ["1.25", "9.99", "99.99"]),
    ("SELECT id FROM t WHERE f = {}", ["16777218", "16777219", "16777219.0", "'16777221'"]),
    ("SELECT id FROM t WHERE s = {}", ["'s1'", "'s1 '", "'s''1'", "'--'", "'é'", "1", "'s' '1'", "'s'\n'2'"]),
    ("SELECT id FROM t WHERE if(id > 0, 'z', 'a')::ENUM('z', 'a') > {}", ["'a'", "'z'", "'m'"]),
    ("SELECT id FROM t WHERE if(id > 0, 'z', 'a')::ENUM('z', 'a') <> {}", ["'a'", "'z'", "'m'"]),
    ("SELECT id FROM t WHERE s COLLATE nocase = {}", ["'S1'", "'s2'"]),
    ("SELECT id FROM t WHERE (id > 0) = {}", ["1", "0", "2", "'yes'", "'f'"]),
    ("SELECT id FROM t WHERE ts::DATE < {}", ["'2026-01-01 12:00'", "'2026-01-02'"]),
    ("SELECT id FROM t WHERE ts::TIMESTAMP_S = {}", ["'2026-01-01 00:07:00.2'", "'2026-01-01 00:14:00'"]),
    ("SELECT id FROM t WHERE ts - TIMESTAMP '2026-01-01' > {}", ["'1 hour'", "'2 hours'"]),
    ("SELECT id FROM t WHERE s LIKE {}", ["'s1%'", "'s_'", "'s\\%'", "'%'"]),
    ("SELECT id FROM t WHERE ts < TIMESTAMP {}", ["'2026-01-01'", "'2026-01-01 02:00+01'", "'infinity'", "'soon'"]),
    ("SELECT id FROM t WHERE ts < TIMESTAMP '2026-01-01 '\n{}", ["'01:00'", "'02:00'"]),
    ("SELECT id FROM t WHERE ts < {}", ["'2026-01-01 01:00'", "'2026-01-01T02:00:00Z'", "'2026-13-01'", "5"]),
    ("SELECT id FROM t WHERE id = 99 AND ts < {}", ["'2026-01-01'", "'never'"]),
    ('SELECT x AS "{}" FROM t WHERE id = 1', ["1", "2", "'a'"]),
    ("SELECT x AS {} FROM t WHERE id = 1", ["'a'", "'b'", "a1", "a2"]),
    ("SELECT count(*) FROM t WHERE {} = 1", ["1", "2"]),
    ("SELECT x // (id - {}), x * 922337203685477580 FROM t WHERE id = {}", ["0", "1", "2"]),
]


def test_lifting_literals_keeps_their_meaning(pair):
    for shape, literals in ALIKE:
        for literal in [*literals, *reversed(literals)]:
            pair.ask(shape.replace("{}", literal))
    assert hits(pair.server) > 2 * len(ALIKE)


@pytest.mark.parametrize(
    ("query", "values"),
    [
        ("SELECT x FROM t WHERE id = $1", [1, None, 2**40, 2**70, 1.0, 1.5, "2", "x", True, 2]),
        ("SELECT x FROM t WHERE id = ANY($1)", [[1, 2], [], [1, None], None, [2**40, 3], [3, 3]]),
        ("SELECT x FROM t WHERE NOT id = ANY($1)", [[1, 2], [], [1, None]]),
        ("SELECT id FROM t WHERE s = ANY($1)", [["s1", "s2"], ["s3", None], "{s4}"]),
        ("SELECT id FROM t ORDER BY id LIMIT $1", [1, 3, None, -1, 2]),
        ("SELECT x + $1 FROM t WHERE id = $1", [1, 2, 3]),
        ("SELECT time_bucket($1, ts), count(*) FROM t GROUP BY 1", [datetime.timedelta(minutes=n) for n in (5, 60, 5)]),
    ],
)
def test_parameters_of_every_kind(pair, query, values):
    for value in values:
        pair.ask(query, [value], prepared=True)


@BOTH_WAYS
def test_a_plan_sees_rows_that_statistics_once_ruled_out(pair, prepared):
    query = "SELECT count(*), sum(x), count(s) FROM t WHERE x > $1"
    assert pair.ask_served(query, [1000], prepared) == [("0", None, "0")]
    planned = misses(pair.server)
    pair.general.execute("INSERT INTO t (id, x) VALUES (100, 9e18), (101, 9e18)")
    assert pair.ask_served(query, [1000], prepared) == [("2", "18000000000000000000", "0")]
    pair.general.execute("CALL flush('t'); DELETE FROM t WHERE id = 100")
    assert pair.ask_served(query, [1000], prepared) == [("1", "9000000000000000000", "0")]
    assert misses(pair.server) == planned


@BOTH_WAYS
def test_a_proof_against_overflow_is_made_anew(pair, prepared):
    query = "SELECT sum(x * 4) FROM t WHERE id > $1"
    assert pair.ask_served(query, [38], prepared) == [("1560",)]
    pair.general.execute("INSERT INTO t (id, x) VALUES (100, 9e18)")
    assert pair.ask(query, [38], prepared)[0] == "22003"


def test_each_arm_of_a_union_reads_its_own_table(pair):
    pair.general.execute("CREATE TABLE a AS SELECT 1 AS n; CREATE TABLE b AS SELECT 2 AS n")
    assert pair.ask_served("SELECT n FROM a UNION ALL SELECT n FROM b") == [("1",), ("2",)]


@BOTH_WAYS
def test_definitions_may_change_between_executions(pair, prepared):
    pair.general.execute("CREATE VIEW v AS SELECT id, x FROM t")
    for change, right in [
        ("SELECT 1", "10"),
        ("CREATE TABLE a_first (x BIGINT)", "10"),
        ("CREATE OR REPLACE VIEW v AS SELECT id, -x AS x FROM t", "-10"),
        ("ALTER TABLE t DROP COLUMN x; ALTER TABLE t ADD COLUMN x BIGINT DEFAULT 7", "-7"),
        ("DROP TABLE t; CREATE TABLE t AS SELECT 3::BIGINT AS x, 1 AS id", "-3"),
        ("DROP VIEW v; ALTER TABLE t RENAME TO v", "3"),
    ]:
        server_side = pair.server.connect()
        server_side.execute(change)
        assert pair.ask_served("SELECT x FROM v WHERE id = $1", [1], prepared) == [(right,)]
    server_side.execute("DROP TABLE v; CREATE TABLE v AS SELECT 'text' AS x, 1 AS id")
    assert (pair.ask("SELECT x FROM v WHERE id = $1", [1], prepared)[0] == "0A000") == prepared
    server_side.execute("DROP TABLE v")
    assert pair.ask("SELECT x FROM v WHERE id = $1", [1], prepared)[0] == "42P01"


@pytest.mark.parametrize(
    ("query", "change"),
    [
        ("SELECT x FROM t WHERE id = 1", "SET search_path = other"),
        ("SELECT x FROM t WHERE id = 1", "CREATE TEMP TABLE t AS SELECT 1 AS id, 5 AS x"),
        ("SELECT x FROM t WHERE id = 1", "CREATE TEMP VIEW t AS SELECT id, x + 1 AS x FROM public.t"),
        ("SELECT x FROM t WHERE id = 1", "BEGIN; CREATE TEMP TABLE t AS SELECT 1 AS id, 5 AS x"),
        ("SELECT x FROM t WHERE id = 1", "BEGIN; UPDATE t SET x = 0"),
        ("SELECT abs(x) FROM t WHERE id = 1", "CREATE TEMP MACRO abs(n) AS n + 1"),
        ("SELECT count(*) FROM t WHERE tz < now()", "CREATE TEMP MACRO now() AS TIMESTAMPTZ '2026-01-01'"),
        ("SELECT x FROM t WHERE id = getvariable('wanted')", "SET VARIABLE wanted = 2"),
        ("SELECT id, tz FROM t WHERE tz = '2026-01-01 05:00'", "SET TimeZone = 'Asia/Tokyo'"),
        ("SELECT id FROM t WHERE ts = TIMESTAMPTZ '2026-01-01 00:07+00'", "SET TimeZone = 'Asia/Tokyo'"),
        ("SELECT x / 4 FROM t WHERE id = 1", "SET integer_division = true"),
        ("SELECT id FROM t ORDER BY id LIMIT 1", "SET default_order = 'DESC'"),
        ("SELECT id FROM t WHERE s = 'S1'", "SET default_collation = 'nocase'"),
        ("SELECT current_setting('application_name') FROM t WHERE id = 1", "SET application_name = 'other'"),
    ],
)
def test_a_plan_is_not_used_where_its_text_means_something_else(pair, query, change):
    pair.general.execute("CREATE SCHEMA other; CREATE TABLE other.t AS SELECT 1 AS id, 5 AS x")
    bystander = pair.server.connect()
    before = pair.ask(query)
    pair.run_on_both(change)
    assert pair.ask(query) != before
    assert outcome(bystander, query) == before


def test_now_moves_on_between_transactions_but_not_within_one(pair):
    query = "SELECT count(*) FROM t WHERE id = 100 AND tz <= now()"
    assert pair.ask_served(query) == [("0",)]
    pair.general.execute("INSERT INTO t (id, tz) VALUES (100, now())")
    assert pair.ask_served(query) == [("1",)]
    with pair.served.transaction():
        (began,) = pair.served.execute("SELECT now()").fetchone()
        elapsed = "SELECT count(*) FROM t WHERE id = 0 AND tz = now() - $1::INTERVAL"
        since = began - datetime.datetime(2026, 1, 1, tzinfo=datetime.UTC)
        assert outcome(pair.served, elapsed, [since], prepared=True)[1] == [[b"1"]]


def test_volatile_functions_are_not_served(pair):
    answers = {pair.served.execute("SELECT random() FROM t WHERE id = 1").fetchone() for _ in range(5)}
    assert len(answers) > 1
    assert hits(pair.server) == 0


def test_size_decides_who_runs_a_statement(pair):
    pair.general.execute("CREATE TABLE wide SORTED BY (n) AS SELECT n::INT AS n FROM range(1200000) r(n)")
    query = "SELECT count(*), sum(n) FROM wide WHERE n < $1"
    assert pair.ask_served(query, [10]) == [("10", "45")]
    assert pair.ask_served(query, [500_000]) == [("500000", "124999750000")]
    served = hits(pair.server)
    assert pair.ask(query, [5_000_000])[1] == [[b"1200000", b"719999400000"]]
    assert hits(pair.server) == served


def test_a_statement_for_a_worker_follows_its_table_and_reports_its_errors(pair):
    pair.general.execute("CREATE TABLE wide AS SELECT n::INT AS n FROM range(200000) r(n)")
    query = "SELECT max(COLUMNS(*)) FROM wide WHERE n % 2 = 1 AND n < $1"
    for _ in range(3):
        assert pair.ask_served(query, [150_000]) == [("149999",)]
    pair.general.execute("ALTER TABLE wide ADD COLUMN more INT DEFAULT 7")
    for _ in range(3):
        assert pair.ask_served(query, [150_000]) == [("149999", "7")]
        assert pair.ask("SELECT max(n) * 20000 FROM wide WHERE n % 2 = 1")[0] == "22003"


@pytest.mark.parametrize("length", [15, 16, 24, 700, 3000])
def test_groups_that_come_in_runs(pair, length):
    made = f"""SELECT i, CASE WHEN i % 9000 < 8000 THEN i // {length} % 5 ELSE i % 5 END AS k, i % 97 AS n,
               nullif(i % 7, 0) AS gaps FROM range(30000) r(i)"""
    pair.general.execute(f"CREATE TABLE runs SORTED BY (i) AS {made}; CALL flush('runs')")
    measures = "count(*), sum(n), sum(gaps), min(n + i), max(i), sum(n / 4), count(*) FILTER (n > 50)"
    for test in ["true", "i BETWEEN 1001 AND 20001", "n <> 3"]:
        assert len(pair.ask_served(f"SELECT k, {measures} FROM runs WHERE {test} GROUP BY k")) == 5


def test_the_cache_is_bounded_and_shared(pair):
    padding = " " * 8000
    for number in range(400):
        assert pair.served.execute(f"SELECT x AS x{number} FROM t{padding}WHERE id = 1").fetchall() == [(10,)]
    assert metric(pair.server, "cached_plans") < 300
    planned = misses(pair.server)
    assert pair.server.connect().execute(f"SELECT x AS x399 FROM t{padding}WHERE id = 2").fetchall() == [(20,)]
    assert misses(pair.server) == planned


def test_sessions_share_plans_while_tables_change(pair):
    def read(_):
        connection = pair.server.connect()
        query = "SELECT count(*), sum(x) FROM t WHERE id >= %s"
        return {connection.execute(query, [0]).fetchone() for _ in range(150)}

    with concurrent.futures.ThreadPoolExecutor() as pool:
        readers = pool.map(read, range(3))
        for number in range(15):
            pair.general.execute("UPDATE t SET x = x + if(id = 1, 1, -1) WHERE id IN (1, 2)")
            pair.general.execute(f"CREATE TABLE a{number} (n INT)" if number % 2 else "CALL flush('t')")
        assert list(readers) == [{(40, 7800)}] * 3


@pytest.mark.parametrize(
    ("query", "line"),
    [
        ("SELECT x FROM t WHERE id IN (1, 2)", "yes if it is small, by lookup by key"),
        (
            "SELECT s, sum(x) FROM t WHERE d > 1 GROUP BY 1 ORDER BY 2 LIMIT 3",
            "yes if it is small, by native aggregate, sort",
        ),
        ("SELECT median(x) FROM t", "no, it calls median"),
        (
            "SELECT * FROM t a JOIN t b USING (x)",
            "no, it has a join that is not an inner or left one to a table's primary key",
        ),
    ],
)
def test_explain_says_whether_a_statement_is_served(pair, query, line):
    assert pair.served.execute(f"EXPLAIN {query}").fetchall()[-1] == (f"Served: {line}",)
