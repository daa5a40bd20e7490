"""Data folders that earlier releases wrote still open, whole, and take new writes."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from driver.reference import connect_duckdb
from support.access import ask, denied, log_in
from support.regions import query, tablet_files

FIXTURES = Path(__file__).parents[1] / "fixtures"
QUERIES = [
    "SELECT t::VARCHAR FROM encodings t ORDER BY id",
    "SELECT t::VARCHAR FROM shop.types t ORDER BY big",
    "SELECT t::VARCHAR FROM by_kind t ORDER BY kind",
    "SELECT url FROM encodings WHERE id = 2050006 AND kind = 'kind 0'",
    "SELECT id FROM encodings WHERE url = 'https://example.org/item/74'",
    "SELECT big FROM shop.types WHERE big % 2 = 1 AND added = 'before'",
]


@pytest.mark.parametrize("name", ["version-1"])
def test_a_released_data_folder_opens(name, data, start_server):
    reference = connect_duckdb()
    script = (FIXTURES / f"{name}.sql").read_text()
    reference.execute(re.sub(r"^(PARTITIONED BY|SORTED BY|WITH \().*$", "", script, flags=re.MULTILINE))
    shutil.copytree(FIXTURES / name, data)
    connection = start_server().connect()
    for database in (reference, connection):
        database.execute("INSERT INTO shop.types (big) VALUES (4)")
    for sql in QUERIES:
        rows = connection.execute(sql).fetchall()
        assert rows
        assert rows == reference.execute(sql).fetchall(), sql


def test_released_keys_rules_streams_and_log_open(data, fulmar):
    def lines(sql):
        return fulmar("sql", "--data", data, "--format", "csv", "-c", sql).stdout.splitlines()[1:]

    shutil.copytree(FIXTURES / "version-1-changes", data)
    fulmar("check", "--data", data)
    lines("INSERT INTO counters (id, views, spent) VALUES (2, 1, 0.5)")
    for _ in range(2):
        assert lines("FROM counters ORDER BY id") == [
            "0,1,0.25,2024-01-02,title 0",
            "1,11,1.25,2024-01-02,title 1",
            "2,22,2.75,2024-01-03,renamed",
            "200,5,,,",
        ]
        assert lines("SELECT author, number, tags[1], len(tags), stars FROM notes ORDER BY ALL") == [
            "a,1,x,1,5",
            "a,2,y,2,3",
        ]
        lines("CALL compact()")
    assert lines("SELECT hour(ts), total FROM cpu ORDER BY ts") == ["0,67", "1,60"]
    assert lines("SELECT topic, state FROM system.streams") == ["cpu,paused"]


def test_released_indexes_rollups_virtual_tables_and_replication_state_open(regions, tmp_path, fulmar):
    folder = shutil.copytree(FIXTURES / "version-2", tmp_path / "released")
    source, replica = (regions.start(data=folder / name) for name in ("source", "replica"))
    assert query(source, "SELECT tablets, tablets_built FROM system.rollups") == [(2, 2)]
    first_hour = "SELECT ms, lengths, middle FROM hourly WHERE hour = '2024-01-01' AND country = 'c0'"
    assert query(source, first_hour) == [(300, 1, 10)]
    members = "SELECT count(*) FROM views WHERE 6 = ANY(experiments)"
    assert "by_experiment in 2 tablets" in str(query(replica, f"EXPLAIN ANALYZE {members}"))
    assert query(replica, members) == [(301,)]

    tablets = tablet_files(replica)
    regions.catch_up(source, replica, "--state", folder / "jobs")
    assert tablet_files(replica) == tablets
    fulmar("promote", replica.address)
    query(replica, "INSERT INTO views VALUES ('2024-01-05', 'c9', 1, [6])")
    assert query(replica, members) == [(303,)]
    assert query(replica, "SELECT sum(watch_ms) FROM stats") == [(1000 + 660 * 10 + 5 + 2 + 1,)]


def test_released_sums_of_blocks_open(data, start_server):
    shutil.copytree(FIXTURES / "sums-1", data)
    levels = [i * 7919 % 4001 - 1000 for i in range(5000)]
    server = start_server()
    assert query(server, "SELECT sum(level) FROM readings") == [(sum(levels),)]
    assert query(server, "FROM readings") == [(level,) for level in levels]


def test_released_users_grants_and_tokens_open(data, start_server):
    token = "fulmar_8_b4a5ed26b93b5e5cf3aee520d23b53f3399e380006e997c44c383b3d94063695"
    shutil.copytree(FIXTURES / "users-1", data)
    server = start_server()
    assert ask(server, f"Bearer {token}", "INSERT INTO shop.sales VALUES (7)").status == 200
    ada = log_in(server, "ada")
    assert ada.execute("FROM shop.sales").fetchall() == [(7,)]
    denied(ada, "FROM hidden")
    log_in(server, "ops").execute("GRANT READ ON hidden TO analysts")
    assert ada.execute("FROM hidden").fetchall() == []


def test_a_released_cluster_opens(clusters, tmp_path, fulmar):
    storage = shutil.copytree(FIXTURES / "cluster-1/storage", tmp_path / "storage")
    cluster = clusters.new(storage=str(storage))
    restore = ["psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", f"--file={FIXTURES / 'cluster-1/catalog.sql'}"]
    subprocess.run([*restore, cluster.catalog], check=True, capture_output=True)
    root = cluster.start("root")
    fulmar("check", "--server", root.url)
    query(root, "INSERT INTO counters VALUES (1, 100)")
    for _ in range(2):
        assert query(root, "FROM counters ORDER BY id") == [(0, 0), (1, 111), (3, 3), (7, 7)]
        assert query(root, "FROM shop.totals ORDER BY kind") == [("a", 1), ("b", 5)]
        query(root, "CALL compact()")
