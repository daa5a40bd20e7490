"""A cluster's roles, caches and stores, and the ways into it and out of it."""

import shutil
from pathlib import Path

import psycopg
import pytest
from pyarrow import flight

from driver.cluster import ALL_BUT_DATA, ALL_ROLES, stages
from driver.polling import eventually
from support.clusters import distributing
from support.http import Web
from support.regions import NOISE, contents, query, wait_until_equal
from support.streams import Topic, reaches
from support.waiting import wait_for, wait_for_rows

FIXTURES = Path(__file__).parents[1] / "fixtures"
COUNTERS = "CREATE TABLE counters (id BIGINT PRIMARY KEY, n BIGINT) WITH (merge = 'sum(n)'{})"
NOISE_TOTALS = "SELECT count(*), bit_xor(one), bit_xor(other) FROM noise"
# Of `one` or `other` in a tablet of `cold_server`.
COLUMN_BYTES = 50_000 * 8


def create_noise(connection, rows=600_000, tablet_rows=20_000):
    connection.execute(f"CREATE TABLE noise (id BIGINT, one UBIGINT, other UBIGINT) WITH (tablet_rows = {tablet_rows})")
    connection.execute(f"INSERT INTO noise {NOISE.format(rows)}")
    connection.execute("CALL flush('noise')")
    return connection.execute(f"WITH noise AS ({NOISE.format(rows)}) {NOISE_TOTALS}").fetchall()


def test_an_acknowledged_write_is_visible_through_every_root(clusters):
    cluster = clusters.new()
    cluster.start("ingest", "ingest")
    roots = [cluster.start(name, "root,data").connect() for name in ("one", "two", "three")]
    roots[0].execute(COUNTERS.format(""))
    for step in range(90):
        roots[step % 3].execute("INSERT INTO counters VALUES (1, 1)")
        if step % 20 == 7:
            roots[step % 3].execute("CALL flush('counters')" if step % 40 == 7 else "CALL compact('counters')")
        for reader in roots:
            assert reader.execute("SELECT n FROM counters WHERE id = 1").fetchall() == [(step + 1,)]
    roots[1].execute("ALTER TABLE counters ADD COLUMN note TEXT DEFAULT 'new'")
    roots[2].execute("UPDATE counters SET n = -n")
    assert roots[0].execute("FROM counters").fetchall() == [(1, -90, "new")]


def test_transactions_on_different_roots_conflict_as_on_one(clusters):
    cluster = clusters.new()
    one, two = (cluster.start(name).connect(autocommit=False) for name in ("one", "two"))
    one.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER); INSERT INTO t VALUES (1, 0)")
    one.commit()
    for first, second in ((one, two), (two, one)):
        for connection in (first, second):
            connection.execute("UPDATE t SET n = n + 1")
        first.commit()
        with pytest.raises(psycopg.errors.SerializationFailure):
            second.commit()
    assert two.execute("SELECT n FROM t").fetchall() == [(2,)]
    two.commit()  # Its root would wait for that as it stops.


def test_rows_sent_over_http_count_once_whichever_root_gets_them(clusters):
    cluster = clusters.new()
    roots = [cluster.start(name) for name in ("one", "two")]
    query(roots[0], COUNTERS.format(""))
    for root in reversed(roots):
        assert Web(root).post("counters", '{"id": 1, "n": 5}', Idempotency_Key="once").status == 200
    assert Web(roots[1]).rows("FROM counters") == [[1, 5]]


