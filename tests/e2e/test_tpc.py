"""Every TPC-H and TPC-DS query gives stock DuckDB's answer on the same data, on one server and on a cluster."""

import contextlib
import functools
import os

import pytest

from driver import binary
from driver.cluster import stages
from driver.reference import Answer, connect_duckdb, literal
from driver.server import Server
from driver.tpc import TPCDS, TPCH
from support.clusters import distributing

SCALES = {TPCH: float(os.environ.get("TPCH_SCALE", 0.1)), TPCDS: float(os.environ.get("TPCDS_SCALE", 0.1))}

# Partitions and sort keys on the large tables, so that the queries prune tablets and blocks.
LAYOUTS = {
    "lineitem": ["--partition-by", "year(l_shipdate)", "--sort-by", "l_shipdate,l_orderkey"],
    "orders": ["--partition-by", "o_orderstatus", "--sort-by", "o_orderkey"],
    "store_sales": ["--partition-by", "ss_sold_date_sk // 365", "--sort-by", "ss_sold_date_sk"],
    "catalog_sales": ["--sort-by", "cs_item_sk,cs_order_number"],
    "web_sales": ["--sort-by", "ws_sold_date_sk"],
    "partsupp": ["--partition-by", "ps_partkey % 8", "--sort-by", "ps_partkey"],
    "part": ["--partition-by", "p_partkey % 8"],
    "inventory": ["--partition-by", "inv_item_sk % 8"],
    "item": ["--partition-by", "i_item_sk % 8"],
    "customer_address": ["--sort-by", "ca_state,ca_zip"],
}


ALL_QUERIES = pytest.mark.parametrize(
    ("suite", "number"),
    [pytest.param(suite, number, id=f"{suite.name}-{number}") for suite in SCALES for number in suite.query_numbers],
)


@pytest.fixture(scope="module")
def loaded(tmp_path_factory, module_clusters):
    """Gives a suite's connections to one server and to DuckDB, and a cluster's root, loading all at the first call."""
    with contextlib.ExitStack() as resources:

        @functools.cache
        def load(suite):
            data = tmp_path_factory.mktemp(suite.name) / "data"
            reference = resources.enter_context(connect_duckdb())
            for table, file in suite.tables(SCALES[suite]).items():
                binary.run("load", "--data", data, *LAYOUTS.get(table, []), table, file)
                reference.execute(f"CREATE TABLE {table} AS FROM {literal(file)}")
            _, root = module_clusters.with_three_data_servers(data=data)
            return resources.enter_context(Server(data)).connect(), reference, root

        yield load


@ALL_QUERIES
def test_answer_equals_duckdbs(loaded, suite, number):
    connection, reference, _ = loaded(suite)
    answer = Answer(reference, suite.query(number))
    for native in ("on", "off"):
        connection.execute(f"SET native = {native}")
        answer.check(connection.execute(suite.query(number)).fetchall())


@ALL_QUERIES
def test_answer_is_the_same_on_three_data_servers(loaded, suite, number):
    _, reference, root = loaded(suite)
    answer = Answer(reference, suite.query(number))
    # The first shuffles nearly everything. With the second, the tables are to it as at a scale of 10.
    for shard_rows in (1, 1000):
        with distributing(root, shard_rows) as connection:
            answer.check(connection.execute(suite.query(number)).fetchall())


@pytest.mark.parametrize("number", TPCH.query_numbers)
def test_the_data_servers_run_the_whole_query(loaded, number):
    with distributing(loaded(TPCH)[2], 1000) as connection:
        assert stages(connection, TPCH.query(number)).count("Distributed: ") == 1
        assert "TABLET_SCAN" not in str(connection.execute(f"EXPLAIN {TPCH.query(number)}").fetchall()).upper()


@pytest.mark.parametrize(("suite", "least"), [(TPCH, 22), (TPCDS, 75)], ids=["tpch", "tpcds"])
def test_scale_is_large_enough_to_give_answers_with_values(loaded, suite, least):
    _, reference, _ = loaded(suite)
    answers = [reference.execute(suite.query(number)).fetchall() for number in suite.query_numbers]
    assert sum(any(map(any, rows)) for rows in answers) >= least


def test_comparison_allows_ties_and_nothing_else():
    rows = "(VALUES (1, 'a'), (2, 'b'), (2, 'c'), (2, 'd'), (3, 'e')) t(k, v)"
    answer = Answer(connect_duckdb(), f"SELECT v FROM {rows} ORDER BY k LIMIT 3")
    for right in ("abc", "adb", "acd"):
        answer.check([(letter,) for letter in right])
    for wrong in ("bac", "abb", "abe", "ab", "abcd"):
        with pytest.raises(AssertionError):
            answer.check([(letter,) for letter in wrong])
