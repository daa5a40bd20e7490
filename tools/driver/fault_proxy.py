"""An HTTP proxy on loopback that stands before a store, and spoils chosen requests."""

import contextlib
import http.client
import re
import socket
import socketserver
import struct
import threading
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler
from typing import Self

from driver.ports import HOST

WAIT_SECONDS = 300
# Where WebHDFS sends its client next, in a Location header or in the JSON that stands for one.
REDIRECT = re.compile(r"(?<=http://)(?:127\.0\.0\.1|localhost):\d+")
FRAMING = ("connection", "content-length", "expect", "transfer-encoding")


@dataclass(frozen=True)
class Reset:
    """Breaks the connection before the store sees the request."""


@dataclass(frozen=True)
class Cut:
    """The store does the work, and the connection breaks after this share of the answer's body. With 0, no headers."""

    share: float = 0.5


@dataclass(frozen=True)
class Respond:
    """Answers in the store's place: a 503, say, or an error inside a 200."""

    status: int
    body: bytes = b""


@dataclass(frozen=True)
class FlipRequest:
    """Changes the middle byte of the request's body."""


@dataclass(frozen=True)
class FlipResponse:
    """Changes the middle byte of the answer's body."""


@dataclass(frozen=True)
class Hold:
    """Keeps the request from the store until the rule is released. Never released, it is a stall."""


@dataclass(frozen=True)
class HoldResponse:
    """The store does the work, and the answer stops after this share of its body until the rule is released."""

    share: float = 0.0


type Fault = Reset | Cut | Respond | FlipRequest | FlipResponse | Hold | HoldResponse


@dataclass
class Rule:
    fault: Fault
    pattern: re.Pattern[str]
    skip: int
    times: int | None
    smallest_body: int
    hits: int = 0
    _passes: bool = False
    _released: bool = False
    _changed: threading.Condition = field(default_factory=threading.Condition)

    def wait(self, hits: int = 1) -> None:
        """Returns once the fault has struck that many requests."""
        with self._changed:
            if not self._changed.wait_for(lambda: self.hits >= hits, WAIT_SECONDS):
                raise TimeoutError(f"only {self.hits} of {hits} requests matched {self.pattern.pattern}")

    def release(self) -> None:
        """Ends the rule, and lets what it holds go on."""
        self._end(passes=True)

    def drop(self) -> None:
        """Ends the rule, and breaks the connections that it holds, as befits a client that was killed."""
        self._end(passes=False)

    def takes(self, line: str, body_bytes: int) -> bool:
        """Whether the fault is to strike this request, if it has a body of that size."""
        with self._changed:
            if self._released or self.times == 0 or body_bytes < self.smallest_body or not self.pattern.search(line):
                return False
            self.skip -= 1
            if self.skip < 0 and self.times is not None:
                self.times -= 1
            return self.skip < 0

    def strike(self) -> None:
        with self._changed:
            self.hits += 1
            self._changed.notify_all()

    def hold(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._released)
        if not self._passes:
            raise ConnectionResetError

    def _end(self, passes: bool) -> None:
        with self._changed:
            if not self._released:
                self._released, self._passes = True, passes
                self._changed.notify_all()


class Proxy:
    """Rules, and a port before each server that it is asked for, until its `with` block ends.

    `requests` has a line for each request so far.
    """

    def __init__(self) -> None:
        self.requests: list[str] = []
        self._rules: list[Rule] = []
        self._listeners: dict[str, Listener[Proxy]] = {}
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()
        for listener in list(self._listeners.values()):
            listener.shutdown()
            listener.server_close()

    def inject(
        self, fault: Fault, pattern: str = "", skip: int = 0, times: int | None = 1, smallest_body: int = 0
    ) -> Rule:
        """Spoils `times` (None: all) of the requests whose line matches `pattern`, after the first `skip` of them.

        Faults in an answer's body count only answers that have one, and `smallest_body` applies to it. For the other
        faults it applies to the request's body, which tells WebHDFS's second hop from its first.
        """
        if isinstance(fault, FlipRequest) or _spoils_answer_body(fault):
            smallest_body = max(smallest_body, 1)
        rule = Rule(fault, re.compile(pattern), skip, times, smallest_body)
        with self._lock:
            self._rules.append(rule)
        return rule

    def clear(self) -> None:
        """Drops all rules."""
        with self._lock:
            rules, self._rules = self._rules, []
        for rule in rules:
            rule.drop()

    def address_before(self, upstream: str, handler: type[socketserver.BaseRequestHandler]) -> str:
        with self._lock:
            if upstream not in self._listeners:
                self._listeners[upstream] = Listener(self, upstream, handler)
            return f"{HOST}:{self._listeners[upstream].server_address[1]}"

    def rule_for(self, line: str, body: bytes, of_answer: bool) -> Rule | None:
        with self._lock:
            rules = [rule for rule in self._rules if _spoils_answer_body(rule.fault) == of_answer]
            return next((rule for rule in rules if rule.takes(line, len(body))), None)


