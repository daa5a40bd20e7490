"""What a data folder holds after a crash, and when it refuses to open."""

import contextlib
import itertools
import random
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

BATCH_ROWS = 12


def commit_batches(connection, batches, acknowledged, progress):
    """Each batch is one transaction over several tablets, three tables and some DDL. Ends when the server does."""
    with contextlib.suppress(psycopg.OperationalError):
        for batch in batches:
            connection.execute(f"""
                BEGIN;
                INSERT INTO facts SELECT {batch}, range FROM range({BATCH_ROWS});
                INSERT INTO batches VALUES ({batch});
                CREATE OR REPLACE TABLE last_of_{batch % 10} AS SELECT {batch} AS batch;
                COMMIT""")
            acknowledged.add(batch)
            progress.release()


@pytest.mark.parametrize("seed", [1, 2])
def test_kill_9_leaves_each_commit_whole_or_absent(server, connection, data, seed):
    chance = random.Random(seed)
    connection.execute("CREATE TABLE facts (batch INT, n INT) PARTITIONED BY (n % 3); CREATE TABLE batches (batch INT)")
    # A batch's last digit is its writer's number.
    writers = [itertools.count(writer, 10) for writer in range(3)]
    acknowledged = set()
    for _ in range(8):
        progress = threading.Semaphore(0)
        with ThreadPoolExecutor(len(writers)) as pool:
            work = [pool.submit(commit_batches, server.connect(), each, acknowledged, progress) for each in writers]
            progressed = all(progress.acquire(timeout=60) for _ in range(chance.randint(1, 6)))
            time.sleep(chance.uniform(0, 0.02))
            server.process.kill()
        server.kill()
        assert [writer.result() for writer in work] == [None] * len(writers)
        assert progressed
        server.start()

        query = server.connect().execute
        stored = sorted(batch for (batch,) in query("FROM batches"))
        assert acknowledged <= set(stored)
        assert query("SELECT batch, list(n ORDER BY n) FROM facts GROUP BY 1 ORDER BY 1").fetchall() == [
            (batch, list(range(BATCH_ROWS))) for batch in stored
        ]
        for writer, last in {batch % 10: batch for batch in stored}.items():
            assert query(f"FROM last_of_{writer}").fetchall() == [(last,)]
        assert {data / file for (file,) in query("SELECT file FROM system.tablets")} == set(data.glob("tablets/*"))


def test_a_second_process_is_refused(fulmar, server, connection, data):
    connection.execute("BEGIN; CREATE TABLE t AS SELECT 42")
    for command in (["sql", "-c", "SELECT 1"], ["serve", "--pg-port", "0"]):
        assert f"{data} is in use" in fulmar(*command, "--data", data, status=1).stderr
    connection.execute("COMMIT")
    server.kill()
    assert "42" in fulmar("sql", "--data", data, "-c", "FROM t").stdout


def test_a_newer_catalog_is_refused_by_name(fulmar, data):
    fulmar("sql", "--data", data, "-c", "CREATE TABLE t AS SELECT 42")
    with contextlib.closing(sqlite3.connect(data / "catalog.db")) as catalog:
        catalog.execute("PRAGMA user_version = 77")
    before = (data / "catalog.db").read_bytes()
    assert "catalog.db has catalog version 77" in fulmar("sql", "--data", data, "-c", "FROM t", status=1).stderr
    assert (data / "catalog.db").read_bytes() == before


@pytest.mark.parametrize("content", [None, b"", b"not a database"])
def test_tablets_outlive_a_lost_catalog(fulmar, data, content):
    fulmar("sql", "--data", data, "-c", "CREATE TABLE t AS SELECT 42")
    catalog = data / "catalog.db"
    saved = catalog.read_bytes()
    catalog.unlink()
    if content is not None:
        catalog.write_bytes(content)
    assert "catalog.db" in fulmar("sql", "--data", data, "-c", "SELECT 1", status=1).stderr
    catalog.write_bytes(saved)
    assert "42" in fulmar("sql", "--data", data, "-c", "FROM t").stdout


def test_a_missing_tablet_is_named_and_other_tables_work(server, connection, data):
    connection.execute("CREATE TABLE t AS FROM range(5); CREATE TABLE u AS SELECT 2")
    [(file,)] = connection.execute("SELECT file FROM system.tablets WHERE table_name = 't'").fetchall()
    server.stop()
    (data / file).unlink()
    server.start()
    connection = server.connect()
    with pytest.raises(psycopg.errors.UndefinedFile, match=file):
        connection.execute("FROM t")
    connection.execute("DROP TABLE t")
    assert connection.execute("FROM u").fetchall() == [(2,)]
