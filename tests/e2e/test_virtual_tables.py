"""What a virtual table chooses, what it says of that, and what it refuses."""

import datetime
import re

import psycopg
import pytest

from support.serving import Pair, misses
from support.statements import refusal, rows

LAMBDA = """
    CREATE TABLE batch (day DATE, country TEXT, views BIGINT) {};
    CREATE TABLE live (ts TIMESTAMP, country TEXT, device TEXT, views INT);
    CREATE VIRTUAL TABLE stats DIMENSIONS (day DATE, country TEXT, device TEXT) METRICS (views BIGINT SUM)
      WITH (time_column = 'day') FROM live (ts::DATE AS day) WITH (realtime), batch"""
BY_DAY = "SELECT day(day), sum(views) FROM stats GROUP BY 1 ORDER BY 1"

# The tables disagree on purpose, so that an answer shows where it came from.
STAR = """
    CREATE TABLE by_video SORTED BY (video) AS
      SELECT i // 30 AS video, i % 30 AS land, 1 AS views, 1 AS n FROM range(6000) t(i);
    CREATE TABLE by_land SORTED BY (land) AS
      SELECT i % 100 AS video, i // 100 AS land, 1000 AS views, 1 AS n FROM range(3000) t(i);
    CREATE TABLE liked AS SELECT 1 AS land, 5 AS likes UNION ALL SELECT NULL, 7;
    CREATE TABLE videos (id BIGINT PRIMARY KEY, title TEXT, land BIGINT);
    INSERT INTO videos VALUES (1, 'one', 99), (2, 'two', 99);
    CREATE VIRTUAL TABLE stats DIMENSIONS (video BIGINT, land BIGINT, title TEXT)
      METRICS (views BIGINT SUM, likes BIGINT SUM, n BIGINT COUNT)
      FROM by_video, by_land, liked JOIN videos (title) ON video = id"""


@pytest.fixture
def pair(server):
    return Pair(server)


def route(connection, query):
    """The lines of EXPLAIN that are about virtual tables."""
    return [
        line for [line] in rows(connection, f"EXPLAIN {query}") if re.match(r"Virtual| +(reads|joins|passes)", line)
    ]


def message(connection, statement):
    with pytest.raises(psycopg.Error) as raised:
        connection.execute(statement)
    return raised.value.diag.message_primary


def add(connection, table, days, views):
    for day in days:
        moment = f"2026-12-{day}" + (" 23:59:59.999999" if table == "live" else "")
        connection.execute(f"INSERT INTO {table} VALUES ('{moment}', 'de', {"'tv', " * (table == 'live')}{views})")


def test_it_takes_the_table_that_reads_least_and_not_the_smallest(pair):
    pair.general.execute(STAR)
    assert pair.ask_served("SELECT sum(views) FROM stats WHERE video = $1", [7]) == [("30",)]
    assert pair.ask_served("SELECT sum(views) FROM stats WHERE land = $1", [7]) == [("100000",)]
    assert pair.ask_served("SELECT sum(views) FROM stats") == [("3000000",)]
    assert route(pair.served, "SELECT sum(views) FROM stats WHERE video = 7") == [
        "Virtual table stats: dimensions (video), metrics (views)",
        "  reads by_video: it reads least, about 30 rows",
        "  passes over by_land: it would read about 3000 rows",
        '  passes over liked: it lacks the metric "views"',
    ]


@pytest.mark.parametrize("prepared", [False, True])
def test_one_cached_statement_chooses_by_its_values(pair, prepared):
    pair.general.execute(STAR)
    query = "SELECT sum(views) FROM stats WHERE video < $1 AND land < $2"
    planned = []
    for _ in range(2):
        assert pair.ask_served(query, [2, 30], prepared) == [("60",)]
        assert pair.ask_served(query, [200, 2], prepared) == [("200000",)]
        planned.append(misses(pair.server))
    assert planned[0] == planned[1]


