"""What the drivers of servers share: ports, a log, starting and ending."""

import socket
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self

from driver.polling import WAIT_SECONDS, eventually
from driver.ports import HOST, reserve_port


class Service:
    """A server that runs in `folder` until its `with` block ends, and has its output in `log` there."""

    def __init__(self, name: str, folder: Path) -> None:
        self.folder = folder
        self.log = folder / f"{name}.log"
        self._reservations: list[socket.socket] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        for reservation in self._reservations:
            reservation.close()

    def reserve_address(self) -> str:
        self._reservations.append(reserve_port())
        return f"{HOST}:{self._reservations[-1].getsockname()[1]}"

    def launch(
        self, command: Sequence[str | Path], is_ready: Callable[[], bool], env: Mapping[str, str] | None = None
    ) -> None:
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command, env=env, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        try:
            eventually(lambda: self.process.poll() is not None or is_ready())
            if self.process.returncode is not None:
                raise ChildProcessError(f"it exited with {self.process.returncode}")
        except OSError as failure:
            self.__exit__()
            raise RuntimeError(f"{self.log.stem} did not start:\n{self.log.read_text()[-10_000:]}") from failure


def run_tool(*command: str | Path, env: Mapping[str, str] | None = None) -> None:
    """Runs a program that sets a server up."""
    result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=WAIT_SECONDS)
    if result.returncode != 0:
        raise RuntimeError(f"{command[0]} failed:\n{result.stdout}{result.stderr}")
