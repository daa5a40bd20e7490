"""What is particular to S3, on a real MinIO: checksums, multipart uploads, errors, addresses and credentials."""

import base64
import http.server
import json
import os
import random
import signal
import subprocess
import threading
import zlib

import pytest

from driver import binary
from driver.fault_proxy import Cut, FaultProxy, FlipRequest, FlipResponse, Hold, Respond
from driver.minio import ACCESS_KEY, BUCKET, DOMAIN, SECRET_KEY

MIB = 1 << 20
IN_PARTS = ("--chunk-size", "5MiB")
SMALL = b"123456789"
# The check values of the CRC catalogue, which are those of SMALL.
CRC32C, CRC64NVME = "4waSgw==", "rosUhgp5mIg="
LARGE = random.Random(1).randbytes(5 * MIB + 1000)
NO_KEYS = {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}
NO_ENDPOINT = {"AWS_ENDPOINT_URL": "", "AWS_ENDPOINT_URL_S3": ""}


def error(code):
    return f"\n  \n<Error><Code>{code}</Code><Message>as planned</Message></Error>".encode()


@pytest.fixture
def proxy(minio):
    with FaultProxy(minio.address) as running:
        yield running


@pytest.fixture
def copy(minio, proxy):
    """Runs `fulmar copy` through the proxy."""

    def run(*arguments, env=None, status=0):
        return binary.run("copy", *arguments, env=minio.environment(proxy.address) | (env or {}), status=status)

    return run


@pytest.fixture
def url(minio):
    return minio.fresh_url()


@pytest.fixture
def source(files):
    """A folder whose only file, f, has this content."""

    def write(content):
        (files / "f").write_bytes(content)
        return files

    return write


def sent(proxy, *words):
    return [line for line in proxy.requests if all(word in line for word in words)]


def head(minio, url):
    return minio.request("HEAD", url, headers={"x-amz-checksum-mode": "ENABLED"}).headers


def test_an_object_gets_a_crc32c_and_the_time_as_rclone_writes_it(copy, minio, source, url, tmp_path):
    folder = source(SMALL)
    os.utime(folder / "f", ns=(0, 1_500_000_000_000_000_123))
    copy(folder, url)
    headers = head(minio, f"{url}/f")
    assert (headers["x-amz-checksum-crc32c"], headers["x-amz-meta-mtime"]) == (CRC32C, "1500000000.000000123")
    minio.request("PUT", f"{url}/g", b"", headers={"x-amz-meta-mtime": "1400000000.5"})
    copy(url, tmp_path / "back")
    times = [(tmp_path / "back" / name).stat().st_mtime_ns for name in "fg"]
    assert times == [1_500_000_000_000_000_123, 1_400_000_000_500_000_000]


