"""`fulmar promote`, and an old primary that comes back."""

import re

import psycopg
import pytest

from support.http import Web
from support.regions import NOISE, contents, query, tablet_files, wait_until_equal
from support.streams import Topic
from support.waiting import wait_for, wait_until

SET_ASIDE = "SELECT table_name, message FROM system.replication WHERE state = 'set aside'"


@pytest.fixture
def east(regions):
    return regions.start()


@pytest.fixture
def west(regions):
    return regions.start()


def set_aside(server):
    """By its old name, each table's new name and the reason."""
    return {re.fullmatch(r"set_aside\.(.*)_\d+", name)[1]: (name, why) for name, why in query(server, SET_ASIDE)}


def test_a_promoted_replica_takes_writes_and_shuts_out_its_old_source(regions, east, west, fulmar):
    query(east, "CREATE TABLE t (id INT PRIMARY KEY, n INT) WITH (merge = 'sum(n)'); INSERT INTO t VALUES (1, 1)")
    replicator = regions.replicator(east, west, "--overwrite")
    assert Web(east).post("t", '{"id": 1, "n": 2}', Idempotency_Key="once").status == 200
    wait_until_equal(east, west)
    assert "tables made writable: 1" in fulmar("promote", west.address).stdout

    query(east, "INSERT INTO t VALUES (1, 100); CREATE TABLE late (id INT)")
    wait_until(lambda: "has been promoted" in (replicator.status()["error"] or ""))
    assert Web(west).post("t", '{"id": 1, "n": 2}', Idempotency_Key="once").status == 200
    query(west, "INSERT INTO t VALUES (1, 4)")
    west.restart()
    assert "swap --from and --to" in regions.replicate(east, west, "--once", "--overwrite", status=1).stderr
    assert contents(west) == {("public",): None, ("public", "t"): [("{'id': 1, 'n': 7}",)]}
    assert "tables made writable: 0" in fulmar("promote", west.address).stdout


def test_only_a_replica_is_promoted(east, fulmar):
    assert "is not a replica" in fulmar("promote", east.address, status=1).stderr
    assert "fulmar://" in fulmar("promote", "hive://127.0.0.1", status=2).stderr


def test_the_old_primary_rejoins_without_a_full_copy_and_keeps_what_it_alone_had(regions, east, west, fulmar):
    for name in ["moved", "written", "deleted", "replaced", "altered", "dropped"]:
        query(east, f"CREATE TABLE {name} AS {NOISE.format(50_000)}")
        query(east, f"INSERT INTO {name} VALUES (-1, 0, 0)")
    query(east, "CREATE VIEW same AS SELECT 1; CREATE VIEW redefined AS SELECT 1; CREATE TABLE private (id INT)")
    regions.replicate(east, west, "--once", "--tables", "!private")
    for lost in [
        "CALL flush()",
        "INSERT INTO written VALUES (-2, 0, 0), (-3, 0, 0)",
        "DELETE FROM deleted WHERE id < 4",
        "BEGIN; DELETE FROM replaced WHERE id = 7; INSERT INTO replaced VALUES (-7, 0, 0);"
        "CREATE TABLE new (id INT); COMMIT",
        "ALTER TABLE altered ADD more INT",
        "CREATE OR REPLACE VIEW redefined AS SELECT 2",
    ]:
        query(east, lost)
    east.kill()
    fulmar("promote", west.address)
    query(west, "INSERT INTO written VALUES (-9, 0, 0); INSERT INTO moved VALUES (-9, 0, 0); DROP TABLE dropped")

    east.start()
    result = regions.replicate(west, east, "--once", "--verify")
    assert int(re.search(r"bytes copied: ([\d,]+)", result.stdout)[1].replace(",", "")) < 10_000
    assert result.stderr.count("is set aside as") == 7
    east.restart()
    kept = set_aside(east)
    assert {name: why for name, (_, why) in kept.items()} == {
        "written": "the new primary never had its last writes (rows written: 2, deleted or replaced: 0)",
        "deleted": "the new primary never had its last writes (rows written: 0, deleted or replaced: 5)",
        "replaced": "the new primary never had its last writes (rows written: 1, deleted or replaced: 1)",
        "altered": "the new primary never had its last definition",
        "dropped": "the new primary does not have it",
        "new": "the new primary does not have it",
    }
    assert query(east, f"FROM {kept['written'][0]} EXCEPT ALL FROM written ORDER BY id") == [(-3, 0, 0), (-2, 0, 0)]
    with pytest.raises(psycopg.errors.ReadOnlySqlTransaction):
        query(east, "INSERT INTO moved VALUES (0, 0, 0)")
    query(east, "INSERT INTO private VALUES (1); DROP TABLE private")
    query(east, "DROP SCHEMA set_aside CASCADE")
    east.restart()
    assert contents(east) == contents(west)
    assert tablet_files(east).keys() == tablet_files(west).keys()
    fulmar("check", "--server", east.url)


def test_regions_fail_over_and_back_with_nothing_set_aside(regions, east, west, fulmar):
    query(east, "CREATE TABLE t (turn INT)")
    primary, replica = east, west
    for turn in range(4):
        query(primary, f"INSERT INTO t VALUES ({turn})")
        regions.catch_up(primary, replica)
        fulmar("promote", replica.address)
        query(primary, "CALL compact()")
        primary, replica = replica, primary
    assert query(primary, "SELECT count(*) FROM t") == [(4,)]
    assert set_aside(east) == set_aside(west) == {}


def test_another_replica_follows_the_new_primary(regions, east, west, fulmar):
    north = regions.start()
    query(east, "CREATE TABLE behind AS SELECT 1 AS id; CREATE TABLE ahead AS SELECT 1 AS id")
    regions.catch_up(east, north)
    query(east, "INSERT INTO behind VALUES (2)")
    regions.catch_up(east, west)
    query(east, "INSERT INTO ahead VALUES (2)")
    regions.replicate(east, north, "--once", "--tables", "ahead")
    fulmar("promote", west.address)
    regions.catch_up(west, north)
    [(name, _)] = set_aside(north).values()
    assert query(north, f"FROM {name} EXCEPT ALL FROM ahead") == [(2,)]


def test_a_stream_goes_on_from_the_replica_s_offsets(regions, east, west, broker, fulmar):
    topic = Topic(broker)
    query(east, "CREATE TABLE t (id INT)")
    query(east, f"CREATE STREAM feed INTO t {topic.options()}")
    topic.send([b'{"id": 1}', b'{"id": 2}'])
    wait_for(lambda: query(east, "SELECT count(*) FROM t"), [(2,)])
    regions.catch_up(east, west)
    east.kill()
    topic.send([b'{"id": 3}'])
    fulmar("promote", west.address)
    wait_for(lambda: query(west, "FROM t ORDER BY id"), [(1,), (2,), (3,)])
