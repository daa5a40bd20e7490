"""Runs each file of tests/sql in every way that its tables can be stored."""

import pytest

from driver.binary import ROOT
from support import ENCODINGS, sqllogic


@pytest.fixture(params=sorted((ROOT / "tests/sql").glob("*.test")), ids=lambda path: path.stem)
def script(request):
    return sqllogic.parse(request.param)


def test_stock_duckdb(script):
    sqllogic.run(script, sqllogic.StockDuckDB())


def test_buffered(script, server):
    sqllogic.run(script, sqllogic.Fulmar(server))


def test_compacted(script, server):
    sqllogic.run(script, sqllogic.Fulmar(server, upkeep="compact"))


def test_flushed_into_tiny_tablets(script, server):
    sqllogic.run(script, sqllogic.Fulmar(server, f"tablet_rows = {script.tiny_tablet_rows}", upkeep="flush"))


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_flushed_with_a_forced_encoding(script, server, encoding):
    sqllogic.run(script, sqllogic.Fulmar(server, f"encoding = '{encoding}'", upkeep="flush"))


@pytest.mark.parametrize("upkeep", [None, "flush"], ids=["buffered", "flushed"])
def test_on_three_data_servers(script, clusters, upkeep):
    _, root = clusters.with_three_data_servers()
    database = sqllogic.Fulmar(root, f"tablet_rows = {script.tiny_tablet_rows}", upkeep)
    database.execute("SET distribution = on; SET shard_rows = 1")
    sqllogic.run(script, database)
    assert root.metric("cluster_jobs") > 0


def test_restart_after_each_change(script, server):
    sqllogic.run(script, sqllogic.Fulmar(server, restarts=True))
