"""Hadoop's own DistCp, in one JVM that serves many calls with MapReduce's local job runner."""

import os
import re
import subprocess
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from driver import hadoop

RUNNER = Path(__file__).with_name("DistCpRunner.java")
WAIT_SECONDS = 1800


@dataclass(frozen=True)
class Outcome:
    exit_code: int
    counters: list[str]  # As printed, less the rate.


def read_counters(output: str) -> list[str]:
    group = re.search(r"^\tDistCp Counters\n((?:\t\t.*\n)*)", output, re.MULTILINE)
    return [line.strip() for line in group[1].splitlines() if "Bandwidth" not in line] if group else []


class HadoopDistCp:
    """Works in the empty `folder` until its `with` block ends. `environment` gives its HADOOP_CONF_DIR and its user."""

    def __init__(self, folder: Path, environment: Mapping[str, str], full_speed: bool = False) -> None:
        self.log = folder / "distcp.log"
        self._user = environment["HADOOP_USER_NAME"]
        properties = {
            "hadoop.tmp.dir": folder,
            "mapreduce.jobtracker.staging.root.dir": folder / "staging",
            "mapreduce.client.completion.pollinterval": 10,
            "mapreduce.client.progressmonitor.pollinterval": 10,
        }
        class_path = f"{environment['HADOOP_CONF_DIR']}:{hadoop.compiled(RUNNER)}:{hadoop.class_path()}"
        options = ["-Xmx2g", f"-Djava.io.tmpdir={folder}", *hadoop.JAVA_OPTIONS]
        options += () if full_speed else hadoop.QUICK_START_OPTIONS
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                ["java", *options, "-cp", class_path, RUNNER.stem, *(f"{k}={v}" for k, v in properties.items())],
                cwd=folder,
                env=os.environ | {"LC_ALL": "C.UTF-8"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                encoding="utf-8",
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.communicate()

    def run(self, *arguments: object, user: str | None = None) -> Outcome:
        code, output = self._ask(user or self._user, "distcp", *arguments)
        return Outcome(code, read_counters(output))

    def read_listing(self, url: str) -> list[str]:
        """A line for each entry of a file that -xtrack has left."""
        return self._ask(self._user, "listing", url)[1].splitlines()

    def _ask(self, *words: object) -> tuple[int, str]:
        assert self.process.stdin and self.process.stdout
        print(*words, sep="\t", file=self.process.stdin, flush=True)
        watchdog = threading.Timer(WAIT_SECONDS, self.process.kill)
        watchdog.start()
        try:
            output = ""
            for line in self.process.stdout:
                if line.startswith("exit "):
                    return int(line.split()[1]), output
                output += line
        finally:
            watchdog.cancel()
        raise RuntimeError(f"DistCp's JVM has ended:\n{self.log.read_text()[-10_000:]}")
