"""Under load, whatever is killed, paused or restarted: no wrong answer, and no acknowledged row lost or doubled."""

import contextlib
import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from driver.cluster import ALL_BUT_DATA, stages
from driver.minio import Minio
from driver.polling import eventually
from driver.postgresql import PostgreSql
from driver.slow_link import SlowLink
from support.clusters import Clusters, distributing
from support.http import Web
from support.waiting import wait_for, wait_for_rows

LEASE = ("--lease", 1500)
STEADY_ROWS = 40_000
# Its shuffles are too large to travel with the requests, so the data servers hold them.
STEADY_QUERY = """
    SELECT count(*), sum(total) FROM (
        SELECT a.text, sum(b.id) AS total FROM steady a JOIN steady b ON a.id = b.mirrored GROUP BY a.text)"""
STEADY_ANSWER = [(STEADY_ROWS, sum(range(STEADY_ROWS)))]
ROWS_IN_A_WRITE = 3


def create_steady(connection, layout=""):
    connection.execute(
        f"CREATE TABLE steady (id BIGINT, mirrored BIGINT, text TEXT) {layout} WITH (tablet_rows = 2000)"
    )
    numbers = f"range({STEADY_ROWS}) numbers(i)"
    connection.execute(f"INSERT INTO steady SELECT i, {STEADY_ROWS - 1} - i, md5(i::TEXT) FROM {numbers}")
    connection.execute("CALL flush('steady')")


class Load(contextlib.ExitStack):
    """Writes and reads through each root. A write adds a few rows and counts itself, in one transaction."""

    def __init__(self, roots):
        super().__init__()
        self.acknowledged, self.in_doubt, self.faults, self.errors = set(), set(), [], []
        self.steps = {}
        self._numbers = itertools.count()
        self._is_over = False
        connection = roots[0].connect()
        create_steady(connection)
        connection.execute("CREATE TABLE events (id BIGINT, part INTEGER) PARTITIONED BY (id % 4)")
        connection.execute("CREATE TABLE counters (id BIGINT PRIMARY KEY, writes BIGINT) WITH (merge = 'sum(writes)')")
        for root, step in itertools.product(roots, (self._write, self._read)):
            self.steps[root.name, step.__name__] = 0
            thread = threading.Thread(target=self._repeat, args=[root, step])
            thread.start()
            self.callback(thread.join)
        self.callback(setattr, self, "_is_over", True)

    def wait_for_progress(self, roots):
        """Until each of their clients has had a few more answers."""
        names = [root.name for root in roots]
        goals = {client: count + 3 for client, count in self.steps.items() if client[0] in names}
        eventually(lambda: self.faults or all(self.steps[client] >= goal for client, goal in goals.items()))
        assert self.faults == []

    def check(self, root):
        """For when it is over."""
        assert self.faults == []
        connection = distributing(root)
        stored = dict(connection.execute("SELECT id, count(*) FROM events GROUP BY id").fetchall())
        assert set(stored.values()) == {ROWS_IN_A_WRITE}
        assert self.acknowledged <= stored.keys() <= self.acknowledged | self.in_doubt
        assert connection.execute("SELECT sum(writes) FROM counters").fetchall() == [(len(stored),)]

    def _repeat(self, root, step):
        connection = None
        while not self._is_over:
            try:
                connection = connection or distributing(root)
                step(connection)
                self.steps[root.name, step.__name__] += 1
            except psycopg.Error as error:
                self.errors.append((root.name, error.sqlstate, str(error)))
                connection = None if connection is None or connection.broken or connection.closed else connection
            except AssertionError as fault:
                self.faults.append(fault)
            time.sleep(0.02)

    def _write(self, connection):
        number = next(self._numbers)
        rows = ", ".join(f"({number}, {part})" for part in range(ROWS_IN_A_WRITE))
        try:
            connection.execute(f"INSERT INTO events VALUES {rows}; INSERT INTO counters VALUES ({number % 5}, 1)")
        except psycopg.Error as error:
            # Any other error of a server that is still there says that nothing was written.
            if error.sqlstate in (None, "40003"):
                self.in_doubt.add(number)
            raise
        self.acknowledged.add(number)

    def _read(self, connection):
        before = set(self.acknowledged)
        rows = connection.execute("SELECT id, count(*), (SELECT sum(writes) FROM counters) FROM events GROUP BY id")
        rows = rows.fetchall()
        assert before <= {number for number, _, _ in rows}, "an acknowledged write is not visible"
        assert {row[1:] for row in rows} <= {(ROWS_IN_A_WRITE, len(rows))}, "a write is doubled, or half there"
        assert connection.execute(STEADY_QUERY).fetchall() == STEADY_ANSWER


def members(root):
    return [name for (name,) in root.connect().execute("SELECT name FROM system.nodes WHERE state = 'ready'")]


