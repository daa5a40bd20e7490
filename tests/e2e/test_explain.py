"""EXPLAIN ANALYZE says what ran natively, and what each scan pruned and read."""

import re

import pytest

BLOCK = 2048


def analyze(connection, query):
    """The plan's `Name: value` lines. A query with several scans keeps those of the last."""
    lines = "\n".join(line for (line,) in connection.execute(f"EXPLAIN ANALYZE {query}"))
    found = re.findall(r"(Function|(?:Tablets|Rows) (?:Read|Pruned)|By Bloom Filter): (\w+)", lines)
    return {name: int(value) if value.isdigit() else value for name, value in found}


def counts(connection, query):
    plan = analyze(connection, query)
    return plan["Tablets Read"], plan["Tablets Pruned"], plan["Rows Read"], plan["Rows Pruned"]


@pytest.fixture
def server(start_server):
    return start_server("--threads", 4)


@pytest.fixture
def events(connection):
    """Ten tablets of four blocks. `id` is the sort key, `late` follows it, and `scattered` is in no order."""
    connection.execute(f"""
        CREATE TABLE events SORTED BY (id) WITH (tablet_rows = {4 * BLOCK}, bloom = 'scattered') AS
        SELECT i AS id, i + 1000000 AS late, i * 7919 % {40 * BLOCK} AS scattered, 'k' || i % 5 AS kind, i / 4 AS price
        FROM range({40 * BLOCK}) t(i)
    """)
    return connection


@pytest.mark.parametrize(
    ("query", "function"),
    [
        ("SELECT sum(id), avg(price), min(price), count(*) FILTER (kind = 'k1') FROM events", "NATIVE_AGGREGATE"),
        ("SELECT kind, id % 3, max(id * 2 + late) FROM events WHERE id < scattered GROUP BY ALL", "NATIVE_AGGREGATE"),
        ("SELECT count(*) FROM events WHERE scattered IN (1, 5, 9, 20, 77, 81, 90, 400)", "NATIVE_AGGREGATE"),
        ("SELECT * FROM events WHERE kind LIKE '%1' ORDER BY price DESC, kind LIMIT 5 OFFSET 2", "NATIVE_TOP_N"),
        ("SELECT median(id) FROM events", "TABLET_SCAN"),
        ("SELECT sum(id::HUGEINT * 9223372036854775807) FROM events", "TABLET_SCAN"),
    ],
)
def test_the_plan_names_what_ran_natively(events, query, function):
    assert analyze(events, query)["Function"] == function
    events.execute("SET native = off")
    assert analyze(events, query)["Function"] == "TABLET_SCAN"


@pytest.mark.parametrize("native", ["on", "off"])
def test_zone_maps_key_search_and_bloom_filters_prune(events, native):
    events.execute(f"SET native = {native}")
    total = 40 * BLOCK
    assert counts(events, "SELECT sum(price) FROM events") == (10, 0, total, 0)
    assert counts(events, "SELECT sum(price) FROM events WHERE late = 1010000") == (1, 9, BLOCK, total - BLOCK)
    assert counts(events, "SELECT sum(price) FROM events WHERE id BETWEEN 10000 AND 10009") == (1, 9, 10, total - 10)
    by_bloom_filter = analyze(events, "SELECT sum(price) FROM events WHERE scattered = 40000")
    assert (by_bloom_filter["Tablets Read"], by_bloom_filter["By Bloom Filter"]) == (1, 9)


@pytest.mark.parametrize("query", ["SELECT median(id) FROM events", "SELECT kind, sum(id) FROM events GROUP BY kind"])
def test_the_counts_are_whole_whichever_thread_finishes_last(events, query):
    assert {counts(events, query) for _ in range(50)} == {(10, 0, 40 * BLOCK, 0)}


def test_bounds_that_cut_no_bucket_of_a_rollup_read_no_tablet_of_its_table(connection):
    connection.execute("""
        CREATE TABLE t AS SELECT TIMESTAMP '2026-01-01' + to_seconds(i * 7) AS ts, i % 2 AS k FROM range(50000) r(i);
        CREATE MATERIALIZED VIEW hourly AS SELECT date_trunc('hour', ts), k, count(*) FROM t GROUP BY ALL""")
    connection.execute("CALL flush()")
    query = "EXPLAIN ANALYZE SELECT count(*) FROM t WHERE k = 1 AND ts >= '2026-01-02' AND ts < '2026-01-03 {}'"
    for end, tablets in [("00:00", 1), ("00:30", 2)]:
        plan = str(connection.execute(query.format(end)).fetchall())
        assert sum(map(int, re.findall(r"Tablets Read: (\d+)", plan))) == tablets


def test_a_join_prunes_with_what_it_finds_at_run_time(events):
    events.execute("CREATE TEMP TABLE wanted AS SELECT i * 10000 AS id, 'n' || i AS name FROM range(9) t(i)")
    query = "SELECT sum(price) FROM events JOIN wanted USING (id) WHERE name LIKE '%3'"
    assert counts(events, query) == (1, 9, 1, 40 * BLOCK - 1)


@pytest.mark.parametrize("direction", ["ASC", "DESC"])
def test_a_top_n_skips_blocks_that_cannot_win(start_server, direction):
    connection = start_server("--threads", "1").connect()
    connection.execute(f"CREATE TABLE t AS SELECT i FROM range({40 * BLOCK}) t(i)")
    assert analyze(connection, f"FROM t ORDER BY i {direction} LIMIT 10")["Rows Read"] == BLOCK


@pytest.mark.parametrize(
    ("condition", "tablets"),
    [("hash(who) % 4 = 1", 3), ("who = 17", 3), ("who = 17 AND ts::DATE = '2024-01-02'", 1), ("who > 17", 12)],
)
def test_partitions_prune_by_their_expression_and_by_its_column(connection, condition, tablets):
    rows = "SELECT i % 100 AS who, TIMESTAMP '2024-01-01' + to_hours(i // 100) AS ts FROM range(7200) t(i)"
    connection.execute(f"CREATE TABLE t PARTITIONED BY (ts::DATE, hash(who) % 4) AS {rows}")
    assert counts(connection, f"SELECT * FROM t WHERE {condition}")[:2] == (tablets, 12 - tablets)
    count = f"SELECT count(*) FROM {{}} WHERE {condition}"
    assert connection.execute(count.format("t")).fetchall() == connection.execute(count.format(f"({rows})")).fetchall()


def test_an_aggregate_too_large_for_the_memory_limit_is_left_to_duckdb(start_server):
    connection = start_server("--memory", "100MB").connect()
    connection.execute("CREATE TABLE t AS SELECT i, i % 10 AS digit FROM range(400000) t(i)")
    assert analyze(connection, "SELECT digit, count(*) FROM t GROUP BY digit")["Function"] == "NATIVE_AGGREGATE"
    assert analyze(connection, "SELECT i, count(*) FROM t GROUP BY i")["Function"] == "TABLET_SCAN"
