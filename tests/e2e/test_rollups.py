"""Which queries read a materialized view, and that their answers stay those of the table."""

import datetime
import re

import pytest

from driver.server import Server
from support.random_rollups import Checker
from support.serving import hits, misses

SCRIPT = """
    CREATE TABLE plays (ts TIMESTAMP, video INT, country TEXT, kind TEXT, ms INT, viewer BIGINT)
        SORTED BY (video, ts) WITH (tablet_rows = 20000);
    INSERT INTO plays SELECT TIMESTAMP '2026-03-01' + to_seconds(i * 43), i % 50, ['de', 'fr', NULL][i % 3 + 1],
        ['play', 'ad'][i // 7 % 2 + 1], nullif(i % 1000, 7), hash(i) % 5000 FROM range(60000) r(i);
    CREATE TABLE videos (id INT PRIMARY KEY, title TEXT);
    INSERT INTO videos SELECT i, 'title ' || i % 7 FROM range(45) r(i);
    CREATE MATERIALIZED VIEW daily AS
        SELECT ts::DATE AS day, country, count(*) AS n, sum(ms) AS ms, approx_count_distinct(viewer) AS viewers,
               approx_quantile(ms, 0.5) AS middle FROM plays GROUP BY ALL;
    CREATE MATERIALIZED VIEW by_video SORTED BY (video) AS
        SELECT date_trunc('day', ts) AS day, video, sum(ms) AS ms FROM plays GROUP BY ALL;
    CREATE MATERIALIZED VIEW ads AS SELECT country, max(ms) AS longest FROM plays WHERE kind = 'ad' GROUP BY ALL;
    CALL flush();
    INSERT INTO plays VALUES ('2026-03-05 10:00', 3, 'it', 'ad', 5000, 1)"""


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("rollups") / "data", env={"FULMAR_COMPACTION_INTERVAL": "0"}) as server:
        for statement in SCRIPT.split(";"):
            server.connect().execute(statement)
        yield server


@pytest.fixture
def checker(shared):
    checker = Checker(shared)
    yield checker
    for connection in checker.connections:
        connection.close()


def make(checker, name, columns, rows, view):
    """A table with one view, which is built."""
    checker.run(f"CREATE TABLE {name} ({columns}); INSERT INTO {name} {rows}")
    checker.run(f"CREATE MATERIALIZED VIEW {name}_view AS {view}")
    checker.run(f"CALL flush('{name}')")


def chosen(checker, query):
    return re.findall(r"Rollup: public\.(\w+) is used", "\n".join(checker.explain(query)))


