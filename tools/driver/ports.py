"""Loopback ports for services that can't be asked to choose their own."""

import socket

HOST = "127.0.0.1"


def reserve_port() -> socket.socket:
    """A bound socket that does not listen. A service can share its port, and the system gives that to no other."""
    reservation = socket.socket()
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind((HOST, 0))
    return reservation
