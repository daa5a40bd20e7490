"""`fulmar copy` from disk to disk."""

import contextlib
import json
import os
import pty
import random
import signal
import subprocess

import pytest

from driver import binary
from support.waiting import wait_until

LONG_AGO_NS = 1_234_567_890_123_456_789


@pytest.fixture
def source(tmp_path):
    return tmp_path / "source"


@pytest.fixture
def target(tmp_path):
    return tmp_path / "target"


@pytest.fixture
def copy(fulmar, source, target):
    """Copies `source` to `target` with further flags, and returns the summary."""
    return lambda *flags, status=0: json.loads(fulmar("copy", "--json", *flags, source, target, status=status).stdout)


@contextlib.contextmanager
def held(*arguments, stderr=subprocess.PIPE):
    """A copy that would take days."""
    command = binary.command("copy", "--bandwidth", "100", *arguments)
    with subprocess.Popen(command, env=binary.environment(), stdout=subprocess.PIPE, stderr=stderr) as process:
        try:
            yield process
        finally:
            process.kill()


def temporaries(folder):
    return [
        name for _, folders, files in os.walk(folder) for name in folders + files if name.startswith(".fulmar-tmp.")
    ]


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def counts(summary):
    return summary["files_copied"], summary["files_skipped"], summary["deleted"]


def test_copies_a_tree_with_times_and_permissions_and_then_nothing(copy, disk, source, target):
    names = ["a b", "a+b", "100%", "a%20b", "é", "line\nbreak", "x" * 255, os.fsdecode(b"\xff"), "foo.txt", "foo/x"]
    files = {name: os.fsencode(name) for name in names} | {"empty": b"", "d/e/f": random.Random(1).randbytes(700_001)}
    disk.write_tree(source, files)
    (source / "bare").mkdir()
    modes = {"a b": 0o600, "é": 0o755, "d/e/f": 0o444, "d": 0o700, "d/e": 0o555, "bare": 0o750, ".": 0o711}
    for name, mode in modes.items():
        (source / name).chmod(mode)
        os.utime(source / name, ns=(0, LONG_AGO_NS))

    summary = copy("--chunk-size", "256KiB")
    assert disk.read_tree(target) == files
    for name, mode in modes.items():
        assert ((target / name).stat().st_mode & 0o7777, (target / name).stat().st_mtime_ns) == (mode, LONG_AGO_NS)
    assert (summary["succeeded"], summary["folders"], summary["retries"]) == (True, 5, 0)
    assert summary["bytes_copied"] == sum(map(len, files.values()))
    assert (
        min(summary[key] for key in ("listing_seconds", "commit_seconds", "bytes_per_second", "peak_memory_bytes")) > 0
    )
    assert counts(copy("--delete")) == counts(copy("--checksum")) == (0, len(files), 0)


@pytest.mark.parametrize(("later_ns", "flags"), [(1, []), (-1, []), (0, ["--checksum"])])
def test_sees_other_bytes_of_the_same_size(copy, disk, source, target, later_ns, flags):
    for content, time in [(b"AAAA", LONG_AGO_NS), (b"BBBB", LONG_AGO_NS + later_ns)]:
        disk.write_tree(source, {"file": content})
        os.utime(source / "file", ns=(0, time))
        assert counts(copy(*flags)) == (1, 0, 0)
        assert disk.read_tree(target) == {"file": content}


def test_mends_the_attributes_of_a_file_that_it_skips(copy, disk, source, target):
    disk.write_tree(source, {"file": b"1"})
    copy()
    (source / "file").chmod(0o4711)
    os.utime(source / "file", ns=(0, -LONG_AGO_NS))
    assert counts(copy("--checksum")) == (0, 1, 0)
    assert ((target / "file").stat().st_mode & 0o7777, (target / "file").stat().st_mtime_ns) == (0o711, -LONG_AGO_NS)


def test_places_a_file_as_cp_does(fulmar, disk, source, target):
    disk.write_tree(source, {"file": b"1"})
    for where in [target / "new/name", target, f"{target}/made/"]:
        fulmar("copy", source / "file", where)
    assert disk.read_tree(target) == {"new/name": b"1", "file": b"1", "made/file": b"1"}


