"""Served statements keep to the protocol and to the rules of transactions, alone and mixed with others."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

from support import wire
from support.serving import metric
from support.wire import FLUSH, SYNC, bind, describe, execute, extended, parse, query

LOOKUP = "SELECT v FROM t WHERE k = $1"
INSERT = "INSERT INTO t VALUES ($1, $2)"


def unnamed(sql, *values):
    return parse(sql) + bind([str(value).encode() for value in values]) + describe("P") + execute()


@pytest.fixture
def client(server, connection):
    """One that has planned the lookup and the insert, in each protocol, for a table with the rows (0, 0) to (9, 90)."""
    connection.execute(
        "CREATE TABLE t (k INT PRIMARY KEY, v INT); INSERT INTO t SELECT range, range * 10 FROM range(10)"
    )
    with contextlib.closing(wire.Client(server.port)) as client:
        client.ask(wire.startup(user="a"))
        for request in (unnamed(LOOKUP, 0), unnamed(INSERT, 0, 0), extended("SELECT v FROM t WHERE k = 0")):
            client.ask(request, SYNC)
        client.ask(query("INSERT INTO t VALUES (0, 0)"))
        yield client


@pytest.fixture
def general(server):
    return lambda: metric(server, 'statements_total{path="general"}')


def stored(connection, key):
    return [v for (v,) in connection.execute("SELECT v FROM t WHERE k = %s", [key])]


def test_every_protocol_is_served(client, general):
    before = general()
    assert client.ask(query("INSERT INTO t VALUES (20, 1)")).kinds == "CZ"
    assert client.ask(unnamed(INSERT, 21, 2), SYNC).kinds == "12nCZ"
    assert client.ask(extended("INSERT INTO t VALUES (22, 3)"), SYNC).tags == ["INSERT 0 1"]
    for replies, kinds, value in [
        (client.ask(query("SELECT v FROM t WHERE k = 20")), "TDCZ", b"1"),
        (client.ask(unnamed(LOOKUP, 21), SYNC), "12TDCZ", b"2"),
        (client.ask(unnamed("SELECT v FROM t WHERE k = 22"), SYNC), "12TDCZ", b"3"),
        (client.ask(parse(LOOKUP, "s"), describe("S", "s"), bind([b"1"], "s"), execute(), SYNC), "1tT2DCZ", b"10"),
        (client.ask(bind([b"\0\0\0\2"], "s", formats=[1], result_formats=[1]), execute(), SYNC), "2DCZ", b"\0\0\0\x14"),
    ]:
        assert (replies.kinds, replies.rows, replies.tags) == (kinds, [[value]], ["SELECT 1"])
    assert general() == before


@pytest.mark.parametrize("sql", ["/* a */ SELECT v FROM t WHERE k = {} ; ", "INSERT INTO t VALUES ({}, 0); "])
def test_served_statements_wake_no_worker(server, client, sql):
    def wakings():
        total = 0
        for task in Path(f"/proc/{server.process.pid}/task").iterdir():
            with contextlib.suppress(OSError):
                if (status := (task / "status").read_text()).startswith("Name:\tworker"):
                    total += int(status.split("\nvoluntary_ctxt_switches:")[1].split()[0])
        return total

    before = wakings()
    for key in range(100):
        for request in (
            query("BEGIN"),
            query(sql.format(key)),
            query("commit;"),
            query(sql.format(key)),
            extended(sql.format(key)) + SYNC,
            unnamed(sql.format("$1"), key) + SYNC,
        ):
            assert client.ask(request).kinds.endswith("CZ")
    assert wakings() < before + 50


def test_a_long_pipeline_is_answered_in_order(client):
    keys = [n * 7 % 10 for n in range(20_000)]
    requests = [
        query("SELECT 'general' FROM range(1)") if n == 500 else unnamed(LOOKUP, k) + SYNC for n, k in enumerate(keys)
    ]
    with ThreadPoolExecutor() as pool:
        pool.submit(client.send, *requests)
        rows = [row for _ in keys for row in client.read_replies().rows]
    assert rows == [[b"general" if n == 500 else b"%d" % (k * 10)] for n, k in enumerate(keys)]


def test_a_served_portal_can_be_suspended(client):
    for _ in range(3):
        start = parse("SELECT k FROM t WHERE k < $1 ORDER BY k") + bind([b"3"], portal="p") + execute("p", 2)
        replies = client.ask(start, unnamed(LOOKUP, 5), execute("p", 2), SYNC)
        assert (replies.kinds, replies.rows) == ("12DDs12TDCDCZ", [[b"0"], [b"1"], [b"50"], [b"2"]])


def test_statements_before_a_sync_share_a_transaction(client, connection):
    assert client.ask(unnamed(INSERT, 20, 1), FLUSH, until="C").tags == ["INSERT 0 1"]
    assert stored(connection, 20) == []
    assert client.ask(unnamed(LOOKUP, 20), unnamed(INSERT, 21, 2), SYNC).rows == [[b"1"]]
    assert stored(connection, 20) + stored(connection, 21) == [1, 2]

    for failing in (
        unnamed(INSERT, 31, "x"),
        extended("SELECT error('no')"),
        extended("INSERT INTO t VALUES (NULL, 1)"),
    ):
        replies = client.ask(unnamed(INSERT, 30, 1), failing, unnamed(INSERT, 32, 1), SYNC)
        assert (replies.tags, replies.kinds[-2:]) == (["INSERT 0 1"], "EZ")
    assert connection.execute("SELECT max(k) FROM t").fetchone() == (21,)


@pytest.mark.parametrize("sql", [LOOKUP, "SELECT v FROM t, range(1) WHERE k = $1"])
def test_a_statement_sees_what_was_committed_after_it_was_described(client, connection, sql):
    client.ask(parse(sql), bind([b"20"]), describe("P"), FLUSH, until="T")
    connection.execute("INSERT INTO t VALUES (20, 1)")
    assert client.ask(execute(), SYNC).rows == [[b"1"]]


def test_a_long_transaction_of_served_inserts_commits_or_rolls_back_whole(client, connection):
    connection.execute("CREATE TABLE wide (s TEXT)")
    inserts = [unnamed("INSERT INTO wide VALUES ($1)", "x" * 50_000)] * 60
    client.ask(inserts[0], SYNC)
    assert client.ask(*inserts, extended("SELECT error('no')"), SYNC).kinds.endswith("EZ")
    assert len(client.ask(*inserts, SYNC).tags) == 60
    assert connection.execute("SELECT count(*) FROM wide").fetchone() == (61,)


@pytest.mark.parametrize("ending", ["COMMIT", "ROLLBACK"])
def test_a_transaction_keeps_its_snapshot_across_the_paths(client, connection, ending):
    client.ask(query("BEGIN"))
    assert client.ask(unnamed(LOOKUP, 1), SYNC).rows == [[b"10"]]
    connection.execute("INSERT INTO t VALUES (1, -1)")
    assert client.ask(unnamed(LOOKUP, 1), SYNC).rows == [[b"10"]]
    assert client.ask(unnamed(INSERT, 20, 1000), SYNC).bodies("Z") == [b"T"]
    assert client.ask(query("SELECT sum(v) FROM t, range(1)")).rows == [[b"1450"]]
    assert stored(connection, 20) == []
    assert client.ask(query(ending)).tags == [ending]
    assert stored(connection, 20) == ([1000] if ending == "COMMIT" else [])


@pytest.mark.parametrize("send", [query, lambda sql: extended(sql) + SYNC])
def test_a_transaction_of_served_statements_alone(client, connection, send):
    for key, ending in [(20, "ROLLBACK"), (21, "COMMIT")]:
        for sql in ("BEGIN", f"INSERT INTO t VALUES ({key}, 1)"):
            assert client.ask(send(sql)).bodies("Z") == [b"T"]
        assert stored(connection, key) == []
        replies = client.ask(send(ending))
        assert (replies.tags, replies.bodies("Z")) == ([ending], [b"I"])
    assert stored(connection, 20) + stored(connection, 21) == [1]


def test_a_served_read_then_write_loses_no_update(client, connection):
    client.ask(query("BEGIN"))
    client.ask(unnamed(LOOKUP, 1), unnamed(INSERT, 1, 11), SYNC)
    connection.execute("INSERT INTO t VALUES (1, 20)")
    assert client.ask(query("COMMIT")).error["C"] == "40001"
    assert stored(connection, 1) == [20]


def test_a_failed_transaction_serves_nothing(client):
    client.ask(query("BEGIN; SELECT error('no')"))
    for request in (query("SELECT v FROM t WHERE k = 1"), unnamed(LOOKUP, 1) + SYNC, unnamed(INSERT, 1, 1) + SYNC):
        assert client.ask(request).error["C"] == "25P02"


def test_a_cached_statement_is_described_anew_when_its_table_changes(client, connection):
    connection.execute("CREATE OR REPLACE TABLE t AS SELECT 'a' AS k, 'b' AS v")
    assert client.ask(unnamed(LOOKUP, "a"), SYNC).rows == [[b"b"]]


def test_a_commit_that_fails_is_the_only_answer_to_a_served_insert(connection):
    connection.execute("CREATE TABLE c (k INT PRIMARY KEY, n TINYINT) WITH (merge = 'sum(n)')")
    connection.execute("INSERT INTO c VALUES (1, 100)")
    with pytest.raises(psycopg.errors.NumericValueOutOfRange):
        connection.execute("INSERT INTO c VALUES (1, 100)")
    connection.execute("INSERT INTO c VALUES (1, 1)")
    assert connection.execute("FROM c").fetchall() == [(1, 101)]


@pytest.mark.parametrize("parameters", [None, [1]])
def test_a_lone_statement_that_loses_a_conflict_is_run_again(server, connection, parameters):
    connection.execute("CREATE TABLE t (k INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 0)")
    sql = f"UPDATE t SET v = v + {'%s' if parameters else 1} RETURNING v"

    def increment(own):
        return [own.execute(sql, parameters).fetchone()[0] for _ in range(15)]

    with ThreadPoolExecutor(6) as pool:
        values = [value for own in pool.map(increment, [server.connect() for _ in range(6)]) for value in own]
    assert sorted(values) == list(range(1, 91))


def test_the_tags_of_changes(connection):
    connection.execute("CREATE TABLE t (k INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 0), (2, 0), (3, 0)")
    for sql, tag in [
        ("UPDATE t SET v = 1 WHERE k < 3", "UPDATE 2"),
        ("UPDATE t SET v = 1 WHERE k > 3 RETURNING k", "UPDATE 0"),
        ("INSERT INTO t VALUES (1, 5), (4, 5) ON CONFLICT DO NOTHING", "INSERT 0 1"),
        ("INSERT INTO t VALUES (1, 5), (5, 5) ON CONFLICT (k) DO UPDATE SET v = excluded.v", "INSERT 0 2"),
        ("DELETE FROM t WHERE v = 5 RETURNING k", "DELETE 3"),
        ("TRUNCATE t", "TRUNCATE TABLE"),
    ]:
        assert connection.execute(sql).statusmessage == tag
