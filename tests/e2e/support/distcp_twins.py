"""Runs one call through Hadoop's DistCp and through `fulmar distcp`, each in a folder of its own, and compares them."""

import os
import shlex
import stat
import uuid
from pathlib import Path

from driver import binary
from driver.distcp import Outcome, read_counters
from driver.webhdfs import path_of

# Times that tests set lie before RECENT, and so are told apart from the times that copying gives.
OLD_MS = 1_500_000_000_000
RECENT_MS = 1_600_000_000_000
FUTURE_MS = 4_000_000_000_000

FIRST_SEED, _, LAST_SEED = os.environ.get("SEEDS", "1-3").partition("-")
SEEDS = range(int(FIRST_SEED), int(LAST_SEED or FIRST_SEED) + 1)


def settled(time_ms):
    return "recent" if RECENT_MS < time_ms < FUTURE_MS else time_ms


class Place:
    """A folder. In the trees that it takes, None stands for a folder."""

    def write(self, tree, time_ms=OLD_MS, **parameters):
        for name, content in tree.items():
            if content is None:
                self.make_folder(name)
            else:
                self.write_file(name, content, **parameters)
                self.set_time(name, time_ms)

    def files(self, name=""):
        return {path: entry["bytes"] for path, entry in self.describe(name).items() if "bytes" in entry}

    def anonymous(self, text):
        return text.replace(self.name, "HERE")


class DiskPlace(Place):
    def __init__(self, parent):
        self.name = uuid.uuid4().hex[:12]
        self.path = parent / self.name
        self.path.mkdir()
        self.url = f"file://{self.path}"

    def make_folder(self, name):
        (self.path / name).mkdir(parents=True, exist_ok=True)

    def write_file(self, name, content):
        self.make_folder(Path(name).parent)
        (self.path / name).write_bytes(content)

    def set_time(self, name, time_ms):
        os.utime(self.path / name, ns=(time_ms * 10**6, time_ms * 10**6))

    def describe(self, name=""):
        """Leaves out the checksum files that Hadoop writes."""
        top = self.path / name
        return {str(path.relative_to(top)): self._describe(path) for path in top.rglob("*") if path.suffix != ".crc"}

    @staticmethod
    def _describe(path):
        status = path.lstat()
        entry = {"mode": stat.filemode(status.st_mode), "time": settled(status.st_mtime_ns // 10**6)}
        return entry | {"bytes": path.read_bytes()} if stat.S_ISREG(status.st_mode) else entry


class HdfsPlace(Place):
    KEPT = ("type", "owner", "group", "permission", "replication", "blockSize", "ecPolicy", "aclBit")

    def __init__(self, cluster):
        self.cluster = cluster
        self.url = cluster.fresh_url()
        self.path = path_of(self.url)
        self.name = self.path.strip("/")
        self.make_folder("")

    def call(self, method, name, operation, **parameters):
        return self.cluster.call(method, f"{self.url}/{name}", operation, **parameters)

    def make_folder(self, name):
        self.call("PUT", name, "MKDIRS")

    def write_file(self, name, content, **parameters):
        self.cluster.write(f"{self.url}/{name}", content, **parameters)

    def set_time(self, name, time_ms):
        self.call("PUT", name, "SETTIMES", modificationtime=time_ms, accesstime=time_ms + 5000)

    def append(self, name, content):
        self.call("POST", name, "APPEND", body=content)

    def rename(self, name, new_name):
        assert self.call("PUT", name, "RENAME", destination=f"{self.path}/{new_name}")["boolean"]

    def remove(self, name):
        self.cluster.remove(f"{self.url}/{name}")

    def snapshot(self, name, snapshot):
        self.call("PUT", name, "ALLOWSNAPSHOT")
        self.call("PUT", name, "CREATESNAPSHOT", snapshotname=snapshot)

    def describe(self, name=""):
        entries = {}
        for path, status in self.cluster.walk(f"{self.url}/{name}"):
            entries[path] = {key: status.get(key) for key in self.KEPT} | {"time": settled(status["modificationTime"])}
            if status["type"] == "FILE":
                entries[path]["bytes"] = self.call("GET", Path(name, path), "OPEN") if status["length"] else b""
        return entries


class Twins:
    """`theirs` and `ours` are places of one kind. In a call, @ stands for the place's URL, and ~ for its path."""

    def __init__(self, hadoop, environment, make_place):
        self.hadoop = hadoop
        self.environment = environment
        self.theirs, self.ours = self.places = make_place(), make_place()

    def write(self, tree, **options):
        for place in self.places:
            place.write(tree, **options)

    def run_theirs(self, call, user=None):
        return self.hadoop.run(*self._arguments(call, self.theirs), user=user)

    def run_ours(self, call, user=None):
        environment = self.environment | ({"HADOOP_USER_NAME": user} if user else {})
        result = binary.run("distcp", *self._arguments(call, self.ours), status=None, env=environment)
        self.messages = result.stderr
        return Outcome(result.returncode, read_counters(result.stderr))

    def agree(self, call, exit_code=0, user=None, under=""):
        """Both give `exit_code` and the same counters, and leave the same tree `under` their places."""
        expected = self.run_theirs(call, user)
        assert expected.exit_code == exit_code, self.hadoop.log.read_text()[-3000:]
        assert self.run_ours(call, user) == expected, f"expected {expected}:\n{self.messages}"
        ours, theirs = self.ours.describe(under), self.theirs.describe(under)
        for path in ours | theirs:
            assert ours.get(path) == theirs.get(path), f"{path} is {ours.get(path)}, not {theirs.get(path)}"
        return expected

    @staticmethod
    def _arguments(call, place):
        return [word.replace("@", place.url).replace("~", str(place.path)) for word in shlex.split(call)]