def test_the_choice_counts_partitions_that_only_their_key_rules_out(connection):
    connection.execute("""
        CREATE TABLE hashed PARTITIONED BY (k % 8) AS SELECT i::INT AS k, 1 AS v FROM range(800) t(i);
        CREATE TABLE small AS SELECT i AS k, 2 AS v FROM range(500) t(i);
        CREATE VIRTUAL TABLE stats DIMENSIONS (k BIGINT) METRICS (v BIGINT SUM) FROM small, hashed""")
    assert (
        route(connection, "SELECT sum(v) FROM stats WHERE k = 300")[1]
        == "  reads hashed: it reads least, about 100 rows"
    )
    assert rows(connection, "SELECT sum(v) FROM stats WHERE k = 5000000000") == [(None,)]


def test_an_empty_table_is_not_taken_for_the_cheapest(pair):
    pair.general.execute(f"{STAR}; DELETE FROM by_land")
    assert pair.ask_served("SELECT sum(views) FROM stats") == [("6000",)]


def test_it_stitches_metrics_of_different_tables(pair):
    pair.general.execute(STAR)
    query = (
        "SELECT land, sum(views), sum(likes), count(*) FROM stats WHERE land < 2 OR land IS NULL GROUP BY 1 ORDER BY 1"
    )
    assert pair.ask_served(query) == [("0", "100000", None, "100"), ("1", "100000", "5", "100"), (None, None, "7", "0")]
    assert [line.split(":")[0] for line in route(pair.served, query)[1:3]] == [
        "  reads by_land for (views, n)",
        "  reads liked for (likes)",
    ]


def test_it_joins_a_dimension_table_only_for_its_dimensions(pair):
    pair.general.execute(STAR)
    query = "SELECT title, sum(views) FROM stats WHERE video < 4 GROUP BY 1 ORDER BY 1"
    assert pair.ask_served(query) == [("one", "30"), ("two", "30"), (None, "60")]
    assert "    joins videos on video" in route(pair.served, query)
    assert "videos" not in str(rows(pair.served, "EXPLAIN SELECT video, land, sum(views) FROM stats GROUP BY ALL"))


@pytest.mark.parametrize("layout", ["PARTITIONED BY (day)", ""])
@pytest.mark.parametrize("flushed", [False, True])
def test_each_day_comes_from_one_table_as_batches_land(pair, layout, flushed):
    def expect(*answer):
        if flushed:
            pair.general.execute("CALL flush(); CALL compact()")
        for prepared in (False, True):
            query = BY_DAY.replace("GROUP", "WHERE country = $1 GROUP")
            assert pair.ask_served(query, ["de"], prepared) == [(str(day), str(views)) for day, views in answer]

    pair.general.execute(LAMBDA.format(layout))
    expect()
    add(pair.general, "batch", [25, 26], 100)
    expect((25, 100), (26, 100))
    add(pair.general, "live", [26, 27, 28, 29], 1)
    expect((25, 100), (26, 100), (27, 1), (28, 1), (29, 1))
    add(pair.general, "batch", [28], 100)
    expect((25, 100), (26, 100), (27, 1), (28, 100), (29, 1))
    add(pair.general, "batch", [27], 100)
    expect((25, 100), (26, 100), (27, 100), (28, 100), (29, 1))
    pair.general.execute("DELETE FROM batch WHERE day = '2026-12-26'")
    expect((25, 100), (26, 1), (27, 100), (28, 100), (29, 1))


def test_explain_gives_the_boundary(connection):
    connection.execute(LAMBDA.format(""))
    add(connection, "batch", [25, 26], 100)
    add(connection, "live", [26, 27], 1)
    assert route(connection, BY_DAY)[1:] == [
        "  reads batch for (views) before 2026-12-27: no other batch table can answer",
        "  reads live for (views) from 2026-12-27: no batch table can answer for that time",
    ]
    assert route(connection, "SELECT sum(views) FROM stats WHERE day = '2026-12-26'")[2] == (
        "  passes over live: other tables have all of its times"
    )


