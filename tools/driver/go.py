"""Programs that are built from Go modules, and kept in the user's cache folder."""

import os
import subprocess
import tempfile
from pathlib import Path

from driver.cache import generated


def program(module: str, version: str, tags: str = "") -> Path:
    """The program at the root of `module`. The first call downloads and builds it."""
    name = module.rsplit("/", 1)[-1]
    return generated(f"{name}-{version}", lambda folder: _install(f"{module}@{version}", tags, folder)) / name


def _install(package: str, tags: str, folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        environment = os.environ | {
            "CGO_ENABLED": "0",
            "GOBIN": str(folder),
            "GOCACHE": f"{scratch}/cache",
            "GOFLAGS": "-modcacherw",
            "GOGC": "400",
            "GOMODCACHE": f"{scratch}/modules",
            "GOPATH": scratch,
            "GOTOOLCHAIN": "local",
            # Go keeps its telemetry mode here, and the user's own stays as it is.
            "XDG_CONFIG_HOME": f"{scratch}/config",
            "GOENV": os.environ.get("GOENV", str(Path.home() / ".config/go/env")),
        }
        # Unoptimised code serves a test well enough, and builds sooner.
        install = ["install", f"-tags={tags}", "-gcflags=all=-N -l -dwarf=false", "-ldflags=-s -w", package]
        for arguments in (["telemetry", "off"], install):
            result = subprocess.run(["go", *arguments], cwd=scratch, env=environment, capture_output=True, text=True)
            if result.returncode != 0:
                raise RuntimeError(f"Go could not build {package}:\n{result.stdout}{result.stderr}")
