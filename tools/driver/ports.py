"""Loopback for services that can't be asked to choose their own ports, or their own addresses."""

import fcntl
import multiprocessing
import os
import socket
import struct
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

HOST = "127.0.0.1"


def reserve_port() -> socket.socket:
    """A bound socket that does not listen. A service can share its port, and the system gives that to no other."""
    reservation = socket.socket()
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind((HOST, 0))
    return reservation


def on_loopback_alone[T](work: Callable[[], T]) -> T:
    """Runs `work` in a process with a network of its own, whose only addresses are loopback's. It can fetch nothing."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
        return child.submit(_isolate_and_run, work).result()


def _isolate_and_run[T](work: Callable[[], T]) -> T:
    user, group = os.geteuid(), os.getegid()
    try:
        os.unshare(os.CLONE_NEWNET | (os.CLONE_NEWUSER if user != 0 else 0))
    except OSError as failure:
        raise RuntimeError("this needs a network namespace: run it as root, or allow user namespaces") from failure
    if user != 0:
        for name, text in {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}.items():
            Path("/proc/self", name).write_text(text)
    set_interface_flags, up = 0x8914, 1
    with socket.socket() as control:
        fcntl.ioctl(control, set_interface_flags, struct.pack("16sH22x", b"lo", up))
    return work()
