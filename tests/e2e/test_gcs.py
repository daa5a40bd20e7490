"""What is particular to Google Cloud Storage: its credentials, encodings and copies. All servers are on loopback."""

import base64
import gzip
import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import pytest

from driver.fault_proxy import Cut, FaultProxy, Respond
from driver.ports import HOST, reserve_port

SECRET = "not-for-any-message"


class TokenRequest(BaseHTTPRequestHandler):
    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()))
        self.server.asked.append((self.path, self.headers, form))
        token = {"access_token": f"token-{len(self.server.asked)}", "expires_in": self.server.lifetime}
        status, answer = self.server.refusals.pop() if self.server.refusals else (200, token)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_GET = do_POST

    def log_message(self, *_):
        pass


@pytest.fixture
def tokens():
    """Stands for both Google's token endpoint and a machine's metadata server."""
    with ThreadingHTTPServer((HOST, 0), TokenRequest) as server:
        server.asked, server.refusals, server.lifetime = [], [], 3600
        server.address = f"{HOST}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def proxy(gcs):
    with FaultProxy(gcs.address) as running:
        yield running


@pytest.fixture
def download(fulmar, gcs, proxy, tokens, tmp_path):
    """Copies a file from the store, with credentials as for the real one."""
    url = gcs.fresh_url()
    gcs.write_tree(url, {"file": b"bytes"})

    def run(status=0, **variables):
        env = {
            "STORAGE_EMULATOR_HOST": "",
            "CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE": f"http://{proxy.address}/storage/v1/",
            "GOOGLE_APPLICATION_CREDENTIALS": "",
            "CLOUDSDK_CONFIG": "",
            "HOME": str(tmp_path),
            "GCE_METADATA_HOST": tokens.address,
            "NO_GCE_CHECK": "",
        }
        result = fulmar("copy", url, tmp_path / "copy", env=env | variables, status=status)
        assert status or (tmp_path / "copy/file").read_bytes() == b"bytes"
        assert SECRET not in result.stderr
        return result.stderr

    return run


def saved(path, fields):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(fields if isinstance(fields, str) else json.dumps(fields))
    return str(path)


def user(tokens):
    fields = {"client_id": "id", "client_secret": SECRET, "refresh_token": "1//a+b&c"}
    return fields | {"type": "authorized_user", "token_uri": f"http://{tokens.address}/token"}


def sent(proxy, header):
    return [headers[header] for headers in proxy.request_headers]


def test_a_service_account_signs_for_its_token(download, tokens, proxy, tmp_path):
    key, uri = tmp_path / "key.pem", f"http://{tokens.address}/token"
    subprocess.run(["openssl", "genpkey", "-quiet", "-algorithm", "RSA", "-out", key], check=True)
    account = {"client_email": "robot@example.test", "private_key": key.read_text(), "private_key_id": "k1"}
    file = saved(tmp_path / "account.json", account | {"type": "service_account", "token_uri": uri})
    saved(tmp_path / ".config/gcloud/application_default_credentials.json", user(tokens))
    download(GOOGLE_APPLICATION_CREDENTIALS=file)

    _, _, form = tokens.asked[0]
    assert form["grant_type"] == "urn:ietf:params:oauth:grant-type:jwt-bearer"
    header, claims, signature = (base64.urlsafe_b64decode(part + "==") for part in form["assertion"].split("."))
    assert json.loads(header) == {"alg": "RS256", "typ": "JWT", "kid": "k1"}
    claims = json.loads(claims)
    assert (claims["iss"], claims["aud"], claims["exp"] - claims["iat"]) == ("robot@example.test", uri, 3600)
    signed = form["assertion"].rpartition(".")[0].encode()
    assert signature == subprocess.check_output(["openssl", "dgst", "-sha256", "-sign", key], input=signed)
    assert {value[:-1] for value in sent(proxy, "Authorization")} == {"Bearer token-"}
    assert len(tokens.asked) < len(proxy.requests)


def test_gclouds_user_is_found_and_a_busy_endpoint_is_asked_again(download, tokens, proxy, tmp_path):
    fields = user(tokens) | {"quota_project_id": "payer"}
    saved(tmp_path / ".config/gcloud/application_default_credentials.json", fields)
    tokens.refusals.append((503, {}))
    download()
    wanted = {"grant_type": "refresh_token", "client_id": "id", "client_secret": SECRET, "refresh_token": "1//a+b&c"}
    assert [form for _, _, form in tokens.asked[:2]] == [wanted] * 2
    assert set(sent(proxy, "X-Goog-User-Project")) == {"payer"}