def test_deletes_only_when_told_and_spares_what_is_excluded(copy, disk, source, target):
    disk.write_tree(source, {"kept": b"1", "a/new.log": b"2", "cache/x": b"3"})
    spared = {"old.log": b"4", "gone/deep/old.log": b"5", "cache/y": b"6", "kept": b"1"}
    disk.write_tree(target, spared | {"extra": b"7", "gone/extra": b"8", "wholly/gone/extra": b"9"})
    excludes = ["--exclude", "*.log", "--exclude", "/cache/"]
    assert copy(*excludes)["deleted"] == 0
    copy("--delete", *excludes)
    assert disk.read_tree(target) == spared
    assert names_in(target) == ["a", "cache", "gone", "kept", "old.log"]


def test_updates_and_deletes_read_only_folders(disk, source, target):
    # Root would pass over the permissions.
    limited = ["setpriv", "--bounding-set", "-dac_override"] if os.geteuid() == 0 else []
    command = [*limited, *binary.command("copy", "--delete", source, target)]
    disk.write_tree(source, {"kept/new": b"1"})
    disk.write_tree(target, {"kept/old": b"2", "gone/inner/old": b"3"})
    for folder in (source / "kept", target / "kept", target / "gone/inner", target / "gone"):
        folder.chmod(0o555)
    subprocess.run(command, env=binary.environment(), check=True)
    assert (disk.read_tree(target), (target / "kept").stat().st_mode & 0o777) == ({"kept/new": b"1"}, 0o555)


def test_a_dry_run_lists_the_work_and_does_none(fulmar, disk, source, target):
    disk.write_tree(source, {"inner/new": b"123"})
    before = {"extra": b"1", ".fulmar-tmp.0": b"2"}
    disk.write_tree(target, before)
    lines = fulmar("copy", "--dry-run", "--delete", source, target).stdout.splitlines()
    assert lines == [
        f"copy {target}/inner/new",
        f"delete {target}/extra",
        "Would copy 1 file (3 B); 0 unchanged, 1 to delete.",
    ]
    assert names_in(target) == sorted(before)


def test_a_file_takes_the_place_of_a_folder_only_with_delete(copy, disk, source, target):
    disk.write_tree(source, {"a": b"1", "b/x": b"2"})
    disk.write_tree(target, {"a/x": b"3", "b": b"4"})
    summary = copy(status=1)
    assert (summary["files_failed"], "is a folder, but" in summary["error"]) == (2, True)
    assert disk.read_tree(target) == {"a/x": b"3", "b": b"4"}
    assert counts(copy("--delete")) == (2, 0, 2)
    assert disk.read_tree(target) == disk.read_tree(source)


def test_keeps_links_and_reports_special_files(fulmar, copy, disk, source, target):
    disk.write_tree(source, {"folder/file": b"1"})
    links = {"sibling": "folder", "folder/parent": "..", "dangling": "nowhere"}
    for name, where in links.items():
        (source / name).symlink_to(where)
    os.mkfifo(source / "pipe")
    assert f"left out: {source}/pipe is a device, a pipe or a socket" in fulmar("copy", source, target).stderr
    assert {name: str((target / name).readlink()) for name in links} == links
    assert counts(copy("--delete")) == (0, 4, 0)


def test_follows_links_that_are_named(fulmar, disk, source, target, tmp_path):
    disk.write_tree(source, {"file": b"1"})
    target.mkdir()
    (tmp_path / "from").symlink_to(source)
    (tmp_path / "to").symlink_to(target)
    fulmar("copy", "--delete", tmp_path / "from", tmp_path / "to")
    assert disk.read_tree(target) == {"file": b"1"}
    assert target.stat().st_mtime_ns == source.stat().st_mtime_ns


def test_never_writes_or_deletes_through_a_link_in_the_target(copy, disk, source, target, tmp_path):
    outside = {"x": b"theirs", "y": b"theirs"}
    disk.write_tree(tmp_path / "outside", outside)
    disk.write_tree(source, {"folder/x": b"ours", "file": b"ours"})
    target.mkdir()
    for name, where in {"folder": "../outside", "extra": "../outside", "file": "../outside/y"}.items():
        (target / name).symlink_to(where)
    copy(status=1)
    copy("--delete")
    assert disk.read_tree(tmp_path / "outside") == outside
    assert disk.read_tree(target) == disk.read_tree(source)