@pytest.mark.parametrize(
    ("view", "query"),
    [
        ("daily", "SELECT country, count(*), avg(ms) FROM plays GROUP BY 1"),
        ("daily", "SELECT date_trunc('month', ts), sum(ms) FROM plays WHERE country = 'de' GROUP BY 1"),
        ("daily", "SELECT count(*) FROM plays WHERE ts > '2026-03-03 07:00' AND ts <= '2026-03-20 00:00:01'"),
        ("daily", "SELECT count(*), sum(ms) FROM plays WHERE country = 'none'"),
        ("daily", "SELECT count(*) FROM plays WHERE ts > now() - INTERVAL '100 years'"),
        ("daily", "SELECT day, n, ms FROM daily WHERE country = 'fr' AND day < '2026-03-04'"),
        ("daily", "WITH few AS (FROM plays WHERE country > 'e') SELECT count(*) FROM few"),
        ("by_video", "SELECT title, sum(ms) FROM plays JOIN videos ON id = video GROUP BY 1"),
        ("by_video", "SELECT title, count(*) FROM plays LEFT JOIN videos ON id = video WHERE video > 40 GROUP BY 1"),
        ("by_video", "SELECT video, sum(ms) FROM plays GROUP BY 1 HAVING count(*) > 1200 ORDER BY 2 DESC LIMIT 3"),
        ("ads", "SELECT max(ms) FROM plays WHERE kind = 'ad'"),
    ],
)
def test_served_queries_read_a_view(checker, view, query):
    before = hits(checker.server)
    checker.served.execute(query)
    assert hits(checker.server) == before + 1
    assert checker.ask(query, routed=True)
    assert chosen(checker, query) == [view]
    assert f"of rollup public.{view}" in checker.explain(query)[-1]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT DISTINCT country FROM plays",
        "SELECT count(DISTINCT video) FROM plays",
        "SELECT country, ts::DATE, grouping(country), count(*) FROM plays GROUP BY CUBE (1, 2)",
        "SELECT week(ts), approx_count_distinct(viewer) FROM plays GROUP BY 1",
        "SELECT approx_count_distinct(viewer), approx_quantile(ms, 0.1) FROM plays WHERE country = 'none'",
        "SELECT sum(ms) FROM plays WHERE video IN (SELECT id FROM videos WHERE title = 'title 2')",
        "SELECT id, (SELECT count(*) FROM plays WHERE video = id + 10) FROM videos",
        "WITH t AS NOT MATERIALIZED (SELECT video, avg(ms) AS m FROM plays GROUP BY 1) FROM t a JOIN t b USING (video)",
        "FROM (SELECT count(*) FROM plays WHERE video = 1), (SELECT count(*) FROM plays WHERE video = 1)",
    ],
)
def test_larger_queries_read_a_view(checker, query):
    assert isinstance(checker.ask(query, routed=True), list)


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        ("SELECT hour(ts), count(*) FROM plays GROUP BY 1", "don't give what the query needs of ts"),
        ("SELECT country, video, count(*) FROM plays GROUP BY ALL", "don't give what the query needs of video"),
        ("SELECT min(ms) FROM plays", "it lacks min(ms)"),
        ("SELECT max(ms) FROM plays WHERE kind = 'play'", "it has only the rows where (kind = 'ad')"),
        ("SELECT count(*) FROM plays WHERE random() < 2", "is volatile"),
        ("SELECT max(rowid) > 0 FROM plays", "reads rowid"),
        ("SELECT sum(id) FROM plays JOIN videos ON id = video", "it lacks sum(id)"),
        ("SELECT count(*) FROM videos LEFT JOIN plays ON id = video + 30", ""),
        ("SELECT count(*) FROM (FROM plays LIMIT 10)", ""),
        ("SELECT count(*), max(id) FROM plays, videos WHERE country = 'none'", "none of its keys"),
    ],
)
def test_other_queries_read_the_table_and_say_why(checker, query, reason):
    assert isinstance(checker.ask(query, routed=False), list)
    assert reason in "\n".join(checker.explain(query))


def test_explain_says_what_was_chosen_and_why(checker):
    query = "SELECT sum(ms) FROM plays"
    unfit, dearer, best, served = checker.explain(query)
    assert unfit == "Rollup: public.ads is not used: it lacks sum(ms)"
    assert re.fullmatch(r"Rollup: public.by_video is not used: .* \d+ rows with it, and \d+ with public.daily", dearer)
    assert re.fullmatch(
        r"Rollup: public.daily is used: its \d+ groups stand for 60000 of 60001 rows, in 3 of [34] tablets", best
    )
    assert "the rows that the rollup lacks" in served


def test_quantiles_are_merged_for_any_position(checker):
    query = "SELECT approx_quantile(ms, 0.9), approx_quantile(ms, [0.1, 0.5]) FROM plays WHERE country = 'de'"
    before = checker.uses()
    high, others = checker.served.execute(query).fetchone()
    assert checker.uses() == before + 1
    assert [high, *others] == pytest.approx([900, 100, 500], abs=15)


