"""The PostgreSQL protocol, message by message."""

import contextlib
import random
import struct

import pytest

from support import wire
from support.wire import FLUSH, SYNC, bind, close, describe, execute, extended, message, parse, query

INT4, TEXT, VARCHAR, NUMERIC = 23, 25, 1043, 1700


@pytest.fixture
def dial(server):
    with contextlib.ExitStack() as clients:
        yield lambda: clients.enter_context(contextlib.closing(wire.Client(server.port)))


@pytest.fixture
def client(dial):
    client = dial()
    assert client.ask(wire.startup(user="anyone", database="anything")).kinds.endswith("Z")
    return client


def test_encryption_is_declined_and_start_up_goes_on(dial):
    client = dial()
    for code in (80877104, 80877103):
        client.send(wire.packet(struct.pack("!i", code)))
        assert client.read(1) == b"N"
    replies = client.ask(wire.startup(user="ann", options="-c TimeZone=Asia/Tokyo --application-name=a\\ b"))
    reported = dict(body[:-1].decode().split("\0") for body in replies.bodies("S"))
    assert reported.items() >= {
        ("TimeZone", "Asia/Tokyo"),
        ("application_name", "a b"),
        ("session_authorization", "ann"),
        ("client_encoding", "UTF8"),
        ("server_encoding", "UTF8"),
        ("DateStyle", "ISO, MDY"),
        ("integer_datetimes", "on"),
        ("standard_conforming_strings", "on"),
    }


def test_a_newer_protocol_is_negotiated_down(dial):
    replies = dial().ask(wire.startup(wire.VERSION_3_0 + 9, user="a", **{"_pq_.future": "1"}))
    assert replies[0] == ("v", struct.pack("!ii", wire.VERSION_3_0 + 2, 1) + b"_pq_.future\0")
    assert len(replies.bodies("K")[0]) == 4 + 32


@pytest.mark.parametrize(
    ("sent", "state"),
    [
        (wire.startup(2 << 16, user="a"), "0A000"),
        (wire.startup(database="a"), "28000"),
        (wire.startup(user="a", client_encoding="LATIN1"), "0A000"),
        (wire.startup(user="a", nonsense="1"), "42704"),
        (wire.startup(user="a", options="-c threads=1"), "42501"),
        (wire.startup(user="a", options="-x"), "42601"),
        (wire.startup(user=b"\xff"), "22021"),
        (wire.packet(struct.pack("!i", wire.VERSION_3_0) + b"user"), "08P01"),
        (struct.pack("!i", 3), "08P01"),
        (b"GET / HTTP/1.1\r\n\r\n", "08P01"),
    ],
)
def test_a_bad_start_up_ends_the_connection(dial, sent, state):
    error = dial().ask(sent).error
    assert (error["S"], error["C"]) == ("FATAL", state)


@pytest.mark.parametrize(
    ("sent", "state"),
    [(message("?"), "08P01"), (b"Q\0\0\0\3", "08P01"), (b"Q" + struct.pack("!i", (64 << 20) + 1), "54000")],
)
def test_a_bad_frame_ends_the_connection(client, sent, state):
    replies = client.ask(sent)
    assert (replies.kinds, replies.error["S"], replies.error["C"]) == ("E", "FATAL", state)


