"""The HTTP server itself: health, metrics, limits, connections and stopping."""

import gzip
import json
import subprocess

import pytest

from support.http import Web, read_answer, send_raw
from support.waiting import wait_until

ENDLESS = "SELECT count(*) FROM range(1000000000000000) t(i) WHERE hash(i) % 7 = 9"
RUNNING = "fulmar_running_statements"


def sql_request(sql, version="1.1"):
    body = json.dumps({"sql": sql})
    return f"POST /v1/sql HTTP/{version}\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()


def test_health_and_wrong_routes(server):
    web = Web(server)
    assert web.request("GET", "/healthz").body == b"ok\n"
    first_socket = web.connection.sock
    wait_until(lambda: web.request("GET", "/readyz?from=probe").status == 200)
    head = web.request("HEAD", "/healthz")
    assert (head.status, head.headers["Content-Length"], head.body) == (200, "3", b"")
    assert web.request("GET", "/v1/server").json()["postgres_port"] == server.port
    for path in ["/v1/nothing", "/v1/tables/rows", "/v1/tables//rows"]:
        assert path in web.request("POST", path).error(404)
    for method, path, allowed in [("GET", "/v1/sql", "POST"), ("DELETE", "/metrics", "GET, HEAD")]:
        answer = web.request(method, path)
        answer.error(405)
        assert answer.headers["Allow"] == allowed
    assert web.connection.sock is first_socket


def test_metrics_count_what_has_happened(server, connection):
    web = Web(server)
    connection.execute("CREATE TABLE t (k INT)")
    web.post("t", '{"k": 1}\n{"k": 2}')
    web.sql("SELEC")
    metrics = web.metrics()
    assert metrics["fulmar_http_rows_total"] == metrics["fulmar_logged_rows_total"] == 2
    assert metrics['fulmar_http_requests_total{route="/v1/sql",status="400"}'] == 1
    assert metrics['fulmar_http_request_seconds_count{route="/v1/tables/NAME/rows"}'] == 1
    assert metrics['fulmar_open_connections{protocol="http"}'] == 1
    assert metrics['fulmar_open_connections{protocol="postgresql"}'] == 1
    assert metrics['fulmar_statements_total{path="general"}'] >= 1
    connection.execute("CALL flush('t')")
    assert web.metrics()['fulmar_table_tablets{schema="public",table="t"}'] == 1
    assert "/metrics lacks" not in server.log


def test_web_pages_of_other_sites_are_refused(server):
    web = Web(server)

    def ask(**headers):
        return web.request("POST", "/v1/sql", '{"sql": "SELECT 1"}', headers)

    for origin in ["https://example.com", "null", "http://127.0.0.1:1"]:
        assert origin in ask(Origin=origin).error(403, "42501")
    for host in ["example.com", "127.0.0.1.example.com:8433", "localhost.example.com"]:
        assert host in ask(Host=host, Origin=f"http://{host}").error(403, "42501")
    assert ask(Origin=server.http_url).status == 200
    assert [ask(Host=host).status for host in ["LocalHost:1", "[::1]:8433", "127.0.0.2"]] == [200] * 3