def test_one_plan_serves_every_bound_of_time(checker):
    query = "SELECT country, count(*) FROM plays WHERE ts >= $1 AND ts < $2 GROUP BY 1"
    first = datetime.datetime(2026, 3, 2)
    checker.ask(query, True, [first, first])
    misses(checker.server)  # A server's first reading of its metrics adds a miss.
    before = misses(checker.server)
    for hours, length in [(0, 48), (5, 2), (23, 2), (1, 100), (24, -30), (-9000, 99_999)]:
        start = first + datetime.timedelta(hours=hours)
        checker.ask(query, True, [start, start + datetime.timedelta(hours=length)])
    assert misses(checker.server) == before


@pytest.mark.parametrize("lower", [">", ">="])
@pytest.mark.parametrize("upper", ["<", "<="])
def test_bounds_on_and_beside_the_edges_of_buckets(checker, lower, upper):
    name = f"edges_{len(lower)}_{len(upper)}"
    edges = [
        datetime.datetime(2026, 1, day) + datetime.timedelta(microseconds=off) for day in (2, 4) for off in (-1, 0, 1)
    ]
    rows = f"SELECT unnest({[str(edge) for edge in edges]}), 1"
    make(checker, name, "t TIMESTAMP, k INT", rows, f"SELECT t::DATE, k, count(*) FROM {name} GROUP BY ALL")
    query = f"SELECT k, count(*) FROM {name} WHERE t {lower} $1 AND t {upper} $2 GROUP BY k"
    for first in range(3):
        for last in range(3, 6):
            count = last - first - 1 + (lower == ">=") + (upper == "<=")
            assert checker.ask(query, count > 0 or None, [edges[first], edges[last]]) == [("1", str(count))][:count]
    checker.run(f"INSERT INTO {name} VALUES ('2026-01-03', 2)")
    assert ("2", "1") in checker.ask(query, True, [edges[1], edges[4]])


def test_a_plan_for_a_filtered_view_is_not_used_for_other_values(checker):
    for kind, longest in [("ad", "5000"), ("play", "999"), ("ad", "5000"), ("none", None)]:
        assert checker.ask(f"SELECT max(ms) FROM plays WHERE kind = '{kind}'", kind == "ad") == [(longest,)]
        assert checker.ask("SELECT max(ms) FROM plays WHERE kind = $1", kind == "ad", [kind]) == [(longest,)]


def test_one_instant_is_not_its_whole_bucket(checker):
    rows = "VALUES ('2026-01-01 00:00'), ('2026-01-01 00:01')"
    make(
        checker,
        "ticks",
        "ts TIMESTAMP",
        rows,
        "SELECT time_bucket(INTERVAL '5 minutes', ts), count(*) FROM ticks GROUP BY 1",
    )
    assert checker.ask("SELECT count(*) FROM ticks WHERE ts = '2026-01-01 00:00'") == [("1",)]
    for test in ["<= '2026-01-01 00:00'", "> '2026-01-01 00:00'", "BETWEEN '2026-01-01' AND '2026-01-01'"]:
        assert checker.ask(f"SELECT count(*) FROM ticks WHERE ts {test}", routed=True) == [("1",)]


@pytest.mark.parametrize("kind", ["TIMESTAMP", "TIMESTAMPTZ", "DATE"])
def test_bounds_at_the_ends_of_time(checker, kind):
    moments = ["-infinity", "0044-03-15 (BC)", "1969-12-31", "1970-01-01", "2026-02-28", "infinity"]
    name = f"ends_{kind}"
    rows = f"SELECT unnest({[*moments]}) UNION ALL SELECT NULL"
    make(checker, name, f"t {kind}", rows, f"SELECT date_trunc('month', t), count(*) FROM {name} GROUP BY 1")
    for moment in [*moments, "290000-01-01"]:
        tests = " UNION ALL ".join(
            f"SELECT {n}, count(*) FROM {name} WHERE t {test} '{moment}'"
            for n, test in enumerate(["<", "<=", ">", ">="])
        )
        assert len(checker.ask(tests, routed=True)) == 4


