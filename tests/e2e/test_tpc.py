"""Every TPC-H and TPC-DS query gives stock DuckDB's answer on the same data."""

import contextlib
import functools
import os

import pytest

from driver import binary
from driver.reference import Answer, connect_duckdb, literal
from driver.server import Server
from driver.tpc import TPCDS, TPCH

SCALES = {TPCH: float(os.environ.get("TPCH_SCALE", 0.1)), TPCDS: float(os.environ.get("TPCDS_SCALE", 0.1))}

# Partitions and sort keys on the large tables, so that the queries prune tablets and blocks.
LAYOUTS = {
    "lineitem": ["--partition-by", "year(l_shipdate)", "--sort-by", "l_shipdate,l_orderkey"],
    "orders": ["--partition-by", "o_orderstatus", "--sort-by", "o_orderkey"],
    "store_sales": ["--partition-by", "ss_sold_date_sk // 365", "--sort-by", "ss_sold_date_sk"],
    "catalog_sales": ["--sort-by", "cs_item_sk,cs_order_number"],
    "web_sales": ["--sort-by", "ws_sold_date_sk"],
    "customer_address": ["--sort-by", "ca_state,ca_zip"],
}


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    """Gives a suite's connections to Fulmar and to DuckDB, loading both at the first call."""
    with contextlib.ExitStack() as resources:

        @functools.cache
        def load(suite):
            data = tmp_path_factory.mktemp(suite.name) / "data"
            reference = resources.enter_context(connect_duckdb())
            for table, file in suite.tables(SCALES[suite]).items():
                binary.run("load", "--data", data, *LAYOUTS.get(table, []), table, file)
                reference.execute(f"CREATE TABLE {table} AS FROM {literal(file)}")
            return resources.enter_context(Server(data)).connect(), reference

        yield load


@pytest.mark.parametrize(
    ("suite", "number"),
    [pytest.param(suite, number, id=f"{suite.name}-{number}") for suite in SCALES for number in suite.query_numbers],
)
def test_answer_equals_duckdbs(loaded, suite, number):
    connection, reference = loaded(suite)
    answer = Answer(reference, suite.query(number))
    for native in ("on", "off"):
        connection.execute(f"SET native = {native}")
        answer.check(connection.execute(suite.query(number)).fetchall())


@pytest.mark.parametrize(("suite", "least"), [(TPCH, 22), (TPCDS, 75)], ids=["tpch", "tpcds"])
def test_scale_is_large_enough_to_give_answers_with_values(loaded, suite, least):
    _, reference = loaded(suite)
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
