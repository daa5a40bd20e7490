"""Finds and runs the `fulmar` binary."""

import ctypes
import os
import shlex
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("FULMAR_BINARY", ROOT / "build/release/bin/fulmar")).resolve()

type Argument = str | int | Path


def command(*arguments: Argument) -> list[str]:
    return [str(BINARY), *map(str, arguments)]


def environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """This process's environment, less the user's own Fulmar, libpq and AWS settings."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("FULMAR_", "PG", "AWS_"))}
    if jitter := inherited.get("JITTER_LIBRARY"):
        inherited["LD_PRELOAD"] = jitter
    return inherited | {"AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true", "TZ": "UTC"} | dict(extra or {})


def run(
    *arguments: Argument,
    status: int | None = 0,
    stdin: str = "",
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    timeout_seconds: float | None = 300,
) -> subprocess.CompletedProcess[str]:
    """Runs `fulmar ARGUMENTS` to its end. Fails unless it exits with `status`; None accepts any."""
    result = subprocess.run(
        command(*arguments),
        input=stdin,
        capture_output=True,
        text=True,
        env=environment(env),
        cwd=cwd,
        timeout=timeout_seconds,
    )
    if status is not None and result.returncode != status:
        raise AssertionError(
            f"{shlex.join(result.args)} exited with {result.returncode}, not {status}:\n{result.stderr}"
        )
    return result


def cpu_seconds(process_id: int) -> float:
    """By the process's own CPU clock, since an idle one runs for less than a tick of those in /proc."""
    clock = ctypes.c_int()
    ctypes.CDLL(None).clock_getcpuclockid(process_id, ctypes.byref(clock))
    return time.clock_gettime(clock.value)