def test_the_metadata_server_comes_last_and_expired_tokens_are_replaced(download, tokens, proxy):
    tokens.lifetime = 0
    download()
    path, headers, _ = tokens.asked[0]
    assert (path, headers["Metadata-Flavor"]) == (
        "/computeMetadata/v1/instance/service-accounts/default/token",
        "Google",
    )
    assert len(set(sent(proxy, "Authorization"))) == len(proxy.requests) > 1


def test_a_token_that_is_refused_is_replaced_once(download, proxy):
    proxy.inject(Respond(401), "alt=media")
    download()
    refused, accepted = sent(proxy, "Authorization")[-2:]
    assert refused != accepted
    proxy.inject(Respond(401, b'{"error": {"message": "Invalid Credentials"}}'), times=None)
    assert "Invalid Credentials" in download(status=1)


def test_an_emulator_gets_no_credentials(download, tokens, proxy):
    download(STORAGE_EMULATOR_HOST=f"http://{proxy.address}")
    assert (tokens.asked, set(sent(proxy, "Authorization"))) == ([], {None})


def test_credentials_that_cannot_be_used_are_named(download, tokens, proxy, tmp_path):
    tokens.refusals.append((400, {"error": "invalid_grant", "error_description": "Token has been revoked."}))
    for fields, message in [
        (user(tokens), "invalid_grant Token has been revoked"),
        (user(tokens) | {"type": "external_account"}, "have the type external_account"),
        (user(tokens) | {"refresh_token": None}, "have no refresh_token"),
        (user(tokens) | {"type": "service_account", "client_email": "a", "private_key": SECRET}, "not an RSA key"),
        (f'{{"client_secret": "{SECRET}', "are not JSON"),
    ]:
        file = saved(tmp_path / "credentials.json", fields)
        error = download(status=1, GOOGLE_APPLICATION_CREDENTIALS=file)
        assert message in error
        assert file in error
    assert "missing.json" in download(status=1, GOOGLE_APPLICATION_CREDENTIALS=str(tmp_path / "missing.json"))
    with reserve_port() as closed:
        error = download(status=1, GCE_METADATA_HOST=f"{HOST}:{closed.getsockname()[1]}")
    assert "there are no Google credentials" in error
    assert proxy.requests == []


def test_a_gzip_encoded_object_is_copied_as_stored(fulmar, gcs, proxy, disk):
    source, target, folder = gcs.fresh_url(), gcs.fresh_url(), disk.fresh_url()
    packed = gzip.compress(b"text " * 1000)
    gcs.write(f"{source}/page", packed, contentEncoding="gzip")
    cut = proxy.inject(Cut(), "alt=media")
    for place in (folder, target):
        fulmar("copy", source, place, env=gcs.environment(proxy.address))
    assert disk.read_tree(folder) == gcs.read_tree(target) == {"page": packed}
    assert (cut.hits, gcs.describe(f"{target}/page")["contentEncoding"]) == (1, "gzip")


def test_copies_between_buckets_move_no_bytes_and_follow_the_rewrite_token(fulmar, gcs, proxy):
    source, target = gcs.fresh_url(), gcs.fresh_url()
    tree = {"small": b"bytes", "large": bytes(range(256)) * 20_000}
    gcs.write_tree(source, tree)
    proxy.inject(Respond(200, b'{"done": false, "rewriteToken": "half/way"}'), "large/rewriteTo")
    fulmar("copy", source, target, env=gcs.environment(proxy.address))
    assert gcs.read_tree(target) == tree
    assert not [line for line in proxy.requests if "alt=media" in line or "/upload/" in line]
    assert sum(line.endswith("&rewriteToken=half%2Fway") for line in proxy.requests) == 1


def test_a_missing_bucket_is_named(fulmar, gcs, files):
    (files / "file").write_text("bytes")
    for places in (["gs://absent/x", files], [files, "gs://absent/x"]):
        assert "gs://absent/" in fulmar("copy", "--delete", *places, env=gcs.environment(), status=1).stderr
    assert (files / "file").exists()