class FaultProxy(Proxy):
    """Passes HTTP requests at `address` to `upstream`. Bodies are held whole in memory.

    A redirect to another port of this machine leads to a further port of the proxy, under the same rules.
    A request's line is like "PUT /bucket/key?partNumber=2", and `request_headers` has the headers of each.
    """

    def __init__(self, upstream: str) -> None:
        super().__init__()
        self.request_headers: list[Message] = []
        self.address = self.address_before(upstream, _Exchange)


def _spoils_answer_body(fault: Fault) -> bool:
    return isinstance(fault, FlipResponse) or (isinstance(fault, Cut | HoldResponse) and fault.share > 0)


def flipped(body: bytes) -> bytes:
    middle = len(body) // 2
    return body[:middle] + bytes([body[middle] ^ 1]) + body[middle + 1 :]


def reset(connection: socket.socket) -> None:
    """Closing with no lingering sends a reset."""
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


def send_answer(connection: socket.socket, head: bytes, body: bytes, rule: Rule | None) -> None:
    if rule and isinstance(rule.fault, FlipResponse):
        rule.strike()
        body = flipped(body)
    message = head + body
    if rule and isinstance(rule.fault, Cut | HoldResponse):
        sent = len(head) + int(len(body) * rule.fault.share) if rule.fault.share else 0
        connection.sendall(message[:sent])
        rule.strike()
        if isinstance(rule.fault, Cut):
            raise ConnectionResetError
        rule.hold()
        message = message[sent:]
    connection.sendall(message)


class Listener[P: Proxy](socketserver.ThreadingTCPServer):
    request_queue_size = 1024
    daemon_threads = True

    def __init__(self, proxy: P, upstream: str, handler: type[socketserver.BaseRequestHandler]) -> None:
        super().__init__((HOST, 0), handler)
        self.proxy, self.upstream = proxy, upstream
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()


class _Exchange(BaseHTTPRequestHandler):
    server: Listener[FaultProxy]
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        try:
            super().handle()
        except (OSError, http.client.HTTPException):
            self.rfile.close()
            reset(self.connection)

    def log_message(self, *_: object) -> None:
        pass

    def do_GET(self) -> None:
        proxy, line = self.server.proxy, f"{self.command} {self.path}"
        body = self._read_body()
        proxy.requests.append(line)
        proxy.request_headers.append(self.headers)
        rule = proxy.rule_for(line, body, of_answer=False)
        if rule and not isinstance(rule.fault, Cut | HoldResponse):
            rule.strike()
            match rule.fault:
                case Reset():
                    raise ConnectionResetError
                case Respond(status, text):
                    self._answer(status, [("Content-Length", str(len(text)))], text, None)
                    return
                case Hold():
                    rule.hold()
                case FlipRequest():
                    body = flipped(body)
            rule = None
        status, headers, answer = self._forward(body)
        if not rule and status < 300 and not answer.startswith(b'{"Location"'):
            rule = proxy.rule_for(line, answer, of_answer=True)
        self._answer(status, headers, answer, rule)

    do_DELETE = do_HEAD = do_PATCH = do_POST = do_PUT = do_GET

    def _read_body(self) -> bytes:
        if "Transfer-Encoding" in self.headers:
            raise NotImplementedError("the proxy takes only bodies of a stated length")
        size = int(self.headers.get("Content-Length", 0))
        if len(body := self.rfile.read(size)) < size:
            raise ConnectionResetError
        return body

    def _forward(self, body: bytes) -> tuple[int, list[tuple[str, str]], bytes]:
        with contextlib.closing(http.client.HTTPConnection(self.server.upstream, timeout=WAIT_SECONDS)) as upstream:
            # The Host header stays as it came, since S3's signature covers it.
            upstream.putrequest(self.command, self.path, skip_host=True, skip_accept_encoding=True)
            for name, value in self.headers.items():
                if name.lower() != "expect":
                    upstream.putheader(name, value)
            # A store may refuse a request without reading all of it.
            with contextlib.suppress(BrokenPipeError, ConnectionResetError):
                upstream.endheaders(body)
            response = upstream.getresponse()
            answer = response.read()
        if answer.startswith(b'{"Location"'):
            answer = self._redirected(answer.decode()).encode()
        headers = [
            (name, self._redirected(value) if name.lower() == "location" and response.status == 307 else value)
            for name, value in response.getheaders()
            if name.lower() not in FRAMING
        ]
        length = response.getheader("Content-Length", "0") if self.command == "HEAD" else str(len(answer))
        return response.status, [*headers, ("Content-Length", length)], answer

    def _redirected(self, location: str) -> str:
        return REDIRECT.sub(lambda match: self.server.proxy.address_before(match[0], _Exchange), location, count=1)

    def _answer(self, status: int, headers: list[tuple[str, str]], body: bytes, rule: Rule | None) -> None:
        head = f"HTTP/1.1 {status} \r\n" + "".join(f"{name}: {value}\r\n" for name, value in headers) + "\r\n"
        send_answer(self.connection, head.encode("latin-1"), b"" if self.command == "HEAD" else body, rule)
