"""A real MinIO on a free loopback port, and a way to its objects that owes nothing to Fulmar."""

import hashlib
import hmac
import http.client
import itertools
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote_plus
from xml.etree import ElementTree

from driver.service import Service

WAIT_SECONDS = 180
ACCESS_KEY = "fulmar-tests"
SECRET_KEY = "correct-horse-battery"
REGION = "eu-west-2"
BUCKET = "lake"
# Buckets also answer as BUCKET.DOMAIN.
DOMAIN = "s3.test"

SETTINGS = {
    "MINIO_ROOT_USER": ACCESS_KEY,
    "MINIO_ROOT_PASSWORD": SECRET_KEY,
    "MINIO_SITE_REGION": REGION,
    "MINIO_DOMAIN": DOMAIN,
    "MINIO_UPDATE": "off",
    "MINIO_CALLHOME_ENABLE": "off",
    "MINIO_BROWSER": "off",
    "MINIO_SCANNER_SPEED": "slowest",
    # A busy machine must not get its disk taken offline, or its requests turned away.
    "_MINIO_DRIVE_ACTIVE_MONITORING": "off",
    "MINIO_API_REQUESTS_MAX": "10000",
    "MINIO_CI_CD": "on",
}


@dataclass(frozen=True)
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def texts(self, path: str) -> list[str]:
        """The texts of the XML elements at a path such as "Contents/Key"."""
        steps = "/".join(f"{{*}}{step}" for step in path.split("/"))
        return [element.text or "" for element in ElementTree.fromstring(self.body).findall(steps)]


def _split(url: str) -> tuple[str, str]:
    bucket, _, key = url.removeprefix("s3://").partition("/")
    return bucket, key


def _authorization(method: str, path: str, query: str, headers: Mapping[str, str]) -> str:
    names = sorted(headers)
    lines = [method, path, query, *(f"{name}:{headers[name]}" for name in names), "", ";".join(names)]
    digest = hashlib.sha256("\n".join([*lines, headers["x-amz-content-sha256"]]).encode()).hexdigest()
    scope = [headers["x-amz-date"][:8], REGION, "sts" if path == "/" else "s3", "aws4_request"]
    text = "\n".join(["AWS4-HMAC-SHA256", headers["x-amz-date"], "/".join(scope), digest])
    key = f"AWS4{SECRET_KEY}".encode()
    for step in (*scope, text):
        key = hmac.digest(key, step.encode(), "sha256")
    credential = "/".join([ACCESS_KEY, *scope])
    return f"AWS4-HMAC-SHA256 Credential={credential}, SignedHeaders={';'.join(names)}, Signature={key.hex()}"


class Minio(Service):
    """Runs in the empty `folder`, with one bucket, until its `with` block ends. `stop` keeps its data."""

    def __init__(self, folder: Path) -> None:
        super().__init__("minio", folder)
        self._numbers = itertools.count()
        self.address = self.reserve_address()
        self.start()

    def start(self) -> None:
        folder = self.folder
        command = ["minio", "server", "--quiet", "--address", self.address, "--certs-dir", str(folder / "certs")]
        environment = {"PATH": os.environ["PATH"], "HOME": str(folder), **SETTINGS}
        self.launch([*command, folder / "data"], self._make_bucket, environment)

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def fresh_url(self) -> str:
        """A prefix that holds nothing."""
        return f"s3://{BUCKET}/place{next(self._numbers)}"

    def environment(self, address: str | None = None) -> dict[str, str]:
        """What AWS tools need to reach this server, or a proxy for it at `address`, and nothing else."""
        endpoint = f"http://{address or self.address}"
        return {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ENDPOINT_URL_S3": endpoint,
            "AWS_REGION": REGION,
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def request(
        self,
        method: str,
        url: str,
        body: bytes = b"",
        query: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        check: bool = True,
    ) -> Answer:
        """Sends a signed request about s3://BUCKET/KEY. Headers are named in lower case."""
        path = quote("/" + url.removeprefix("s3://"))
        escaped = "&".join(f"{name}={quote(value, safe='')}" for name, value in sorted((query or {}).items()))
        signed = {
            "host": self.address,
            "x-amz-date": time.strftime("%Y%m%dT%H%M%SZ", time.gmtime()),
            "x-amz-content-sha256": hashlib.sha256(body).hexdigest(),
            **(headers or {}),
        }
        signed["authorization"] = _authorization(method, path, escaped, signed)
        connection = http.client.HTTPConnection(self.address, timeout=WAIT_SECONDS)
        try:
            connection.request(method, f"{path}?{escaped}", body, signed)
            response = connection.getresponse()
            answer = Answer(response.status, response.headers, response.read())
        finally:
            connection.close()
        if check and answer.status >= 300:
            raise RuntimeError(f"{method} {url} gave {answer.status}: {answer.body!r}")
        return answer

    def write_tree(self, url: str, files: Mapping[str, bytes]) -> None:
        for name, content in files.items():
            self.request("PUT", f"{url}/{name}", content)

    def names(self, url: str) -> list[str]:
        """The keys under `url`, from there on, with folder markers."""
        bucket, key = _split(url)
        prefix = f"{key}/" if key else ""
        query = {"list-type": "2", "encoding-type": "url", "prefix": prefix}
        names: list[str] = []
        while True:
            page = self.request("GET", f"s3://{bucket}", query=query)
            names += [unquote_plus(text).removeprefix(prefix) for text in page.texts("Contents/Key")]
            if page.texts("IsTruncated") != ["true"]:
                return names
            query["continuation-token"] = page.texts("NextContinuationToken")[0]

    def read_tree(self, url: str) -> dict[str, bytes]:
        files = [name for name in self.names(url) if name and not name.endswith("/")]
        return {name: self.request("GET", f"{url}/{name}").body for name in files}

    def unfinished_uploads(self, url: str) -> list[str]:
        """The ids of the multipart uploads to just this key."""
        bucket, key = _split(url)
        return self.request("GET", f"s3://{bucket}", query={"uploads": "", "prefix": key}).texts("Upload/UploadId")

    def temporary_keys(self) -> dict[str, str]:
        """Keys that work only with their session token, from MinIO's token service."""
        form = {"content-type": "application/x-www-form-urlencoded"}
        answer = self.request("POST", "s3://", b"Action=AssumeRole&Version=2011-06-15", headers=form)
        names = ("AccessKeyId", "SecretAccessKey", "SessionToken", "Expiration")
        return {name: answer.texts(f"AssumeRoleResult/Credentials/{name}")[0] for name in names}

    def _make_bucket(self) -> bool:
        try:
            return self.request("PUT", f"s3://{BUCKET}", check=False).status in (200, 409)
        except ConnectionError:
            return False
