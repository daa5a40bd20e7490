"""`fulmar replicate` from one Fulmar server to another."""

import itertools
import re
import shutil

import psycopg
import pytest

from driver.fault_proxy import FaultProxy, FlipRequest, FlipResponse, Hold
from driver.ports import HOST
from support.http import Web
from support.regions import NOISE, contents, query, tablet_files, wait_until_equal
from support.waiting import wait_for, wait_until

TABLES = """
CREATE SCHEMA shop; CREATE SCHEMA empty;
CREATE TABLE events (day DATE, id BIGINT, tags TEXT[], point STRUCT(x DOUBLE, y TEXT))
  PARTITIONED BY (day) SORTED BY (id);
CREATE TABLE shop."Odd ""name"". %2F" (id INT PRIMARY KEY, n BIGINT) WITH (merge = 'sum(n)', serving = true);
CREATE VIEW shop.days AS SELECT day, count(*) AS n FROM public.events GROUP BY day
"""
COUNTERS = 'shop."Odd ""name"". %2F"'
EVENTS = "SELECT DATE '2026-01-01' + (i % 3)::INT, i, [i::TEXT, NULL], {{x: i / 2, y: 'é'}} FROM range({}, {}) t(i)"
STEPS = [
    f"INSERT INTO events {EVENTS.format(0, 10)}",
    f"INSERT INTO {COUNTERS} SELECT i % 7, i FROM range(30) t(i)",
    "DELETE FROM events WHERE id % 4 = 0",
    "CALL flush()",
    f"INSERT INTO events {EVENTS.format(10, 20)}; DELETE FROM events WHERE id IN (1, 11)",
    f"INSERT INTO {COUNTERS} VALUES (1, 5), (99, 1)",
    "ALTER TABLE events ADD COLUMN note TEXT DEFAULT 'old'",
    "UPDATE events SET note = NULL WHERE id < 6",
    "DELETE FROM events WHERE note IS NULL; ALTER TABLE events ALTER note SET NOT NULL",
    "ALTER TABLE events DROP COLUMN tags",
    "CALL compact()",
    "CREATE TABLE other AS SELECT 1 AS id, DATE '2026-02-02' AS day",
    "BEGIN; ALTER TABLE events RENAME TO passing; ALTER TABLE other RENAME TO events; "
    "ALTER TABLE passing RENAME TO other; COMMIT",
    "CREATE OR REPLACE VIEW shop.days AS SELECT max(id) FROM public.other",
    "DROP TABLE events",
    "CREATE VIEW events AS SELECT 7",
    "DROP VIEW shop.days",
    f"DROP TABLE {COUNTERS}",
    "DROP SCHEMA shop",
]


@pytest.fixture
def source(regions):
    return regions.start()


@pytest.fixture
def target(regions):
    return regions.start()


class Proxied:
    """A server behind a proxy that spoils requests."""

    def __init__(self, regions, server):
        self.proxy = regions.enter_context(FaultProxy(f"{HOST}:{server.http_port}"))
        self.address = f"fulmar://{self.proxy.address}"


def test_each_kind_of_change_arrives_and_outlasts_a_crash(regions, source, target, fulmar):
    replicator = regions.replicator(source, target)
    for step in [TABLES, *STEPS]:
        query(source, step)
        wait_until_equal(source, target)
    replicator.stop()
    target.kill()
    fulmar("check", "--data", target.data)
    target.start()
    assert contents(target) == contents(source)
    wait_for(lambda: tablet_files(source).keys(), tablet_files(target).keys())


@pytest.mark.parametrize("stride", [1, 5, len(STEPS)])
def test_changes_that_were_missed_arrive_together(regions, source, target, stride):
    query(source, TABLES)
    for steps in itertools.batched(STEPS, stride):
        regions.catch_up(source, target)
        for step in steps:
            query(source, step)
        if stride > 1:
            source.restart()
            target.restart()
    regions.catch_up(source, target)
    assert "jobs: 0, bytes copied: 0" in regions.catch_up(source, target).stdout


@pytest.mark.parametrize(
    "statement",
    [
        "INSERT INTO t VALUES (2)",
        "INSERT INTO t FROM range(3000000)",
        "UPDATE t SET id = 3",
        "DELETE FROM t",
        "ALTER TABLE t ADD COLUMN more INT",
        "DROP TABLE t",
        "CREATE OR REPLACE TABLE t (other INT)",
        "DROP VIEW v",
        "DROP SCHEMA public CASCADE",
    ],
)
def test_a_replica_refuses_writes(regions, source, target, statement):
    query(source, "CREATE TABLE t AS SELECT 1::BIGINT AS id; CREATE VIEW v AS FROM t")
    regions.catch_up(source, target)
    with pytest.raises(psycopg.errors.ReadOnlySqlTransaction, match=r'"[tv]" is a replica.*fulmar promote'):
        query(target, statement)
    assert contents(target) == contents(source)


