"""Compiles the YARN application master, and writes its jar as a C++ source file."""

import subprocess
import sys
import tempfile
from pathlib import Path

from driver import maven
from driver.binary import ROOT

CLIENT_API = "org.apache.hadoop:hadoop-client-api:3.4.2"
JAVA_RELEASE = "8"
# The same sources must give the same bytes, since the cluster caches them by content.
ENTRY_TIME = "2020-01-01T00:00:00Z"

SOURCE = """#include "copy/yarn/master_jar.h"

std::string_view fulmar::copy::yarn::MasterJar() {{ return {{"{text}", {size}}}; }}
"""


def build_jar(folder: Path) -> bytes:
    classes, jar = folder / "classes", folder / "master.jar"
    options = ["-Xlint:all", "-Werror", "--release", JAVA_RELEASE, "-cp", maven.class_path(CLIENT_API)]
    subprocess.run(["javac", *options, "-d", classes, *sorted((ROOT / "yarn").rglob("*.java"))], check=True)
    names = sorted(file.relative_to(classes) for file in classes.rglob("*.class"))
    subprocess.run(["jar", "--create", f"--date={ENTRY_TIME}", f"--file={jar}", *names], cwd=classes, check=True)
    return jar.read_bytes()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        jar = build_jar(Path(folder))
    Path(sys.argv[1]).write_text(SOURCE.format(text="".join(f"\\x{byte:02x}" for byte in jar), size=len(jar)))


if __name__ == "__main__":
    main()
