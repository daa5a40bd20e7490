"""A PostgreSQL server on a free loopback port."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Self

import psycopg

from driver.binary import environment
from driver.ports import HOST, reserve_port

PROGRAMS = Path(sys.prefix, "bin")
# PostgreSQL refuses to run as root. In a user namespace it has another id, and still reaches root's files.
AS_A_USER = ["unshare", "--map-user=1", "--map-group=1"] if os.geteuid() == 0 else []


class PostgreSql:
    """Serves `folder`, which is set up if it is new, from construction until `stop`. It keeps its port."""

    def __init__(self, folder: Path, settings: Mapping[str, str | int], programs: Path = PROGRAMS) -> None:
        self._reservation = reserve_port()
        port = self._reservation.getsockname()[1]
        self.url = f"postgresql://bench@{HOST}:{port}/postgres"
        self._log = folder / "log"
        data = folder / "data"
        if not data.exists():
            set_up = [
                f"{programs}/initdb",
                f"--pgdata={data}",
                "--username=bench",
                "--auth=trust",
                "--no-locale",
                "-EUTF8",
                "--no-sync",
            ]
            if self._spawn(set_up).wait() != 0:
                raise RuntimeError(f"initdb failed:\n{self._log.read_text()}")
        everything = {"listen_addresses": HOST, "unix_socket_directories": "", "port": port, **settings}
        self._command = [
            f"{programs}/postgres",
            f"-D{data}",
            *(f"--{name}={value}" for name, value in everything.items()),
        ]
        self.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._reservation.close()

    def start(self) -> None:
        self.process = self._spawn(self._command)
        while not self._accepts():
            if self.process.poll() is not None:
                raise RuntimeError(f"PostgreSQL did not start:\n{self._log.read_text()}")
            time.sleep(0.05)

    def stop(self) -> None:
        self.process.send_signal(signal.SIGINT)
        self.process.wait()

    def _spawn(self, command: list[str]) -> subprocess.Popen[bytes]:
        with self._log.open("a") as log:
            return subprocess.Popen(
                [*AS_A_USER, *command], stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment(), cwd="/"
            )

    def _accepts(self) -> bool:
        try:
            psycopg.connect(self.url).close()
        except psycopg.OperationalError:
            return False
        return True