def test_a_replica_has_tables_of_its_own_and_leaves_upkeep_to_its_source(regions, source):
    target = regions.start("--compaction-interval", 10)
    query(source, "CREATE TABLE t (ts TIMESTAMP) WITH (time_column = 'ts', ttl = '1 day')")
    for _ in range(12):
        query(source, "INSERT INTO t VALUES ('2000-01-01')")
        query(source, "CALL flush('t')")
    regions.catch_up(source, target)
    assert "is a replica" in Web(target).post("t", '{"ts": "2000-01-01"}').error(400, "25006")
    query(target, "CREATE TABLE own AS FROM t; INSERT INTO own VALUES (NULL)")
    query(target, "CALL compact()")
    assert query(target, "SELECT table_name, rows FROM system.tables") == [("own", 13), ("t", 12)]
    assert "jobs: 0" in regions.replicate(source, target, "--once", "--verify").stdout


def test_a_flush_on_the_replica_does_not_double_rows(regions, source, target):
    regions.replicator(source, target)
    query(source, "CREATE TABLE t (id INT PRIMARY KEY, n INT)")
    for step in range(4):
        query(source, f"INSERT INTO t SELECT i, {step} FROM range({step}, 20) t(i)")
        wait_until_equal(source, target)
        query(target, "CALL flush()")
        assert contents(target) == contents(source)


def test_patterns_choose_tables(regions, source, target):
    query(source, "CREATE SCHEMA sales; CREATE SCHEMA hr")
    for name in ["sales.orders", "sales.Refunds", "sales.tmp_1", "hr.pay", "public.log"]:
        query(source, f"CREATE TABLE {name} AS SELECT 1")
    regions.replicator(source, target, "--tables", "SALES.*", "--tables", "!tmp_*")

    def tables():
        return [name for (name,) in query(target, "SELECT table_name FROM system.tables")]

    wait_for(tables, ["orders", "Refunds"])
    query(source, "ALTER TABLE sales.tmp_1 RENAME TO kept; ALTER TABLE sales.orders RENAME TO tmp_2")
    wait_for(tables, ["kept", "Refunds"])
    assert ("hr",) not in contents(target)


def test_a_table_in_the_way_fails_alone_and_is_never_dropped(regions, source, target):
    query(source, "CREATE TABLE taken AS SELECT 1 AS id")
    query(source, "CREATE TABLE free AS SELECT 2 AS id")
    query(target, "CREATE TABLE taken AS SELECT 'mine' AS whose")
    failed = regions.replicate(source, target, "--once", status=1).stderr
    assert "the target has a public.taken that is not a replica" in failed
    with regions.replicator(source, target) as replicator:
        query(source, "INSERT INTO free VALUES (3)")
        wait_for(lambda: query(target, "FROM free ORDER BY id"), [(2,), (3,)])
        states = "SELECT table_name, state, message LIKE '%--overwrite%' FROM system.replication"
        wait_for(lambda: query(target, states), [("public.free", "current", None), ("public.taken", "failing", True)])
        assert replicator.metrics()['fulmar_replication_table_failing{table="public.taken"}'] == 1
    assert query(target, "FROM taken") == [("mine",)]
    [kept] = re.findall(r"set aside as (\S+):", regions.catch_up(source, target, "--overwrite").stderr)
    assert query(target, f"FROM {kept}") == [("mine",)]


def test_a_backfill_holds_up_only_the_tables_that_are_tied_to_it(regions, source, target):
    query(source, "CREATE TABLE big (id BIGINT, one UBIGINT, other UBIGINT)")
    query(source, "CREATE TABLE tied (id INT)")
    query(source, "CREATE TABLE small (id INT)")
    slow = Proxied(regions, target)
    replicator = regions.replicator(source, slow, "--relay")
    wait_until_equal(source, target)
    held = slow.proxy.inject(Hold(), "/stage/", times=None)
    query(source, f"BEGIN; INSERT INTO big {NOISE.format(1_300_000)}; INSERT INTO tied VALUES (1); COMMIT")
    held.wait()
    counts = "SELECT (SELECT count(*) FROM big), (SELECT count(*) FROM tied), (SELECT count(*) FROM small)"
    query(source, "INSERT INTO tied VALUES (2)")
    query(source, "INSERT INTO small VALUES (1)")
    wait_for(lambda: query(target, counts), [(0, 0, 1)])
    assert replicator.tables()["public.big"]["state"] != "current"

    # The source keeps the files that are on their way, whatever becomes of their rows.
    offered = [source.data / file for (file,) in query(source, "SELECT file FROM system.tablets WHERE rows > 1")]
    query(source, "DELETE FROM big WHERE id % 2 = 0")
    query(source, "CALL compact('big')")
    assert all(path.exists() for path in offered)
    held.release()
    wait_for(lambda: query(target, counts), [(650_000, 2, 1)])
    wait_until(lambda: not any(path.exists() for path in offered))
    assert replicator.status()["jobs"]["failed"] == 0


