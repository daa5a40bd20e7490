"""Hadoop's jars, from Maven, and its configuration files."""

import hashlib
import subprocess
from collections.abc import Mapping
from pathlib import Path
from xml.sax.saxutils import escape

from driver import maven
from driver.cache import generated

VERSION = "3.4.2"
MODULES = (
    "minicluster",
    "distcp",
    "hdfs-client",
    "yarn-client",
    "yarn-server-resourcemanager",
    "yarn-server-nodemanager",
    "mapreduce-client-app",
    "mapreduce-client-jobclient",
    "mapreduce-client-shuffle",
)
# The minicluster needs the last two, and does not say so.
ARTIFACTS = (
    *(f"org.apache.hadoop:hadoop-{module}:{VERSION}" for module in MODULES),
    "junit:junit:4.13.2",
    "org.mockito:mockito-core:4.11.0",
)
JAVA_OPTIONS = ("-XX:-UsePerfData", "-Djava.net.preferIPv4Stack=true", "--add-opens=java.base/java.lang=ALL-UNNAMED")
# For tests, where starting soon matters more than running fast.
QUICK_START_OPTIONS = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")
LOG_SETTINGS = """\
log4j.rootLogger=WARN,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.target=System.err
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=%d{ABSOLUTE} %p %c{1}: %m%n
"""


def class_path() -> str:
    """HDFS and its minicluster, YARN, MapReduce and DistCp. Put a configuration folder before it."""
    return maven.class_path(*ARTIFACTS)


def compiled(source: Path, jars: str | None = None) -> Path:
    """The folder that holds the classes of one Java file, compiled against `jars` or Hadoop."""
    digest = hashlib.sha256(source.read_bytes()).hexdigest()[:12]
    javac = ["javac", "-proc:none", "-cp", jars or class_path(), str(source), "-d"]
    return generated(f"{source.stem}-{digest}", lambda folder: subprocess.run([*javac, folder], check=True))


def write_site(path: Path, settings: Mapping[str, object]) -> None:
    """Writes a file such as core-site.xml."""
    properties = "".join(
        f"<property><name>{name}</name><value>{escape(str(value))}</value></property>\n"
        for name, value in settings.items()
    )
    path.write_text(f"<configuration>\n{properties}</configuration>\n")