def test_the_roles(clusters):
    cluster = clusters.new("--compaction-interval", 50)
    nodes = {role: cluster.start(role, role) for role in ("metadata", "ingest", "compact", "data", "root")}
    cluster.start("more", "data")
    connection = distributing(nodes["root"])
    listed = connection.execute("SELECT name, roles, state, is_writer, is_self FROM system.nodes ORDER BY term")
    assert listed.fetchall()[:5] == [(role, role, "ready", role == "ingest", role == "root") for role in nodes]
    with pytest.raises(psycopg.OperationalError, match="lacks the role root"):
        nodes["data"].connect()
    assert Web(nodes["data"]).request("GET", "/readyz").status == 200

    connection.execute("CREATE TABLE t (id BIGINT)")
    for number in range(12):
        connection.execute(f"INSERT INTO t VALUES ({number})")
        connection.execute("CALL flush('t')")
    eventually(lambda: connection.execute("SELECT tablets < 12 FROM system.tables").fetchone()[0])
    assert connection.execute("SELECT sum(id) FROM t").fetchall() == [(66,)]
    assert nodes["metadata"].metric("cluster_prunings") > 0
    assert [role for role, node in nodes.items() if node.metric("compactions")] == ["compact"]


def test_writes_are_refused_without_a_server_that_ingests(clusters):
    connection = clusters.new("--lease", 1000).start("root", "root").connect()
    connection.execute("CREATE TABLE t (id BIGINT)")
    with pytest.raises(psycopg.errors.IoError, match="no server with the role ingest"):
        connection.execute("INSERT INTO t VALUES (1)")
    assert connection.execute("FROM t").fetchall() == []


@pytest.mark.parametrize("kind", ["disk", "gcs", "hdfs"])
def test_other_storages(clusters, request, kind):
    store = request.getfixturevalue(kind)
    cluster = clusters.new(storage=store.fresh_url(), env=store.environment())
    first = cluster.start("first")
    expected = create_noise(first.connect(), rows=50_000, tablet_rows=10_000)
    query(first, "CREATE TABLE fresh AS SELECT 1 AS id; INSERT INTO fresh VALUES (2)")
    first.kill()
    cluster.start("first", "data")
    connection = distributing(cluster.start("second", "root,data"))
    assert connection.execute(NOISE_TOTALS).fetchall() == expected
    assert connection.execute("FROM fresh ORDER BY id").fetchall() == [(1,), (2,)]


def test_each_server_fetches_only_the_columns_of_its_own_tablets_and_only_once(clusters):
    cluster, root = clusters.with_three_data_servers()
    connection = distributing(root, shard_rows=1_000_000)
    connection.execute("SET hedging = off")
    create_noise(connection, rows=4_000_000, tablet_rows=100_000)
    (stored,) = connection.execute("SELECT bytes FROM system.tables").fetchone()

    def fetched_by_a_query():
        before = [node.metric("storage_read_bytes") for node in cluster.running("data")]
        connection.execute("SELECT bit_xor(one) FROM noise")
        return [
            node.metric("storage_read_bytes") - old for node, old in zip(cluster.running("data"), before, strict=True)
        ]

    assert 0.45 * stored < sum(fetched_by_a_query()) < 0.8 * stored
    assert sum(node.metric("storage_reads") for node in cluster.running("data")) <= 4 * 40
    assert fetched_by_a_query() == [0, 0, 0]
    cluster.start("joined", "data")
    *others, joined = fetched_by_a_query()
    assert others == [0, 0, 0]
    assert 0 < joined < 0.5 * stored
    assert fetched_by_a_query() == [0, 0, 0, 0]
    for cache in ("handles", "footers", "memory", "disk"):
        assert f'fulmar_cache_misses_total{{cache="{cache}"}}' in Web(cluster.nodes[0]).metrics()


def cold_server(clusters, *arguments):
    """One with one thread, which has read nothing of the 40 tablets of `noise`, and a connection to it."""
    cluster = clusters.new()
    loader = cluster.start("loader", ALL_ROLES, "--threads", 1)
    create_noise(loader.connect(), rows=2_000_000, tablet_rows=50_000)
    loader.stop()
    server = cluster.start("cold", ALL_ROLES, "--threads", 1, *arguments)
    return server, server.connect().execute("SET distribution = off").connection


def fail_in_the_fourth_tablet(connection):
    with pytest.raises(psycopg.Error, match="far enough"):
        connection.execute("SELECT bit_xor(CASE WHEN id = 150000 THEN error('far enough') ELSE one END) FROM noise")