def test_what_a_killed_copy_leaves_in_the_store_is_no_damage_and_goes(source, fulmar):
    query(source, "CREATE TABLE t AS SELECT 1")
    left = source.data / "tablets/.fulmar-tmp.half"
    left.write_bytes(b"half a tablet")
    fulmar("check", "--server", source.url)
    source.restart()
    assert not left.exists()


def test_a_killed_replicator_does_not_send_tablets_twice(regions, source, target):
    query(source, f"CREATE TABLE t WITH (tablet_rows = 10000) AS {NOISE.format(100_000)}")
    slow = Proxied(regions, target)
    held = slow.proxy.inject(Hold(), "/stage/", skip=6, times=None)
    replicator = regions.replicator(source, slow, "--relay")
    held.wait(3)
    replicator.kill()
    held.drop()
    slow.proxy.requests.clear()
    regions.replicate(source, slow, "--once", "--verify", "--relay")
    assert sum("/stage/" in request for request in slow.proxy.requests) == len(tablet_files(source)) - 6


@pytest.mark.parametrize(
    ("end", "fault", "call"),
    [
        ("source", FlipResponse(), "/read"),
        ("source", FlipResponse(), "/offer"),
        ("target", FlipRequest(), "/stage/"),
        ("target", FlipRequest(), "/apply"),
    ],
)
def test_a_byte_that_flips_on_the_way_is_noticed(regions, source, target, end, fault, call):
    query(source, f"CREATE TABLE t AS {NOISE.format(5000)}")
    ends = {"source": source, "target": target}
    ends[end] = Proxied(regions, ends[end])
    rule = ends[end].proxy.inject(fault, call)
    regions.replicate(ends["source"], ends["target"], "--once")
    assert rule.hits == 1
    assert contents(target) == contents(source)


@pytest.mark.parametrize("flags", [[], ["--relay"]])
def test_a_damaged_tablet_is_not_replicated(regions, source, target, flags):
    query(source, f"CREATE TABLE t AS {NOISE.format(100_000)}")
    [path] = tablet_files(source).values()
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    assert "checksum" in regions.replicate(source, target, "--once", *flags, status=1).stderr
    assert query(target, "FROM system.tables") == []


def test_tablets_go_from_store_to_store_only_where_both_are_in_reach(regions, minio, source):
    query(source, f"CREATE TABLE t AS {NOISE.format(100_000)}")
    access = minio.environment()
    near, far = (regions.start("--storage", minio.fresh_url(), env=access) for _ in range(2))
    assert "from store to store" in regions.catch_up(source, near, env=access).stderr
    assert len(near.link.sent) < 500_000
    refused = access | {"AWS_SECRET_ACCESS_KEY": "not the key"}
    assert "through the two servers" in regions.catch_up(source, far, env=refused).stderr


def test_rollups_indexes_and_virtual_and_external_tables_work_on_the_replica(regions, files):
    source, target = (regions.start("--allow-dir", files, "--compaction-interval", 10) for _ in range(2))
    regions.replicator(source, target)
    for step in [
        "CREATE TABLE plays AS SELECT i % 5 AS video, i AS ms, [i % 100] AS tags FROM range(50000) t(i)",
        "CREATE MATERIALIZED VIEW by_video AS SELECT video, sum(ms) AS ms FROM plays GROUP BY ALL",
        "CREATE INDEX by_tag ON plays USING inverted (tags)",
        "CREATE VIRTUAL TABLE stats DIMENSIONS (video BIGINT) METRICS (ms BIGINT SUM) FROM plays WITH (detail)",
        f"COPY (SELECT 1 AS id) TO '{files}/one.parquet'",
        f"CREATE EXTERNAL TABLE lake WITH (location = '{files}')",
        f"COPY (SELECT 2 AS id) TO '{files}/two.parquet'",
        "ALTER EXTERNAL TABLE lake REFRESH",
        "DELETE FROM plays WHERE ms % 7 = 0; INSERT INTO plays VALUES (1, 1, [3])",
    ]:
        query(source, step)
    wait_until_equal(source, target)
    sums = "SELECT video, sum(ms) FROM plays GROUP BY ALL ORDER BY video"
    wait_until(lambda: "public.by_video is used" in str(query(target, f"EXPLAIN {sums}")))
    for sql in [sums, sums.replace("plays", "stats"), "SELECT count(*) FROM plays WHERE list_contains(tags, 3)"]:
        assert query(target, sql) == query(source, sql)
    (files / "one.parquet").unlink()
    for refused in ["DROP MATERIALIZED VIEW by_video", "DROP INDEX by_tag", "ALTER EXTERNAL TABLE lake REFRESH"]:
        with pytest.raises(psycopg.errors.ReadOnlySqlTransaction):
            query(target, refused)
    query(source, "ALTER EXTERNAL TABLE lake REFRESH; DROP VIRTUAL TABLE stats; DROP MATERIALIZED VIEW by_video")
    wait_for(lambda: query(target, "SELECT count(*) FROM system.external_files"), [(1,)])
    wait_until_equal(source, target)


