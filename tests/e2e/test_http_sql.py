"""POST /v1/sql."""

import csv
import http.client
import io
import json
from decimal import Decimal

import pyarrow as pa
import pytest

from driver.reference import connect_duckdb
from driver.server import Server
from support.http import ARROW, Web

VALUES = [
    # In SQL, its type, and in JSON.
    ("true", "bool", True),
    ("-7::SMALLINT", "int2", -7),
    ("9223372036854775807", "int8", 2**63 - 1),
    ("1.5::FLOAT", "float4", Decimal("1.5")),
    ("'-inf'::DOUBLE", "float8", "-Infinity"),
    ("-0.05::DECIMAL(2,2)", "numeric", Decimal("-0.05")),
    ("12345678901234567890.123456789", "numeric", Decimal("12345678901234567890.123456789")),
    ("(10::HUGEINT << 100)", "numeric", 10 << 100),
    ("'é\"' || chr(10) || chr(0)", "text", 'é"\n\0'),
    (r"'\xff\x00'::BLOB", "bytea", r"\xff00"),
    ("DATE '2024-02-29'", "date", "2024-02-29"),
    ("TIME '12:00:00.5'", "time", "12:00:00.5"),
    ("TIMESTAMP '1969-12-31 23:59:59.25'", "timestamp", "1969-12-31 23:59:59.25"),
    ("TIMESTAMPTZ '2024-01-01 02:00:00+02'", "timestamptz", "2024-01-01 00:00:00+00"),
    ("INTERVAL '1 month 2 days 3 seconds'", "interval", "1 mon 2 days 00:00:03"),
    ("[1, NULL]", "int4[]", [1, None]),
    ("['a', NULL]", "text[]", ["a", None]),
    ("NULL::INT", "int4", None),
]
EVERY_TYPE = "SELECT " + ", ".join(f"{sql} AS c{index}" for index, (sql, _, _) in enumerate(VALUES))


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("data")) as server:
        yield server


@pytest.fixture
def web(shared_server):
    return Web(shared_server)


def test_json_keeps_every_type_exactly(web):
    assert json.loads(web.sql(EVERY_TYPE).body, parse_float=Decimal) == {
        "columns": [{"name": f"c{index}", "type": kind} for index, (_, kind, _) in enumerate(VALUES)],
        "rows": [[value for _, _, value in VALUES]],
        "command": "SELECT",
        "row_count": 1,
    }
    assert web.rows("SELECT {'a': [[1]], 'b': NULL}") == [[{"a": [[1]], "b": None}]]


def test_arrow_equals_duckdbs(web):
    for query in [EVERY_TYPE, EVERY_TYPE + " WHERE false", "SELECT i, [i::TEXT] AS l FROM range(100000) t(i)"]:
        table = pa.ipc.open_stream(web.sql(query, accept=ARROW).body).read_all()
        table.validate(full=True)
        right = connect_duckdb().sql(query).to_arrow_table()
        assert table.column_names == right.column_names
        assert table.to_pylist() == right.to_pylist()
    assert pa.ipc.open_stream(web.sql("SELECT $1 * 2 AS x", 1.25, accept=ARROW).body).read_all()["x"][0].as_py() == 2.5
    assert "cast it" in web.sql("SELECT 1::UHUGEINT << 127", accept=ARROW).error(400, "22003")


def test_csv_and_negotiation(web):
    query = """SELECT 'a,"b' AS "x,y", '' AS empty, NULL AS nothing, [1, 2] AS list"""
    answer = web.sql(query, accept="application/json;q=0.2, TEXT/CSV")
    assert answer.headers["Content-Type"] == "text/csv; charset=utf-8"
    assert answer.body == b'"x,y",empty,nothing,list\n"a,""b","",,"[1,2]"\n'
    assert web.sql("SELECT 1 AS a WHERE false", accept="text/*").body == b"a\n"
    assert web.sql("SELECT 1", accept="text/html, */*;q=0.8").json()["rows"] == [[1]]
    assert "text/csv" in web.sql("SELECT 1", accept="text/html, application/json;q=0").error(406)