def test_a_scan_that_stops_has_read_ahead_of_itself(clusters):
    server, connection = cold_server(clusters)
    fail_in_the_fourth_tablet(connection)
    eventually(lambda: server.metric("storage_read_bytes") > (3 + 16) * COLUMN_BYTES)
    assert connection.execute("SELECT count(DISTINCT one) FROM noise").fetchall() == [(2_000_000,)]


def test_a_scan_reads_no_further_ahead_than_its_share_of_the_cache(clusters):
    server, connection = cold_server(clusters, "--cache-size", "8MB")
    fail_in_the_fourth_tablet(connection)
    fetched = eventually(lambda: server.metric("storage_read_bytes"), lambda size: size > (3 + 2) * COLUMN_BYTES)
    assert fetched < (3 + 2) * 2 * COLUMN_BYTES


def test_a_column_that_few_tablets_need_is_not_read_ahead(clusters):
    server, connection = cold_server(clusters)
    connection.execute("SELECT bit_xor(id) FROM noise")
    before = server.metric("storage_read_bytes")
    assert len(connection.execute("FROM noise WHERE id % 500000 = 60000").fetchall()) == 4
    assert 0 < server.metric("storage_read_bytes") - before <= 4 * 2 * COLUMN_BYTES


def test_the_caches_are_bounded(clusters):
    cluster = clusters.new()
    data = cluster.start("data", "data", "--cache-size", "4MB", "--cache-memory", "2MB")
    connection = distributing(cluster.start("root", ALL_BUT_DATA))
    expected = create_noise(connection)
    for _ in range(2):
        assert connection.execute(NOISE_TOTALS).fetchall() == expected
    assert data.metric("storage_read_bytes") > 15e6
    assert data.metric('cache_bytes{cache="disk"}') <= 4e6
    assert data.metric('cache_bytes{cache="memory"}') <= 2e6


def test_a_shuffle_that_is_larger_than_the_memory_spills(clusters):
    cluster = clusters.new()
    cluster.start_data_servers(2, "--memory", "200MB", "--threads", 1)
    connection = distributing(cluster.start("root", ALL_BUT_DATA))
    create_noise(connection)
    wide = "SELECT one, other, repeat(id::TEXT, 150) AS text FROM noise"
    sql = f"SELECT count(*), sum(length(text)) FROM (SELECT max(text) OVER (PARTITION BY one) AS text FROM ({wide}))"
    assert connection.execute(sql).fetchall() == [(600_000, 150 * sum(len(str(id_)) for id_ in range(600_000)))]
    assert sum(node.metric("cluster_sent_bytes") for node in cluster.running("data")) > 200e6


def test_the_port_for_servers_answers_no_one_else(clusters):
    root = clusters.new().start("root")
    [(address,)] = query(root, "SELECT address FROM system.nodes")
    with flight.connect(f"grpc://{address}") as client, pytest.raises(flight.FlightUnauthenticatedError):
        client.do_exchange(flight.FlightDescriptor.for_command("batch"))[1].read_chunk()


def test_a_serving_table_is_loaded_on_two_servers_and_looked_up_there(clusters):
    cluster, root = clusters.with_three_data_servers()
    connection = root.connect()
    connection.execute(COUNTERS.format(", serving = true, tablet_rows = 1000"))
    connection.execute("INSERT INTO counters SELECT i, i FROM range(12000) numbers(i)")
    connection.execute("CALL flush('counters')")
    connection.execute("INSERT INTO counters VALUES (5, 100); DELETE FROM counters WHERE id = 6")
    wait_for(lambda: sum(node.metric("resident_tablets") for node in cluster.running("data")), 24)
    assert root.metric("resident_tablets") == 0

    keys = [4, 5, 6, *range(1500, 13000, 100)]
    sql = f"SELECT id, n FROM counters WHERE id IN ({', '.join(map(str, keys))}) ORDER BY id"
    expected = [(key, 105 if key == 5 else key) for key in keys if key != 6 and key < 12000]
    assert connection.execute(sql).fetchall() == expected
    assert 0 < sum(node.metric("cluster_lookups") for node in cluster.running("data")) <= 12
    for node in cluster.running("data")[:2]:
        node.kill()
        assert connection.execute(sql).fetchall() == expected


