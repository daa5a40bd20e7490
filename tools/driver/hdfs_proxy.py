"""A proxy for HDFS's own protocols, with the faults of fault_proxy.py."""

import contextlib
import socket
import socketserver
import threading
from collections.abc import Mapping

from driver.fault_proxy import (
    Cut,
    FlipRequest,
    Hold,
    HoldResponse,
    Listener,
    Proxy,
    Reset,
    Respond,
    Rule,
    flipped,
    reset,
    send_answer,
)
from driver.hdfs import HdfsCluster

OPERATIONS = {80: "write", 81: "read", 85: "checksum"}
EXCEPTIONS = {403: b"AccessControlException", 503: b"RetriableException"}


class HdfsProxy(Proxy):
    """Stands before the NameNodes' RPC ports, and has them name ports of its own for the DataNodes.

    | A request's line | Its body | Its answer's body |
    |---|---|---|
    | "getFileInfo /path", and so for each call | the call | the result |
    | "read NODE", "write NODE" or "checksum NODE" | the operation | |
    | "packet from NODE", which is no request | | the packet |
    | "packet to NODE" | the packet | |

    NODE is one of `data_nodes`. The DataNodes of a pipeline also reach each other through the proxy. `Respond` gives a
    NameNode's exception for 403 or 503, and otherwise its body as the whole answer; it is a reset for a DataNode.
    """

    def __init__(self, cluster: HdfsCluster) -> None:
        super().__init__()
        self._cluster = cluster
        self._name_nodes = [self.address_before(address, _NameNode) for address in cluster.rpc_addresses]
        self.data_nodes = cluster.data_node_addresses()
        self.disguises = {
            _port_field(node): _port_field(self.address_before(node, _DataNode)) for node in self.data_nodes
        }

    def environment(self, settings: Mapping[str, object] | None = None) -> dict[str, str]:
        return self._cluster.configured(settings, rpc_addresses=self._name_nodes)


