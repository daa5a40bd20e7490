"""A bare client of the PostgreSQL protocol, for what real clients can't be made to send."""

import socket
import struct

from driver.server import HOST

VERSION_3_0 = 3 << 16


def text(value):
    return (value if isinstance(value, bytes) else value.encode()) + b"\0"


def message(kind, body=b""):
    return kind.encode() + struct.pack("!i", len(body) + 4) + body


def packet(body):
    return struct.pack("!i", len(body) + 4) + body


def startup(version=VERSION_3_0, **parameters):
    pairs = b"".join(text(name) + text(value) for name, value in parameters.items())
    return packet(struct.pack("!i", version) + pairs + b"\0")


def counted(code, values):
    return struct.pack(f"!h{len(values)}{code}", len(values), *values)


def query(sql):
    return message("Q", text(sql))


def parse(sql, name="", types=()):
    return message("P", text(name) + text(sql) + counted("i", types))


def bind(values=(), statement="", portal="", formats=(), result_formats=()):
    fields = b"".join(struct.pack("!i", -1) if v is None else struct.pack("!i", len(v)) + v for v in values)
    body = counted("h", formats) + struct.pack("!h", len(values)) + fields + counted("h", result_formats)
    return message("B", text(portal) + text(statement) + body)


def describe(kind, name=""):
    return message("D", kind.encode() + text(name))


def execute(portal="", limit=0):
    return message("E", text(portal) + struct.pack("!i", limit))


def close(kind, name=""):
    return message("C", kind.encode() + text(name))


def extended(sql):
    return parse(sql) + bind() + execute()


SYNC = message("S")
FLUSH = message("H")


class Replies(list):
    """Pairs of a message's type and its body."""

    @property
    def kinds(self):
        return "".join(kind for kind, _ in self)

    def bodies(self, wanted):
        return [body for kind, body in self if kind == wanted]

    @property
    def tags(self):
        return [body[:-1].decode() for body in self.bodies("C")]

    @property
    def error(self):
        (body,) = self.bodies("E")
        return {chr(field[0]): field[1:].decode() for field in body.split(b"\0") if field}

    @property
    def rows(self):
        rows = []
        for body in self.bodies("D"):
            row, at = [], 2
            while at < len(body):
                (size,) = struct.unpack_from("!i", body, at)
                row.append(None if size < 0 else body[at + 4 : at + 4 + size])
                at += 4 + max(size, 0)
            rows.append(row)
        return rows


class Client:
    def __init__(self, port):
        self.socket = socket.create_connection((HOST, port), timeout=60)
        self._input = self.socket.makefile("rb")

    def close(self):
        self._input.close()
        self.socket.close()

    def read(self, size):
        return self._input.read(size)

    def send(self, *messages):
        self.socket.sendall(b"".join(messages))

    def ask(self, *messages, until="Z"):
        """Sends the messages, and reads up to one of type `until` or to the end of the connection."""
        self.send(*messages)
        return self.read_replies(until)

    def read_replies(self, until="Z"):
        replies = Replies()
        while header := self.read(5):
            kind, length = struct.unpack("!ci", header)
            replies.append((kind.decode(), self.read(length - 4)))
            if kind.decode() == until:
                break
        return replies
