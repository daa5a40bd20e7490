"""A real Kerberos KDC, MIT's, on a free loopback port."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import Self

from driver.ports import HOST, reserve_port

REALM = "FULMAR.TEST"
WAIT_SECONDS = 120
# The environment keeps the server's programs apart from the client's.
SERVER_PROGRAMS = Path(sys.prefix) / "sbin"
SETTINGS = """\
[libdefaults]
default_realm = {realm}
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
qualify_shortname = ""
rdns = false
udp_preference_limit = 1
[kdcdefaults]
kdc_listen = ""
kdc_tcp_listen = {address}
[realms]
{realm} = {{
  kdc = {address}
  database_name = {folder}/principals
  key_stash_file = {folder}/stash
}}
[logging]
kdc = FILE:{folder}/kdc.log
"""


class Kdc:
    """Runs in the empty `folder` until its `with` block ends. `keytab` holds the keys of all `principals`."""

    def __init__(self, folder: Path, *principals: str) -> None:
        self._folder = folder
        self._port = reserve_port()
        self.configuration = folder / "krb5.conf"
        self.keytab = folder / "keytab"
        port = self._port.getsockname()[1]
        self.configuration.write_text(SETTINGS.format(realm=REALM, address=f"{HOST}:{port}", folder=folder))
        self._environment = os.environ | self.environment() | {"KRB5_KDC_PROFILE": str(self.configuration)}
        self._run(SERVER_PROGRAMS / "kdb5_util", "create", "-s", "-P", "master-password")
        for principal in principals:
            self._run(SERVER_PROGRAMS / "kadmin.local", "addprinc", "-randkey", principal)
            self._run(SERVER_PROGRAMS / "kadmin.local", "ktadd", "-k", self.keytab, principal)
        self._process = subprocess.Popen([SERVER_PROGRAMS / "krb5kdc", "-n"], env=self._environment)
        self._wait_for_port(port)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()
        self._port.close()

    def environment(self, user: str | None = None) -> dict[str, str]:
        """For a client that has run kinit as `user`, or that has no ticket."""
        tickets = self._folder / f"tickets-{user}"
        if user:
            self._run("kinit", "-k", "-t", self.keytab, "-c", tickets, user)
        return {"KRB5_CONFIG": str(self.configuration), "KRB5CCNAME": f"FILE:{tickets}"}

    def _run(self, *command: str | Path) -> None:
        result = subprocess.run(command, env=self._environment, capture_output=True, text=True, timeout=WAIT_SECONDS)
        if result.returncode != 0:
            raise RuntimeError(f"{command[0]} failed:\n{result.stdout}{result.stderr}")

    def _wait_for_port(self, port: int) -> None:
        deadline = time.monotonic() + WAIT_SECONDS
        while True:
            with socket.socket() as probe:
                if probe.connect_ex((HOST, port)) == 0:
                    return
            if self._process.poll() is not None or time.monotonic() > deadline:
                self._process.kill()
                raise RuntimeError(f"the KDC did not start:\n{(self._folder / 'kdc.log').read_text()}")
            time.sleep(0.02)
