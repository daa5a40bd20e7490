"""TLS on each port, with the real clients."""

import http.client
import json
import socket
import ssl
import struct
import threading
from functools import partial

import psycopg
import pytest
from adbc_driver_flightsql import dbapi

from driver.certificates import Certificates
from driver.cluster import stages
from driver.server import HOST, parse_metrics
from support import wire
from support.access import ADMIN_PASSWORD, basic, log_in
from support.flight import connect_flight, fetch
from support.http import Web
from support.waiting import wait_for_rows, wait_until

SSL_REQUEST = struct.pack("!ii", 8, 80877103)


@pytest.fixture
def certificates(tmp_path):
    return Certificates(tmp_path / "certificates")


@pytest.fixture
def stranger(tmp_path):
    return Certificates(tmp_path / "stranger", "DNS:other.example.com")


@pytest.fixture
def server(start_server, certificates):
    return start_server("--admin-password", ADMIN_PASSWORD, *certificates.flags)


def verified(server, certificates, **options):
    return log_in(server, "admin", sslmode="verify-full", sslrootcert=certificates.authority, **options)


def url_of(server, scheme="fulmars"):
    return f"{scheme}://{HOST}:{server.http_port}"


@pytest.mark.parametrize(
    "options",
    [{}, {"sslnegotiation": "direct"}, {"ssl_max_protocol_version": "TLSv1.2"}],
    ids=["asked", "direct", "1.2"],
)
def test_postgres_moves_much_both_ways(server, certificates, options):
    connection = verified(server, certificates, **options)
    assert connection.pgconn.ssl_in_use
    assert connection.execute("SELECT length(%s)", ["x" * 5_000_000]).fetchone() == (5_000_000,)
    rows = connection.execute("SELECT range, repeat('y', 100) FROM range(200000)").fetchall()
    assert rows == [(number, "y" * 100) for number in range(200_000)]


@pytest.mark.parametrize("how", ["cancel", "cancel_safe"], ids=["in the clear", "encrypted"])
def test_a_cancel_request_gets_through(server, certificates, how):
    connection, watcher = verified(server, certificates), verified(server, certificates)

    def cancel():
        wait_for_rows(watcher, "SELECT count(*) FROM system.queries WHERE state = 'running'", [(2,)])
        getattr(connection, how)()

    thread = threading.Thread(target=cancel)
    thread.start()
    with pytest.raises(psycopg.errors.QueryCanceled):
        connection.execute("SELECT sum(hash(range)) FROM range(1000000000000)")
    thread.join()


def test_nothing_but_health_is_served_in_the_clear(server):
    with pytest.raises(psycopg.OperationalError, match="requires TLS"):
        log_in(server, "admin", sslmode="disable")
    assert Web(server).request("GET", "/healthz").status == 200
    for path in ["/", "/metrics"]:
        assert "requires TLS" in Web(server).request("GET", path, headers={"Authorization": basic("admin")}).error(400)
    with pytest.raises(dbapi.Error):
        connect_flight(server, "admin")


def test_bytes_that_follow_the_request_in_the_clear_are_refused(server, certificates):
    for sent, answer in [(SSL_REQUEST + wire.startup(user="admin"), b"E"), (b"\x16" + bytes(100), None)]:
        with socket.create_connection((HOST, server.port), timeout=60) as client:
            client.sendall(sent)
            received = client.makefile("rb").read()
            assert received.startswith(answer or b"") and b"SCRAM" not in received
    assert verified(server, certificates).execute("SELECT 1").fetchone() == (1,)


def test_https_moves_much_both_ways(server, certificates):
    trust = ssl.create_default_context(cafile=certificates.authority)
    client = http.client.HTTPSConnection(HOST, server.http_port, context=trust, timeout=60)

    def post(sql, origin=f"https://{HOST}:{server.http_port}"):
        client.request("POST", "/v1/sql", json.dumps({"sql": sql}), {"Authorization": basic("admin"), "Origin": origin})
        answer = client.getresponse()
        return answer.status, json.load(answer).get("rows")

    assert post(f"SELECT length('{'x' * 3_000_000}')") == (200, [[3_000_000]])
    assert post("FROM range(300000)") == (200, [[number] for number in range(300_000)])
    assert post("SELECT 1", origin="https://example.com") == (403, None)


def test_a_damaged_record_in_a_body_is_no_error_of_the_servers(server, certificates):
    trust = ssl.create_default_context(cafile=certificates.authority)
    client = http.client.HTTPSConnection(HOST, server.http_port, context=trust, timeout=60)
    headers = {"Authorization": basic("admin")}
    client.request("POST", "/v1/sql", None, headers | {"Content-Length": "100", "Expect": "100-continue"})
    assert client.sock.recv(100).startswith(b"HTTP/1.1 100")
    with socket.socket(fileno=client.sock.detach()) as plain:
        plain.settimeout(60)
        plain.sendall(b"\x17\x03\x03\x00\x20" + bytes(32))
        plain.makefile("rb").read()
    client.close()
    client.request("GET", "/metrics", None, headers)
    metrics = parse_metrics(client.getresponse().read().decode())
    assert metrics["fulmar_logged_rows_total"] == 0
    assert not [name for name in metrics if 'status="503"' in name]


