"""POST /v1/tables/NAME/rows."""

import gzip
import json
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal
from functools import partial
from urllib.parse import quote

import pyarrow as pa
import pytest

from driver.server import Server
from support.http import ARROW, JSON_LINES, Web, send_raw
from support.waiting import wait_until

CREATE = "CREATE OR REPLACE TABLE t (id INT NOT NULL, day DATE, price DECIMAL(20,2), note TEXT DEFAULT 'none')"
ROWS = [[1, "2024-03-25", 1234.5, "a;b"], [2, "2024-04-01", None, "é"]]
RECORDS = [dict(zip(["id", "day", "price", "note"], row, strict=True)) for row in ROWS]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
CSV = "id,day,price,note\n1,2024-03-25,1234.5,a;b\n2,2024-04-01,,é\n"


def as_arrow(new_writer=pa.ipc.new_stream, **columns):
    table = pa.table(columns)
    sink = pa.BufferOutputStream()
    with new_writer(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


TYPED = {"note": ["a;b", "é"], "ID": [1, 2], "day": [date(2024, 3, 25), date(2024, 4, 1)]}
TYPED["price"] = [Decimal("1234.5"), None]


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("data")) as server:
        yield server


@pytest.fixture
def web(shared_server):
    web = Web(shared_server)
    web.rows(CREATE)
    return web


def count(web):
    return web.rows("SELECT count(*) FROM t")[0][0]