def test_streamed_bodies_of_each_size_arrive_without_their_framing(copy, minio, files, url):
    tree = {str(size): LARGE[:size] for size in (MIB // 4, MIB // 4 + 1, MIB - 1, MIB, MIB + 1)}
    for name, content in tree.items():
        (files / name).write_bytes(content)
    copy(files, url)
    assert minio.read_tree(url) == tree
    assert head(minio, f"{url}/{MIB}")["Content-Encoding"] is None


def test_parts_give_the_same_crc32c_as_one_request(copy, proxy, minio, source, url):
    copy(source(LARGE), f"{url}/whole")
    copy(*IN_PARTS, source(LARGE), f"{url}/parts")
    assert len(sent(proxy, "PUT", "partNumber")) == 2
    whole, parts = head(minio, f"{url}/whole/f"), head(minio, f"{url}/parts/f")
    assert parts["ETag"].endswith('-2"')
    assert parts["x-amz-checksum-crc32c"] == whole["x-amz-checksum-crc32c"] is not None


@pytest.mark.parametrize("calculation", ["when_supported", "when_required"])
@pytest.mark.parametrize("content", [SMALL, LARGE], ids=["small", "large"])
def test_the_store_refuses_a_flipped_byte(copy, proxy, minio, source, url, content, calculation):
    flip = proxy.inject(FlipRequest(), "PUT .*/f", smallest_body=min(len(content), MIB))
    copy(*IN_PARTS, source(content), url, env={"AWS_REQUEST_CHECKSUM_CALCULATION": calculation})
    assert flip.hits == 1
    assert minio.read_tree(url) == {"f": content}
    assert ("x-amz-checksum-crc32c" in head(minio, f"{url}/f")) == (calculation == "when_supported")


@pytest.mark.parametrize(
    "headers",
    [
        {"x-amz-checksum-crc32c": CRC32C},
        {"x-amz-checksum-crc64nvme": CRC64NVME},
        {"x-amz-checksum-crc32": "y/Q5Jg=="},
        {},
    ],
    ids=["crc32c", "crc64nvme", "crc32", "md5"],
)
def test_a_download_is_checked_against_what_the_object_has(copy, proxy, minio, url, files, headers):
    minio.request("PUT", f"{url}/f", SMALL, headers=headers)
    flip = proxy.inject(FlipResponse(), "GET .*/f$")
    copy(url, files)
    assert flip.hits == 1
    assert (files / "f").read_bytes() == SMALL


def test_ranges_are_checked_together_against_another_crc(copy, proxy, minio, url, files):
    crc32 = base64.b64encode(zlib.crc32(LARGE).to_bytes(4)).decode()
    minio.request("PUT", f"{url}/f", LARGE, headers={"x-amz-checksum-crc32": crc32})
    flip = proxy.inject(FlipResponse(), "GET .*/f$", times=None)
    assert "checksum" in copy(*IN_PARTS, url, files, status=1).stderr
    assert list(files.iterdir()) == []
    flip.release()
    copy(*IN_PARTS, url, files)
    assert (files / "f").read_bytes() == LARGE


def test_an_object_with_only_an_md5_is_read_whole_and_checked(copy, proxy, minio, url, files):
    minio.write_tree(url, {"f": LARGE})
    flip = proxy.inject(FlipResponse(), "GET .*/f$")
    copy(*IN_PARTS, url, files)
    assert flip.hits == 1
    assert (files / "f").read_bytes() == LARGE


def test_a_broken_download_goes_on_from_where_it_was(copy, proxy, minio, url, files):
    minio.write_tree(url, {"f": LARGE})
    cut = proxy.inject(Cut(), "GET .*/f$", times=2)
    copy(url, files)
    assert cut.hits == 2
    assert (files / "f").read_bytes() == LARGE


@pytest.mark.parametrize(
    ("fault", "request_line"),
    [
        (Respond(200, error("InternalError")), "POST .*uploadId"),
        (Respond(200, b"  "), "POST .*uploadId"),
        (Cut(0), "POST .*uploadId"),
        (Respond(200, error("InternalError")), "PUT .*partNumber=2"),
        (Respond(503, error("SlowDown")), "PUT .*partNumber=1"),
        (Respond(400, error("RequestTimeout")), "POST .*uploads"),
    ],
)
def test_a_multipart_upload_outlasts_passing_faults(copy, proxy, minio, source, url, fault, request_line):
    rule = proxy.inject(fault, request_line)
    copy(*IN_PARTS, source(LARGE), url)
    assert rule.hits == 1
    assert minio.read_tree(url) == {"f": LARGE}
    assert len(sent(proxy, "POST", "uploads")) == 1 + ("uploads" in request_line)
    assert minio.unfinished_uploads(f"{url}/f") == []


def test_a_lasting_error_inside_a_200_fails_and_leaves_the_old_object(copy, proxy, minio, source, url):
    minio.write_tree(url, {"f": b"old"})
    proxy.inject(Respond(200, error("InvalidPart")), "POST .*uploadId", times=None)
    assert "InvalidPart: as planned" in copy(*IN_PARTS, source(LARGE), url, status=1).stderr
    assert minio.read_tree(url) == {"f": b"old"}
    assert minio.unfinished_uploads(f"{url}/f") == []


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_an_unfinished_upload_is_aborted_and_its_neighbour_is_not(copy, proxy, minio, source, url, ending):
    minio.request("POST", f"{url}-other/f", query={"uploads": ""})
    hold = proxy.inject(Hold(), "PUT .*partNumber", times=None)
    command = binary.command("copy", *IN_PARTS, source(LARGE), f"{url}/a b+c")
    with subprocess.Popen(command, env=binary.environment(minio.environment(proxy.address))) as job:
        try:
            hold.wait(2)
        finally:
            job.send_signal(ending)
    hold.drop()
    assert job.returncode != 0
    assert len(minio.unfinished_uploads(f"{url}/a b+c/f")) == (ending == signal.SIGKILL)
    copy(source(SMALL), url)
    assert minio.unfinished_uploads(f"{url}/a b+c/f") == []
    assert len(minio.unfinished_uploads(f"{url}-other/f")) == 1


def test_a_policy_that_hides_uploads_does_not_stop_a_copy(copy, proxy, minio, source, url):
    refusal = proxy.inject(Respond(403, error("AccessDenied")), "GET .*uploads", times=None)
    copy(source(SMALL), url)
    assert refusal.hits == 1
    assert minio.read_tree(url) == {"f": SMALL}


def test_objects_are_copied_inside_the_store(copy, proxy, minio, url):
    tree = {"a b+c%20é": SMALL, "large": LARGE}
    minio.write_tree(f"{url}/from", tree)
    rule = proxy.inject(Respond(200, error("InternalError")), "PUT .*/to/large")
    copy(f"{url}/from", f"{url}/to")
    assert rule.hits == 1
    assert minio.read_tree(f"{url}/to") == tree
    assert sent(proxy, "GET", "/from/") == []


def test_a_batch_delete_acts_on_the_error_of_each_key(copy, proxy, minio, source, url):
    def refusal(code):
        key = url.removeprefix(f"s3://{BUCKET}/") + "/x"
        return Respond(200, f"<DeleteResult><Error><Key>{key}</Key><Code>{code}</Code></Error></DeleteResult>".encode())

    minio.write_tree(url, {"x": b"1"})
    proxy.inject(refusal("AccessDenied"), "POST .*delete")
    assert f"{url}/x" in copy("--delete", source(SMALL), url, status=1).stderr
    proxy.inject(refusal("SlowDown"), "POST .*delete")
    copy("--delete", source(SMALL), url)
    assert minio.names(url) == ["f"]
    minio.write_tree(url, {"<a&b>": b"1", " ": b"2", "bell\a": b"3"})
    copy("--delete", source(SMALL), url)
    assert minio.names(url) == ["f"]


def test_a_listing_that_breaks_off_deletes_nothing(copy, proxy, minio, source, url):
    minio.write_tree(url, {"f": SMALL})
    page = b"<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>"
    proxy.inject(Respond(200, page), "GET .*max-keys=1000", times=None)
    folder = source(SMALL)
    assert "breaks off" in copy("--delete", url, folder, status=1).stderr
    assert (folder / "f").exists()


def test_the_region_is_learnt_from_the_store(copy, minio, source, url):
    copy(source(SMALL), url, env={"AWS_REGION": "us-west-1"})
    assert minio.read_tree(url) == {"f": SMALL}


def test_the_bucket_may_be_part_of_the_host(copy, minio, source, url):
    # As its own HTTP proxy, MinIO gets the requests for that host with no name being looked up.
    by_host = {"AWS_ENDPOINT_URL_S3": f"http://{DOMAIN}", "AWS_S3_FORCE_PATH_STYLE": "false"}
    copy(source(SMALL), url, env=by_host | {"http_proxy": f"http://{minio.address}", "no_proxy": "", "NO_PROXY": ""})
    assert minio.read_tree(url) == {"f": SMALL}


@pytest.fixture
def kept_on_loopback(minio):
    """Should a test's endpoint not be found, requests for Amazon's end at MinIO, which opens no tunnels."""
    return NO_ENDPOINT | {"https_proxy": f"http://{minio.address}", "no_proxy": "", "NO_PROXY": ""}


def test_a_profile_gives_the_endpoint_and_the_keys(copy, minio, source, url, tmp_path, kept_on_loopback):
    (tmp_path / "config").write_text(f"[profile lake]\nendpoint_url = http://{minio.address}\n")
    (tmp_path / "keys").write_text(f"[lake]\naws_access_key_id = {ACCESS_KEY}\naws_secret_access_key = {SECRET_KEY}\n")
    profile = {
        "AWS_PROFILE": "lake",
        "AWS_CONFIG_FILE": str(tmp_path / "config"),
        "AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "keys"),
    }
    copy(source(SMALL), url, env=NO_KEYS | kept_on_loopback | profile)
    assert minio.read_tree(url) == {"f": SMALL}


def test_hadoop_properties_give_the_endpoint_and_the_keys(copy, minio, source, url, tmp_path, kept_on_loopback):
    properties = {
        "endpoint": minio.address,
        "connection.ssl.enabled": "false",
        "access.key": ACCESS_KEY,
        "secret.key": "for other buckets",
        f"bucket.{BUCKET}.secret.key": SECRET_KEY,
    }
    entries = (
        f"<property><name>fs.s3a.{name}</name><value>{text}</value></property>" for name, text in properties.items()
    )
    (tmp_path / "core-site.xml").write_text(f"<configuration>{''.join(entries)}</configuration>")
    hadoop = {"HADOOP_CONF_DIR": str(tmp_path)}
    copy(source(SMALL), url.replace("s3:", "s3a:"), env=NO_KEYS | kept_on_loopback | hadoop)
    assert minio.read_tree(url) == {"f": SMALL}


def test_a_container_role_gives_keys_with_a_session_token(copy, minio, source, url):
    keys = minio.temporary_keys()

    class Agent(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(keys | {"Token": keys["SessionToken"]}).encode())

    with http.server.HTTPServer(("127.0.0.1", 0), Agent) as agent:
        threading.Thread(target=agent.serve_forever, args=[0.01], daemon=True).start()
        role = {"AWS_CONTAINER_CREDENTIALS_FULL_URI": f"http://127.0.0.1:{agent.server_port}/role"}
        try:
            copy(source(SMALL), url, env=NO_KEYS | role)
        finally:
            agent.shutdown()
    assert minio.read_tree(url) == {"f": SMALL}


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        (NO_KEYS, "found no credentials"),
        ({"AWS_SECRET_ACCESS_KEY": "hush-hush"}, "status 403"),
        ({"AWS_SESSION_TOKEN": "hush-hush"}, "status 4"),
        ({"AWS_SESSION_TOKEN": "hush-hush\nx: y"}, "line break"),
        ({"AWS_NO_SIGN_REQUEST": "true"}, "status 403"),
        ({"AWS_ENDPOINT_URL_S3": "http://ann:hush-hush@"}, "no user"),
    ],
)
def test_a_refusal_names_its_cause_and_no_secret(copy, source, url, env, cause):
    result = copy(source(SMALL), url, env=env, status=None)
    assert result.returncode != 0
    assert cause in result.stderr
    assert "hush-hush" not in result.stdout + result.stderr


def test_a_missing_bucket_is_named(copy, source):
    assert "NoSuchBucket" in copy(source(SMALL), "s3://missing/x", status=1).stderr
