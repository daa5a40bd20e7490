"""Servers that keep their address across restarts, and `fulmar replicate` processes between them."""

import json
import re
import signal
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from driver import binary
from driver.link import Link
from driver.ports import HOST
from driver.server import LISTENING_FOR_HTTP, WAIT_SECONDS, Server, http_get, parse_metrics


class Region(Server):
    """Its HTTP port is behind `link`, which can be cut."""

    def __init__(self, data: Path, *arguments: binary.Argument, env: Mapping[str, str] | None = None) -> None:
        self.link = Link(0)
        super().__init__(data, *arguments, env=env)

    def __exit__(self, *_: object) -> None:
        with self.link:
            self.stop()

    @property
    def address(self) -> str:
        return f"fulmar://{HOST}:{self.link.port}"

    def start(self) -> None:
        super().start()
        self.link.upstream_port = self.http_port

    def _end(self, how: signal.Signals) -> int:
        # The system may give the port to another server.
        self.link.upstream_port = 0
        return super()._end(how)


class Replicator:
    """Runs `fulmar replicate ARGUMENTS` from construction until `stop` or `kill`, and logs to a file in `folder`."""

    def __init__(self, folder: Path, *arguments: binary.Argument, env: Mapping[str, str] | None = None) -> None:
        folder.mkdir(exist_ok=True)
        self._folder = folder
        self._command = binary.command("replicate", "--http-port", 0, *arguments)
        self._environment = binary.environment(env)
        self.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def log(self) -> str:
        """Standard error since the last start."""
        return (self._folder / "log").read_text(errors="replace")

    @property
    def address(self) -> str:
        return f"fulmar://{HOST}:{self.http_port}"

    def start(self) -> None:
        self._was_killed = False
        with (self._folder / "log").open("w") as log:
            self.process = subprocess.Popen(self._command, stderr=log, env=self._environment, cwd=self._folder)
        deadline = time.monotonic() + WAIT_SECONDS
        while not (listening := re.search(LISTENING_FOR_HTTP.pattern + "\n", self.log)):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"the replicator did not start:\n{self.log}")
            time.sleep(0.005)
        self.http_port = int(listening[1])

    def stop(self) -> None:
        """Ends it with SIGTERM. Fails if it had crashed, or doesn't exit cleanly."""
        if self._was_killed:
            return
        self.process.terminate()
        try:
            status = self.process.wait(WAIT_SECONDS)
        finally:
            self.kill()
        if status != 0:
            raise RuntimeError(f"the replicator exited with {status}:\n{self.log}")

    def kill(self) -> None:
        self._was_killed = True
        self.process.kill()
        self.process.wait()

    def status(self) -> dict[str, Any]:
        return dict(json.loads(http_get(self.http_port, "/v1/status")))

    def tables(self) -> dict[str, dict[str, Any]]:
        return {table["table"]: table for table in self.status()["tables"]}

    def metrics(self) -> dict[str, float]:
        return parse_metrics(http_get(self.http_port, "/metrics"))
