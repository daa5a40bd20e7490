"""A PostgreSQL server on a free loopback port."""

import os
import pwd
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import psycopg

from driver.binary import environment
from driver.server import HOST

MEMORY_MB = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20

SETTINGS = {
    "listen_addresses": HOST,
    "unix_socket_directories": "",
    "fsync": "on",
    "synchronous_commit": "on",
    "shared_buffers": f"{MEMORY_MB // 3}MB",
    "effective_cache_size": f"{MEMORY_MB * 3 // 4}MB",
    "maintenance_work_mem": f"{MEMORY_MB // 12}MB",
    "work_mem": "64MB",
    "random_page_cost": "1.1",
    "jit": "off",
    # No replica is fed, so the log holds only what recovery needs, and no checkpoint falls inside a measurement.
    "wal_level": "minimal",
    "max_wal_senders": "0",
    "max_wal_size": "16GB",
    "checkpoint_timeout": "1h",
}


@contextmanager
def run_postgresql(programs: Path, folder: Path, clients: int) -> Iterator[tuple[str, int]]:
    """Serves `folder`, which is set up if it is new. Gives the server's URL and its first process."""
    with ExitStack() as stack:
        data = folder / "data"
        how: dict[str, Any] = {"env": environment(), "cwd": "/", "stdin": subprocess.DEVNULL}
        if os.geteuid() == 0:
            # PostgreSQL refuses to run as root, and another user can't get into root's cache folder by its path.
            nobody = pwd.getpwnam("nobody")
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            data = Path(f"/proc/self/fd/{descriptor}/data")
            how |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": [], "pass_fds": [descriptor]}

        log_path = folder / "log"
        log = stack.enter_context(log_path.open("w"))
        how |= {"stdout": log, "stderr": log}
        set_up = [f"{programs}/initdb", f"--pgdata={data}", "--username=bench", "--auth=trust", "--no-locale", "-EUTF8"]
        if not data.exists() and subprocess.run(set_up, **how).returncode != 0:
            raise RuntimeError(f"initdb failed:\n{log_path.read_text()}")

        port = _free_port()
        settings = SETTINGS | {"port": port, "max_connections": clients + 20}
        flags = [f"--{name}={value}" for name, value in settings.items()]
        process = stack.enter_context(subprocess.Popen([programs / "postgres", "-D", data, *flags], **how))
        stack.callback(process.send_signal, signal.SIGINT)
        url = f"postgresql://bench@{HOST}:{port}/postgres"
        while not _accepts(url):
            if process.poll() is not None:
                raise RuntimeError(f"PostgreSQL did not start:\n{log_path.read_text()}")
            time.sleep(0.05)
        yield url, process.pid


def _free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


def _accepts(url: str) -> bool:
    try:
        psycopg.connect(url).close()
    except psycopg.OperationalError:
        return False
    return True