def test_rollups_and_indexes_work_through_every_root(clusters):
    cluster = clusters.new()
    one, two = (cluster.start(name).connect() for name in ("one", "two"))
    one.execute("CREATE TABLE t AS SELECT i % 3 AS kind, i AS n FROM range(9000) numbers(i)")
    one.execute("CREATE INDEX by_kind ON t (kind)")
    one.execute("CREATE MATERIALIZED VIEW kinds AS SELECT kind, sum(n) AS total FROM t GROUP BY kind")
    two.execute("INSERT INTO t VALUES (1, 1)")
    for connection in (one, two):
        rows = connection.execute("SELECT kind, sum(n) FROM t GROUP BY kind ORDER BY kind").fetchall()
        assert rows == [(kind, sum(range(kind, 9000, 3)) + (kind == 1)) for kind in range(3)]
        assert connection.execute("SELECT count(*) FROM t WHERE kind = 1").fetchall() == [(3001,)]


def test_a_stream_moves_to_the_next_writer_and_stays_exact(clusters, broker):
    cluster = clusters.new("--lease", 1500)
    first = cluster.start("first", "ingest")
    cluster.start("second", "ingest")
    connection = cluster.start("root", "root,data").connect()
    topic = Topic(broker)
    connection.execute(f"CREATE TABLE t (id BIGINT); CREATE STREAM s INTO t {topic.options()}")
    topic.send([{"id": number} for number in range(500)])
    reaches(connection, state="running", lag=0, offsets={"0": 500})
    topic.send([{"id": number} for number in range(500, 1000)])
    first.kill()
    topic.send([{"id": number} for number in range(1000, 1500)])
    reaches(connection, state="running", lag=0, offsets={"0": 1500})
    assert connection.execute("SELECT count(*), count(DISTINCT id) FROM t").fetchall() == [(1500, 1500)]


def test_files_go_once_no_server_needs_them(clusters, minio):
    cluster = clusters.new("--history", 1, "--lease", 2000)
    one, two = cluster.start("one"), cluster.start("two")
    connection = one.connect()
    expected = create_noise(connection, rows=30_000, tablet_rows=10_000)
    connection.execute("CREATE TABLE other AS SELECT 1 AS id; INSERT INTO other VALUES (2)")
    connection.execute("CALL flush('other')")

    def tablets_after_a_commit():
        connection.execute("CREATE OR REPLACE VIEW v AS SELECT 1")
        return sum(name.endswith(".tablet") for name in minio.names(cluster.storage))

    with two.connect(autocommit=False) as reader:
        reader.execute("FROM other")
        connection.execute("DROP TABLE noise")
        eventually(
            lambda: tablets_after_a_commit() and not any(".log" in name for name in minio.names(cluster.storage))
        )
        assert reader.execute(NOISE_TOTALS).fetchall() == expected
    (needed,) = connection.execute("SELECT count(*) FROM system.tablets").fetchone()
    wait_for(tablets_after_a_commit, needed)
    assert query(cluster.start("three"), "FROM other ORDER BY id") == [(1,), (2,)]


