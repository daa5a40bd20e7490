"""A small WebHDFS client, with which tests see HDFS independently of Fulmar."""

import http.client
import json
from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

WAIT_SECONDS = 300


class WebHdfsError(Exception):
    pass


def path_of(url: str) -> str:
    """The path in a URL, as typed. A path is its own."""
    return "/" + url.split("://", 1)[1].partition("/")[2] if "://" in url else url


class WebHdfs:
    """Talks to the NameNode at `address`, as `user`. Each method takes a URL or a path."""

    def __init__(self, address: str, user: str) -> None:
        self.address = address
        self.credentials = {"user.name": user}

    def call(self, method: str, url: str, operation: str, body: bytes = b"", **parameters: object) -> Any:
        """Any operation, as in `call("PUT", url, "SETOWNER", owner="ann")`. Gives its JSON, or the bytes of OPEN."""
        query = urlencode({"op": operation} | self.credentials | parameters, quote_via=quote)
        target = f"http://{self.address}/webhdfs/v1{quote(path_of(url))}?{query}"
        status, location, answer = _send(method, target, b"")
        if status == 307:
            status, _, answer = _send(method, location, body)
        if status >= 300:
            raise (FileNotFoundError if status == 404 else WebHdfsError)(f"{operation} {url}: {answer.decode()}")
        return answer if operation == "OPEN" else json.loads(answer or "null")

    def write(self, url: str, content: bytes, **parameters: object) -> None:
        """Takes the parameters of CREATE, such as blocksize, replication and permission."""
        self.call("PUT", url, "CREATE", content, overwrite="true", **parameters)

    def read(self, url: str) -> bytes:
        return bytes(self.call("GET", url, "OPEN"))

    def make_folder(self, url: str) -> None:
        self.call("PUT", url, "MKDIRS")

    def remove(self, url: str) -> None:
        self.call("DELETE", url, "DELETE", recursive="true")

    def status(self, url: str) -> dict[str, Any]:
        return dict(self.call("GET", url, "GETFILESTATUS")["FileStatus"])

    def walk(self, url: str, prefix: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
        """The relative path and the status of each file and folder under `url`."""
        for status in self.call("GET", url, "LISTSTATUS")["FileStatuses"]["FileStatus"]:
            name = status["pathSuffix"]
            yield prefix + name, status
            if status["type"] == "DIRECTORY":
                yield from self.walk(f"{url}/{name}", f"{prefix}{name}/")

    def write_tree(self, url: str, tree: Mapping[str, bytes]) -> None:
        for name, content in tree.items():
            self.write(f"{url}/{name}", content)

    def read_tree(self, url: str) -> dict[str, bytes]:
        """All files, temporaries too. A missing folder has none."""
        try:
            names = [name for name, status in self.walk(url) if status["type"] == "FILE"]
        except FileNotFoundError:
            return {}
        return {name: self.read(f"{url}/{name}") for name in names}


def _send(method: str, url: str, body: bytes) -> tuple[int, str, bytes]:
    parts = urlsplit(url)
    with closing(http.client.HTTPConnection(parts.netloc, timeout=WAIT_SECONDS)) as connection:
        headers = {"Content-Type": "application/octet-stream", "X-XSRF-HEADER": "tests"}
        connection.request(method, f"{parts.path}?{parts.query}", body, headers)
        response = connection.getresponse()
        return response.status, response.getheader("Location", ""), response.read()
