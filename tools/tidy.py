"""Runs clang-tidy on the named C++ files. Passes are remembered by content."""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from driver.binary import ROOT
from driver.cache import CACHE

BUILD = ROOT / "build/release"
PASSES = CACHE / "tidy-passes"
SETTINGS = [".clang-tidy", "tools/lint-environment.yml"]
PRECOMPILING = threading.Lock()


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


@cache
def toolchain_flags(compiler: str) -> list[str]:
    """Makes clang read the same standard library as the build's GCC."""
    return [
        "--driver-mode=g++",
        "--no-default-config",
        f"--gcc-install-dir={Path(output_of(compiler, '-print-libgcc-file-name')).parent}",
        f"--sysroot={output_of(compiler, '-print-sysroot')}",
        f"-isystem{os.environ['FULMAR_DEPENDENCIES']}/include",
    ]


def clang_flags(gcc_command: str) -> list[str]:
    """Keeps what shapes the syntax tree, but for the precompiled header, which is GCC's."""
    compiler, *arguments = shlex.split(gcc_command.replace(" -isystem ", " -isystem"))
    return toolchain_flags(compiler) + [flag for flag in arguments if flag.startswith(("-D", "-I", "-isystem", "-std"))]


@cache
def digest_of(name: str) -> bytes:
    return hashlib.sha256((ROOT / name).read_bytes()).digest()


def fingerprint(source: Path, flags: list[str]) -> str:
    """Covers every file that is read, so the search paths don't matter."""
    rule = output_of("clang", *flags, "-M", source).replace("\\\n", "")
    _, *files = (name.replace("\\ ", " ") for name in re.split(r"(?<!\\) +", rule))
    definitions = " ".join(flag for flag in flags if flag.startswith(("-D", "-std"))).replace(str(ROOT), "")
    return hashlib.sha256(b"".join([definitions.encode(), *map(digest_of, SETTINGS + files)])).hexdigest()


@cache
def precompile(header: str, flags: tuple[str, ...]) -> Path:
    """Reading the libraries' headers would otherwise be half of the work on each file."""
    result = BUILD / f"tidy-{Path(header).parent.name}.pch"
    output_of("clang", *flags, "-w", "-xc++-header", "-fpch-instantiate-templates", header, "-o", result)
    return result


def passes(source: Path, gcc_command: str) -> bool:
    flags = clang_flags(gcc_command)
    stamp = PASSES / fingerprint(source, flags)
    if not stamp.exists():
        if header := re.search(r" -include (\S+cmake_pch\.hxx)", gcc_command):
            with PRECOMPILING:
                flags += ["-include-pch", str(precompile(header[1], tuple(flags)))]
        result = subprocess.run(["clang-tidy", "--quiet", source, "--", *flags], capture_output=True, text=True)
        if result.returncode != 0:
            print(result.stdout + result.stderr, end="", flush=True)
            return False
        stamp.touch()
    return True


def main(names: list[str]) -> int:
    commands = {Path(entry["file"]): entry for entry in json.loads((BUILD / "compile_commands.json").read_text())}
    sources = [Path(name).resolve() for name in names]
    if unknown := [str(source) for source in sources if source not in commands]:
        sys.exit(f"the build doesn't compile {', '.join(unknown)}")
    PASSES.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(passes, sources, [commands[source]["command"] for source in sources]))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
