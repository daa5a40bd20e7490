"""The remote-write protocol, and the tables that it fills."""

import math
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.http import Web
from support.remote_write import HEADERS, PATH, STALE, field, pack, send, series, store, varint
from support.statements import rows

# Those of up{job="api"}, which data folders hold.
KNOWN_ID, KNOWN_CHECKSUM = 3890733274622541, -2117049104560128655
START = 1_700_000_000_000
SAMPLES = f"SELECT epoch_ms(ts) - {START}, value, increase, seconds FROM prometheus.samples ORDER BY series_id, ts"


@pytest.fixture
def web(server):
    return Web(server)


def at(*samples):
    return [(START + offset, value) for offset, value in samples]


def outcomes(web):
    metrics = web.metrics()
    return [
        metrics[f'fulmar_prometheus_samples_total{{outcome="{each}"}}'] for each in ("stored", "repeated", "refused")
    ]


def test_rises_span_requests_resets_gaps_and_restarts(server, web):
    store(web, series("c", *at((0, 5), (1000, 8))))
    store(web, series("c", *at((2000, STALE))))
    assert web.rows("SELECT value, finite_value FROM prometheus.latest") == [[None, 8]]
    server.kill()
    server.start()
    store(Web(server), series("c", *at((4500, 2), (3000, math.inf))), series("c", *at((5000, 2))))
    assert rows(server.connect(), SAMPLES) == [
        (0, 5, None, None),
        (1000, 8, 3, 1),
        (2000, None, None, None),
        (3000, math.inf, None, None),
        (4500, 2, 2, 3.5),
        (5000, 2, 0, 0.5),
    ]


def test_only_the_one_nan_is_a_stale_marker(web):
    store(web, series("g", *at((0, math.nan), (1, STALE))))
    query = "SELECT value::TEXT, stale, n FROM prometheus.samples ORDER BY ts"
    assert web.rows(query) == [["nan", False, 1], [None, True, 0]]


def test_a_retry_stores_nothing_twice(web, connection):
    first = series("c", *at((0, 1), (1, math.nan), (2, STALE), (3, 4)))
    store(web, first, first)
    store(web, first)
    connection.execute("CALL flush()")
    store(web, first, series("c", *at((4, 6))))
    assert rows(connection, "SELECT count(*), sum(increase) FROM prometheus.samples") == [(5, 5)]
    assert outcomes(web) == [5, 12, 0]


def test_racing_senders_create_the_tables_and_store_each_sample_once(server, connection):
    def send_all(_):
        web = Web(server)
        for step in range(10):
            store(web, *(series(f"m{number}", *at((step, step))) for number in range(20)))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(send_all, range(4)))
    query = "SELECT count(*), count(DISTINCT name), sum(increase) FROM prometheus.metrics"
    assert rows(connection, query) == [(200, 20, 180)]


def test_labels_in_any_order_and_empty_ones_name_one_series(web, connection):
    hostile = "'); DROP TABLE series; --\0é"
    store(web, series([("__name__", "m"), ("a", hostile), ("b", "2")], *at((0, 1))))
    store(web, series([("b", "2"), ("c", ""), ("a", hostile), ("__name__", "m")], *at((1, 1))))
    store(web, series([("__name__", "m"), ("a", hostile), ("B", "2")], *at((0, 1))), series([("a", "1")], *at((0, 1))))
    query = "SELECT name, labels::JSON, count(*) FROM prometheus.metrics GROUP BY ALL ORDER BY 3, 1"
    assert rows(connection, query) == [
        ("", {"a": "1"}, 1),
        ("m", {"B": "2", "a": hostile}, 1),
        ("m", {"a": hostile, "b": "2"}, 2),
    ]


def test_ids_never_change_and_one_that_is_taken_is_passed_over(web, connection):
    up = [("__name__", "up"), ("job", "api")]
    store(web, series(up, *at((0, 1))))
    assert rows(connection, "SELECT series_id, checksum FROM prometheus.series") == [(KNOWN_ID, KNOWN_CHECKSUM)]
    connection.execute("UPDATE prometheus.series SET name = 'other', checksum = 0")
    store(web, series(up, *at((0, 7))))
    store(web, series(up, *at((1, 8))))
    query = "SELECT name, min(series_id), list(value ORDER BY ts) FROM prometheus.metrics GROUP BY 1 ORDER BY 1"
    assert rows(connection, query) == [("other", KNOWN_ID, [1]), ("up", KNOWN_ID + 1, [7, 8])]