def test_a_transaction_has_its_own_boundary(server):
    reader, writer, other = server.connect(), server.connect(), server.connect()
    other.execute(LAMBDA.format(""))
    add(other, "live", [25, 26, 27], 1)
    other.execute(f"PREPARE by_day AS {BY_DAY}")
    before, after = [(25, 1), (26, 1), (27, 1)], [(25, 100), (26, 1), (27, 100)]
    with reader.transaction():
        assert rows(reader, BY_DAY) == before
        with writer.transaction():
            add(writer, "batch", [25, 27], 100)
            assert rows(writer, BY_DAY) == after
            assert rows(other, "EXECUTE by_day") == before
        assert rows(other, "EXECUTE by_day") == after
        assert rows(reader, BY_DAY) == before
    assert rows(reader, BY_DAY) == after


def test_null_and_endless_times_are_counted_once(pair):
    times = "(VALUES (NULL), ('infinity'), ('-infinity'), ('1969-12-31')) t(at)"
    pair.general.execute(
        f"""{LAMBDA.format("")};
        INSERT INTO live SELECT "at"::TIMESTAMP, 'de', 'tv', 1 FROM {times};
        INSERT INTO live VALUES ('1970-01-01', 'de', 'tv', 1)""".replace("t(at)", 't("at")')
    )
    assert pair.ask("SELECT sum(views) FROM stats")[1] == [[b"5"]]
    pair.general.execute(
        "INSERT INTO batch SELECT ts::DATE, country, 100 FROM live WHERE ts IS DISTINCT FROM '1970-01-01'"
    )
    assert pair.ask("SELECT sum(views) FROM stats")[1] == [[b"401"]]
    assert pair.ask("SELECT sum(views) FROM stats WHERE day < 'infinity'")[1] == [[b"201"]]


def test_a_period_that_a_ttl_has_reached_comes_from_another_table(connection):
    connection.execute("""
        CREATE TABLE brief (ts TIMESTAMP, v INT) WITH (time_column = 'ts', ttl = '10 years');
        CREATE TABLE kept (ts TIMESTAMP, v INT);
        INSERT INTO brief VALUES ('1990-01-01 12:00', 1), ('9000-01-01', 10);
        INSERT INTO kept SELECT ts::TIMESTAMP, 100 FROM unnest(['1990-01-01', '9000-01-01']) t(ts), range(3);
        CREATE VIRTUAL TABLE stats DIMENSIONS (ts TIMESTAMP) METRICS (v BIGINT SUM) WITH (time_column = 'ts')
          FROM brief, kept""")
    assert rows(connection, "SELECT sum(v) FROM stats") == [(310,)]


def test_a_summary_answers_only_at_its_grain(pair):
    pair.general.execute("""
        CREATE TABLE events (ts TIMESTAMPTZ);
        INSERT INTO events VALUES ('2026-12-25 00:00+00'), ('2026-12-25 00:01+00');
        CREATE TABLE fives AS SELECT TIMESTAMPTZ '2026-12-25 00:00+00' AS ts, 20 AS n;
        CREATE VIRTUAL TABLE stats DIMENSIONS (ts TIMESTAMPTZ) METRICS (n BIGINT COUNT) WITH (time_column = 'ts')
          FROM events WITH (detail), fives WITH (grain = '5 minutes')""")
    midnight = datetime.datetime(2026, 12, 25, tzinfo=datetime.UTC)
    assert pair.ask_served("SELECT count(*) FROM stats WHERE ts = $1", [midnight]) == [("1",)]
    for minutes, count in [(5, "20"), (1, "1"), (10, "20"), (3, "2")]:
        end = midnight + datetime.timedelta(minutes=minutes)
        assert pair.ask_served("SELECT count(*) FROM stats WHERE ts < $1", [end], prepared=True) == [(count,)]
    by_day = "SELECT count(*) FROM stats GROUP BY date_trunc('day', ts)"
    assert rows(pair.served, by_day) == [(20,)]
    pair.served.execute("SET TimeZone = 'Asia/Kathmandu'")
    assert rows(pair.served, by_day) == [(2,)]


