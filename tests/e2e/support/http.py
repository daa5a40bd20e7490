"""A client of the HTTP server, on Python's own library."""

import http.client
import json
import socket
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from driver.server import HOST, WAIT_SECONDS, Server, parse_metrics

JSON_LINES = "application/x-ndjson"
ARROW = "application/vnd.apache.arrow.stream"


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)

    def error(self, status: int, sqlstate: str | None = None) -> str:
        """Checks that this is such an error, and returns its message."""
        assert (self.status, self.headers["Content-Type"]) == (status, "application/json"), self.body
        error = self.json()["error"]
        assert error["sqlstate"] == (sqlstate or error["sqlstate"]), error
        return error["message"]


class Web:
    """One connection, which is opened again whenever the server has closed it after an answer."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self.connection = http.client.HTTPConnection(HOST, server.http_port, timeout=WAIT_SECONDS)

    def request(self, method: str, path: str, body: Any = None, headers: Mapping[str, str] | None = None) -> Answer:
        self.connection.request(method, path, body.encode() if isinstance(body, str) else body, dict(headers or {}))
        response = self.connection.getresponse()
        return Answer(response.status, response.headers, response.read())

    def sql(self, sql: str, *params: Any, accept: str = "application/json") -> Answer:
        body = json.dumps({"sql": sql, "params": params})
        return self.request("POST", "/v1/sql", body, {"Content-Type": "application/json", "Accept": accept})

    def rows(self, sql: str, *params: Any) -> list[list[Any]]:
        answer = self.sql(sql, *params)
        assert answer.status == 200, answer.body
        return answer.json()["rows"]

    def post(self, table: str, body: Any, kind: str = JSON_LINES, query: str = "", **headers: str) -> Answer:
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        return self.request("POST", f"/v1/tables/{table}/rows{query}", body, {"Content-Type": kind, **named})

    def metrics(self) -> dict[str, float]:
        return parse_metrics(self.request("GET", "/metrics").body.decode())


def send_raw(server: Server, data: bytes) -> socket.socket:
    client = socket.create_connection((HOST, server.http_port), timeout=WAIT_SECONDS)
    client.sendall(data)
    return client


def read_answer(client: socket.socket) -> Answer:
    response = http.client.HTTPResponse(client)
    response.begin()
    return Answer(response.status, response.headers, response.read())
