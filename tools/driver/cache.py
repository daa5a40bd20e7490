"""The user's cache folder, which tools/setup.sh also fills."""

import contextlib
import fcntl
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

CACHE = Path(os.environ.get("FULMAR_CACHE", Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "fulmar"))


@contextlib.contextmanager
def locked(name: str) -> Iterator[None]:
    """Keeps other processes out of a part of the cache."""
    (CACHE / "locks").mkdir(parents=True, exist_ok=True)
    with (CACHE / "locks" / name).open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def generated(name: str, generate: Callable[[Path], object]) -> Path:
    """The cache's folder of generated inputs called `name`. If it is missing, `generate` fills an empty one."""
    folder = CACHE / "inputs" / name
    with locked(name):
        if not folder.exists():
            unfinished = folder.with_name(f"{name}.unfinished")
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.mkdir(parents=True)
            generate(unfinished)
            unfinished.rename(folder)
    return folder
