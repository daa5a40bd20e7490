"""A real Kerberos KDC, MIT's, on a free loopback port."""

import os
import socket
import sys
from pathlib import Path

from driver.service import Service, run_tool

REALM = "FULMAR.TEST"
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
kdc = STDERR
"""


class Kdc(Service):
    """Runs in the empty `folder` until its `with` block ends. `keytab` holds the keys of all `principals`."""

    def __init__(self, folder: Path, *principals: str) -> None:
        super().__init__("kdc", folder)
        self._address = self.reserve_address()
        self.configuration = folder / "krb5.conf"
        self.keytab = folder / "keytab"
        self.configuration.write_text(SETTINGS.format(realm=REALM, address=self._address, folder=folder))
        self._environment = os.environ | self.environment() | {"KRB5_KDC_PROFILE": str(self.configuration)}
        self._run(SERVER_PROGRAMS / "kdb5_util", "create", "-s", "-P", "master-password")
        for principal in principals:
            self._run(SERVER_PROGRAMS / "kadmin.local", "addprinc", "-randkey", principal)
            self._run(SERVER_PROGRAMS / "kadmin.local", "ktadd", "-k", self.keytab, principal)
        self.launch([SERVER_PROGRAMS / "krb5kdc", "-n"], self._listens, self._environment)

    def environment(self, user: str | None = None) -> dict[str, str]:
        """For a client that has run kinit as `user`, or that has no ticket."""
        tickets = self.folder / f"tickets-{user}"
        if user:
            self._run("kinit", "-k", "-t", self.keytab, "-c", tickets, user)
        return {"KRB5_CONFIG": str(self.configuration), "KRB5CCNAME": f"FILE:{tickets}"}

    def _run(self, *command: str | Path) -> None:
        run_tool(*command, env=self._environment)

    def _listens(self) -> bool:
        host, port = self._address.split(":")
        with socket.socket() as probe:
            return probe.connect_ex((host, int(port))) == 0
