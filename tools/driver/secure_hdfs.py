"""A real HDFS that wants Kerberos or a token, and speaks TLS."""

import subprocess
from pathlib import Path

from driver import hadoop
from driver.hdfs import SUPERUSER, HdfsCluster
from driver.kerberos import REALM, Kdc
from driver.ports import HOST

SERVICE_PRINCIPAL = f"{SUPERUSER}/{HOST}@{REALM}"
WEB_PRINCIPAL = f"HTTP/{HOST}@{REALM}"
PRINCIPALS = (SERVICE_PRINCIPAL, WEB_PRINCIPAL)
KEY_PASSWORD = "for-the-tests"


class SecureHdfsCluster(HdfsCluster):
    """`kdc` must know PRINCIPALS. It serves HTTPS, with `certificate`, and also HTTP, which a proxy can look into."""

    def __init__(self, folder: Path, kdc: Kdc) -> None:
        self.certificate = folder / "certificate.pem"
        self._make_keys(folder)
        (folder / "cookie-secret").write_text(KEY_PASSWORD)
        settings = {
            "driver.datanodes": 1,
            "hadoop.security.authentication": "kerberos",
            "hadoop.http.authentication.type": "kerberos",
            "hadoop.http.authentication.kerberos.principal": WEB_PRINCIPAL,
            "hadoop.http.authentication.kerberos.keytab": kdc.keytab,
            "hadoop.http.authentication.signature.secret.file": folder / "cookie-secret",
            "dfs.web.authentication.kerberos.principal": WEB_PRINCIPAL,
            "dfs.block.access.token.enable": "true",
            "dfs.data.transfer.protection": "authentication",
            "dfs.http.policy": "HTTP_AND_HTTPS",
            "ignore.secure.ports.for.testing": "true",
        }
        for role in ("namenode", "datanode"):
            settings[f"dfs.{role}.kerberos.principal"] = SERVICE_PRINCIPAL
            settings[f"dfs.{role}.keytab.file"] = kdc.keytab
            settings[f"dfs.{role}.https{'-' if role == 'namenode' else '.'}address"] = f"{HOST}:0"
        super().__init__(folder, settings=settings, java_options=(f"-Djava.security.krb5.conf={kdc.configuration}",))
        self.credentials = {"delegation": self.new_token()}

    def new_token(self) -> str:
        """One of the superuser's, as a URL takes it."""
        return self.command("new-token")

    def cancel_token(self, token: str) -> None:
        self.command("cancel-token", token)

    def save_token(self, token: str, file: Path, form: str) -> None:
        """Has Hadoop write a token file, in the form WRITABLE or PROTOBUF, like that of a YARN container."""
        self.command("save-token", token, f"file://{file}", form)

    def _make_keys(self, folder: Path) -> None:
        key, store = folder / "key.pem", folder / "keys.p12"
        request = f"req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=tests -addext subjectAltName=IP:{HOST}".split()
        export = ["pkcs12", "-export", "-passout", f"pass:{KEY_PASSWORD}", "-in", str(self.certificate)]
        for command in (
            [*request, "-keyout", str(key), "-out", str(self.certificate)],
            [*export, "-inkey", str(key), "-out", str(store)],
        ):
            subprocess.run(["openssl", *command], check=True, capture_output=True)
        keystore = {"location": store, "type": "pkcs12", "password": KEY_PASSWORD, "keypassword": KEY_PASSWORD}
        hadoop.write_site(folder / "ssl-server.xml", {f"ssl.server.keystore.{n}": v for n, v in keystore.items()})