def test_an_error_names_what_is_lacking(connection):
    connection.execute(STAR)
    assert message(connection, "SELECT video, sum(likes) FROM stats GROUP BY 1") == (
        'no table of virtual table "stats" can answer the query: by_video lacks the metric "likes"; '
        'by_land lacks the metric "likes"; liked lacks the dimension "video"'
    )
    for query, cause in {
        "SELECT avg(views) FROM stats": 'uses the metric "views" outside sum()',
        "SELECT count(*) FROM stats WHERE views > 1": 'uses the metric "views" outside sum()',
        "SELECT sum(video) FROM stats": "calls sum() on something other than a metric",
        "SELECT video FROM stats": "takes rows one by one",
        "SELECT sum(views) FROM (FROM stats LIMIT 5)": "takes rows one by one",
        "SELECT sum(views) FROM stats WHERE random() < 0.5": "volatile",
        "SELECT count(*) FROM videos LEFT JOIN stats ON video = id": "outer join",
        "SELECT sum(a.views) FROM stats a JOIN stats b USING (video)": "not a detail table",
        "SELECT sum(shares) FROM stats": '"shares"',
    }.items():
        assert cause in message(connection, query), query


def test_a_time_that_no_table_can_answer_for_is_an_error_and_not_a_gap(pair):
    pair.general.execute(LAMBDA.format(""))
    add(pair.general, "batch", [25, 26], 100)
    add(pair.general, "live", [26, 27], 1)
    query = "SELECT device, sum(views) FROM stats WHERE day >= $1 GROUP BY 1"
    assert pair.ask_served(query, ["2026-12-26"]) == [("tv", "2")]
    state, text = pair.ask(query, ["2026-12-25"])
    assert state == "0A000"
    assert 'from 2026-12-25 and before 2026-12-26: batch lacks the dimension "device"' in text
    assert pair.ask_served(query, ["2026-12-27"]) == [("tv", "1")]


def test_it_can_be_read_wherever_a_table_can(connection):
    connection.execute(f"{STAR}; DELETE FROM by_land; CREATE VIEW few AS FROM stats WHERE video < 3")
    for query, answer in {
        "SELECT count(*), count(DISTINCT land) FROM few": [(90, 30)],
        "SELECT DISTINCT video FROM few ORDER BY 1": [(0,), (1,), (2,)],
        "SELECT count(*) FROM videos WHERE id IN (SELECT video FROM few WHERE video > 1)": [(1,)],
        "SELECT (SELECT count(*) FROM stats WHERE video = id * 150) FROM videos ORDER BY id": [(30,), (0,)],
        "SELECT id, sum(views) FROM videos LEFT JOIN few ON video = id * 2 GROUP BY 1 ORDER BY 1": [(1, 30), (2, None)],
        "SELECT sum(views) FROM few UNION ALL SELECT sum(likes) FROM stats ORDER BY 1": [(12,), (90,)],
        "WITH t AS (SELECT sum(views) AS v FROM few) SELECT a.v + b.v FROM t a, t b": [(180,)],
        "SELECT list_transform([1], lambda x: x + video), sum(views) FROM few WHERE video = 2 GROUP BY 1": [([3], 30)],
    }.items():
        assert rows(connection, query) == answer, query
    connection.execute("CREATE TABLE copied AS SELECT video, sum(views) AS views FROM few GROUP BY 1")
    assert rows(connection, "SELECT count(*), sum(views) FROM copied") == [(3, 90)]
    for write in ["INSERT INTO stats (video) VALUES (1)", "DELETE FROM stats", "UPDATE stats SET video = 1"]:
        assert refusal(connection, write) is not None


