"""The plans that the native engine chooses for joins and distinct values, and that they give DuckDB's answers."""

import pytest

from support.twins import Twins


@pytest.fixture
def twins(start_server):
    return Twins(start_server("--threads", 3, "--memory", "128MiB").connect())


@pytest.mark.parametrize(
    "key", ["lpad(({})::TEXT, 20, '0')", "encode(lpad(({})::TEXT, 6, '0'))", "({})::HUGEINT * 10000000000000000000000"]
)
def test_keys_that_are_no_integers_join_and_prune(twins, key):
    layout = "SORTED BY (k) WITH (tablet_rows = 10000)"
    twins.create("facts", f"SELECT {key.format('i // 2')} AS k, i FROM range(100000) t(i)", layout)
    twins.create("few", f"SELECT {key.format('i')} AS k FROM (VALUES (3), (49000), (NULL)) t(i)")
    twins.create("many", f"SELECT {key.format('i * 49 % 50000 // 4900 * 49 + i')} AS k FROM range(1000) t(i)")
    for other in ("few", "many"):
        for query in [
            f"FROM facts JOIN {other} USING (k)",
            f"FROM facts LEFT JOIN {other} o ON facts.k IS NOT DISTINCT FROM o.k",
            f"SELECT k, k IN (FROM {other}) FROM facts",
        ]:
            assert "NATIVE JOIN" in twins.plan(query)
            twins.check(query)
    assert twins.scans("FROM facts JOIN few USING (k)")["facts"][1] == 8


def test_text_keys_prune_partitions_and_by_their_range(twins):
    twins.create(
        "parts", "SELECT chr(97 + (i % 10)::INT) || i AS k FROM range(9000) t(i)", "PARTITIONED BY (left(k, 1))"
    )
    twins.create(
        "sorted", "SELECT (100000 + i)::TEXT AS k FROM range(50000) t(i)", "SORTED BY (k) WITH (tablet_rows = 5000)"
    )
    twins.create("two", "FROM (VALUES ('b11'), ('b21')) t(k)")
    twins.create("ends", "SELECT (100000 + i * 2)::TEXT AS k FROM range(3000) t(i)")
    for query, table, pruned in [
        ("FROM parts JOIN two USING (k)", "parts", 9),
        ("FROM sorted JOIN ends USING (k)", "sorted", 8),
    ]:
        twins.check(query)
        assert twins.scans(query)[table][1] == pruned


@pytest.mark.parametrize(
    "change",
    [
        "DELETE FROM heads WHERE k % 77 = 0 OR k BETWEEN 200000 AND 400000",
        "INSERT INTO heads VALUES (5, 'again'), (1300000, 'last'); INSERT INTO lines VALUES (1300000, 1), (1190000, 2)",
    ],
)
def test_tables_that_are_sorted_by_the_key_are_merged(twins, change):
    layout = "SORTED BY (k) WITH (tablet_rows = 100000)"
    twins.create(
        "heads", "SELECT i * 4 - 9 AS k, 'the text of head ' || i % 999 AS text FROM range(300000) t(i)", layout
    )
    twins.create("lines", "SELECT (i // 3 * 6 - 21)::INTEGER AS k, i FROM range(620000) t(i)", layout)
    twins.connection.execute(change)
    twins.reference.execute(change)
    for query in [
        "FROM lines JOIN heads USING (k)",
        "FROM lines l LEFT JOIN heads h ON l.k = h.k AND i % 5 < length(text) - 17",
        "FROM lines ANTI JOIN heads USING (k)",
        "FROM lines l SEMI JOIN heads h ON l.k = h.k AND i % 5 < length(text) - 17",
        "SELECT text, count(*), max(i % 1000 || text) FROM lines JOIN heads USING (k) GROUP BY text",
    ]:
        assert "NATIVE MERGE JOIN" in twins.plan(query), query
        twins.check(query)