def test_large_copies_run_on_yarn_and_small_ones_do_not(regions, hdfs, yarn):
    access = yarn.environment
    source, target = (regions.start("--storage", hdfs.fresh_url(), env=access) for _ in range(2))
    query(source, f"CREATE TABLE small AS {NOISE.format(100_000)}")
    query(source, f"CREATE TABLE large AS {NOISE.format(300_000)}")
    flags = ("--engine", "yarn", "-D", "fulmar.yarn.small-job.bytes=3000000")
    replicator = regions.replicator(source, target, *flags, env=access)
    wait_for(lambda: replicator.status()["jobs"]["done"], 2)
    copies = replicator.status()["copies"]
    assert (copies["local"], copies["yarn"], copies["breaker"]) == (1, 1, "closed")
    assert regions.replicate(source, target, "--verify").stdout == "no differences\n"


def test_a_replica_can_be_a_source(regions, source, target):
    last = regions.start()
    regions.replicator(source, target)
    regions.replicator(target, last)
    for step in [TABLES, *STEPS[:11]]:
        query(source, step)
        wait_until_equal(source, last)


def test_verify_lists_what_differs_and_changes_nothing(regions, source, target):
    for name in ["same", "longer", "changed", "altered", "dropped"]:
        query(source, f"CREATE TABLE {name} AS SELECT 1 AS id, [0.0] AS list")
    regions.catch_up(source, target)
    before = contents(target)
    query(
        source,
        "INSERT INTO longer VALUES (2, NULL); UPDATE changed SET list = [NULL]; ALTER TABLE altered ADD more INT;"
        "DROP TABLE dropped; CREATE TABLE new (id INT)",
    )
    assert regions.replicate(source, target, "--verify", status=1).stdout.splitlines() == [
        "public.altered: it has another definition",
        "public.changed: its rows have other values",
        "public.longer: it has 2 rows on the source, and 1 on the target",
        "public.new: the target lacks it",
        "public.dropped: the source lacks it",
    ]
    assert contents(target) == before


def test_a_source_that_goes_back_in_time_costs_the_replica_no_row(regions, source, target):
    query(source, "CREATE TABLE t AS SELECT 1 AS id")
    regions.catch_up(source, target)
    source.stop()
    backup = shutil.copytree(source.data, regions.folder / "backup")
    source.start()
    query(source, "INSERT INTO t VALUES (2)")
    regions.catch_up(source, target)
    log = regions.catch_up(regions.start(data=backup), target).stderr
    [kept] = re.findall(r"set aside as (\S+): its source has gone back", log)
    assert query(target, f"FROM {kept} ORDER BY id") == [(1,), (2,)]


def test_a_copy_of_the_data_folder_seeds_a_replica(regions, source):
    query(source, f"CREATE TABLE t AS {NOISE.format(100_000)}")
    regions.catch_up(source, regions.start())
    source.stop()
    copy = shutil.copytree(source.data, regions.folder / "copy")
    source.start()
    seeded = regions.start(data=copy)
    assert "remove its replication.json" in regions.replicate(source, seeded, "--once", status=1).stderr
    seeded.stop()
    (copy / "replication.json").unlink()
    seeded.start()
    files = tablet_files(seeded)
    [kept] = re.findall(r"set aside as (\S+):", regions.catch_up(source, seeded, "--overwrite").stderr)
    query(seeded, f"DROP TABLE {kept}")
    seeded.restart()
    assert tablet_files(seeded) == files
    assert contents(seeded) == contents(source)
