"""`fulmar copy` to, from and between the remote stores, with faults on the way."""

import contextlib
import json
import os
import random
import subprocess
from pathlib import Path

import pytest

from driver import binary
from driver.fault_proxy import Cut, FaultProxy, FlipRequest, FlipResponse, Hold, HoldResponse, Reset, Respond
from driver.hdfs_proxy import HdfsProxy

REMOTE = ["minio", "gcs", "hdfs", "webhdfs"]
NAMES = {name: name.encode() for name in ["a b", "a+b", "100%", "a%20b", "é"]}
# S3 takes no smaller part.
CHUNK = 5 << 20
CHUNKED = ("--chunk-size", CHUNK)
THREE_CHUNKS = random.Random(1).randbytes(2 * CHUNK + 100_000)
MEDIUM = random.Random(2).randbytes(100_000)
# Only the bytes of files make so large a body.
DATA = {"smallest_body": 40_000}
LISTING = r"list-type=2|/o\?prefix=.*maxResults=1000|op=LISTSTATUS|getListing"
TIME_NS = 1_500_000_000_123_000_000


class Remote:
    """A new folder in a store, which the binary reaches through a proxy."""

    def __init__(self, kind, store):
        self.kind, self.store, self.url = kind, store, store.fresh_url()

    @contextlib.contextmanager
    def through_new_proxy(self):
        is_native = self.kind == "hdfs"
        with HdfsProxy(self.store) if is_native else FaultProxy(self.store.address) as self.proxy:
            self.env = self.proxy.environment() if is_native else self.store.environment(self.proxy.address)
            yield self

    def write(self, tree):
        self.store.write_tree(self.url, tree)

    def read(self):
        return self.store.read_tree(self.url)

    def copy(self, *arguments, status=0):
        result = binary.run("copy", "--json", *arguments, env=self.env, status=status)
        return result.stderr if status else json.loads(result.stdout)

    @contextlib.contextmanager
    def copying(self, *arguments):
        command = binary.command("copy", *arguments)
        with subprocess.Popen(command, env=binary.environment(self.env), stderr=subprocess.PIPE, text=True) as process:
            try:
                yield process
            finally:
                process.kill()


@pytest.fixture(params=REMOTE)
def remote(request):
    store = request.getfixturevalue(request.param.removeprefix("web"))
    with Remote(request.param, store).through_new_proxy() as running:
        yield running


@pytest.fixture
def local(disk):
    return Path(disk.fresh_url())


def test_a_tree_goes_through_every_store_and_back(fulmar, disk, minio, gcs, hdfs):
    tree = NAMES | {"empty": b"", "foo.txt": b"1", "foo/x": b"2", "foo-bar/y": b"3", "large": THREE_CHUNKS}
    env = minio.environment() | gcs.environment() | hdfs.environment()
    first = source = disk.fresh_url()
    disk.write_tree(source, tree)
    Path(source, "hollow/inside").mkdir(parents=True)
    for name in tree:
        os.utime(Path(source, name), ns=(TIME_NS, TIME_NS))
    # Each store follows each other one.
    for store in (minio, gcs, hdfs, minio, hdfs, gcs, minio, disk):
        target = store.fresh_url()
        for copied in (len(tree), 0):
            summary = json.loads(fulmar("copy", "--json", "--delete", *CHUNKED, source, target, env=env).stdout)
            assert (summary["files_copied"], summary["deleted"]) == (copied, 0), (source, target)
        assert store.read_tree(target) == tree
        source = target
    assert {Path(source, name).stat().st_mtime_ns for name in tree} == {TIME_NS}
    assert Path(source, "hollow/inside").is_dir()
    assert disk.read_tree(first) == tree


def test_a_change_that_keeps_the_size_is_copied(remote, disk, local):
    back = disk.fresh_url()
    for content, seconds, options in [
        (b"AAAA", 0, []),
        (b"BBBB", 9, []),
        (b"CCCC", -9, []),
        (b"DDDD", -9, ["--checksum"]),
    ]:
        disk.write_tree(local, {"file": content})
        os.utime(local / "file", ns=(TIME_NS, TIME_NS + seconds * 10**9))
        remote.copy(*options, local, remote.url)
        remote.copy(*options, remote.url, back)
        assert remote.read() == disk.read_tree(back) == {"file": content}
    assert remote.copy("--checksum", local, remote.url)["files_copied"] == 0


@pytest.mark.parametrize("failing", ["", "inner"], ids=["wholly", "in one folder"])
def test_nothing_is_deleted_when_a_listing_fails(failing, remote, disk, local):
    remote.write({"file": b"1", "inner/file": b"2"})
    disk.write_tree(local, before := {"extra": b"0", "file": b"1", "inner/extra": b"0", "inner/file": b"2"})
    refusal = remote.proxy.inject(Respond(403), f"^(?=.*{failing})(?=.*({LISTING}))", times=None)
    remote.copy("--delete", remote.url, local, status=1)
    assert refusal.hits > 0
    assert disk.read_tree(local) == before


def test_nothing_is_deleted_when_the_second_page_fails(remote, disk, local):
    # The tests' HDFS has pages of 50.
    remote.write({f"{index:04}": b"" for index in range(51 if remote.url.startswith("hdfs") else 1001)})
    disk.write_tree(local, {"extra": b"0"})
    refusal = remote.proxy.inject(Respond(403), r"(continuation-token|pageToken|startafter)=[^&]", times=None)
    remote.copy("--delete", "--exclude", "0*", remote.url, local, status=1)
    assert refusal.hits > 0
    assert disk.read_tree(local)["extra"] == b"0"