@pytest.mark.parametrize(("size", "flags"), [(1 << 30, []), (1 << 26, []), (1 << 26, ["--bandwidth", "100GB"])])
def test_keeps_holes(copy, source, target, size, flags):
    source.mkdir()
    with (source / "sparse").open("wb") as file:
        file.truncate(size)
        file.seek(size // 3)
        file.write(b"x")
    copy(*flags)
    copied = (target / "sparse").stat()
    assert (copied.st_size, copied.st_blocks < 1000) == (size, True)
    with (target / "sparse").open("rb") as file:
        start = file.seek(0, os.SEEK_DATA)
        end = file.seek(start, os.SEEK_HOLE)
        assert os.pread(file.fileno(), end - start, start) == bytes(size // 3 - start) + b"x" + bytes(
            end - size // 3 - 1
        )
        with pytest.raises(OSError, match="No such device"):
            file.seek(end, os.SEEK_DATA)


def test_merges_folders_too_large_to_sort_in_memory(copy, disk, source, target):
    disk.write_tree(source, {str(number): b"" for number in range(4500)})
    assert counts(copy()) == (4500, 0, 0)
    (source / "17").rename(source / "9000")
    (source / "4499").write_bytes(b"more")
    assert counts(copy("--delete")) == (2, 4498, 1)
    assert names_in(target) == names_in(source)


def test_refuses_overlaps(fulmar, disk, source, tmp_path):
    disk.write_tree(source, {"inner/file": b"1"})
    (tmp_path / "alias").symlink_to(source)
    for other in [source, source / "inner", source / "new", tmp_path, tmp_path / "alias/new", f"file://{source}/."]:
        assert "overlap" in fulmar("copy", "--delete", source, other, status=1).stderr
    assert "overlap" in fulmar("copy", source / "inner/file", source / "inner", status=1).stderr
    assert disk.read_tree(source) == {"inner/file": b"1"}


def test_names_what_is_wrong_with_a_call(fulmar, source, target):
    assert f"{source} does not exist" in fulmar("copy", "--delete", source, target, status=1).stderr
    assert not target.exists()
    assert "no store has the scheme ftp" in fulmar("copy", "ftp://host/a", target, status=2).stderr
    assert "--bandwidth" in fulmar("copy", "--bandwidth", "0", source, target, status=2).stderr


def test_one_limit_covers_all_threads(copy, disk, source):
    disk.write_tree(source, {f"{number}/file": bytes(100_000) for number in range(4)})
    assert copy("--bandwidth", "1MB")["total_seconds"] >= 0.3


@pytest.mark.parametrize("flags", [[], ["--chunk-size", "1MB"], ["--atomic"]])
def test_a_killed_job_resumes_and_cleans_up(copy, disk, source, target, tmp_path, flags):
    files = {"small/file": b"1", "large": b"x" * 3_000_000}
    disk.write_tree(source, files)
    with held("--threads", "8", *flags, source, target):
        wait_until(lambda: bool(temporaries(tmp_path) and list(tmp_path.glob("[.t]*/small/file"))))
    assert not (target / "large").exists()
    assert target.exists() == ("--atomic" not in flags)
    assert counts(copy(*flags)) == (1, 1, 0)
    assert (disk.read_tree(target), temporaries(tmp_path)) == (files, [])


def test_a_job_on_one_file_removes_only_its_own_temporaries(fulmar, disk, source, target):
    disk.write_tree(source, {"large": b"x" * 3_000_000})
    disk.write_tree(target, {".fulmar-tmp.another": b""})
    with held(source / "large", target):
        wait_until(lambda: len(temporaries(target)) == 2)
    fulmar("copy", source / "large", target)
    assert names_in(target) == [".fulmar-tmp.another", "large"]


def test_atomic_refuses_a_target_that_exists(copy, disk, source):
    disk.write_tree(source, {"file": b"1"})
    copy("--atomic")
    assert "exists already" in copy("--atomic", status=1)["error"]


def test_shows_a_bar_on_a_terminal_and_stops_cleanly_on_ctrl_c(disk, source, target):
    disk.write_tree(source, {"large": b"x" * 3_000_000})
    screen, terminal = pty.openpty()
    with held(source, target, stderr=terminal) as process, os.fdopen(screen, "rb", buffering=0) as shown:
        os.close(terminal)
        text = b""
        while b"% of 3.0 MB" not in text:
            text += shown.read(1000)
        wait_until(lambda: bool(temporaries(target)))
        process.send_signal(signal.SIGINT)
        while b"error: stopped on request" not in text:
            text += shown.read(1000)
        assert process.wait() == 1
    assert names_in(target) == []