def writer_of(cluster):
    return eventually(lambda: [node for node in cluster.running("ingest") if node.metric("cluster_is_writer")])[0]


@pytest.mark.parametrize("role", ["root", "data", "metadata", "ingest", "compact"])
def test_each_role_is_paused_and_killed(clusters, role):
    cluster = clusters.new(*LEASE, "--compaction-interval", 200)
    for each in ("metadata", "ingest", "compact", "root"):
        for number in (1, 2) if each in (role, "root") else (1,):
            cluster.start(f"{each}{number}", each)
    cluster.start_data_servers(3)
    roots = cluster.running("root")
    witness = roots[-1]
    with Load(roots) as load:
        for fault in ("pause", "kill"):
            load.wait_for_progress(roots)
            victim = writer_of(cluster) if role == "ingest" else cluster.running(role)[0]
            with victim.paused():
                if fault == "kill":
                    victim.kill()
                wait_for(lambda name=victim.name: name in members(witness), False)
                load.wait_for_progress([witness])
            if fault == "kill":
                victim.start()
            wait_for(lambda name=victim.name: name in members(witness), True)
        load.wait_for_progress(roots)
    for root in roots:
        load.check(root)
    assert [error for error in load.errors if error[0] == witness.name] == []


def test_postgresql_and_minio_are_restarted(tmp_path):
    for folder in ("postgresql", "minio"):
        (tmp_path / folder).mkdir()
    with (
        PostgreSql(tmp_path / "postgresql", {}) as postgresql,
        Minio(tmp_path / "minio") as minio,
        Clusters(tmp_path, postgresql, minio) as clusters,
    ):
        cluster = clusters.new(*LEASE, "--compaction-interval", 200)
        roots = [cluster.start(name) for name in ("one", "two", "three")]
        with Load(roots) as load:
            for service in (postgresql, minio, postgresql):
                load.wait_for_progress(roots)
                service.stop()
                time.sleep(2)
                service.start()
            load.wait_for_progress(roots)
        cluster.stop()
        load.check(cluster.start("new"))


def test_a_paused_writer_that_wakes_after_its_lease_commits_nothing(clusters):
    cluster = clusters.new(*LEASE)
    old, new = cluster.start("old"), cluster.start("new")
    assert writer_of(cluster) is old
    connection = new.connect()
    connection.execute("CREATE TABLE t (id BIGINT)")
    logged, loaded, defined = (old.connect(autocommit=False) for _ in range(3))
    logged.execute("INSERT INTO t VALUES (2)")
    loaded.execute("INSERT INTO t SELECT -i FROM range(1, 3000000) numbers(i)")
    defined.execute("CREATE TABLE late (id BIGINT)")
    with old.paused():
        connection.execute("INSERT INTO t VALUES (1)")
        assert new.metric("cluster_is_writer") == 1
    wait_for(lambda: sorted(members(new)), ["new", "old"])
    for transaction in (loaded, defined):
        with pytest.raises(psycopg.errors.SerializationFailure, match="lease"):
            transaction.commit()
    # It now only passes rows on to the new writer.
    logged.commit()
    with psycopg.connect(cluster.catalog) as catalog:
        authors = (
            "SELECT name FROM fulmar.journal LEFT JOIN fulmar.nodes ON term = author WHERE record_file IS NOT NULL"
        )
        assert catalog.execute(authors).fetchall() == [("new",), ("new",)]
    for root in (old, new):
        assert root.connect().execute("FROM t ORDER BY id").fetchall() == [(1,), (2,)]
        assert root.connect().execute("SELECT table_name FROM system.tables").fetchall() == [("t",)]


def test_a_write_that_a_paused_writer_had_received_is_committed_once(clusters):
    cluster = clusters.new(*LEASE)
    old, root = cluster.start("old", "ingest"), cluster.start("root")
    connection = root.connect()
    connection.execute("CREATE TABLE t (id BIGINT); INSERT INTO t VALUES (0)")
    with old.paused():
        connection.execute("INSERT INTO t VALUES (1)")
    wait_for(lambda: sorted(members(root)), ["old", "root"])
    connection.execute("INSERT INTO t VALUES (2)")
    cluster.stop()
    assert cluster.start("new").connect().execute("FROM t ORDER BY id").fetchall() == [(0,), (1,), (2,)]


@pytest.mark.parametrize("layout", ["", "SORTED BY (id)", "PARTITIONED BY (id % 16)"])
def test_others_and_at_last_the_root_do_the_work_of_dead_data_servers(clusters, layout):
    cluster, root = clusters.with_three_data_servers()
    connection = distributing(root)
    create_steady(connection, layout)
    on_one_key = "SELECT count(*), sum(b.mirrored) FROM steady a FULL JOIN steady b USING (id)"
    assert ("copartitioned" in stages(connection, on_one_key)) == bool(layout)
    for node in cluster.running("data"):
        node.kill()
        for sql in (on_one_key, STEADY_QUERY):
            assert connection.execute(sql).fetchall() == STEADY_ANSWER
    assert root.metric("cluster_retries") > 0


