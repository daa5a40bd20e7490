"""A real Kubernetes API server and its etcd on free loopback ports. With no controllers and no nodes, no pod runs."""

import json
import os
import secrets
import subprocess
from pathlib import Path

from driver.polling import WAIT_SECONDS
from driver.ports import HOST
from driver.service import Service, run_tool


def _environment(folder: Path) -> dict[str, str]:
    """Has none of the user's clusters, credentials or proxies."""
    return {"PATH": os.environ["PATH"], "HOME": str(folder)}


class Etcd(Service):
    def __init__(self, folder: Path) -> None:
        super().__init__("etcd", folder)
        self.url, peers = f"http://{self.reserve_address()}", f"http://{self.reserve_address()}"
        command = [
            "etcd",
            f"--data-dir={folder / 'etcd'}",
            f"--listen-client-urls={self.url}",
            f"--advertise-client-urls={self.url}",
            f"--listen-peer-urls={peers}",
            f"--initial-advertise-peer-urls={peers}",
            f"--initial-cluster=default={peers}",
        ]
        # Releases before 3.5 start on Arm only if they are told to.
        environment = _environment(folder) | {"ETCD_UNSUPPORTED_ARCH": "arm64"}
        self.launch(command, lambda: "ready to serve client requests" in self.log.read_text(), environment)


class ApiServer(Service):
    """Has the default admission plug-ins, Pod Security among them."""

    def __init__(self, folder: Path, etcd: Etcd) -> None:
        super().__init__("kube-apiserver", folder)
        self.address = self.reserve_address()
        token = secrets.token_hex()
        tokens, key = folder / "tokens.csv", folder / "accounts.key"
        tokens.write_text(f"{token},admin,admin,system:masters\n")
        self._write_kubeconfig(token)
        run_tool("openssl", "genrsa", "-out", key, "2048")
        command = [
            "kube-apiserver",
            f"--etcd-servers={etcd.url}",
            f"--bind-address={HOST}",
            f"--secure-port={self.address.rpartition(':')[2]}",
            f"--advertise-address={HOST}",
            # The others refuse to advertise loopback.
            "--endpoint-reconciler-type=none",
            f"--cert-dir={folder}",
            f"--token-auth-file={tokens}",
            "--authorization-mode=RBAC",
            f"--service-account-issuer=https://{self.address}",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            "--service-cluster-ip-range=10.96.0.0/24",
        ]
        self.launch(command, self._is_ready, _environment(folder))

    def kubectl(self, *arguments: str | Path, stdin: str = "") -> subprocess.CompletedProcess[str]:
        """Runs kubectl as the administrator. A warning from the server makes it fail."""
        return self._run(["kubectl", "--warnings-as-errors", *arguments], stdin)

    def shell(self, script: str) -> subprocess.CompletedProcess[str]:
        """Runs a script in the server's folder, up to its first failure. A plain `kubectl` reaches this server."""
        return self._run(["bash", "-e", "-c", script])

    def _write_kubeconfig(self, token: str) -> None:
        cluster = {"server": f"https://{self.address}", "certificate-authority": str(self.folder / "apiserver.crt")}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
            "current-context": "test",
        }
        (self.folder / ".kube").mkdir()
        (self.folder / ".kube/config").write_text(json.dumps(config))

    def _run(self, command: list[str | Path], stdin: str = "") -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command,
            input=stdin,
            capture_output=True,
            text=True,
            cwd=self.folder,
            env=_environment(self.folder),
            timeout=WAIT_SECONDS,
        )

    def _is_ready(self) -> bool:
        return "Serving securely" in self.log.read_text() and self.kubectl("get", "--raw=/readyz").returncode == 0