def test_malformed_requests_are_refused_and_closed(server):
    post = b"POST /v1/sql HTTP/1.1\r\nHost: localhost\r\n"
    chunked = post + b"Transfer-Encoding: chunked\r\n\r\n"
    for request, status in [
        (b"\x16\x03\x01 hello\r\n\r\n", 400),
        (post + b"Content-Length: -1\r\n\r\n", 400),
        (post + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\nab", 400),
        (post + b"Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", 400),
        (post + b"Transfer-Encoding: gzip\r\n\r\n", 501),
        (post + b"Padding: " + b"x" * 20_000, 431),
        (chunked + b"zz\r\n", 400),
        (chunked + b"0\r\nTrailer: " + b"x" * 100_000, 431),
    ]:
        with send_raw(server, request) as client:
            read_answer(client).error(status)
            assert client.recv(1) == b""


def test_pipelined_requests_and_continue(server):
    with send_raw(server, sql_request("SELECT 41") + sql_request("SELECT 42", "1.0")) as client:
        answers = client.makefile("rb").read()
    assert answers.count(b"200 OK") == 2
    assert answers.index(b"[41]") < answers.index(b"[42]")

    head, body = sql_request("SELECT 7").split(b"\r\n\r\n")
    with send_raw(server, head + b"\r\nExpect: 100-continue\r\n\r\n") as client:
        assert client.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        client.sendall(body)
        assert read_answer(client).json()["rows"] == [[7]]


def test_limits_on_bodies_and_silence(start_server, data):
    server = start_server("--max-body", "1MB", "--http-timeout", 1)
    silent, stalled = send_raw(server, b""), send_raw(server, sql_request("SELECT 1")[:-3])
    head = b"POST /v1/tables/t/rows HTTP/1.1\r\nContent-Type: text/csv\r\nExpect: 100-continue\r\n"
    with send_raw(server, head + b"Content-Length: 1000001\r\n\r\n") as client:
        assert client.recv(100).startswith(b"HTTP/1.1 413 ")
    large = b" " * 1_000_001
    assert "1,000,000 bytes" in Web(server).post("t", iter([large])).error(413, "54000")
    Web(server).post("t", gzip.compress(large), Content_Encoding="gzip").error(413, "54000")
    with silent, stalled:
        read_answer(stalled).error(408)
        assert silent.recv(1) == b""
    assert not list((data / "spill").glob("fulmar-load-*"))


def test_a_full_server_says_so_and_recovers(start_server):
    server = start_server("--max-connections", 2)
    held = [Web(server), Web(server)]
    assert [web.rows("SELECT 1") for web in held] == [[[1]]] * 2
    refusal = Web(server).sql("SELECT 1")
    assert "--max-connections" in refusal.error(503, "53300")
    assert refusal.headers["Retry-After"] == "1"
    assert Web(server).request("GET", "/healthz").status == 200
    held[0].connection.close()
    wait_until(lambda: Web(server).sql("SELECT 1").status == 200)


def test_admission_applies_and_a_client_that_goes_cancels_its_query(start_server):
    server = start_server("--max-running", 1, "--max-queued", 0)
    web = Web(server)
    with send_raw(server, sql_request(ENDLESS)):
        wait_until(lambda: web.metrics()[RUNNING] == 1)
        wait_until(lambda: web.sql("SELECT sum(i) FROM range(10) t(i)").status == 503)
    wait_until(lambda: web.metrics()[RUNNING] == 0)
    assert web.rows("SELECT sum(i) FROM range(10) t(i)") == [[45]]


def test_stopping_cancels_requests_and_waits_for_no_client(server):
    web = Web(server)
    with send_raw(server, sql_request(ENDLESS)) as running, send_raw(server, b"POST /v1/sql HT"):
        wait_until(lambda: web.metrics()[RUNNING] == 1)
        server.stop()
        read_answer(running).error(503, "57P01")


def test_an_old_client_sees_a_broken_answer_as_an_error(server):
    failing = "SELECT CASE WHEN i < 3000000 THEN i ELSE error('late') END FROM range(4000000) t(i)"
    with send_raw(server, sql_request(failing, "1.0")) as client, pytest.raises(ConnectionResetError):
        while client.recv(1 << 20):
            pass


def test_curl(server, connection, files):
    def curl(path, *arguments, status=0):
        command = ["curl", "-q", "--silent", "--noproxy", "*", "--fail-with-body", *arguments, server.http_url + path]
        result = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert result.returncode == status, result.stdout[-300:]
        return result.stdout

    connection.execute("CREATE TABLE t (k INT)")
    (files / "k.csv").write_text("k\n" + "".join(f"{k}\n" for k in range(200_000)))
    upload = ["-H", "Content-Type: text/csv", "--data-binary", f"@{files / 'k.csv'}"]
    assert json.loads(curl("/v1/tables/t/rows", *upload)) == {"row_count": 200_000}
    assert curl("/v1/sql", "-H", "Accept: text/csv", "-d", '{"sql": "SELECT max(k) m FROM t"}') == "m\n199999\n"
    assert "42P01" in curl("/v1/tables/u/rows", *upload, status=22)


def test_commands_take_a_fulmar_url(server, fulmar, files):
    url = f"fulmar://127.0.0.1:{server.http_port}"
    (files / "a.csv").write_text("k\n1\n2\n")
    fulmar("load", "--server", url, "t", files / "a.csv")
    assert fulmar("sql", "--server", url + "/", "--format", "csv", "-c", "SELECT sum(k) s FROM t").stdout == "s\n3\n"
    wrong_port = fulmar("sql", "--server", f"fulmar://127.0.0.1:{server.port}", "-c", "SELECT 1", status=1)
    assert "can't reach Fulmar's HTTP port" in wrong_port.stderr


def test_a_port_in_use_is_named(server, fulmar, tmp_path):
    result = fulmar("serve", "--data", tmp_path / "other", "--pg-port", 0, "--http-port", server.http_port, status=1)
    assert f"can't listen on 127.0.0.1:{server.http_port}" in result.stderr
