"""The server as a whole: psql and pgbench, many clients at once, limits, and stopping."""

import contextlib
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import psycopg
import pytest

from driver import binary
from driver.polling import eventually
from support import wire

ENDLESS = "SELECT count(*) FROM range(1000000000000000) WHERE hash(range) = 1"
ENDLESS_ROWS = "SELECT range, repeat('x', 100) FROM range(1000000000000000)"


def started(server):
    client = wire.Client(server.port)
    assert client.ask(wire.startup(user="a")).kinds.endswith("Z")
    return contextlib.closing(client)


def start_endless_query(client):
    """The answer to the first query shows that the server has gone on to the second."""
    client.ask(wire.query("SELECT 1"), wire.query(ENDLESS))


def try_to_connect(server):
    with contextlib.suppress(psycopg.OperationalError):
        return server.connect()


def test_psql(psql):
    script = """
        CREATE TABLE t (n INT, tags TEXT[]);
        INSERT INTO t VALUES (1, ['a b', NULL]), (2, []);
        SELECT * FROM t WHERE n >= $1 ORDER BY n \\bind 1 \\g
        \\set FETCH_COUNT 1
        SELECT n = 1 FROM t ORDER BY n;
    """
    assert psql("--quiet", stdin=script).stdout == '1|{"a b",NULL}\n2|{}\nt\nf\n'
    assert "LINE 1: SELECT 1, oops\n                  ^" in psql("-c", "SELECT 1, oops", status=1).stderr


@pytest.mark.parametrize(
    ("mode", "pipelined"), [("simple", False), ("extended", False), ("prepared", False), ("prepared", True)]
)
def test_pgbench(server, connection, mode, pipelined):
    connection.execute("CREATE TABLE accounts AS SELECT range AS id, 10 AS balance FROM range(100)")
    connection.execute("CREATE TABLE history (id BIGINT, balance INT)")
    work = """
        BEGIN;
        SELECT balance + :delta FROM accounts WHERE id = :id;
        INSERT INTO history SELECT id, balance + :delta FROM accounts WHERE id = :id;
        END;
    """
    script = "\\set id random(0, 99)\n\\set delta 5\n" + (f"\\startpipeline{work}\\endpipeline" if pipelined else work)
    result = subprocess.run(
        ["pgbench", "--no-vacuum", f"--protocol={mode}", "--client=4", "--transactions=10", "--file=-", server.url],
        input=script,
        capture_output=True,
        text=True,
        env=binary.environment(),
        timeout=120,
    )
    assert result.returncode == 0, result.stderr
    assert connection.execute("SELECT count(*), sum(balance) FROM history").fetchone() == (40, 600)


@pytest.mark.parametrize("protocol", ["3.0", "3.2"])
def test_cancel(server, protocol):
    connection = server.connect(max_protocol_version=protocol)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(connection.execute, ENDLESS)
        eventually(lambda: connection.cancel_safe() or wait([running], timeout=0.05).done)
        with pytest.raises(psycopg.errors.QueryCanceled, match="user request"):
            running.result()
    assert connection.execute("SELECT 1").fetchone() == (1,)


def test_slow_queries_and_stalled_clients_block_no_one(start_server):
    server = start_server("--threads", 1)
    with contextlib.ExitStack() as stack:
        slow, also_slow, not_reading, mid_message, mid_copy = (stack.enter_context(started(server)) for _ in range(5))
        start_endless_query(slow)
        start_endless_query(also_slow)
        not_reading.ask(wire.query(ENDLESS_ROWS), until="D")
        mid_message.send(wire.query("SELECT 1")[:-3])
        mid_copy.ask(wire.query("CREATE TABLE t (x INT)"))
        mid_copy.ask(wire.query("COPY t FROM STDIN"), wire.message("d", b"1\n"), until="G")

        connection = server.connect()
        connection.execute("INSERT INTO t VALUES (2)")
        assert connection.execute("FROM t").fetchall() == [(2,)]


def test_a_result_larger_than_memory_is_streamed(start_server):
    server = start_server("--memory", "64MiB")
    with (
        server.connect()
        .cursor()
        .copy("COPY (SELECT repeat(range::TEXT, 1000) FROM range(10000, 100000)) TO STDOUT") as copy
    ):
        assert sum(map(len, copy)) == 90000 * 5001
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    assert int(status.split("VmHWM:")[1].split()[0]) < 400_000


def test_a_query_spills_into_the_data_folder(start_server, data):
    server = start_server("--memory", "64MiB", "--threads", 1)
    with started(server) as client:
        client.ask(wire.query("SELECT md5(range::TEXT) AS m FROM range(2500000) ORDER BY m"), until="D")
        assert list((data / "spill").iterdir())


@pytest.mark.parametrize("sql", [ENDLESS, ENDLESS_ROWS, "COPY t FROM STDIN CSV"])
def test_a_client_that_vanishes_frees_its_session_and_stores_nothing(start_server, sql):
    server = start_server("--max-connections", 1)
    with started(server) as client:
        client.ask(wire.query("CREATE TABLE t (x INT)"))
        client.ask(wire.query("BEGIN; INSERT INTO t VALUES (1)"), wire.query(sql))
        with pytest.raises(psycopg.OperationalError, match="too many clients"):
            server.connect()
    assert eventually(lambda: try_to_connect(server)).execute("FROM t").fetchall() == []


def test_idle_connections_cost_no_thread(start_server):
    server = start_server("--threads", 1)

    def threads():
        return len(list(Path(f"/proc/{server.process.pid}/task").iterdir()))

    before = threads()
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(started(server)) for _ in range(500)]
        assert all(client.ask(wire.query("SELECT 1")).rows == [[b"1"]] for client in clients)
        assert threads() < before + 20


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_server_cleanly(server, how):
    with started(server) as idle, started(server) as busy, started(server) as not_reading:
        idle.ask(wire.query("CREATE TABLE t AS SELECT 1 AS x"))
        idle.ask(wire.query("BEGIN; INSERT INTO t VALUES (2)"))
        start_endless_query(busy)
        not_reading.ask(wire.query(ENDLESS_ROWS), until="D")
        server.process.send_signal(how)
        assert [client.ask().error["C"] for client in (idle, busy)] == ["57P01", "57P01"]
        assert server.process.wait(60) == 0
    server.restart()
    assert server.connect().execute("FROM t").fetchall() == [(1,)]


@pytest.mark.parametrize("address", ["0.0.0.0", "::", "nonsense"])
def test_only_loopback_is_allowed(fulmar, data, address):
    assert address in fulmar("serve", "--data", data, "--listen", address, status=2).stderr
    assert not data.exists()


def test_a_port_that_is_taken_is_reported(fulmar, server, tmp_path):
    result = fulmar("serve", "--data", tmp_path / "other", "--pg-port", server.port, "--http-port", 0, status=1)
    assert f"can't listen on 127.0.0.1:{server.port}" in result.stderr