def _number(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _number(value >> 7)


def _delimited(message: bytes) -> bytes:
    return _number(len(message)) + message


def _split(rest: bytes) -> tuple[bytes, bytes]:
    """The message that comes first, after its length, and what follows."""
    digits = next(index + 1 for index, byte in enumerate(rest) if byte < 0x80)
    end = digits + sum((byte & 0x7F) << 7 * index for index, byte in enumerate(rest[:digits]))
    return rest[digits:end], rest[end:]


def _port_field(address: str) -> bytes:
    """As a DatanodeIDProto has it, up to the key of the next field. The system's free ports are all of one length."""
    return b"\x20" + _number(int(address.rpartition(":")[2])) + b"\x28"


def _line_of(call: bytes) -> str:
    method, rest = _split(_split(call)[1])
    name, arguments = _split(method[1:])[0], _split(rest)[0]
    path, more = _split(arguments[1:]) if arguments and name != b"abandonBlock" else (b"", b"")
    after = b" startafter=" + _split(more[1:])[0] if name == b"getListing" else b""
    return (name + b" " + path + after).decode(errors="replace")


def _take(peer: socket.socket, size: int) -> bytes:
    if len(data := peer.recv(size, socket.MSG_WAITALL)) < size:
        raise ConnectionResetError
    return data


def _take_frame(peer: socket.socket) -> bytes:
    return _take(peer, int.from_bytes(_take(peer, 4)))


def _take_delimited(peer: socket.socket) -> bytes:
    size = shift = 0
    while (byte := _take(peer, 1)[0]) >= 0x80:
        size, shift = size | (byte & 0x7F) << shift, shift + 7
    return _delimited(_take(peer, size | byte << shift))


def _take_packet(peer: socket.socket) -> tuple[bytes, bytes]:
    """Its lengths and header, and its CRCs and data."""
    lengths = _take(peer, 6)
    return lengths + _take(peer, int.from_bytes(lengths[4:])), _take(peer, int.from_bytes(lengths[:4]) - 4)


class _Relay(socketserver.BaseRequestHandler):
    server: Listener[HdfsProxy]

    def handle(self) -> None:
        host, _, port = self.server.upstream.rpartition(":")
        try:
            with socket.create_connection((host, int(port))) as self.upstream:
                for end in (self.request, self.upstream):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self.relay()
        except OSError:
            reset(self.request)

    def relay(self) -> None:
        raise NotImplementedError

    def spoil(self, line: str, body: bytes) -> tuple[bytes, Rule | None]:
        """What to pass on, and a rule that is yet to act."""
        self.server.proxy.requests.append(line)
        rule = self.server.proxy.rule_for(line, body, of_answer=False)
        if not rule or isinstance(rule.fault, Cut | HoldResponse | Respond):
            return body, rule
        rule.strike()
        match rule.fault:
            case Reset():
                raise ConnectionResetError
            case Hold():
                rule.hold()
            case FlipRequest():
                body = flipped(body)
        return body, None


class _NameNode(_Relay):
    def relay(self) -> None:
        preamble, context = _take(self.request, 7), _take_frame(self.request)
        self.upstream.sendall(preamble + len(context).to_bytes(4) + context)
        while True:
            call = _take_frame(self.request)
            call, rule = self.spoil(line := _line_of(call), call)
            if rule and isinstance(rule.fault, Respond):
                rule.strike()
                name = EXCEPTIONS.get(rule.fault.status)
                # With the status of a connection that is refused, which needs no id of a call.
                answer, rule = _delimited(b"\x08\x00\x10\x02\x22" + _delimited(name)) if name else rule.fault.body, None
            else:
                answer = self._forward(call)
                rule = rule or self.server.proxy.rule_for(line, answer, of_answer=True)
            send_answer(self.request, len(answer).to_bytes(4), answer, rule)

    def _forward(self, call: bytes) -> bytes:
        disguises = self.server.proxy.disguises.items()
        for real, shown in disguises:
            call = call.replace(shown, real)
        self.upstream.sendall(len(call).to_bytes(4) + call)
        answer = _take_frame(self.upstream)
        for real, shown in disguises:
            answer = answer.replace(real, shown)
        return answer


class _DataNode(_Relay):
    def relay(self) -> None:
        operation = "read"
        while operation == "read":
            head = _take(self.request, 3)
            operation = OPERATIONS[head[2]]
            self._pass_on(f"{operation} {self.server.upstream}", head, _take_delimited(self.request))
            self.request.sendall(_take_delimited(self.upstream))
            if operation == "read":
                self._relay_read()
        if operation == "write":
            self._relay_write()

    def _pass_on(self, line: str, head: bytes, body: bytes) -> None:
        body, rule = self.spoil(line, body)
        if not rule or not isinstance(rule.fault, Respond):
            self.upstream.sendall(head + body)
        if rule:
            rule.strike()
            if not isinstance(rule.fault, HoldResponse):
                raise ConnectionResetError
            rule.hold()

    def _relay_read(self) -> None:
        is_last = False
        while not is_last:
            head, body = _take_packet(self.upstream)
            rule = self.server.proxy.rule_for(f"packet from {self.server.upstream}", body, of_answer=True)
            send_answer(self.request, head, body, rule)
            is_last = not body
        self.upstream.sendall(_take_delimited(self.request))

    def _relay_write(self) -> None:
        acknowledgements = threading.Thread(target=self._relay_acknowledgements, daemon=True)
        acknowledgements.start()
        try:
            while True:
                self._pass_on(f"packet to {self.server.upstream}", *_take_packet(self.request))
        finally:
            # What the DataNode has said still reaches the client, before the reset.
            with contextlib.suppress(OSError):
                self.upstream.shutdown(socket.SHUT_RDWR)
            acknowledgements.join()

    def _relay_acknowledgements(self) -> None:
        with contextlib.suppress(OSError):
            while acknowledgements := self.upstream.recv(1 << 16):
                self.request.sendall(acknowledgements)
        with contextlib.suppress(OSError):
            self.request.shutdown(socket.SHUT_RDWR)