@pytest.mark.parametrize(
    ("sent", "state"),
    [
        (message("P", b"no terminator"), "08P01"),
        (message("P", b"\0SELECT 1\0\0\5"), "08P01"),
        (message("D", b"X\0"), "08P01"),
        (parse("SELECT 1; SELECT 2"), "42601"),
        (parse(b"SELECT '\xff'"), "22021"),
        (parse("SELECT $70000"), "42P02"),
        (parse("SELECT 1", "a") + parse("SELECT 2", "a"), "42P05"),
        (bind(statement="missing"), "26000"),
        (execute("missing"), "34000"),
        (parse("SELECT 1") + bind(portal="p") + bind(portal="p"), "42P03"),
        (parse("SELECT $1") + bind(), "08P01"),
        (parse("SELECT $1") + bind([b"1"], formats=[0, 0]), "08P01"),
        (parse("SELECT $1") + bind([b"1"], formats=[7]), "22023"),
        (parse("SELECT $1") + bind([b"\xff"]) + execute(), "22021"),
        (parse("SELECT 1") + bind(result_formats=[0, 1]) + execute(), "08P01"),
        (parse("SELECT $1::INT") + bind([b"1.5"]), "22P02"),
        (parse("SELECT $1::INT") + bind([b"3000000000"]), "22003"),
        (parse("SELECT $1::INT") + bind([b"\0\1"], formats=[1]), "22P03"),
        (parse("SELECT $1::INT[]") + bind([b"{" * 100000]), "54000"),
        (parse("SELECT $1::INT[]") + bind([struct.pack("!5i", 1, 0, INT4, 2**31 - 1, 1)], formats=[1]), "22P03"),
        (parse("SELECT $1", types=[NUMERIC]) + bind([struct.pack("!5h", 1, 32767, 0, 0, 1)], formats=[1]), "22003"),
        (parse("SELECT $1::DATE") + bind([struct.pack("!i", 2**31 - 2)], formats=[1]), "22008"),
        (parse("SELECT $1", types=[600]) + bind([bytes(16)], formats=[1]), "0A000"),
        (extended("SET application_name = 'a'") + execute(), "55000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_gives_an_error_and_the_session_goes_on(client, sent, state):
    replies = client.ask(sent, extended("SELECT 'skipped'"), SYNC)
    assert (replies.kinds[-2:], replies.error["C"]) == ("EZ", state)
    assert client.ask(query("SELECT 1")).rows == [[b"1"]]


def test_damaged_messages_never_stop_the_server(dial, client):
    array = struct.pack("!5i", 1, 0, NUMERIC, 1, 1) + struct.pack("!i5h", 10, 1, 0, 0, 0, 7)
    messages = [
        parse("SELECT $1, $2::INT[], $3::TIMETZ", "s", [1231]),
        bind([array, b'{1,"2",NULL}', bytes(12)], "s", "p", [1, 0, 1], [1]),
        describe("P", "p"),
        execute("p", 1),
        close("S", "s"),
    ]
    assert client.ask(*messages, SYNC).kinds == "12TDs3Z"
    generator = random.Random(1)
    for _ in range(1000):
        victim = generator.randrange(len(messages))
        body = bytearray(messages[victim][5:])
        for _ in range(generator.randint(1, 3)):
            body[generator.randrange(len(body))] = generator.choice([0, 1, 127, 128, 255, generator.randrange(256)])
        damaged = message(chr(messages[victim][0]), bytes(body[: generator.choice([None, None, len(body) // 2])]))
        replies = client.ask(close("S", "s"), *messages[:victim], damaged, *messages[victim + 1 :], SYNC)
        assert replies.kinds.endswith("Z")
        assert "E" not in replies.kinds or not replies.error["C"].startswith("XX"), damaged


def test_messages_may_arrive_a_byte_at_a_time(client):
    for byte in extended("SELECT 42"):
        client.send(bytes([byte]))
    assert client.ask(SYNC).rows == [[b"42"]]


def test_empty_queries(client):
    assert client.ask(query(" ; -- nothing")).kinds == "IZ"
    assert client.ask(parse(""), describe("S"), bind(), describe("P"), execute(), SYNC).kinds == "1tn2nIZ"


def test_a_portal_is_suspended_at_its_row_limit(client):
    replies = client.ask(parse("FROM range(5000)"), bind(), execute(limit=3000), FLUSH, until="s")
    rows = replies.rows
    replies = client.ask(execute(limit=3000), execute(), SYNC)
    assert [int(value) for (value,) in rows + replies.rows] == list(range(5000))
    assert replies.tags == ["SELECT 2000", "SELECT 0"]


def test_a_suspended_portal_computes_only_what_is_fetched(client):
    replies = client.ask(parse("FROM range(1000000000000000)"), bind(), execute(limit=2), SYNC)
    assert (replies.kinds, replies.rows) == ("12DDsZ", [[b"0"], [b"1"]])
    assert client.ask(execute(), SYNC).error["C"] == "34000"


def test_portals_interleave_in_a_transaction_and_end_with_it(client):
    client.ask(query("BEGIN"))
    client.ask(parse("FROM range($1::INT, 100000)", "s"), bind([b"0"], "s", "a"), bind([b"50"], "s", "b"), SYNC)
    for step in range(3):
        replies = client.ask(execute("a", 1), execute("b", 1), extended("SELECT -1"), SYNC)
        assert [int(value) for (value,) in replies.rows] == [step, 50 + step, -1]
    assert len(client.ask(execute("a"), SYNC).rows) == 100000 - 3
    assert client.ask(extended("COMMIT"), execute("b"), SYNC).error["C"] == "34000"


def test_describing_an_insert_inserts_nothing(client):
    client.ask(query("CREATE TABLE t (x INT)"))
    replies = client.ask(parse("INSERT INTO t VALUES ($1)"), describe("S"), bind([b"1"]), describe("P"), SYNC)
    assert replies.kinds == "1tn2nZ"
    assert client.ask(query("SELECT count(*) FROM t")).rows == [[b"0"]]


def test_a_pipeline_skips_to_sync_after_an_error_and_rolls_back(client):
    client.ask(query("CREATE TABLE t (x INT)"))
    insert = extended("INSERT INTO t VALUES (1)")
    assert client.ask(insert, extended("SELECT error('no')"), insert, SYNC).kinds == "12C12EZ"
    assert client.ask(insert, extended("SELECT count(*) FROM t"), SYNC).rows == [[b"1"]]


def test_a_prepared_statement_gives_equal_rows_in_text_and_then_in_binary(client):
    client.ask(parse("SELECT $1 + 1, $2 || 'b'", "s", [INT4, VARCHAR]), SYNC)
    assert client.ask(describe("S", "s"), SYNC).bodies("t") == [wire.counted("i", [INT4, VARCHAR])]
    for run in range(10):
        binary = run >= 5
        replies = client.ask(bind([b"41", b"a"], "s", result_formats=[int(binary)]), execute(), SYNC)
        assert replies.rows == [[struct.pack("!i", 42) if binary else b"42", b"ab"]]


@pytest.mark.parametrize(
    ("sql", "types"),
    [
        ("SELECT $1", [TEXT]),
        ("SELECT $2::DATE", [TEXT, 1082]),
        ("INSERT INTO t VALUES ($1, $2, $3, $4)", [INT4, NUMERIC, TEXT, 1114]),
        ("UPDATE t SET i = i + $1 WHERE s = $2", [INT4, TEXT]),
        ("SELECT d * $1, length($2) FROM t WHERE i > $3 LIMIT $4", [NUMERIC, TEXT, INT4, 20]),
        ("SELECT $1 * ($2 + i) FROM t", [INT4, INT4]),
        ("FROM t WHERE ts > now() - $1", [1186]),
        ("FROM t WHERE s = ANY($1) AND i = ANY($2)", [1009, 1231]),
    ],
)
def test_parameter_types_are_inferred(client, sql, types):
    client.ask(query("CREATE TEMP TABLE t (i INT, d DECIMAL(10, 2), s TEXT, ts TIMESTAMP)"))
    assert client.ask(parse(sql), describe("S"), SYNC).bodies("t") == [wire.counted("i", types)]


def test_an_error_position_counts_characters_from_the_start_of_the_query(client):
    sql = "SELECT 'é€'; SELECT nothing_here"
    assert client.ask(query(sql)).error["P"] == str(sql.index("nothing_here") + 1)
    sql = "SELECT 'é€'; SELECT 1 1"
    replies = client.ask(query(sql))
    assert (replies.kinds, replies.error["P"]) == ("EZ", str(len(sql)))


def test_a_cancel_request_needs_the_secret(dial):
    client = dial()
    (key,) = client.ask(wire.startup(user="a")).bodies("K")

    def cancel(key):
        assert dial().ask(wire.packet(struct.pack("!i", 80877102) + key)) == []

    cancel(key)  # Nothing is running, so this is forgotten.
    client.ask(query("FROM range(1000000)"), until="D")
    cancel(key[:-1] + bytes([key[-1] ^ 1]))
    client.ask(parse("FROM range(1000000000000000)"), bind(), execute(), SYNC, until="C")
    client.ask(until="Z")
    client.ask(until="D")
    cancel(key)
    assert client.ask().error["C"] == "57014"


def test_copy_in_through_the_extended_protocol(client):
    client.ask(query("CREATE TABLE t (x INT, s TEXT)"))
    start = extended("COPY t FROM STDIN") + SYNC
    assert client.ask(start, until="G").kinds == "12G"
    pieces = [message("d", bytes([byte])) for byte in b"1\ta\\\nb\n2\t\\N"]
    assert client.ask(*pieces, message("c"), SYNC).tags == ["COPY 2"]

    client.ask(start, message("d", b"3\tc\n"), until="G")
    assert client.ask(message("f", b"changed my mind\0"), SYNC).error["C"] == "57014"
    client.ask(query("COPY t FROM STDIN"), message("d", b"4\td\n"), until="G")
    assert client.ask(query("SELECT 1")).error["C"] == "08P01"
    assert client.ask(query("FROM t ORDER BY x")).rows == [[b"1", b"a\nb"], [b"2", None]]
