"""Java libraries and programs from Maven Central, kept in the user's cache folder."""

import hashlib
import subprocess
from pathlib import Path

from driver.cache import CACHE, generated, locked

COPY_GOAL = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
# The test environment's Java has its own list of authorities, which lacks any that were added to the machine's.
SYSTEM_TRUST_STORES = [Path("/etc/ssl/certs/java/cacerts"), Path("/etc/pki/java/cacerts")]


def class_path(*artifacts: str) -> str:
    """A class path with each GROUP:NAME:VERSION and all that it needs to run. The first call downloads them."""
    digest = hashlib.sha256(" ".join(artifacts).encode()).hexdigest()[:12]
    return str(generated(f"jars-{digest}", lambda folder: _download(artifacts, folder)) / "*")


def _download(artifacts: tuple[str, ...], folder: Path) -> None:
    dependency = "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>"
    (folder / "pom.xml").write_text(
        "<project><modelVersion>4.0.0</modelVersion>"
        "<groupId>fulmar</groupId><artifactId>jars</artifactId><version>0</version>"
        f"<dependencies>{''.join(dependency.format(*each.split(':')) for each in artifacts)}</dependencies></project>"
    )
    properties = {"maven.repo.local": CACHE / "maven", "outputDirectory": folder, "includeScope": "runtime"}
    if store := next((store for store in SYSTEM_TRUST_STORES if store.exists()), None):
        properties["javax.net.ssl.trustStore"] = store
    command = ["mvn", "--batch-mode", "--quiet", *(f"-D{name}={value}" for name, value in properties.items())]
    with locked("maven"):
        result = subprocess.run([*command, COPY_GOAL], cwd=folder, capture_output=True, text=True)
    if result.returncode != 0:
        raise RuntimeError(f"Maven could not get {', '.join(artifacts)}:\n{result.stdout}{result.stderr}")