def test_invalid_samples_get_400_and_the_others_are_stored(web):
    store(web, series("old", *at((0, 1), (10, 2))))
    tomorrow = int(time.time() * 1000) + 86_400_000
    faults = [
        (series("old", *at((5, 1))), "old{} at 2023-11-14 22:13:20.005 UTC is out of order"),
        (series("old", *at((0, 9))), "out of order"),
        (series("old", *at((10, 9))), "out of order"),
        (series("m", (tomorrow, 1)), "over an hour from now"),
        (series("m", (2**63 - 1, 1)), "must be in milliseconds"),
        (series("m", (-1, 1)), "before 1970"),
        (series([], *at((0, 1))), "no labels"),
        (series([("a", "1"), ("a", "2")], *at((0, 1))), '{a="1",a="2"}, it has a label twice'),
        (series([("", "1")], *at((0, 1))), "no name"),
        (series([("a", b"\xff" * 1000)], *at((0, 1))), "not UTF-8"),
        (series([(f"l{number}", "1") for number in range(1001)], *at((0, 1))), "over 1000 labels"),
        (series("m", more=field(3, b"")), "exemplars are not supported"),
        (series("m", more=field(4, b"")), "native histograms are not supported"),
    ]
    for number, (fault, reason) in enumerate(faults):
        message = send(web, fault, series("good", *at((number, 1)))).error(400)
        assert message.startswith("refused 1 of 2 samples: ")
        assert reason in message
    query = "SELECT name, count(*) FROM prometheus.metrics GROUP BY 1 ORDER BY 1"
    assert web.rows(query) == [["good", len(faults)], ["old", 2]]
    assert outcomes(web) == [len(faults) + 2, 0, len(faults)]


def test_a_request_that_can_never_succeed_gets_a_4xx_and_stores_nothing(web):
    good = series("m", *at((0, 1)))
    second_version = {"Content-Type": "application/x-protobuf;proto=io.prometheus.write.v2.Request"}
    for query, body, headers, status, reason in [
        ("", pack(good), second_version, 415, "use remote write 1.0"),
        ("", pack(good), {"Content-Type": "application/json"}, 415, "application/json"),
        ("", pack(good), {"Content-Encoding": "zstd"}, 415, "use snappy"),
        ("", b"\xff\x06\x00\x00sNaPpY", {}, 400, "Snappy's block format"),
        ("", pack(good)[:-1], {}, 400, "Snappy's block format"),
        ("", pack(good, good[:-1]), {}, 400, "WriteRequest is malformed"),
        ("", pack(good, series("m", more=field(2, b"\x09\x00"))), {}, 400, "Sample is malformed"),
        ("", varint(2**25 + 1), {}, 413, "unpacks to over the limit of 33,554,432 bytes"),
        ("", pack(series("m", more=field(2, b"") * 500_001)), {}, 413, "over 500,000 samples"),
        ("?table=t", pack(good), {}, 400, "the one parameter is schema"),
        ("?schema=%FF", pack(good), {}, 400, "UTF8"),
        ("?schema=system", pack(good), {}, 400, "reserved"),
    ]:
        assert reason in web.request("POST", PATH + query, body, HEADERS | headers).error(status)
    assert web.rows("SELECT count(*) FROM system.tables") == [[0]]


def test_damaged_messages_are_stored_or_refused(web):
    message = series([("__name__", "m"), ("a", "b")], *at((0, 1), (1, 2))) * 2
    generator = random.Random(1)
    for _ in range(100):
        damaged = bytearray(message)
        damaged[generator.randrange(len(message))] = generator.randrange(256)
        assert send(web, damaged).status in (200, 400)


def test_metadata_and_unknown_fields_are_passed_over(web):
    unknown = b"\x48\x01" + b"\x55\0\0\0\0" + field(11, "x")
    store(web, field(3, b"\x08\x01"), unknown, series("m", *at((0, 1)), more=unknown), series("empty"))
    assert web.rows("SELECT name FROM prometheus.series") == [["m"]]


def test_a_schema_is_named_as_in_sql(web):
    store(web, series("m", *at((0, 1))), query="?schema=main")
    store(web, series("m", *at((1, 3))), query="?schema=PUBLIC")
    assert web.rows("SELECT sum(increase) FROM metrics") == [[2]]


def test_the_tables_are_ordinary_and_a_broken_one_makes_the_sender_wait(web, connection):
    query = "?schema=Eu%20%22West%22"
    schema = '"Eu ""West"""'
    assert web.request("POST", PATH + query).status == 200
    connection.execute(f"ALTER TABLE {schema}.stored_samples ADD COLUMN region TEXT DEFAULT 'eu'")
    connection.execute(f"ALTER TABLE {schema}.latest RENAME COLUMN ts TO seen")
    assert "must have a column ts" in send(web, series("m", *at((0, 1))), query=query).error(500)
    assert rows(connection, f"FROM {schema}.series") == []
    connection.execute(f"ALTER TABLE {schema}.latest RENAME COLUMN seen TO ts")
    store(web, series("m", *at((0, 1))), query=query)
    assert rows(connection, f"SELECT value, region FROM {schema}.stored_samples") == [(1, "eu")]
