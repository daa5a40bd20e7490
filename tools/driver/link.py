"""A TCP link on loopback that can be cut, as between two regions."""

import contextlib
import socket
import threading
import time
from typing import Self

from driver.ports import HOST


class Link:
    """Passes connections at `port` to `upstream_port` until its `with` block ends.

    Bytes take at least `delay_seconds` in each direction. `sent` is all that clients sent.
    """

    def __init__(self, upstream_port: int, delay_seconds: float = 0) -> None:
        self._delay_seconds = delay_seconds
        self.upstream_port = upstream_port
        self.sent = bytearray()
        self._listener = socket.create_server((HOST, 0))
        self.port: int = self._listener.getsockname()[1]
        self._lock = threading.Lock()
        self._is_cut = False
        self._sockets: set[socket.socket] = set()
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cut()
        _break(self._listener)
        self._listener.close()

    def cut(self) -> None:
        """Breaks all connections, and each new one until `mend`."""
        with self._lock:
            self._is_cut = True
            for end in self._sockets:
                _break(end)

    def mend(self) -> None:
        with self._lock:
            self._is_cut = False

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[self._listener.accept()[0]], daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with client, contextlib.suppress(OSError), socket.create_connection((HOST, self.upstream_port)) as server:
            with self._lock:
                if self._is_cut:
                    return
                self._sockets |= {client, server}
            answers = threading.Thread(target=_pass, args=[server, client, None, self._delay_seconds], daemon=True)
            answers.start()
            _pass(client, server, self.sent, self._delay_seconds)
            answers.join()
            with self._lock:
                self._sockets -= {client, server}


def _pass(source: socket.socket, target: socket.socket, record: bytearray | None, delay_seconds: float) -> None:
    with contextlib.suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 20):
            time.sleep(delay_seconds)
            if record is not None:
                record += data
            target.sendall(data)
    _break(source)
    _break(target)


def _break(end: socket.socket) -> None:
    with contextlib.suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
