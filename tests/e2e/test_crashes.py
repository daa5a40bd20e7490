"""Nothing that was acknowledged is lost or doubled, whatever happens to the process or its disk."""

import contextlib
import os
import random
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from support import write_model
from support.faulty_disk import FaultyDisk
from support.statements import refusal, rows

FIRST_SEED, _, LAST_SEED = os.environ.get("CRASH_SEEDS", "1-2").partition("-")
# The buffers are small, so that flushes come by themselves too.
BUSY = ["--memory", "128MiB", "--compaction-interval", 10]
DISK_FULL, IO_ERROR = "53100", "58030"


@pytest.fixture
def disk(data):
    return FaultyDisk(data)


def repeat_until_disconnected(action, connection):
    try:
        while True:
            action(connection)
    except psycopg.OperationalError as error:
        if error.sqlstate is not None:
            raise


def move_rows(connection, chance):
    with contextlib.suppress(psycopg.errors.SerializationFailure):
        table = chance.choice(["done", "events", "counters", "states"])
        connection.execute(f"CALL {chance.choice(['flush', 'flush', 'compact'])}('{table}')")


def end_at_random(server, disk, chance):
    """At a moment in time, or at one of the next file operations of some kind."""
    kind = chance.choice(["", ".log", "tablets", "catalog.db"])
    time.sleep(chance.uniform(0, 0.4))
    if kind:
        with disk.kill_at(chance.randint(1, 40), kind), contextlib.suppress(subprocess.TimeoutExpired):
            server.process.wait(2)
    server.process.kill()


@pytest.mark.parametrize("seed", range(int(FIRST_SEED), int(LAST_SEED or FIRST_SEED) + 1))
def test_kills_and_power_cuts_during_writes_flushes_and_compactions(start_server, disk, data, fulmar, seed):
    chance = random.Random(seed)
    server = start_server(*BUSY, env=disk.environment)
    server.connect().execute(write_model.SCHEMA)
    writers = [write_model.Writer(number, seed) for number in range(3)]
    mover = random.Random(seed)
    actions = [writer.take_step for writer in writers] + [lambda connection: move_rows(connection, mover)]
    for _ in range(10):
        with ThreadPoolExecutor(len(actions)) as pool:
            work = [pool.submit(repeat_until_disconnected, action, server.connect()) for action in actions]
            end_at_random(server, disk, chance)
        server.kill()
        assert [each.result() for each in work] == [None] * len(work)
        if chance.random() < 0.7:
            disk.cut_power(chance)
        server.start()
        write_model.check(server.connect(), writers)

    assert all(writer.holdings.steps for writer in writers)
    server.stop()
    fulmar("check", "--data", data)
    listed = fulmar("sql", "--data", data, "--format", "csv", "-c", "SELECT file FROM system.tablets").stdout.split()
    assert {data / file for file in listed[1:]} == set(data.glob("tablets/*"))


@pytest.mark.parametrize("failing", [".log", ".tablet", "catalog.db"])
def test_a_failed_sync_fails_its_write_for_good_and_loses_no_other(start_server, disk, failing):
    server = start_server("--compaction-interval", 0, env=disk.environment)
    connection = server.connect()
    connection.execute("CREATE TABLE t (k INT PRIMARY KEY, n INT) WITH (merge = 'sum(n)'); INSERT INTO t VALUES (1, 1)")
    connection.execute("INSERT INTO t VALUES (1, 1), (2, 1)")
    with disk.failing_syncs(failing):
        assert refusal(connection, "INSERT INTO t VALUES (1, 100)" if failing == ".log" else "CALL flush()") == IO_ERROR
        assert rows(connection, "FROM t ORDER BY k") == [(1, 2), (2, 1)]
    connection.execute("INSERT INTO t VALUES (2, 10)")
    server.kill()
    disk.cut_power(random.Random(0))
    server.start()
    assert rows(server.connect(), "FROM t ORDER BY k") == [(1, 2), (2, 11)]


def test_a_full_disk_refuses_writes_serves_reads_and_recovers(start_server, disk):
    server = start_server(*BUSY, env=disk.environment)
    connection = server.connect()
    connection.execute("CREATE TABLE t (n INT, filler TEXT)")
    batch = "INSERT INTO t SELECT range, repeat('x', 100) FROM range(500)"
    connection.execute(batch)
    stored = 1
    with disk.full():
        # The log's file has a little room of its own.
        while (state := refusal(connection, batch)) is None:
            stored += 1
        assert state == DISK_FULL
        for statement in (batch, "CALL flush('t')", "CREATE TABLE u AS FROM t"):
            assert refusal(connection, statement) == DISK_FULL
        assert rows(server.connect(), "SELECT count(*), count(DISTINCT n) FROM t") == [(500 * stored, 500)]
    connection.execute(f"{batch}; CREATE TABLE u AS FROM t")
    connection.execute("CALL flush('t')")
    connection.execute(batch)
    server.kill()
    disk.cut_power(random.Random(0))
    server.start()
    counts = "SELECT (SELECT count(*) FROM t), count(*) FROM u"
    assert rows(server.connect(), counts) == [(500 * (stored + 2), 500 * (stored + 1))]


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_server_starts_on_a_full_disk(start_server, disk, end):
    server = start_server(env=disk.environment)
    server.connect().execute("CREATE TABLE t AS SELECT 1 AS n")
    server.connect().execute("INSERT INTO t VALUES (2)")
    getattr(server, end)()
    with disk.full():
        server.start()
        assert rows(server.connect(), "FROM t ORDER BY n") == [(1,), (2,)]
        assert refusal(server.connect(), "INSERT INTO t VALUES (3)") == DISK_FULL
    server.connect().execute("INSERT INTO t VALUES (4)")
    assert rows(server.connect(), "FROM t ORDER BY n") == [(1,), (2,), (4,)]


def test_writers_get_the_reason_when_flushes_fail_and_the_buffers_are_full(start_server, disk):
    connection = start_server(*BUSY, env=disk.environment).connect()
    connection.execute("CREATE TABLE t (n INT, filler TEXT)")
    batch = "INSERT INTO t SELECT range, repeat('x', 1000) FROM range(200)"
    stored = 0
    with disk.failing_syncs(".tablet"):
        while (state := refusal(connection, batch)) is None:
            stored += 1
            assert stored < 100
        assert state == IO_ERROR
    connection.execute("CALL flush('t')")
    connection.execute(batch)
    assert rows(connection, "SELECT count(*) FROM t") == [(200 * (stored + 1),)]