def test_it_lasts_and_finds_its_tables_by_name(server):
    server.connect().execute("""
        CREATE SCHEMA "it's"; CREATE TABLE "it's"."a ""b" ("k; --" INT, "select" INT);
        INSERT INTO "it's"."a ""b" VALUES (1, 2);
        CREATE VIRTUAL TABLE "it's".old DIMENSIONS ("K; --" INT) METRICS ("select" BIGINT SUM) FROM "it's"."a ""b";
        ALTER VIEW "it's".old RENAME TO "v ' t" """)
    server.restart()
    connection = server.connect()
    name, table = '''"it's"."v ' t"''', '''"it's"."a ""b"'''
    query = f'SELECT "k; --", sum("select") FROM {name} GROUP BY 1'
    assert rows(connection, query) == [(1, 2)]
    assert [row[:2] for row in rows(connection, f"DESCRIBE {name}")] == [("K; --", "INTEGER"), ("select", "BIGINT")]
    [[definition]] = rows(connection, "SELECT sql FROM duckdb_views() WHERE NOT internal")
    connection.execute(f"DROP VIRTUAL TABLE {name}; DROP VIRTUAL TABLE IF EXISTS {name}; {definition}")
    connection.execute(f'ALTER TABLE {table} DROP COLUMN "select"')
    assert """can't use table "a "b\"""" in message(connection, query)
    connection.execute(f"DROP TABLE {table}")
    assert refusal(connection, query) == "42P01"
    connection.execute(f'CREATE TABLE {table} AS SELECT 3 AS "k; --", 4 AS "select"')
    assert rows(connection, query) == [(3, 4)]


def test_a_replica_has_it_and_routes_it(regions):
    source, target = regions.start(), regions.start()
    connection = source.connect()
    connection.execute(LAMBDA.format("PARTITIONED BY (day)"))
    add(connection, "live", [25, 26], 1)
    for views in (100, 200):
        connection.execute(f"INSERT OVERWRITE batch VALUES ('2026-12-25', 'de', {views})")
        regions.replicate(source, target, "--once", "--verify")
        assert rows(target.connect(), BY_DAY) == [(25, views), (26, 1)]


@pytest.mark.parametrize("form", ["parquet", "csv"])
def test_the_batches_may_be_external(pair, files, form):
    def land(day):
        (files / f"day=2026-12-{day}").mkdir()
        target = files / f"day=2026-12-{day}/part.{form}"
        pair.general.execute(f"COPY (SELECT 'de' AS country, 100 AS views) TO '{target}'")

    land(25)
    external = f"PARTITIONED BY (day) WITH (location = '{files}', format = '{form}')"
    pair.general.execute(LAMBDA.format(external).replace("TABLE batch", "EXTERNAL TABLE batch"))
    add(pair.general, "live", [25, 26, 27], 1)
    query = "SELECT sum(views) FROM stats WHERE day >= $1"
    assert pair.ask(query, ["2026-12-01"])[1] == [[b"102"]]
    assert pair.ask_served(query, ["2026-12-26"]) == [("2",)]
    land(26)
    pair.general.execute("ALTER EXTERNAL TABLE batch REFRESH")
    assert pair.ask(query, ["2026-12-26"])[1] == [[b"101"]]
    pair.general.execute("CREATE VIRTUAL TABLE timeless DIMENSIONS (day DATE) METRICS (views INT SUM) FROM batch")
    assert route(pair.served, "SELECT sum(views) FROM timeless")[1] == "  reads batch: no other batch table can answer"


def test_the_chosen_table_answers_from_its_rollup(pair):
    pair.general.execute(LAMBDA.format(""))
    add(pair.general, "batch", [25], 100)
    add(pair.general, "live", [25, 26, 26], 1)
    pair.general.execute("""
        CREATE MATERIALIZED VIEW live_days AS SELECT ts::DATE AS day, sum(views) AS views FROM live GROUP BY 1""")
    pair.general.execute("CALL flush(); CALL compact()")
    assert pair.ask_served(BY_DAY) == [("25", "100"), ("26", "2")]
    assert "live_days" in str(rows(pair.served, f"EXPLAIN {BY_DAY}"))