@pytest.mark.parametrize(
    "body", [b"", b"{}", b'{"error": {"code": 500}}', b"<Error><Code>InternalError</Code></Error>"]
)
def test_an_error_inside_a_200_is_not_an_empty_listing(body, remote, disk, local, fulmar):
    remote.write({"file": b"1"})
    disk.write_tree(local, {"file": b"1"})
    fault = remote.proxy.inject(Respond(200, body), LISTING + "(?!.*max-keys=1&)")
    fulmar("copy", "--delete", remote.url, local, env=remote.env, status=None)
    assert (fault.hits, disk.read_tree(local)) == (1, {"file": b"1"})


@pytest.mark.parametrize("content", [MEDIUM, THREE_CHUNKS], ids=["one chunk", "three"])
def test_passing_faults_are_outlasted_both_ways(content, remote, disk, local):
    disk.write_tree(local, {"file": content})
    faults = [remote.proxy.inject(fault, **DATA) for fault in (Reset(), FlipRequest())]
    faults += [remote.proxy.inject(Respond(503), "^(GET|HEAD|get)")]
    assert remote.copy(*CHUNKED, local, remote.url)["retries"] > 0
    assert remote.read() == {"file": content}

    faults += [remote.proxy.inject(fault, **DATA) for fault in (Cut(), FlipResponse())]
    remote.copy(*CHUNKED, remote.url, back := disk.fresh_url())
    assert disk.read_tree(back) == {"file": content}
    assert [fault.hits for fault in faults] == [1] * 5


@pytest.mark.parametrize("content", [MEDIUM, THREE_CHUNKS], ids=["one chunk", "three"])
def test_lasting_damage_fails_and_leaves_the_old_file(content, remote, disk, local):
    disk.write_tree(local, {"file": content})
    remote.write({"file": b"old"})
    damage = remote.proxy.inject(FlipRequest(), times=None, **DATA)
    assert remote.url in remote.copy(*CHUNKED, local, remote.url, status=1)
    assert remote.read() == {"file": b"old"}
    damage.release()

    remote.write({"file": content})
    disk.write_tree(local, {"file": b"old"})
    remote.proxy.inject(FlipResponse(), times=None, **DATA)
    assert "file" in remote.copy(*CHUNKED, remote.url, local, status=1)
    assert disk.read_tree(local) == {"file": b"old"}


def test_a_download_that_breaks_halfway_leaves_the_old_file(remote, disk, local):
    remote.write({"file": MEDIUM})
    disk.write_tree(local, {"file": b"old"})
    half = remote.proxy.inject(HoldResponse(0.5), **DATA)
    with remote.copying(remote.url, local) as process:
        half.wait()
        remote.proxy.inject(Respond(403), times=None)
        half.drop()
        assert process.wait(300) == 1
    assert disk.read_tree(local) == {"file": b"old"}


@pytest.mark.parametrize("change", [MEDIUM[::-1], MEDIUM * 2, MEDIUM[:10]], ids=["same size", "grows", "shrinks"])
def test_a_source_that_changes_gives_no_mixed_file(change, remote, disk, local):
    remote.write({"file": MEDIUM})
    half = remote.proxy.inject(HoldResponse(0.5), **DATA)
    with remote.copying(remote.url, local) as process:
        half.wait()
        remote.write({"file": change})
        half.drop()
        assert process.wait(300) == 0, process.stderr.read()
    assert disk.read_tree(local) == {"file": change}


def test_a_source_that_vanishes_gives_no_file(remote, disk, local, files):
    remote.write({"file": MEDIUM})
    half = remote.proxy.inject(HoldResponse(0.5), **DATA)
    with remote.copying(remote.url, local) as process:
        half.wait()
        assert remote.copy("--delete", files, remote.url)["deleted"] == 1
        half.drop()
        assert f"{remote.url}/file" in process.communicate(timeout=300)[1]
    assert disk.read_tree(local) == {}


def test_links_are_reported_by_a_store_that_has_none(remote, disk, local, fulmar):
    disk.write_tree(local, tree := {"folder/file": b"1"})
    links = {"sibling": "folder", "folder/parent": "..", "dangling": "nowhere"}
    for name, target in links.items():
        (local / name).symlink_to(target)
    messages = fulmar("copy", local, remote.url, env=remote.env).stderr
    assert [name for name in links if str(local / name) not in messages] == []
    assert remote.read() == tree


def test_a_killed_upload_is_finished_and_cleaned_up_by_the_next_run(remote, disk, local):
    disk.write_tree(local, tree := {"large": THREE_CHUNKS})
    remote.write({"large": b"old"})
    stored = remote.proxy.inject(HoldResponse(), **DATA)
    remote.proxy.inject(Hold(), times=None, **DATA)
    with remote.copying(*CHUNKED, local, remote.url):
        stored.wait()
    stored.drop()
    assert remote.read()["large"] == b"old"
    # The rule that holds the dead job's other parts stays, so that they can't reach the store later.
    with remote.through_new_proxy():
        remote.copy(*CHUNKED, local, remote.url)
    assert remote.read() == tree
    if remote.url.startswith("s3:"):
        assert remote.store.unfinished_uploads(f"{remote.url}/large") == []


@pytest.mark.parametrize("key", ["../outside", "a/../../outside", "a//b", "./a"])
def test_a_key_that_is_no_path_is_refused(key, fulmar, gcs, tmp_path):
    # MinIO stores no such key.
    gcs.write_tree(url := gcs.fresh_url(), {key: b"stray", "good": b"1"})
    assert url in fulmar("copy", url, tmp_path / "in/target", env=gcs.environment(), status=1).stderr
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] in ([], ["good"])