def test_a_result_is_an_error_if_a_server_that_holds_some_of_it_dies(clusters):
    cluster, root = clusters.with_three_data_servers()
    connection = distributing(root)
    create_steady(connection)
    rows = connection.cursor().stream("SELECT repeat(text, 200) FROM steady")
    next(rows)
    for node in cluster.running("data"):
        node.kill()
    with pytest.raises(psycopg.OperationalError, match=r"rows on the server data\d are lost"):
        list(rows)


def test_a_dead_roots_fragments_are_dropped(clusters):
    cluster, root = clusters.with_three_data_servers(*LEASE)
    connection = distributing(root)
    create_steady(connection)
    connection.pgconn.send_query(b"SELECT sum(hash(a.id + b.id + c.id)) FROM steady a, steady b, steady c")
    data_servers = cluster.running("data")
    eventually(lambda: all(node.metric("cluster_open_fragments") for node in data_servers))
    root.kill()
    wait_for(lambda: [node.metric("cluster_open_fragments") for node in data_servers], [0] * 3)


def test_a_slow_server_gets_backups_and_then_loses_its_tablets(clusters):
    cluster = clusters.new()
    link = clusters.enter_context(SlowLink())
    cluster.start("slow", "data", *link.arguments)
    cluster.start_data_servers(2)
    root = cluster.start("root", ALL_BUT_DATA)
    connection = distributing(root)
    create_steady(connection)
    sql = "SELECT count(*), sum(id) FROM steady"
    link.delay_seconds = 3
    assert "1 backup" in stages(connection, sql)
    while not root.metric("cluster_demotions"):
        assert connection.execute(sql).fetchall() == STEADY_ANSWER
    wait_for_rows(connection, "SELECT name FROM system.nodes WHERE is_avoided", [("slow",)])
    assert "over 2 data servers" in stages(connection, sql)
    assert root.metric("cluster_backups_won") >= 9


def test_a_draining_server_fails_no_query(clusters):
    cluster, root = clusters.with_three_data_servers()
    with Load([root]) as load:
        for node in cluster.running("data")[:2]:
            load.wait_for_progress([root])
            node.restart()
        load.wait_for_progress([root])
    load.check(root)
    assert load.errors == []
    assert "starting a query again" not in root.log


def test_a_draining_root_is_not_ready_and_waits_for_its_queries(clusters):
    root = clusters.new().start("root")
    connection = root.connect()
    connection.pgconn.send_query(b"SELECT sum(hash(i)) FROM range(1_000_000_000_000) numbers(i)")
    eventually(lambda: root.metric("running_statements"))
    root.process.terminate()
    wait_for(lambda: Web(root).request("GET", "/readyz").status, 503)
    assert root.metric("running_statements") == 1
    connection.close()
    assert root.process.wait() == 0


def test_a_query_whose_snapshot_only_the_root_still_has_is_answered(clusters):
    cluster = clusters.new()
    root = cluster.start("root", ALL_BUT_DATA)
    create_steady(root.connect())
    reader = distributing(root)
    with reader.transaction():
        reader.execute("FROM steady LIMIT 1")
        root.connect().execute("DELETE FROM steady WHERE id > 0")
        cluster.start_data_servers(2)
        assert reader.execute(STEADY_QUERY).fetchall() == STEADY_ANSWER
    assert root.metric("cluster_retries") > 0


def test_requests_that_wait_for_one_server_travel_together(clusters):
    cluster = clusters.new("--lease", 60_000)
    data = cluster.start("data", "data")
    root = cluster.start("root", ALL_BUT_DATA, "--max-running", 64)
    create_steady(root.connect())
    connections = [distributing(root) for _ in range(40)]
    assert connections[0].execute(STEADY_QUERY).fetchall() == STEADY_ANSWER
    before = {name: root.metric(f"cluster_{name}_total") for name in ("jobs", "requests", "calls")}
    with ThreadPoolExecutor(len(connections)) as pool, data.paused():
        answers = [pool.submit(each.execute, "SELECT count(*), sum(id) FROM steady") for each in connections]
        wait_for(lambda: root.metric("cluster_jobs_total") - before["jobs"], len(connections))
    assert [answer.result().fetchall() for answer in answers] == [STEADY_ANSWER] * len(connections)
    requests, calls = (root.metric(f"cluster_{name}_total") - before[name] for name in ("requests", "calls"))
    assert calls < len(connections) / 2 < requests