def test_parameters_stay_values(web):
    text = "'); DROP TABLE t; --"
    assert web.rows("SELECT $1, $2, $3, $4, $5", text, 2**40, True, None, 1.5) == [[text, 2**40, True, None, 1.5]]
    assert web.rows("SELECT $1, $2, $3", [1, None, 2**40], ["a", "{b}"], {"k": [1]}) == [
        [[1, None, 2**40], ["a", "{b}"], {"k": [1]}]
    ]
    assert web.rows("SELECT DATE '2024-01-01' < ?, round(2.567, ?), 2 > ?", "2024-02-01", 1, 1.5) == [[True, 2.6, True]]
    digits = "0.12345678901234567890123"
    answer = web.request("POST", "/v1/sql", f'{{"sql": "SELECT $1", "params": [{digits}]}}')
    assert json.loads(answer.body, parse_float=Decimal)["rows"] == [[Decimal(digits)]]
    assert "$1" in web.sql("SELECT $1::INT", "one").error(400, "22P02")
    for query, params in [("SELECT $1, $2", [1]), ("SELECT $1", [])]:
        web.sql(query, *params).error(400, "42P02")


def test_a_script_is_one_transaction_and_leaves_no_state(web):
    web.rows("CREATE TABLE script (k INT); INSERT INTO script VALUES ($1)", 1)
    web.sql("INSERT INTO script VALUES (2); SELECT error('no')").error(400)
    web.sql("BEGIN; INSERT INTO script VALUES (3)").error(400, "25001")
    assert web.sql("BEGIN; INSERT INTO script VALUES (4); COMMIT; -- done").json()["command"] == "COMMIT"
    assert web.sql("INSERT INTO script VALUES (5), (6)").json()["row_count"] == 2
    assert web.rows("INSERT INTO script VALUES (7) RETURNING k") == [[7]]
    assert web.rows("FROM script ORDER BY k") == [[1], [4], [5], [6], [7]]

    assert web.rows("SET TimeZone = 'Asia/Tokyo'; SHOW TimeZone") == [["Asia/Tokyo"]]
    assert web.rows("SHOW TimeZone") == [["UTC"]]
    web.rows("CREATE TEMP TABLE mine AS SELECT 1")
    web.sql("FROM mine").error(400, "42P01")


def test_errors_have_a_sqlstate_and_a_fitting_status(web):
    script = "SELECT 1; SELECT nothing"
    assert web.sql(script).json()["error"]["offset"] == script.index("nothing")
    web.sql("SELEC 1").error(400, "42601")
    web.sql(" -- nothing").error(400, "42601")
    web.sql("FROM read_csv('/etc/passwd')").error(403, "42501")
    web.sql("FROM read_arrow('/etc/passwd')").error(403, "42501")
    web.sql("COPY (SELECT 1) TO STDOUT").error(400, "0A000")
    web.sql("SET statement_timeout = 20; SELECT sum(hash(i)) FROM range(1000000000000000) t(i)").error(504, "57014")
    for body, words in [
        ("", "not valid JSON"),
        ("SELECT 1", "line 1, byte 1"),
        (b'{"sql": "\xff"}', "not valid JSON"),
        ("[]", "not a JSON object"),
        ("{}", 'no "sql"'),
        ('{"sql": 1}', '"sql" does not fit'),
        ('{"query": "SELECT 1"}', '"query" does not fit'),
        ('{"sql": "SELECT 1", "sql": "SELECT 2"}', "twice"),
        ('{"sql": "SELECT $1", "params": ' + "[" * 100_000 + "]" * 100_000 + "}", "nested more than 100"),
    ]:
        assert words in web.request("POST", "/v1/sql", body).error(400)
    web.request("POST", "/v1/sql", "SELECT 1", {"Content-Type": "text/plain"}).error(415)


def test_a_large_result_is_streamed(web):
    answer = web.sql("SELECT i, 'row ' || i FROM range(100000) t(i)", accept="text/csv")
    assert answer.headers["Transfer-Encoding"] == "chunked"
    assert list(csv.reader(io.StringIO(answer.body.decode())))[1:] == [[str(i), f"row {i}"] for i in range(100_000)]

    web.connection.request("POST", "/v1/sql", json.dumps({"sql": "FROM range(1000000000000000)"}))
    assert len(web.connection.getresponse().read(1_000_000)) == 1_000_000
    web.connection.close()


@pytest.mark.parametrize("accept", ["application/json", "text/csv", ARROW])
def test_an_error_after_the_first_bytes_is_unmistakable(web, accept):
    with pytest.raises(http.client.IncompleteRead) as broken:
        web.sql("SELECT CASE WHEN i < 3000000 THEN i ELSE error('late') END FROM range(4000000) t(i)", accept=accept)
    body = broken.value.partial
    assert "late" in json.loads(body.splitlines()[-1])["error"]["message"]
    if accept != "text/csv":
        with pytest.raises((ValueError, OSError)):
            pa.ipc.open_stream(body).read_all() if accept == ARROW else json.loads(body)