def test_a_test_of_a_cast_time_prunes_as_one_of_the_column_does(connection):
    connection.execute("""
        CREATE TABLE t WITH (tablet_rows = 24) AS
          SELECT ts, ts::DATE AS day
          FROM range(TIMESTAMP '1969-12-30', TIMESTAMP '1970-01-04', INTERVAL 1 HOUR) r(ts)""")
    for condition, count in {
        "ts::DATE IN ('1969-12-31', '1970-01-02')": 48,
        "date_trunc('day', ts) IN ('1969-12-31', '1970-01-02 01:00')": 24,
        "day::TIMESTAMP IN ('1969-12-30', '1969-12-31 01:00', '1970-01-03')": 48,
    }.items():
        query = f"SELECT count(*) FROM t WHERE {condition}"
        assert rows(connection, query) == [(count,)]
        assert f"Tablets Read: {count // 24}" in str(rows(connection, f"EXPLAIN ANALYZE {query}"))


def test_a_wrong_definition_is_refused(connection):
    connection.execute("""
        CREATE TABLE t (ts TIMESTAMP, day DATE, k INT, word TEXT, v INT, real DOUBLE);
        CREATE TABLE keyed (id INT PRIMARY KEY, name TEXT); CREATE TABLE loose (id INT, name TEXT);
        CREATE VIEW seen AS FROM t""")
    simple = "DIMENSIONS (k INT) METRICS (v BIGINT SUM) FROM"
    timed = "DIMENSIONS (ts TIMESTAMP) WITH (time_column = 'ts'"
    named = "DIMENSIONS (k INT, name TEXT) FROM t JOIN"
    for definition, cause in {
        f"{simple} missing": "missing does not exist",
        f"{simple} seen": "not a stored table",
        f"{simple} t (word AS v)": "does not fit BIGINT",
        f"{simple} t (real AS v)": "does not fit BIGINT",
        f"{simple} t (sum(v) AS v)": "must come from one row",
        f"{simple} t ((random() * 9)::INT AS v)": "must come from one row",
        f"{simple} t (v FROM keyed)": "expected a column",
        f"{simple} t (nothing_here AS v)": "nothing_here",
        f"{simple} t (v AS w)": 'no dimension or metric "w"',
        f"{simple} t WITH (realtime)": "needs the virtual table's option time_column",
        f"{simple} t WITH (speed = 1)": 'no option "speed"',
        "DIMENSIONS (k INT, K INT) FROM t": "declared twice",
        "DIMENSIONS (k INT, other INT) FROM t": 'none of the tables has the dimension "other"',
        "DIMENSIONS (k INT) METRICS (v BIGINT) FROM t": "SUM, MIN, MAX or COUNT",
        "DIMENSIONS (k INT) METRICS (word TEXT SUM) FROM t": "added up",
        "DIMENSIONS (k INT) WITH (time_column = 'k') FROM t": "must be a DATE",
        "DIMENSIONS (ts TIMESTAMPTZ) WITH (time_column = 'ts') FROM t": "needs a TIMESTAMPTZ",
        f"{timed}) FROM t, keyed": "no column for",
        f"{timed}, period = '1 hour') FROM t (day AS ts)": "period must be a multiple",
        f"{timed}, period = '7') FROM t": "needs a unit",
        f"{named} loose (name) ON k = id": "primary key",
        f"{named} keyed (name, id AS k) ON k = id": "can't supply",
    }.items():
        assert cause in message(connection, f"CREATE VIRTUAL TABLE bad {definition}"), definition
    assert refusal(connection, f"CREATE OR REPLACE VIRTUAL TABLE seen {simple} t") == "42809"
    assert refusal(connection, "DROP VIRTUAL TABLE seen") == "42809"
    assert refusal(connection, f"CREATE VIRTUAL TABLE t {simple} t") == "42P07"
    assert refusal(connection, "DROP VIRTUAL TABLE bad") == "42P01"
