"""fake-gcs-server on a free loopback port, and a way to its objects that owes nothing to Fulmar."""

import contextlib
import http.client
import itertools
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from driver import go
from driver.service import Service

MODULE = "github.com/fsouza/fake-gcs-server"
VERSION = "v1.56.1"
# These leave out large parts of Google's client, which the server imports but does not use.
BUILD_TAGS = "disable_grpc_modules,grpcnotrace"
WAIT_SECONDS = 180
BUCKET = "lake"


def _split(url: str) -> tuple[str, str]:
    bucket, _, key = url.removeprefix("gs://").partition("/")
    return bucket, key


def _object_path(url: str) -> str:
    bucket, key = _split(url)
    return f"/storage/v1/b/{bucket}/o/{quote(key, safe='')}"


class FakeGcs(Service):
    """Keeps its objects in memory and its log in `folder`, until its `with` block ends."""

    def __init__(self, folder: Path) -> None:
        super().__init__("fake-gcs-server", folder)
        self._numbers = itertools.count()
        self.address = self.reserve_address()
        host, port = self.address.split(":")
        options = f"-scheme http -host {host} -port {port} -backend memory -log-level error".split()
        self.launch([go.program(MODULE, VERSION, BUILD_TAGS), *options], self._answers, env={})
        self.make_bucket(BUCKET)

    def fresh_url(self) -> str:
        """A prefix that holds nothing, in a bucket of its own, since the server searches a bucket from end to end."""
        bucket = f"{BUCKET}-{next(self._numbers)}"
        self.make_bucket(bucket)
        return f"gs://{bucket}/place"

    def environment(self, address: str | None = None) -> dict[str, str]:
        return {"STORAGE_EMULATOR_HOST": address or self.address}

    def make_bucket(self, name: str) -> None:
        self._request("POST", "/storage/v1/b", json.dumps({"name": name}).encode())

    def write(self, url: str, content: bytes, **parameters: str) -> None:
        bucket, key = _split(url)
        query = urlencode({"uploadType": "media", "name": key} | parameters)
        self._request("POST", f"/upload/storage/v1/b/{bucket}/o?{query}", content)

    def describe(self, url: str) -> Any:
        return json.loads(self._request("GET", _object_path(url)))

    def write_tree(self, url: str, files: Mapping[str, bytes]) -> None:
        for name, content in files.items():
            self.write(f"{url}/{name}", content)

    def read_tree(self, url: str) -> dict[str, bytes]:
        bucket, key = _split(url)
        listing = json.loads(self._request("GET", f"/storage/v1/b/{bucket}/o?{urlencode({'prefix': f'{key}/'})}"))
        names = [item["name"].removeprefix(f"{key}/") for item in listing.get("items", [])]
        files = [name for name in names if name and not name.endswith("/")]
        return {name: self._request("GET", _object_path(f"{url}/{name}") + "?alt=media") for name in files}

    def _answers(self) -> bool:
        try:
            self._request("GET", "/_internal/healthcheck")
        except ConnectionError:
            return False
        return True

    def _request(self, method: str, path: str, body: bytes | None = None) -> bytes:
        with contextlib.closing(http.client.HTTPConnection(self.address, timeout=WAIT_SECONDS)) as connection:
            connection.request(method, path, body, {"Accept-Encoding": "gzip" if "alt=media" in path else "identity"})
            response = connection.getresponse()
            answer = response.read()
        if response.status >= 300:
            raise RuntimeError(f"{method} {path} gave {response.status}: {answer!r}")
        return answer