def test_flight(server, certificates, stranger):
    with connect_flight(server, "admin", authority=certificates.authority) as connection:
        assert fetch(connection, "SELECT 1") == [(1,)]
    with pytest.raises(dbapi.Error):
        connect_flight(server, "admin", authority=stranger.authority)


def test_a_failed_handshake_is_logged_in_the_servers_own_form(start_server, certificates):
    server = start_server(*certificates.flags, "--log-format", "json", "--log-level", "debug")
    with pytest.raises(dbapi.Error):
        connect_flight(server, "admin")
    wait_until(lambda: "gRPC: " in server.log)
    assert all(json.loads(line)["message"] for line in server.log.splitlines())


def test_a_replicators_port_takes_a_certificate_and_a_password(regions, fulmar, certificates):
    source, target = regions.start(), regions.start()
    files = ["--http-tls-cert", certificates.certificate, "--http-tls-key", certificates.key]
    replicator = regions.replicator(source, target, *files, "--http-password", ADMIN_PASSWORD)
    trust = ssl.create_default_context(cafile=certificates.authority)

    def status_of(path, password=None, is_encrypted=True):
        kind = partial(http.client.HTTPSConnection, context=trust) if is_encrypted else http.client.HTTPConnection
        connection = kind(HOST, replicator.http_port)
        connection.request("GET", path, headers={"Authorization": basic("admin", password)} if password else {})
        return connection.getresponse().status

    assert status_of("/metrics", ADMIN_PASSWORD) == status_of("/healthz", is_encrypted=False) == 200
    assert status_of("/metrics") == status_of("/v1/status", "wrong") == 401
    assert status_of("/metrics", ADMIN_PASSWORD, is_encrypted=False) == 400

    trusted = {"FULMAR_TLS_CA": str(certificates.authority)}
    known = trusted | {"FULMAR_PASSWORD": ADMIN_PASSWORD}
    assert "role" in json.loads(fulmar("status", "--json", url_of(replicator), env=known).stdout)
    assert "needs a password" in fulmar("status", url_of(replicator), env=trusted, status=1).stderr
    assert "fulmars://" in fulmar("status", replicator.address, env=known, status=1).stderr
    assert "need each other" in regions.replicate(source, target, *files[:2], status=2).stderr
    assert ADMIN_PASSWORD not in replicator.log


def test_the_commands_check_the_certificate(fulmar, start_server, server, certificates, stranger, tmp_path):
    variables = {"FULMAR_PASSWORD": ADMIN_PASSWORD, "FULMAR_TLS_CA": str(certificates.authority)}
    fulmar("sql", "--server", url_of(server), "-c", "CREATE TABLE t AS FROM range(1000000)", env=variables)
    target = start_server("--admin-password", ADMIN_PASSWORD, *certificates.flags, data=tmp_path / "target")
    ends = ["--from", url_of(server), "--to", url_of(target), "--relay", "--once", "--verify"]
    fulmar("replicate", *ends, env=variables, cwd=tmp_path)
    fulmar("promote", url_of(target), env=variables)
    assert verified(target, certificates).execute("DELETE FROM t").rowcount == 1_000_000

    def refusal(*arguments, authority=stranger.authority):
        return fulmar(*arguments, env=variables | {"FULMAR_TLS_CA": str(authority)}, status=1).stderr

    misnamed = start_server(*stranger.flags, data=tmp_path / "misnamed")
    plain = start_server(data=tmp_path / "plain")
    assert "certificate verify failed" in refusal("check", "--server", url_of(server))
    assert "mismatch" in refusal("check", "--server", url_of(misnamed))
    assert "certificate" in refusal("promote", url_of(server))
    assert "use https:// or fulmars://" in refusal("check", "--server", url_of(server, "fulmar"))
    assert "TLS" in refusal("check", "--server", url_of(plain))


def test_files_that_cannot_be_used_are_named(fulmar, data, certificates, stranger):
    for arguments, words in [
        (["--tls-cert", certificates.certificate], "need each other"),
        (
            ["--tls-cert", "missing.pem", "--tls-key", certificates.key],
            "missing.pem as a PEM certificate: No such file",
        ),
        (["--tls-cert", certificates.certificate, "--tls-key", stranger.key], "as the certificate's key"),
        ([*certificates.flags[:4], "--tls-ca", certificates.key], "certificates to trust"),
    ]:
        assert words in fulmar("serve", "--data", data, *arguments, status=2).stderr
    assert not data.exists()


def test_a_clusters_servers_speak_it_to_each_other(clusters, stranger):
    cluster = clusters.new(*stranger.flags, "--tls-name", "other.example.com")
    cluster.settle = lambda: None  # It asks in the clear.
    nodes = [cluster.start("data", "data"), cluster.start("root", "root,metadata,ingest")]
    assert all("listening on grpc+tls://" in node.log for node in nodes)
    connection = nodes[1].connect(sslmode="require")
    connection.execute("CREATE TABLE t AS FROM range(100000); SET distribution = on")
    assert connection.execute("SELECT count(DISTINCT range) FROM t").fetchone() == (100_000,)
    assert "Stage" in stages(connection, "SELECT count(DISTINCT range) FROM t")
