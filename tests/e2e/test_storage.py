"""Databases whose tablets are in a store: --storage and --cache-size."""

import json
import shutil
import subprocess
from pathlib import Path

import psycopg
import pytest

from driver import binary
from driver.fault_proxy import Cut, FaultProxy, FlipRequest, FlipResponse, Hold, HoldResponse, Respond
from support.statements import rows
from support.waiting import wait_for

TOTALS = "SELECT count(*), sum(k), count(DISTINCT v) FROM t"


def totals(count):
    return [(count, count * (count - 1) // 2, count)]


def insert(first, count):
    return f"INSERT INTO t SELECT i, md5(i::TEXT) FROM range({first}, {first + count}) r(i)"


def fill(connection, tablets, each=2000):
    connection.execute("CREATE TABLE t (k BIGINT, v TEXT) SORTED BY (k)")
    for index in range(tablets):
        connection.execute(insert(index * each, each))
        connection.execute("CALL flush('t')")


def tablets(store, url):
    return sorted(store.read_tree(f"{url}/tablets"))


def downloads(proxy):
    return sum(line.startswith("GET") and ".tablet" in line for line in proxy.requests)


def cached_bytes(data):
    return sum(path.stat().st_size for path in (data / "tablet-cache").rglob("*.tablet"))


@pytest.fixture
def url(minio):
    return minio.fresh_url()


@pytest.fixture
def proxy(minio):
    with FaultProxy(minio.address) as running:
        yield running


@pytest.fixture
def serve(proxy, start_server, minio, url):
    return lambda *arguments: start_server("--storage", url, *arguments, env=minio.environment(proxy.address))


@pytest.fixture
def sql(fulmar, minio, data):
    def run(text, *arguments, data=data, status=0):
        command = ["sql", "--data", data, "--format", "csv", "-c", text, *arguments]
        result = fulmar(*command, env=minio.environment(), status=status)
        return result.stderr if status else result.stdout.splitlines()[1:]

    return run


def make_table(sql, *arguments, **options):
    sql("CREATE TABLE t AS SELECT 7 AS k; CALL flush('t')", *arguments, **options)


@pytest.mark.parametrize("kind", ["disk", "minio", "gcs", "hdfs"])
def test_tablets_live_in_the_store_and_every_command_finds_it(kind, request, start_server, fulmar, data, files):
    store = request.getfixturevalue(kind)
    url, env = store.fresh_url(), store.environment()
    server = start_server("--storage", url, env=env)
    connection = server.connect()
    fill(connection, 3)
    assert len(tablets(store, url)) == 3
    connection.execute("CALL compact('t')")
    server.stop()
    assert len(tablets(store, url)) == 1
    assert not (data / "tablets").exists()

    shutil.rmtree(data / "tablet-cache", ignore_errors=True)
    (files / "more.csv").write_text("k,v\n6000,last\n")
    fulmar("load", "--data", data, "t", files / "more.csv", env=env)
    answer = fulmar("sql", "--data", data, "--format", "csv", "-c", TOTALS, env=env).stdout
    assert answer.splitlines()[1] == "6001,18003000,6001"
    assert fulmar("check", "--data", data, env=env).stdout == "No problems found.\n"
    fulmar("sql", "--data", data, "-c", "DROP TABLE t", env=env)
    assert list(store.read_tree(url)) == ["fulmar-owner.json"]


def test_the_cache_outlasts_a_restart_and_may_be_deleted_at_any_time(serve, proxy, data):
    server = serve()
    fill(server.connect(), 3)
    server.restart()
    connection = server.connect()
    assert rows(connection, TOTALS) == totals(6000)
    assert downloads(proxy) == 0
    shutil.rmtree(data / "tablet-cache")
    for _ in range(2):
        assert rows(connection, TOTALS) == totals(6000)
        assert downloads(proxy) == 3


def test_the_cache_keeps_to_its_size_and_lets_go_of_what_it_drops(serve, minio, url, data):
    server = serve("--cache-size", "200KB", "--threads", 1)
    connection = server.connect()
    fill(connection, 12)
    assert sum(map(len, minio.read_tree(url).values())) > 400_000
    for _ in range(2):
        assert rows(connection, TOTALS) == totals(24_000)
        assert 0 < cached_bytes(data) <= 200_000
    wait_for(lambda: Path(f"/proc/{server.process.pid}/maps").read_text().count(".tablet (deleted)"), 0)


def test_a_cache_smaller_than_a_tablet_still_serves_keys(serve):
    server = serve("--cache-size", "1")
    connection = server.connect()
    connection.execute("CREATE TABLE t (k BIGINT PRIMARY KEY, v TEXT)")
    for first in (0, 2000, 1000):
        connection.execute(insert(first, 2000))
        connection.execute("CALL flush('t')")
    server.restart()
    connection = server.connect()
    assert rows(connection, TOTALS) == totals(4000)
    assert rows(connection, "SELECT v = md5('1500') FROM t WHERE k = 1500") == [(True,)]


def test_a_cache_that_cannot_be_written_only_costs_time(serve, data):
    server = serve()
    (data / "tablet-cache/tablets").write_text("in the way")
    connection = server.connect()
    fill(connection, 2)
    assert rows(connection, TOTALS) == totals(4000)
    wait_for(lambda: server.log.count("tablets are not being cached"), 1)


def test_an_outage_gives_errors_and_loses_no_row(serve, proxy, minio, url, data):
    server = serve()
    connection = server.connect()
    fill(connection, 2)
    connection.execute("CREATE TABLE dropped AS SELECT 1 AS k")
    connection.execute("CALL flush('dropped')")
    assert len(tablets(minio, url)) == 3
    outage = proxy.inject(Respond(503), times=None)
    connection.execute("DROP TABLE dropped")
    connection.execute(insert(4000, 10))
    assert rows(connection, TOTALS) == totals(4010)
    shutil.rmtree(data / "tablet-cache")
    for statement in (TOTALS, "CALL flush('t')"):
        with pytest.raises(psycopg.errors.IoError, match=r"the storage is unavailable.*\.tablet"):
            connection.execute(statement)
    connection.execute(insert(4010, 10))

    outage.release()
    connection.execute("CALL flush('t')")
    assert rows(connection, TOTALS) == totals(4020)
    wait_for(lambda: len(minio.names(f"{url}/tablets")), 3)
    server.kill()
    server.start()
    assert rows(server.connect(), TOTALS) == totals(4020)


def test_a_write_by_key_that_needs_the_store_fails_alone(serve, proxy, data):
    server = serve()
    connection = server.connect()
    connection.execute("CREATE TABLE t (k BIGINT PRIMARY KEY, v TEXT); CREATE TABLE other (k INT)")
    connection.execute(insert(0, 2000))
    connection.execute("CALL flush('t')")
    server.stop()
    shutil.rmtree(data / "tablet-cache")
    outage = proxy.inject(Respond(503), r"\.tablet", times=None)
    server.start()
    connection = server.connect()
    with pytest.raises(psycopg.errors.IoError, match="the storage is unavailable"):
        connection.execute("INSERT INTO t VALUES (5, 'refused')")
    connection.execute("INSERT INTO other VALUES (1)")
    outage.release()
    connection.execute("INSERT INTO t VALUES (6, 'kept')")
    server.kill()
    server.start()
    connection = server.connect()
    assert rows(connection, TOTALS) == totals(2000)
    assert rows(connection, "SELECT k FROM t WHERE v IN ('refused', 'kept') UNION ALL FROM other ORDER BY k") == [
        (1,),
        (6,),
    ]


def test_damage_and_lost_answers_in_transit_are_made_good(serve, proxy, minio, url, data):
    connection = serve().connect()
    faults = [proxy.inject(fault, r"PUT .*\.tablet") for fault in (FlipRequest(), Cut(0))]
    fill(connection, 1)
    shutil.rmtree(data / "tablet-cache")
    faults += [proxy.inject(fault, r"GET .*\.tablet") for fault in (FlipResponse(), Cut())]
    assert rows(connection, TOTALS) == totals(2000)
    assert [fault.hits for fault in faults] == [1] * 4
    assert len(tablets(minio, url)) == 1


@pytest.mark.parametrize("fault", [Hold(), HoldResponse()], ids=["before the tablet", "after it"])
def test_a_kill_during_a_flush_loses_no_row_and_leaves_no_object(fault, serve, proxy, minio, url):
    server = serve()
    connection = server.connect()
    fill(connection, 1)
    connection.execute(insert(2000, 10))
    before = tablets(minio, url)
    held = proxy.inject(fault, r"PUT .*\.tablet")
    with subprocess.Popen(binary.command("sql", "--server", server.url, "-c", "CALL flush('t')")):
        held.wait()
        server.kill()
    held.drop()
    server.start()
    connection = server.connect()
    assert rows(connection, TOTALS) == totals(2010)
    connection.execute("CALL flush('t')")
    assert rows(connection, "SELECT * FROM fulmar_check()") == []
    server.stop()
    assert len(after := tablets(minio, url)) == 2
    assert set(before) < set(after)


def test_check_reads_the_store_and_not_the_cache(sql, fulmar, minio, url, data):
    make_table(sql, "--storage", url)
    [(name, content)] = minio.read_tree(f"{url}/tablets").items()
    (data / "tablet-cache/tablets" / name).write_bytes(content[::-1])
    assert "cached copy" in fulmar("check", "--data", data, env=minio.environment()).stderr
    assert sql("SELECT k FROM t") == ["7"]

    minio.write_tree(f"{url}/tablets", {name: content[:-1]})
    assert name in fulmar("check", "--data", data, env=minio.environment(), status=1).stdout
    minio.request("DELETE", f"{url}/tablets/{name}")
    assert f"there is no file {url}/tablets/{name}" in sql("SELECT sum(k + 1) FROM t", status=1)


def test_what_a_killed_writer_left_is_removed(sql, minio, url):
    make_table(sql, "--storage", url)
    before = minio.read_tree(url)
    minio.write_tree(url, {"tablets/.fulmar-tmp.1": b"half"})
    sql("SELECT 1")
    assert minio.read_tree(url) == before


def test_a_data_folder_opens_only_with_its_own_storage(sql, minio, url, data, tmp_path):
    make_table(sql, "--storage", url)
    before, other = minio.read_tree(url), minio.fresh_url()
    for wrong in (other, tmp_path / "elsewhere", data):
        assert f"keeps its tablets in {url}, and can't be opened with {wrong}" in sql(
            "SELECT 1", "--storage", wrong, status=1
        )
    assert (minio.read_tree(url), minio.read_tree(other)) == (before, {})
    assert sql("SELECT k FROM t", "--storage", url.replace("s3:", "s3a:") + "/") == ["7"]


def test_a_local_database_takes_no_storage(sql, minio, url, data):
    make_table(sql)
    assert f"keeps its tablets in {data}" in sql("SELECT 1", "--storage", url, status=1)
    assert minio.read_tree(url) == {}
    assert sql("SELECT k FROM t", "--storage", data, "--cache-size", "1GB") == ["7"]


def test_a_storage_serves_only_its_own_data_folder(sql, minio, url, data, tmp_path):
    make_table(sql, "--storage", url)
    before, second = minio.read_tree(url), tmp_path / "second"
    message = sql("SELECT 1", "--storage", url, data=second, status=1)
    assert f"{url} belongs to another data folder, which was made as {data}" in message

    shutil.copytree(data, copy := tmp_path / "copy")
    assert f"is a copy of the data folder {data}" in sql("DROP TABLE t", data=copy, status=1)
    assert minio.read_tree(url) == before

    data.rename(moved := tmp_path / "moved")
    assert sql("SELECT k FROM t", data=moved) == ["7"]
    make_table(sql, "--storage", minio.fresh_url(), data=second)


def test_a_storage_with_no_owner_or_another_is_refused(sql, minio, url, tmp_path):
    make_table(sql, "--storage", url)
    before = tablets(minio, url)
    owner = json.loads(minio.read_tree(url)["fulmar-owner.json"])
    for change, message in [({"id": "other"}, "belongs to another"), ({"version": 2}, "has version 2")]:
        minio.write_tree(url, {"fulmar-owner.json": json.dumps(owner | change).encode()})
        assert message in sql("SELECT 1", status=1)
    minio.request("DELETE", f"{url}/fulmar-owner.json")
    assert "has no fulmar-owner.json" in sql("SELECT 1", status=1)
    assert "files of another database" in sql("SELECT 1", "--storage", url, data=tmp_path / "new", status=1)
    assert tablets(minio, url) == before


@pytest.mark.parametrize(("lost", "message"), [("catalog.db*", "catalog is missing"), ("storage.json", "lacks the")])
def test_a_data_folder_that_has_lost_a_file_removes_nothing(lost, message, sql, minio, url, data):
    make_table(sql, "--storage", url)
    before = minio.read_tree(url)
    for path in data.glob(lost):
        path.unlink()
    assert message in sql("SELECT 1", status=1)
    assert minio.read_tree(url) == before


def test_folders_are_not_shared_either(sql, data, tmp_path):
    local, storage, new = tmp_path / "local", tmp_path / "storage", tmp_path / "new"
    sql("SELECT 1", data=local)
    sql("SELECT 1", "--storage", storage)
    assert "files of another database" in sql("SELECT 1", "--storage", local, data=new, status=1)
    assert f"is not a data folder, but the storage of {data}" in sql("SELECT 1", data=storage, status=1)
    assert "can't be inside the data folder" in sql("SELECT 1", "--storage", new / "spill", data=new, status=1)


def test_a_first_start_that_fails_or_is_killed_can_be_repeated(proxy, sql, minio, url, data):
    assert "no-such-bucket" in sql("SELECT 1", "--storage", "s3://no-such-bucket/x", status=1)
    claimed = proxy.inject(HoldResponse(), "PUT .*owner.json")
    command = binary.command("sql", "--data", data, "--storage", url, "-c", "SELECT 1")
    with subprocess.Popen(command, env=binary.environment(minio.environment(proxy.address))) as process:
        claimed.wait()
        process.kill()
    make_table(sql)
    assert len(tablets(minio, url)) == 1
