"""Time series in SQL, on any table."""

import datetime
import zoneinfo
from collections import Counter

import pytest

from driver.server import Server
from support.serving import Pair, outcome
from support.statements import refusal, rows


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("series") / "data", "--compaction-interval", 0) as shared:
        shared.connect().execute("""
            CREATE TABLE readings (k TEXT, ts TIMESTAMP, v DOUBLE);
            INSERT INTO readings SELECT k, TIMESTAMP '2026-01-01' + to_seconds(s), v::DOUBLE FROM (VALUES
              ('reset', 30, '4'), ('reset', 0, '10'), ('reset', 40, '9'), ('reset', 10, '25'), ('reset', NULL, '1'),
              ('gaps', 0, '1'), ('gaps', 1, 'nan'), ('gaps', 2, 'inf'), ('gaps', 4, '3'), ('gaps', 5, NULL),
              ('one', 0, '5'), ('none', 0, NULL)) t(k, s, v)""")
        yield shared


def test_counters_and_last_values_are_the_same_on_both_paths(server):
    for ts in ["ts", "ts::TIMESTAMPTZ"]:
        query = f"""SELECT k, increase(v, {ts}), rate(v, {ts}), arg_max(v, {ts}), arg_max_null(v, {ts}), min_by(v, {ts})
                    FROM readings GROUP BY k ORDER BY k"""
        assert Pair(server).ask_served(query) == [
            ("gaps", "2", "0.5", "3", None, "1"),
            ("none", None, None, None, None, None),
            ("one", None, None, "5", "5", "5"),
            ("reset", "24", "0.6", "9", "9", "10"),
        ]
    query = "SELECT increase(v, ts) FILTER (v < 20), rate(v, ts) FILTER (v < 0) FROM readings WHERE k = 'reset'"
    assert Pair(server).ask_served(query) == [("9", None)]


def test_counters_in_windows(connection):
    query = """SELECT increase(v, ts) OVER (ORDER BY ts ROWS 1 PRECEDING),
                      rate(v, ts) OVER (ORDER BY ts RANGE INTERVAL 30 SECOND PRECEDING), increase(v, ts) OVER ()
               FROM readings WHERE k = 'reset' AND ts IS NOT NULL ORDER BY ts"""
    assert rows(connection, query) == [(None, None, 24), (15, 1.5, 24), (4, 19 / 30, 24), (5, 0.3, 24)]


def test_many_rows_in_any_order(connection):
    connection.execute("""CREATE TABLE many WITH (tablet_rows = 20000) AS
        SELECT i % 2 AS k, to_timestamp(i // 2) AS ts, i // 2 % 1000 AS v FROM range(200000) t(i) ORDER BY hash(i)""")
    query = "SELECT increase(v, ts), distribution_quantile(0.1, [{value: v, n: 2}]) FROM many GROUP BY k"
    assert rows(connection, query) == [(99_900, 99)] * 2


@pytest.mark.parametrize(
    ("quantile", "buckets", "right"),
    [
        (0.5, "(1, 2), (1, 2), (3, 12), ('inf', 16)", 2),
        (0.125, "(1, 4), (3, 12), ('inf', 16)", 0.5),
        (1, "(1, 4), (3, 12), ('inf', 16)", 3),
        (0, "(1, 0), (3, 12), ('inf', 16)", 1),
        (0.1, "(-1, 4), ('inf', 16)", -1),
        (0.75, "(1, 4), (2, 3), (4, 8), ('inf', 7)", 3),
        (0.5, "(1, 4), (3, 12)", None),
        (0.5, "(1, 0), ('inf', 0)", None),
        (0.5, "('inf', 4), (NULL, 1), ('nan', 1)", None),
    ],
)
def test_histogram_quantile(connection, quantile, buckets, right):
    values = buckets.replace("'inf'", "'inf'::DOUBLE").replace("'nan'", "'nan'::DOUBLE")
    assert rows(connection, f"SELECT histogram_quantile({quantile}, le, n) FROM (VALUES {values}) t(le, n)") == [
        (right,)
    ]


def test_distributions_round_and_merge(connection):
    values = "unnest([0, '-0', 127, 1001, 1003, -0.3, 1.7976931348623157e308, 'nan', '-inf', NULL]::DOUBLE[]) t(v)"
    query = (
        f"FROM (SELECT unnest(merge_distributions([{{value: v, n: 1}}]), recursive := true) FROM {values}) ORDER BY 1"
    )
    largest = pytest.approx(1.79e308, rel=1 / 128)
    assert rows(connection, query) == [(-77 / 256, 1), (0, 2), (127, 1), (1000, 2), (largest, 1)]
    query = "SELECT distribution_quantile(0.07, [{value: i, n: 1}]) FROM range(1, 101) t(i)"
    assert rows(connection, query) == [(7,)]


