"""Large statements take turns, small ones need none, and nothing waits on a client."""

import contextlib
import os
from pathlib import Path

import psycopg
import pytest

from support import wire
from support.serving import metric
from support.waiting import wait_for
from support.wire import FLUSH, bind, execute, parse, query

ENDLESS = "SELECT count(*) FROM range(1000000000000000) WHERE hash(range) = 1"
ENDLESS_ROWS = "SELECT range, repeat('x', 100) FROM range(1000000000000000)"
LARGE = "SELECT count(*) FROM range(10)"


@pytest.fixture
def server(start_server):
    server = start_server("--max-running", 1, "--max-queued", 1, "--threads", 2)
    server.connect().execute("CREATE TABLE t (k INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 10)")
    return server


@pytest.fixture
def dial(server):
    def dial():
        client = clients.enter_context(contextlib.closing(wire.Client(server.port)))
        client.ask(wire.startup(user="a"))
        return client

    with contextlib.ExitStack() as clients:
        yield dial


def wait_for_load(server, running, queued):
    wait_for(lambda: (metric(server, "running_statements"), metric(server, "queued_statements")), (running, queued))


def test_a_full_queue_refuses_large_statements_and_no_small_one(server, dial, connection):
    running, queued = dial(), dial()
    running.send(query(ENDLESS))
    wait_for_load(server, running=1, queued=0)
    queued.send(query(LARGE))
    wait_for_load(server, running=1, queued=1)

    with pytest.raises(psycopg.errors.InsufficientResources, match=r"1 running \(--max-running\) and 1 waiting"):
        connection.execute(LARGE)
    connection.execute("SET application_name = 'small'")
    with connection.transaction():
        connection.execute("INSERT INTO t VALUES (2, 20)")
    assert connection.execute("SELECT v FROM t WHERE k = %s", [2]).fetchone() == (20,)

    running.close()
    assert queued.ask().rows == [[b"10"]]
    wait_for_load(server, running=0, queued=0)
    assert metric(server, "refused_statements_total") == 1


def test_a_statement_leaves_the_queue_when_it_times_out_or_its_client_goes(server, dial, connection):
    dial().send(query(ENDLESS))
    wait_for_load(server, running=1, queued=0)
    connection.execute("SET statement_timeout = '50ms'")
    with pytest.raises(psycopg.errors.QueryCanceled, match="statement timeout"):
        connection.execute(LARGE)
    queued = dial()
    queued.send(query(LARGE))
    wait_for_load(server, running=1, queued=1)
    queued.close()
    wait_for_load(server, running=1, queued=0)


def test_no_turn_is_held_while_a_client_is_waited_for(server, dial, connection):
    in_transaction, with_cursor, copying, not_reading = (dial() for _ in range(4))
    in_transaction.ask(query("BEGIN; UPDATE t SET v = 11"))
    with_cursor.ask(parse(ENDLESS_ROWS), bind(), execute(limit=1), FLUSH, until="s")
    copying.ask(query("COPY t FROM STDIN"), wire.message("d", b"2\t20\n"), until="G")
    not_reading.ask(query(ENDLESS_ROWS), until="D")

    assert connection.execute(LARGE).fetchone() == (10,)
    assert len(with_cursor.ask(execute(limit=5000), FLUSH, until="s").rows) == 5000
    assert copying.ask(wire.message("c")).tags == ["COPY 1"]
    assert in_transaction.ask(query("COMMIT")).tags == ["COMMIT"]


def test_a_statement_that_has_begun_is_not_refused(server, dial):
    with_cursor, running = dial(), dial()
    with_cursor.ask(parse(ENDLESS_ROWS), bind(), execute(limit=1), FLUSH, until="s")
    running.send(query(ENDLESS))
    wait_for_load(server, running=1, queued=0)
    dial().send(query(LARGE))
    wait_for_load(server, running=1, queued=1)
    with_cursor.send(execute(limit=5000), FLUSH)
    wait_for_load(server, running=1, queued=2)
    running.close()
    assert len(with_cursor.ask(until="s").rows) == 5000


def lowered_threads(server):
    """The name of each, by its id."""
    usual = os.getpriority(os.PRIO_PROCESS, server.process.pid)
    lowered = {}
    for task in Path(f"/proc/{server.process.pid}/task").iterdir():
        with contextlib.suppress(OSError):
            if os.getpriority(os.PRIO_PROCESS, int(task.name)) > usual:
                lowered[task.name] = (task / "comm").read_text().strip()
    return lowered


def test_large_statements_run_at_a_lower_priority(server, dial):
    dial().send(query(ENDLESS))
    wait_for_load(server, running=1, queued=0)
    lowered = lowered_threads(server).values()
    assert len(lowered) >= 2
    assert "io" not in lowered


def test_so_does_a_served_one_that_turns_out_to_be_large(server, dial):
    connection, waiting = server.connect(), dial()
    connection.execute("CREATE TABLE big AS SELECT range % 7 AS a FROM range(3000000)")
    scan = "SELECT a, count(*) FROM big GROUP BY a"
    assert "Served: yes" in str(connection.execute(f"EXPLAIN {scan}").fetchall())
    assert len(waiting.ask(query(scan)).rows) == 7
    dial().send(query(ENDLESS))
    wait_for_load(server, running=1, queued=0)
    before = lowered_threads(server)
    waiting.send(query(scan))
    wait_for_load(server, running=1, queued=1)
    assert [name for thread, name in lowered_threads(server).items() if thread not in before] == ["worker"]


@pytest.mark.parametrize("flag", ["--max-running", "--io-threads"])
def test_a_limit_of_nothing_is_a_wrong_call(fulmar, data, flag):
    assert flag in fulmar("serve", "--data", data, flag, 0, status=2).stderr
