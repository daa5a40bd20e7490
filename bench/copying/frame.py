"""What the copy benchmarks share: scratch folders, trees of files, and commands that are timed and checked."""

import contextlib
import json
import os
import random
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from driver import binary
from driver.cache import CACHE

FULMAR = "Fulmar"


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    output: str

    def summary(self) -> dict[str, Any]:
        """What `fulmar copy --json` printed."""
        return dict(json.loads(self.output))


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    """An empty folder on the cache folder's disk, since the system's temporary folder may be in memory."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="copying-", dir=CACHE) as folder:
        yield Path(folder)
        # Side by side, since removing a large tree mostly waits for the disk.
        for removal in [subprocess.Popen(["rm", "-rf", entry]) for entry in Path(folder).iterdir()]:
            removal.wait()


def make_tree(root: Path, files: int, file_bytes: int, files_per_folder: int = 100) -> Path:
    """Files of random bytes, in two levels of folders unless one folder takes them all. They are synced."""
    chance = random.Random(files)
    for first in range(0, files, files_per_folder):
        number = first // files_per_folder
        folder = root if files <= files_per_folder else root / f"group-{number // 32}" / f"folder-{number}"
        folder.mkdir(parents=True)
        for index in range(first, min(first + files_per_folder, files)):
            path = f"{folder}/part-{index:07}.dat"
            if file_bytes == 0:
                # In a fraction of the time that opening it takes.
                os.mknod(path, 0o644)
                continue
            with Path(path).open("wb", buffering=0) as file:
                for written in range(0, file_bytes, 1 << 24):
                    file.write(chance.randbytes(min(1 << 24, file_bytes - written)))
    os.sync()
    return root


def checksums(root: Path) -> dict[str, int]:
    files = (folder / name for folder, _, names in root.walk() for name in names)
    return {str(path).removeprefix(f"{root}/"): zlib.crc32(path.read_bytes()) for path in files}


def check_same(expected: Mapping[str, int], copy: Path, tool: str) -> None:
    """`expected` are the checksums of the source."""
    if checksums(copy) != expected:
        sys.exit(f"bench: {tool}'s copy in {copy} differs from its source")


def run(*commands: Sequence[binary.Argument], env: Mapping[str, str] | None = None) -> Cost:
    """Runs the commands in turn. Each must succeed. The processor time is theirs and that of their children."""
    cpu_seconds = 0.0
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        for command in commands:
            words = list(map(str, command))
            process = subprocess.Popen(words, stdout=output, env=binary.environment(env))
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode != 0:
                sys.exit(f"bench: {shlex.join(words)} exited with {process.returncode}")
            cpu_seconds += usage.ru_utime + usage.ru_stime
        seconds = time.perf_counter() - start
        output.seek(0)
        return Cost(seconds, cpu_seconds, output.read())


def fulmar_copy(*arguments: binary.Argument, env: Mapping[str, str] | None = None) -> Cost:
    return run(binary.command("copy", "--json", *arguments), env=env)


def take_turns(tools: Mapping[str, Callable[[int], Cost]], runs: int) -> dict[str, Cost]:
    """Each tool's median run. A tool is given the number of the round, and starts with nothing left to sync."""
    costs: dict[str, list[Cost]] = {name: [] for name in tools}
    for round_number in range(runs):
        for name, tool in tools.items():
            os.sync()
            costs[name].append(tool(round_number))
    return {name: _median(each) for name, each in costs.items()}


def _median(costs: Sequence[Cost]) -> Cost:
    seconds = statistics.median_low(cost.seconds for cost in costs)
    return next(cost for cost in costs if cost.seconds == seconds)