def test_rows_far_out_of_order_are_not_merged(twins):
    for table, rows in [("heads", 300_000), ("lines", 900_000)]:
        twins.create(table, f"SELECT i * 300000 // {rows} AS k, i FROM range({rows}) t(i)", "SORTED BY (k)")
    query = "FROM lines JOIN heads USING (k)"
    assert "NATIVE MERGE JOIN" in twins.plan(query)
    twins.connection.execute("INSERT INTO lines VALUES (1, 1), (299999, 2)")
    assert "NATIVE MERGE JOIN" not in twins.plan(query)


def test_the_side_that_samples_show_to_be_smaller_is_built(twins):
    # The calendar has far more days than the sales do, which makes its filter look selective.
    twins.create("days", "SELECT i AS day, i // 365 AS year FROM range(70000) t(i)")
    twins.create("sales", "SELECT 36500 + i % 700 AS day, hash(i) % 30000 AS buyer, i FROM range(400000) t(i)")
    twins.create("buyers", "SELECT i::UBIGINT AS buyer, 'buyer ' || i AS name FROM range(30000) t(i)")
    joined = "SELECT i, name, year FROM sales JOIN days USING (day) JOIN buyers USING (buyer) WHERE year = 100"
    plan = twins.plan(joined)
    assert plan.count("JOIN KEYS") == 1, plan
    twins.check(joined)
    twins.check(f"WITH j AS MATERIALIZED ({joined}) FROM j UNION ALL FROM j UNION ALL {joined} AND i % 2 = 0")
    twins.check(f"SELECT name, year, sum(i) FROM ({joined}) GROUP BY ALL")


@pytest.fixture
def visits(twins):
    columns = "i, nullif('page ' || i % 40, 'page 7') AS page, hash(i % 9000) AS visitor, i % 3 AS kind"
    twins.create("visits", f"SELECT {columns} FROM range(200000) t(i)", "WITH (tablet_rows = 50000)")
    for engine in (twins.connection, twins.reference):
        engine.execute("DELETE FROM visits WHERE page = 'page 0' AND i < 190000 OR page = 'page 9' AND i >= 50000")
        engine.execute("INSERT INTO visits VALUES (-1, 'late', 1, 1)")
    return twins


def test_distinct_values_come_from_the_first_rows_that_have_them(visits):
    for query in [
        "SELECT DISTINCT page FROM visits",
        "SELECT min(page), max(page), count(DISTINCT upper(page)) FROM visits WHERE kind = 1",
        "SELECT count(DISTINCT visitor) FROM visits WHERE i % 7 < kind",
        "SELECT DISTINCT page FROM visits WHERE md5(visitor::TEXT) LIKE 'ab%'",
        "SELECT min(page), count(page) FROM visits",
        "SELECT count(*) FROM (SELECT DISTINCT page, random() + random() FROM visits)",
    ]:
        visits.check(query)
    visits.connection.execute("CREATE TABLE whole AS SELECT 'page ' || i % 40 AS page FROM range(500000) t(i)")
    assert visits.scans("SELECT DISTINCT page FROM whole")["whole"][0] <= 3 * 2048


def test_each_distinct_call_scans_for_itself_if_that_is_cheap(visits):
    query = "SELECT page, count(*), count(DISTINCT visitor), sum(DISTINCT kind) FROM visits WHERE {} GROUP BY page"
    for where, is_shared in [("kind > 0 AND page <> 'late'", False), ("md5(page) > '4'", True)]:
        visits.check(query.format(where))
        visits.check(f"FROM ({query.format(where)}) a JOIN (SELECT DISTINCT page FROM visits) USING (page)")
        assert ("CTE" in visits.plan(query.format(where))) == is_shared
    for kind in (0, 1, 0):
        right = visits.reference.execute(query.format(f"kind > {kind}")).fetchall()
        assert set(visits.connection.execute(query.format("kind > %s"), [kind], prepare=True)) == set(right)
