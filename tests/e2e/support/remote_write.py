"""Makes remote-write requests, also of kinds that Prometheus never sends."""

import struct

import pyarrow as pa

PATH = "/v1/prometheus/write"
HEADERS = {"Content-Type": "application/x-protobuf", "Content-Encoding": "snappy"}
STALE = struct.pack("<Q", 0x7FF0000000000002)


def varint(number):
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, content):
    content = content.encode() if isinstance(content, str) else content
    return varint(number << 3 | 2) + varint(len(content)) + content


def sample(milliseconds, value):
    return field(2, b"\x09" + (value if value is STALE else struct.pack("<d", value)) + b"\x10" + varint(milliseconds))


def series(labels, *samples, more=b""):
    """`labels` is a metric's name, or pairs. A sample is its time in milliseconds and its value."""
    pairs = [("__name__", labels)] if isinstance(labels, str) else labels
    parts = [field(1, field(1, name) + field(2, value)) for name, value in pairs]
    return field(1, b"".join([*parts, *(sample(*each) for each in samples), more]))


def pack(*parts):
    return pa.compress(b"".join(parts), "snappy", asbytes=True)


def send(web, *parts, query=""):
    return web.request("POST", PATH + query, pack(*parts), HEADERS)


def store(web, *parts, query=""):
    answer = send(web, *parts, query=query)
    assert (answer.status, answer.body) == (200, b""), answer.body
