"""A way to a cluster's server on which its replies can be made late."""

import contextlib
import queue
import socket
import threading
import time
from typing import Self

from driver.ports import HOST, reserve_port

# Another address of loopback, so that the link can have the server's own port.
FRONT = "127.0.0.2"


class SlowLink:
    """Until its `with` block ends, passes on what reaches a server that was started with `arguments`.

    Each byte of a reply is held for `delay_seconds`, which may be changed at any time.
    """

    def __init__(self) -> None:
        self.delay_seconds = 0.0
        self._reservation = reserve_port()
        self._port: int = self._reservation.getsockname()[1]
        self.arguments = ["--advertise", FRONT, "--flight-port", str(self._port)]
        self._listener = socket.create_server((FRONT, self._port))
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self._reservation.close()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[self._listener.accept()[0]], daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with client, contextlib.suppress(OSError), socket.create_connection((HOST, self._port)) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            replies: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()
            threading.Thread(target=self._collect, args=[server, replies], daemon=True).start()
            threading.Thread(target=_deliver, args=[replies, client], daemon=True).start()
            while request := client.recv(1 << 20):
                server.sendall(request)
            server.shutdown(socket.SHUT_RDWR)

    def _collect(self, server: socket.socket, replies: queue.SimpleQueue[tuple[float, bytes]]) -> None:
        with contextlib.suppress(OSError):
            while reply := server.recv(1 << 20):
                replies.put((time.monotonic() + self.delay_seconds, reply))
        replies.put((0, b""))


def _deliver(replies: queue.SimpleQueue[tuple[float, bytes]], client: socket.socket) -> None:
    with contextlib.suppress(OSError):
        for due, reply in iter(replies.get, (0, b"")):
            time.sleep(max(0, due - time.monotonic()))
            client.sendall(reply)
        client.shutdown(socket.SHUT_RDWR)