@pytest.mark.parametrize("quantile", ["95", "-0.1", "'nan'::DOUBLE", "i / 10"])
def test_a_bad_quantile_is_refused(connection, quantile):
    for call in [f"histogram_quantile({quantile}, i, i)", f"distribution_quantile({quantile}, [{{value: i, n: 1}}])"]:
        assert refusal(connection, f"SELECT {call} FROM range(3) t(i)") == "22023"


YEAR = "TIMESTAMPTZ '2017-01-01 00:45Z', TIMESTAMPTZ '2018-01-02 00:00Z'"


def hours_of_days(zone):
    start = datetime.datetime(2017, 1, 1, 0, 45, tzinfo=datetime.UTC)
    moments = (start + datetime.timedelta(hours=hour) for hour in range(366 * 24))
    hours = Counter(moment.astimezone(zoneinfo.ZoneInfo(zone)).date() for moment in moments)
    assert set(hours.values()) >= {23, 24, 25}
    return list(hours.items())


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Sao_Paulo", "Australia/Adelaide"])
def test_days_follow_the_clocks_of_a_zone(connection, zone):
    query = f"""SELECT (bucket AT TIME ZONE '{zone}')::DATE, n FROM time_buckets('1 day', {YEAR}, '{zone}')
                FULL JOIN (SELECT time_bucket(INTERVAL 1 DAY, t, '{zone}') AS bucket, count(*) AS n
                           FROM range({YEAR}, INTERVAL 1 HOUR) r(t) GROUP BY 1) USING (bucket) ORDER BY bucket"""
    assert rows(connection, query) == hours_of_days(zone)


def test_days_of_the_local_clock_are_right_where_midnight_comes_twice(connection):
    query = f"""SELECT time_bucket(INTERVAL 1 DAY, t AT TIME ZONE 'America/Havana')::DATE, count(*)
                FROM range({YEAR}, INTERVAL 1 HOUR) r(t) GROUP BY 1 ORDER BY 1"""
    assert rows(connection, query) == hours_of_days("America/Havana")


@pytest.mark.parametrize("width", ["7 minutes", "6 hours", "36 hours", "1 day", "1 week", "1 month"])
@pytest.mark.parametrize(
    ("type", "zone"), [("TIMESTAMP", ""), ("TIMESTAMPTZ", ""), ("TIMESTAMPTZ", ", 'Europe/Berlin'")]
)
def test_time_buckets_lists_those_of_time_bucket(connection, width, type, zone):
    connection.execute("SET TimeZone = 'America/New_York'")
    span = f"{type} '2026-03-07 10:03', {type} '2026-04-01 00:01'"
    last = f"{type} '2026-04-01 00:00:59.999999'"
    right = f"""SELECT DISTINCT time_bucket(INTERVAL '{width}', t{zone})
                FROM range({span}, INTERVAL 7 MINUTE) r(t)
                UNION SELECT time_bucket(INTERVAL '{width}', {last}{zone}) ORDER BY 1"""
    assert rows(connection, f"FROM time_buckets('{width}', {span}{zone})") == rows(connection, right)


def test_gaps_are_filled(connection):
    query = """SELECT coalesce(v, 0), last_value(v IGNORE NULLS) OVER (ORDER BY bucket), fill(v) OVER (ORDER BY bucket)
               FROM time_buckets('10 seconds', DATE '2026-01-01'::TIMESTAMP, TIMESTAMP '2026-01-01 00:00:50')
               LEFT JOIN (SELECT ts AS bucket, v FROM readings WHERE k = 'reset') USING (bucket) ORDER BY bucket"""
    assert rows(connection, query) == [(10, 10, 10), (25, 25, 25), (0, 25, 14.5), (4, 4, 4), (9, 9, 9)]
    assert rows(connection, "FROM time_buckets('1 day', DATE '2026-01-02', DATE '2026-01-01')") == []
    assert refusal(connection, "FROM time_buckets('0 seconds', now(), now())") is not None


@pytest.mark.parametrize("width", ["7 minutes", "25 hours", "3 days", "1 day 1 hour"])
def test_the_native_engine_buckets_instants_as_duckdb_does(server, width):
    pair = Pair(server)
    pair.served.execute("""CREATE OR REPLACE TABLE instants AS
        SELECT to_timestamp(i * 1234567.891) AS ts FROM range(-1500, 1500) t(i) UNION ALL SELECT NULL""")
    pair.run_on_both("SET TimeZone = 'Australia/Lord_Howe'")
    query = f"SELECT time_bucket(INTERVAL '{width}', ts), count(*) FROM instants GROUP BY 1"
    pair.ask(query)
    # With DISTINCT it is not served.
    pair.ask(f"SELECT DISTINCT * FROM ({query})")
    assert ("NATIVE_AGGREGATE" in str(outcome(pair.served, f"EXPLAIN {query}")).upper()) == (width != "1 day 1 hour")