SPELLINGS = {
    "lines": (JSON_LINES, "", LINES),
    "lines from Windows": (
        "application/jsonl",
        "",
        "\ufeff\r\n" + LINES.replace('"id"', '"ID"').replace("\n", "\r\n\r\n"),
    ),
    "array": ("application/json; charset=utf-8", "", json.dumps(RECORDS)),
    "indented objects": ("application/json", "", "".join(json.dumps(record, indent=2) for record in RECORDS)),
    "csv": ("text/csv", "", CSV),
    "spreadsheet": (
        'text/csv; charset="Windows-1252"',
        "",
        'Prices\r\n\r\nID;Day;Price;Note\r\n1;25.03.2024;1.234,50;"a;b"\r\n;;;\r\n2;01.04.2024;;é\r\n'.encode("cp1252"),
    ),
    "no header": ("text/csv", "?no-header&delimiter=%7C&null=n/a", "1|2024-03-25|1234.5|a;b\n2|2024-04-01|n/a|é\n"),
    "select": ("text/csv", "?select=*+EXCLUDE+(x)", "x," + CSV.replace("\n1", "\n0,1").replace("\n2", "\n0,2")),
    "tsv": ("text/tab-separated-values", "", CSV.replace(",", "\t")),
    "arrow stream": (ARROW, "", as_arrow(**TYPED)),
    "arrow file": ("application/vnd.apache.arrow.file", "", as_arrow(pa.ipc.new_file, **TYPED)),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_gives_the_same_rows(web, name):
    kind, query, body = SPELLINGS[name]
    answer = web.post("t", body, kind, query)
    assert answer.json().get("row_count") == 2, answer.body
    assert ("notes" in answer.json()) == (name == "spreadsheet")
    assert web.rows("FROM t ORDER BY id") == ROWS


def test_compressed_and_chunked_bodies(web):
    packed = gzip.compress(CSV.encode())
    assert web.post("t", iter([packed[:9], packed[9:]]), "text/csv", Content_Encoding="gzip").status == 200
    assert web.post("t", pa.compress(LINES.encode(), "zstd", asbytes=True), Content_Encoding="zstd").status == 200
    for damaged in [packed[:-4], packed[:-8] + b"\0\0\0\0" + packed[-4:], CSV]:
        assert "decompressed" in web.post("t", damaged, "text/csv", Content_Encoding="gzip").error(400)
    web.post("t", packed, Content_Encoding="br").error(415)
    assert count(web) == 4


def test_defaults_digits_names_and_nothing(web):
    assert web.post("t", '{"id": 1, "price": 123456789012345678.91}\n{"id": 2, "note": null}').status == 200
    assert web.rows("SELECT price::TEXT, note FROM t ORDER BY id") == [["123456789012345678.91", "none"], [None, None]]
    assert [web.post("t", body).json() for body in ["", "\n", " [ ] "]] == [{"row_count": 0}] * 3

    name = '"my shop"."a/b.c\'; --"'
    web.rows(f'CREATE SCHEMA "my shop"; CREATE TABLE {name} (k INT); CREATE VIEW v AS SELECT 1 AS k')
    for kind, body in [(JSON_LINES, '{"k": 1}'), ("text/csv", "k\n2\n")]:
        assert web.post(quote(name, safe=""), body, kind).status == 200
        assert "missing" in web.post("missing", body, kind).error(404, "42P01")
        web.post("v", body, kind).error(400, "42809")
    assert web.rows(f"SELECT sum(k) FROM {name}") == [[3]]


def test_nested_values_partitions_and_keys(web):
    web.rows("""
        CREATE TABLE parts (day DATE, k TEXT, tags INT[] DEFAULT [0], place STRUCT(x INT), PRIMARY KEY (day, k))
        PARTITIONED BY (day)
    """)
    records = [
        {"day": "2024-01-01", "k": "a", "tags": [9]},
        {"day": "2024-01-02", "k": "a", "place": {"x": 2}},
        {"day": "2024-01-01", "k": "a", "tags": [1, None]},
    ]
    assert web.post("parts", json.dumps(records)).json() == {"row_count": 3}
    assert "line 1" in web.post("parts", '{"day": "2024-01-01"}').error(400, "23502")
    for script in ["", "CALL flush('parts');"]:
        assert web.rows(script + "FROM parts ORDER BY day") == [
            ["2024-01-01", "a", [1, None], None],
            ["2024-01-02", "a", [0], {"x": 2}],
        ]


def test_a_bad_body_names_its_place_and_stores_nothing(web, shared_server):
    for kind, body, words in [
        (JSON_LINES, LINES + '\n{"id": "x"}', ["line 4", '"id"']),
        (JSON_LINES, LINES + '{"id": 1.5}', ["line 3", '"id"']),
        (JSON_LINES, LINES + '{"day": "2024-01-01"}', ["line 3", '"id"', "NULL"]),
        (JSON_LINES, LINES + '{"id": 3, "colour": 1}', ["line 3", "colour"]),
        (JSON_LINES, LINES + '{"id": 3 "note": 1}', ["line 3, byte 10", "not valid JSON"]),
        (JSON_LINES, LINES + '{"id": 3', ["line 3", "not valid JSON"]),
        (JSON_LINES, LINES + "7", ["line 3", "object"]),
        (JSON_LINES, '{"id": 1, "note": ' + "[" * 100 + "]" * 100 + "}", ["nested more than 100"]),
        ("application/json", '[{"id": 1}, {"id": 2, "day": "soon"}]', ["record 2", '"day"']),
        ("application/json", '[{"id": 1}, {"id": 2}', ["not closed"]),
        ("application/json", '[{"id": 1} {"id": 2}]', ["comma"]),
        ("application/json", '[{"id": 1}] {"id": 2}', ["follows"]),
        ("text/csv", CSV + "3,soon,1,x\n", ["line 4", '"day"']),
        ("text/csv", CSV + "3,2024-01-01\n", ["line 4", '"price"']),
        ("text/csv", "id,colour\n1,red\n", ["colour"]),
        ("text/csv", "", ["empty"]),
        (ARROW, as_arrow(id=[1, 2**40]), ["row 2", '"id"']),
        (ARROW, as_arrow(**TYPED)[:-30], []),
        (ARROW, CSV, ["the body"]),
    ]:
        message = web.post("t", body, kind).error(400)
        assert all(word in message for word in words), message
    web.post("t", LINES, "text/plain").error(415)
    assert "skip=many" in web.post("t", CSV, "text/csv", "?skip=many").error(400)
    for reader in ["read_csv", "read_arrow"]:
        web.post("t", CSV, "text/csv", "?select=" + quote(f"SELECT * FROM {reader}('/etc/passwd')")).error(403)

    head = f"POST /v1/tables/t/rows HTTP/1.1\r\nContent-Type: {JSON_LINES}\r\nContent-Length: 1000\r\n\r\n"
    send_raw(shared_server, (head + LINES).encode()).close()
    wait_until(lambda: not list((shared_server.data / "spill").glob("fulmar-load-*")))
    assert count(web) == 0


@pytest.mark.parametrize("new_writer", [pa.ipc.new_stream, pa.ipc.new_file])
def test_a_compressed_arrow_buffer_may_not_unpack_to_any_size(web, new_writer):
    rows = 12_345
    body = as_arrow(partial(new_writer, options=pa.ipc.IpcWriteOptions(compression="zstd")), id=[7] * rows)
    true_size, false_size = struct.pack("<q", 8 * rows), struct.pack("<q", 3 << 30)
    assert body.count(true_size) == 1
    assert "cap exceeded" in web.post("t", body.replace(true_size, false_size), ARROW).error(400)
    assert count(web) == 0
    web.post("t", body, ARROW)
    assert count(web) == rows


def test_a_large_body_is_all_or_nothing(web):
    lines = "".join(f'{{"id": {index}, "note": "{"x" * 60}"}}\n' for index in range(120_000))
    assert "line 120001" in web.post("t", lines + '{"id": null}').error(400, "23502")
    assert "longer than 8 MiB" in web.post("t", LINES + json.dumps({"id": 1, "note": "x" * 9_000_000})).error(400)
    assert count(web) == 0
    assert web.post("t", lines).json() == {"row_count": 120_000}
    assert web.rows("SELECT count(*), sum(id) FROM t") == [[120_000, sum(range(120_000))]]


@pytest.mark.parametrize(("kind", "body"), [(JSON_LINES, LINES), ("text/csv", CSV)], ids=["json", "csv"])
def test_rows_sent_twice_are_stored_twice_unless_they_have_one_key(web, kind, body):
    web.post("t", body, kind), web.post("t", body, kind)
    assert count(web) == 4

    web.post("t", body + "oops", kind, Idempotency_Key="k").error(400)
    first, again = (web.post("t", body, kind, Idempotency_Key="k") for _ in range(2))
    assert (first.status, first.body) == (again.status, again.body) == (200, b'{"row_count":2}\n')
    assert (first.headers["Idempotent-Replayed"], again.headers["Idempotent-Replayed"]) == (None, "true")
    web.post("t", body.replace("1234", "4321"), kind, Idempotency_Key="k").error(422)
    web.post("t", body, kind, Idempotency_Key="k" * 256).error(400)
    assert count(web) == 6

    web.rows(CREATE)
    web.post("t", body, kind, Idempotency_Key="k")
    assert count(web) == 2


@pytest.mark.parametrize("form", ['{{"id": {}, "views": 1}}', "id,views\n{},1\n"], ids=["json", "csv"])
def test_racing_retries_count_once(web, shared_server, form):
    web.rows("CREATE OR REPLACE TABLE counters (id INT PRIMARY KEY, views BIGINT) WITH (merge = 'sum(views)')")
    kind = JSON_LINES if form.startswith("{") else "text/csv"
    clients, keys = 4, 10
    together = threading.Barrier(clients, timeout=60)

    def send(_):
        own = Web(shared_server)
        answers = []
        for key in range(keys):
            together.wait()
            answers.append(own.post("counters", form.format(key % 2), kind, Idempotency_Key=str(key)))
        return answers

    with ThreadPoolExecutor(clients) as pool:
        answers = [answer for each in pool.map(send, range(clients)) for answer in each]
    assert {answer.body for answer in answers} == {b'{"row_count":1}\n'}
    assert sum("Idempotent-Replayed" not in answer.headers for answer in answers) == keys
    assert web.rows("FROM counters ORDER BY id") == [[0, keys // 2], [1, keys // 2]]


def test_keys_outlast_a_kill_a_flush_and_a_compaction(server):
    Web(server).rows(CREATE)
    for done, step in enumerate(["SELECT 1", "CALL flush('t')", "CALL compact('t')"], start=1):
        web = Web(server)
        web.post("t", LINES, Idempotency_Key=step)
        web.rows(step)
        server.kill()
        server.start()
        web = Web(server)
        for key in {"SELECT 1", step}:
            assert web.post("t", LINES, Idempotency_Key=key).headers["Idempotent-Replayed"] == "true"
        assert count(web) == 2 * done