def test_replication_between_two_clusters(clusters, regions, fulmar):
    ends = []
    for _ in range(2):
        cluster = clusters.new("--lease", 1500)
        writers = [cluster.start(name, "ingest,data") for name in ("first", "second")]
        ends.append((cluster.start("root", "root,compact"), writers[0]))
    (east, east_writer), (west, west_writer) = ends
    create_noise(east.connect(), rows=30_000, tablet_rows=10_000)
    query(east, COUNTERS.format("") + "; INSERT INTO counters VALUES (1, 1)")
    regions.replicator(east, west)
    wait_until_equal(east, west)
    with pytest.raises(psycopg.Error, match="replica"):
        query(west, "INSERT INTO counters VALUES (1, 1)")
    for writer in (east_writer, west_writer):
        writer.kill()
        query(
            east, "INSERT INTO counters VALUES (1, 1), (2, 1); DELETE FROM noise WHERE id = (SELECT max(id) FROM noise)"
        )
        query(east, "CALL compact('counters')")
        wait_until_equal(east, west)
    assert "tables made writable: 2" in fulmar("promote", west.address).stdout
    query(west, "INSERT INTO counters VALUES (1, 4)")
    assert query(west, "FROM counters ORDER BY id") == [(1, 7), (2, 2)]


@pytest.mark.parametrize("name", ["version-1", "version-1-changes"])
def test_a_data_folder_is_migrated_whole(clusters, start_server, data, fulmar, name):
    shutil.copytree(FIXTURES / name, data)
    cluster = clusters.new()
    assert "Migrated. Tables: " in clusters.migrate(data, cluster).stdout
    assert "already holds a cluster" in clusters.migrate(data, cluster, status=1).stderr
    root, embedded = cluster.start("root"), start_server()
    for server in (root, embedded):
        query(server, "CREATE TABLE later AS SELECT 1 AS id; INSERT INTO later VALUES (2)")
    assert contents(root) == contents(embedded)
    assert query(root, "SELECT topic FROM system.streams") == query(embedded, "SELECT topic FROM system.streams")
    fulmar("check", "--server", root.url)


def test_a_server_refuses_what_is_not_its_clusters(clusters, fulmar, tmp_path, data, minio):
    cluster, other = clusters.new(), clusters.new()
    for each in (cluster, other):
        each.start("root").stop()
    fulmar("sql", "--data", data, "-c", "SELECT 1")

    def refusal(catalog, storage, folder=tmp_path / "scratch"):
        ports = ("--pg-port", 0, "--http-port", 0, "--flight-port", 0)
        arguments = ("--catalog", catalog, "--storage", storage, "--data", folder, *ports)
        return fulmar("serve", *arguments, status=1, env=minio.environment(), timeout_seconds=60).stderr

    assert "another" in refusal(cluster.catalog, other.storage)
    fulmar(
        "sql",
        "--data",
        tmp_path / "alone",
        "--storage",
        owned := minio.fresh_url(),
        "-c",
        "SELECT 1",
        env=minio.environment(),
    )
    assert "needs a storage of its own" in refusal(cluster.catalog, owned)
    assert "fulmar migrate" in refusal(cluster.catalog, cluster.storage, data)
    wrong_database = refusal(cluster.catalog.replace("bench@", "bench:hush@") + "x", cluster.storage)
    assert "does not exist" in wrong_database
    assert "hush" not in wrong_database
    with psycopg.connect(cluster.catalog, autocommit=True) as catalog:
        catalog.execute("UPDATE fulmar.cluster SET version = 99")
    assert "cluster version 99" in refusal(cluster.catalog, cluster.storage)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--roles", "root"], "--roles needs --catalog"),
        (["--catalog", "postgresql://127.0.0.1:1/none"], "--catalog needs --storage"),
        (["--catalog", "postgresql://127.0.0.1:1/none", "--storage", "here", "--roles", "root,chief"], "chief"),
        (["--catalog", "postgresql://127.0.0.1:1/none", "--storage", "here", "--lease", "10"], "milliseconds"),
    ],
)
def test_wrong_flags(fulmar, data, arguments, message):
    assert message in fulmar("serve", "--data", data, *arguments, status=2).stderr


def test_one_server_has_no_members_and_distributes_nothing(server):
    connection = distributing(server)
    connection.execute("CREATE TABLE t AS SELECT 1 AS id")
    wait_for_rows(connection, "FROM system.nodes", [])
    assert stages(connection, "SELECT sum(id) FROM t") == ""