def test_a_sum_that_passes_64_bits_comes_from_the_table(checker):
    view = "SELECT k, sum(x) FROM large GROUP BY 1"
    make(checker, "large", "k INT, x BIGINT", "VALUES (1, 9e18), (1, 9e18)", view)
    for _ in range(2):
        checker.run("INSERT INTO large VALUES (2, 9e18)")
        checker.run("CALL flush('large')")
    answer = checker.ask("SELECT k, sum(x), avg(x) FROM large GROUP BY 1", routed=True)
    assert answer == [(k, "18000000000000000000", "9e+18") for k in "12"]
    report = "SELECT tablets, tablets_built, error FROM system.rollups WHERE view_name = 'large_view'"
    tablets, built, error = checker.run(report).fetchone()
    assert (tablets, built) == (3, 2)
    assert "18000000000000000000" in error


def test_a_row_on_which_the_view_fails_is_stored_and_fails_only_queries_that_reach_it(checker):
    view = "SELECT k, sum(x::INT) FROM texts GROUP BY 1"
    make(checker, "texts", "k INT, x TEXT", "VALUES (1, '5')", view)
    checker.run("INSERT INTO texts VALUES (2, 'five')")
    checker.run("CALL flush('texts')")
    assert checker.ask("SELECT sum(x::INT) FROM texts WHERE k = 1", routed=True) == [("5",)]
    assert checker.ask("SELECT sum(x::INT) FROM texts")[0] == "22P02"


def test_zeros_of_both_signs_are_told_apart(checker):
    rows = "VALUES ('-0'), ('0'), ('0'), ('nan'), (NULL)"
    make(checker, "reals", "x DOUBLE", rows, "SELECT x, count(*) FROM reals GROUP BY 1")
    assert checker.ask("SELECT count(*) FROM reals WHERE x = 0", routed=True) == [("3",)]
    assert checker.ask("SELECT count(*) FROM reals WHERE signbit(x)", routed=False) == [("1",)]
    assert len(checker.ask("SELECT x::TEXT, count(*) FROM reals GROUP BY 1", routed=False)) == 4


def test_days_are_those_of_the_time_zone_that_made_the_view(checker):
    checker.run_on_all("SET TimeZone = 'Europe/Bucharest'")
    rows = "SELECT TIMESTAMPTZ '2026-03-27 00:00+00' + to_minutes(i * 10) FROM range(1000) r(i)"
    make(checker, "zoned", "seen TIMESTAMPTZ", rows, "SELECT seen::DATE AS day, count(*) AS n FROM zoned GROUP BY 1")
    by_day, by_month = (
        f"SELECT date_trunc('{unit}', seen), count(*) FROM zoned GROUP BY 1" for unit in ["day", "month"]
    )
    assert ("2026-03-29 00:00:00+02", "138") in checker.ask(by_day, routed=True)
    checker.ask(by_month, routed=True)
    checker.ask("SELECT time_bucket(INTERVAL '1 day', seen), count(*) FROM zoned GROUP BY 1", routed=False)
    checker.ask("SELECT count(*) FROM zoned WHERE seen >= '2026-03-29'", routed=False)

    checker.run_on_all("SET TimeZone = 'UTC'")
    assert ("2026-03-29", "144") in checker.ask("FROM zoned_view", routed=False)
    assert "for the time zone Europe/Bucharest" in checker.explain(by_day)[0]
    assert checker.ask("SELECT count(*) FROM zoned", routed=True) == [("1000",)]


@pytest.mark.parametrize(
    "change",
    ["SET default_collation = 'nocase'", "CREATE TEMP MACRO lower(x) AS upper(x)", "SET integer_division = true"],
)
def test_a_session_that_means_something_else_reads_the_table(server, change):
    checker = Checker(server)
    view = "SELECT lower(x) || x AS x, sum(n / 2) FROM words GROUP BY 1"
    make(checker, "words", "x TEXT, n INT", "VALUES ('a', 1), ('A', 3)", view)
    checker.ask(view, routed=True)
    checker.run_on_all(change)
    checker.ask("SELECT count(*), sum(s) FROM (" + view.replace(" FROM", " AS s FROM") + ")", routed=False)
