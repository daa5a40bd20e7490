"""The same trees and arguments give the same target, exit code and counters through Hadoop's DistCp and Fulmar's.

For a longer run, name the seeds: `SEEDS=1000-1100 ./dev test tests/e2e/test_distcp.py -k random`.
"""

from random import Random

import pytest

from driver import hadoop
from support.distcp_twins import FUTURE_MS, OLD_MS, SEEDS

SOURCES = {"s/f": b"file", "s/d/x": b"xx", "s/d/sub/y": b"yyy", "s/d/empty": None, "s/e/z": b"z", "s/d/nothing": b""}
TARGETS = {"missing": {}, "file": {"t": b"old"}, "folder": {"t/f": b"stale", "t/x": b"XX", "t/extra/old": b"o"}}


@pytest.mark.parametrize(
    ("call", "target", "exit_code"),
    [
        ("@/s/f @/t", "missing", 0),
        ("@/s/f @/t/deep/er", "missing", 0),
        ("@/s/f @/t", "file", 0),
        ("-update @/s/f @/t", "file", 0),
        ("@/s/f @/t", "folder", 0),
        ("-update -delete @/s/f @/t", "folder", 0),
        ("@/s/d @/t", "missing", 0),
        ("-update @/s/d @/t", "missing", 0),
        ("@/s/d/ @/t/", "folder", 0),
        ("-overwrite -delete @/s/d @/t", "folder", 0),
        ("@/s/d @/s/f @/t", "missing", 0),
        ("@/s/d @/s/f @/s/d @/t", "folder", 0),
        ("-overwrite @/s/d @/s/f @/t", "missing", 0),
        ("-overwrite -delete @/s/d @/s/e @/s/f @/t", "folder", 0),
        ("@/s/d @/t", "file", 255),
        ("-update @/s/f @/s/e/z @/t", "file", 255),
        ("@/s/f @/s/absent @/t", "missing", 255),
        ("@/s/f @/s/[f] @/t", "missing", 254),
        ("-atomic @/s/d @/t", "missing", 0),
        ("-atomic -tmp @/work @/s/d @/s/f @/t", "missing", 0),
        ("-atomic @/s/d @/t", "folder", 255),
        ("-pa @/s/d @/t", "missing", 253),
        ("-px @/s/d @/t", "missing", 252),
        ("-update -diff a b @/s/d @/t", "folder", 25),
    ],
)
def test_placement_on_disk(disk_twins, call, target, exit_code):
    disk_twins.write(SOURCES | TARGETS[target])
    disk_twins.agree(call, exit_code)


@pytest.mark.parametrize(
    "call",
    [
        "",
        "@/s",
        "-update -overwrite @/s @/t",
        "-update -atomic @/s @/t",
        "-delete @/s @/t",
        "-update -delete -diff a b @/s @/t",
        "-update -diff a b -rdiff b a @/s @/t",
        "-diff a b @/s @/t",
        "-rdiff b a @/s @/t",
        "-append @/s @/t",
        "-update -append -skipcrccheck @/s @/t",
        "-tmp @/work @/s @/t",
        "-v @/s @/t",
        "-f @/list @/s @/t",
        "-pz @/s @/t",
        "-m many @/s @/t",
        "-m -update @/s @/t",
        "-bandwidth 0 @/s @/t",
        "-bandwidth fast @/s @/t",
        "-numListstatusThreads x @/s @/t",
        "-copybuffersize x @/s @/t",
        "-blocksperchunk 1.5 @/s @/t",
        "-unknown @/s @/t",
        "@/s other://place/t",
    ],
)
def test_wrong_calls(disk_twins, call):
    disk_twins.write({"s/f": b"file"})
    disk_twins.agree(call, 255)


def test_spellings_and_flags_that_change_no_file(disk_twins):
    disk_twins.write(SOURCES | TARGETS["folder"])
    disk_twins.agree(
        "-Dmapreduce.job.name=a -D mapreduce.job.queuename=b -jt local --update -delete -m2 -bandwidth=10.5 -direct "
        "-strategy dynamic -numListstatusThreads 99 -useiterator -copybuffersize 512 -filelimit 1 -sizelimit 1 "
        "-skipcrccheck -i @/s/e @/t"
    )


def test_globs(disk_twins):
    names = ["a1", "a2", "b1", "c*", "c1", "d/e/x", "d/f/y", "g.h", "gxh", "é1", "k", "l", "m+"]
    disk_twins.write({f"s/{name}": name.encode() for name in names})
    disk_twins.agree(r"'@/s/[!b-z]?' '@/s/c\*' '@/s/{d/e,b1}' '@/*/d/?/y' @/s/g.* '@/s/{k,{m+,n}}' @/t")
    assert set(disk_twins.ours.files("t")) == {"a1", "a2", "é1", "c*", "e/x", "b1", "y", "g.h", "k", "m+"}
    disk_twins.agree("@/s/none* @/t", 255)
    disk_twins.agree("@/s/[a @/t", 25)


def test_a_list_of_sources(disk_twins):
    disk_twins.write(SOURCES)
    for place in disk_twins.places:
        (place.path / "list").write_text(f"{place.url}/s/d/s*\r\n{place.url}/s/f\n")
    disk_twins.agree("-f @/list @/t", under="t")
    assert set(disk_twins.ours.files("t")) == {"sub/y", "f"}
    disk_twins.agree("-f @/absent @/t", 25, under="t")


def test_two_folders_may_not_bring_one_name(disk_twins):
    disk_twins.write({"a/same/x": b"x", "b/same/y": b"y"})
    disk_twins.agree("-update @/a @/b @/t", 254)


def test_a_file_never_replaces_a_folder(disk_twins):
    disk_twins.write({"s/a": b"file", "t/a/x": b"x"})
    disk_twins.agree("-overwrite -delete @/s @/t", 25)


def test_links_on_disk_are_followed(disk_twins):
    disk_twins.write(SOURCES)
    for place in disk_twins.places:
        (place.path / "s/e/to-file").symlink_to("../f")
        (place.path / "s/e/to-folder").symlink_to("../d/sub")
        (place.path / "s/e/dangling").symlink_to("absent")
        (place.path / "link").symlink_to("s/e")
    disk_twins.agree("@/link @/t", under="t")
    disk_twins.agree("-update @/link @/s/f @/u", under="u")


def test_update_on_disk(disk_twins):
    disk_twins.write({"s/same": b"same", "s/longer": b"longer", "t/same": b"same", "t/longer": b"long"})
    disk_twins.write({"t/newer": b"AAAA", "t/touched": b"CCCC", "t/empty": b""})
    disk_twins.write({"s/newer": b"BBBB", "s/touched": b"CCCC", "s/empty": b""}, time_ms=OLD_MS + 1000)
    for place in disk_twins.places:
        (place.path / "s/same").chmod(0o600)
    disk_twins.agree("-update -ppt @/s @/t")


def test_filters(disk_twins, tmp_path):
    names = ["a.tmp", "a.tmpx", "only/x", "whole/x", "whole/deep/y", "b1", "bb", "c7", "ce", "cf", "é", "keep.tmp/in"]
    disk_twins.write({f"s/{name}": b"new" for name in names} | {"t/gone": b"x", "t/stays.tmp": b"x", "t/bb": b"x"})
    patterns = [r".*a\.tmp", ".*/s/only", "file:/.*/whole.*", "bb", r".*/b\p{Digit}", ".*/c[a-z&&[^e]]", r".*/\u00e9"]
    (tmp_path / "filters").write_text("\n".join([*patterns, r".*stays\Q.tmp\E"]))
    disk_twins.agree(f"-overwrite -filters {tmp_path}/filters @/s @/t")
    assert set(disk_twins.ours.files("t")) == {
        *("a.tmpx", "only/x", "bb", "c7", "ce", "keep.tmp/in", "gone", "stays.tmp")
    }
    disk_twins.agree(
        "-Ddistcp.filters.class=org.apache.hadoop.tools.RegexpInConfigurationFilter "
        "'-Ddistcp.exclude-file-regex=.*(stays.tmp|/s/bb)' -overwrite -delete @/s @/t"
    )
    assert {"stays.tmp", "bb", "gone"} & set(disk_twins.ours.files("t")) == {"stays.tmp"}


def test_generic_options_and_paths_without_a_scheme(twins, hdfs, tmp_path):
    twins.write(SOURCES)
    hadoop.write_site(tmp_path / "more.xml", {"dfs.replication": 3, "dfs.blocksize": "2m"})
    twins.agree(f"-conf {tmp_path}/more.xml -D dfs.replication=2 -Dfs.permissions.umask-mode=027 ~/s/d hdfs:~/t")
    assert (
        twins.ours.describe("t")["x"].items() >= {"replication": 2, "blockSize": 2 << 20, "permission": "640"}.items()
    )
    twins.agree(f"-fs hdfs://{hdfs.rpc_addresses[0]} -Ddfs.user.home.dir.prefix=~/home ~/s/e relative/../u")
    assert twins.ours.files("home") == {"hdfs/u/z": b"z"}


def decorate(place):
    """Gives `s` one of each attribute."""
    place.write({"s/d/x": b"x" * 3000, "s/y": b"y"}, blocksize=1024, replication=2, permission="600")
    place.call("PUT", "s/d", "SETPERMISSION", permission="1770")
    place.call("PUT", "s", "SETPERMISSION", permission="711")
    for name in ("s", "s/d", "s/y"):
        place.call("PUT", name, "SETOWNER", owner="ann", group="staff")
        place.call("PUT", name, "SETXATTR", **{"xattr.name": "user.tag", "xattr.value": "0x00ff", "flag": "CREATE"})
    place.call("PUT", "s/d", "MODIFYACLENTRIES", aclspec="user:bob:r-x,default:group:ops:rwx")
    place.call("PUT", "s/y", "MODIFYACLENTRIES", aclspec="user:bob:rw-")
    for name in ("s/d", "s"):
        place.set_time(name, OLD_MS + 7)


def extras(place):
    """What a description leaves out."""
    return {
        name: (place.call("GET", name, "GETACLSTATUS"), place.call("GET", name, "GETXATTRS", encoding="hex"))
        for name in ("t", "t/d", "t/d/x", "t/y")
    }


@pytest.mark.parametrize("flags", ["-p", "-pb", "-pcug", "-pbax", "-pRBT -update", "-pbugpt -update -updateRoot"])
def test_attributes(twins, flags):
    for place in twins.places:
        decorate(place)
    twins.agree(f"{flags} @/s @/t")
    assert extras(twins.ours) == extras(twins.theirs)


def test_times_of_access(twins):
    twins.write({"s/x": b"x"})
    twins.run_theirs("-pt @/s @/t")
    twins.run_ours("-pt @/s @/t")
    assert [place.cluster.status(f"{place.url}/t/x")["accessTime"] for place in twins.places] == [OLD_MS + 5000] * 2


def test_skipped_files_get_attributes(twins):
    for place in twins.places:
        decorate(place)
        place.write({"t/d/x": b"x" * 3000, "t/y": b"y"}, time_ms=OLD_MS + 99, blocksize=1024)
        place.call("PUT", "t/d/x", "MODIFYACLENTRIES", aclspec="user:eve:rwx")
    assert "Files Skipped=2" in twins.agree("-update -prbugpaxt @/s @/t").counters
    assert extras(twins.ours) == extras(twins.theirs)


def test_erasure_policies(twins):
    for place in twins.places:
        place.make_folder("s/coded")
        place.call("PUT", "s/coded", "SETECPOLICY", ecpolicy="XOR-2-1-1024k")
        place.write({"s/coded/x": b"x" * 5000, "s/plain": b"y"})
    twins.agree("-pe -m 1 @/s @/t")
    assert twins.ours.describe("t")["coded/x"]["ecPolicy"] == "XOR-2-1-1024k"


def test_raw_paths(twins):
    twins.write({"s/x": b"x"})
    for place in twins.places:
        for name in ("raw.key", "user.tag"):
            attribute = {"xattr.name": name, "xattr.value": "0x01", "flag": "CREATE"}
            place.cluster.call("PUT", f"/.reserved/raw{place.path}/s/x", "SETXATTR", **attribute)
    twins.agree("/.reserved/raw~/s ~/t", 255)
    twins.agree("-px /.reserved/raw~/s /.reserved/raw~/t")
    for place in twins.places:
        kept = place.cluster.call("GET", f"/.reserved/raw{place.path}/t/x", "GETXATTRS", encoding="hex")["XAttrs"]
        assert {each["name"] for each in kept} == {"raw.key", "user.tag"}


def test_update_compares_checksums_and_block_sizes(twins):
    twins.write({"s/same": b"same", "s/changed": b"BBBB", "s/blocks": b"b", "s/empty": b"", "t/changed": b"AAAA"})
    twins.write({"t/same": b"same"}, time_ms=OLD_MS - 1000)
    twins.write({"t/blocks": b"b", "t/empty": b"", "t/gone/deep/x": b"x"}, blocksize=1024)
    assert "Files Skipped=2" in twins.agree("-update -delete -pb @/s @/t").counters


@pytest.mark.parametrize("setting", ["true", "false"])
def test_skipcrccheck(twins, setting):
    twins.write({"s/same-time": b"BBBB", "t/same-time": b"AAAA", "t/newer": b"AAAA", "s/older": b"same"})
    twins.write({"s/newer": b"BBBB", "t/older": b"same"}, time_ms=FUTURE_MS)
    twins.agree(f"-Ddistcp.update.modification.time={setting} -update -skipcrccheck @/s @/t")


def test_append(twins):
    content = Random(1).randbytes(3000)
    twins.write({"s/grown": content, "t/grown": content[:1500], "s/other": content, "t/other": b"x"}, blocksize=1024)
    twins.write({"s/shrunk": b"a", "t/shrunk": b"ab"})
    assert "Bytes Copied=4501" in twins.agree("-update -append -pb @/s @/t").counters


def test_chunks(twins):
    twins.write({"s/large": Random(2).randbytes(5000), "s/small": b"s" * 2048}, blocksize=1024)
    twins.agree("-blocksperchunk 2 @/s @/t")


def test_atomic_on_hdfs(twins):
    twins.write(SOURCES)
    twins.agree("-atomic -pt -tmp @/work @/s/d @/t")
    twins.agree("-atomic @/s/f @/u")
    twins.agree("-atomic -tmp file:///work @/s/d @/v", 25)


def test_between_disk_and_hdfs(twins, tmp_path):
    (tmp_path / "in/deep").mkdir(parents=True)
    for name in ("a b", "a+b", "100%", "a%20b", "é", "deep/x"):
        (tmp_path / "in" / name).write_text(name)
    twins.agree(f"file://{tmp_path}/in @/t")
    assert "Files Skipped=6" in twins.agree(f"-update file://{tmp_path}/in @/t").counters
    # What Hadoop writes to disk has a checksum file beside each file, and these are not copied back.
    twins.run_theirs(f"@/t file://{tmp_path}/out")
    twins.agree(f"file://{tmp_path}/out @/u")


def log_lines(place):
    files = place.files("log")
    assert files.pop("_SUCCESS") == b""
    lines = place.anonymous(b"".join(files.values()).decode()).splitlines()
    return sorted(line.split(" - ")[0] for line in lines if line.startswith(("SKIP", "FAIL", "FILE_")))


def test_log_and_unreadable_files(twins):
    twins.write({"s/same": b"same", "t/same": b"same", "s/new": b"new", "s/longer": b"longer", "t/longer": b"long"})
    twins.write({"s/secret": b"secret"}, permission="600")
    for place in twins.places:
        for name in ("", "t"):
            place.call("PUT", name, "SETOWNER", owner="ann")
    assert "Files Failed=1" in twins.agree("-update -i -v -log @/log @/s @/t", user="ann", under="t").counters
    assert log_lines(twins.ours) == log_lines(twins.theirs)
    assert len(log_lines(twins.ours)) == 5
    assert twins.run_ours("-update @/s @/t", user="ann").exit_code == 25


def test_xtrack(twins, tmp_path):
    """The local job runner can only track to a disk."""
    twins.write({"s/d/x": b"x", f"s/{'long' * 40}": b"y", "t/only/here": b"z"})
    twins.agree(f"-update -xtrack file://{tmp_path}~ @/s @/t", under="t")
    for name, entries in (("source_sorted.seq", 3), ("target_sorted.seq", 5)):
        theirs, ours = (
            [place.anonymous(line) for line in twins.hadoop.read_listing(f"file://{tmp_path}{place.path}/{name}")]
            for place in twins.places
        )
        assert ours == theirs
        assert len(ours) == entries


def random_tree(random, top):
    """Folders and files have names of their own, so that two trees never clash."""
    tree = {}
    for _ in range(random.randint(1, 7)):
        path = "/".join([top, *random.choices(["d", "d e", "é"], k=random.randint(0, 2))])
        if random.random() < 0.2:
            tree[path] = None
        else:
            content = random.choice([b"", b"AAAA", b"BBBB", b"AAAA" * 400, b"AAAA" * 700])
            tree[f"{path}/{random.choice(['d.txt', 'f+', '100%', 'x.tmp'])}"] = content
    return tree | {f"{top}/always": b"a"}


@pytest.mark.parametrize("seed", SEEDS)
def test_random_trees(twins, seed):
    random = Random(seed)
    twins.write(random_tree(random, "s"), blocksize=1024, permission="640")
    twins.write(random_tree(random, random.choice(["t", "t", "t/s", "other"])), blocksize=1024)
    mode = random.choice(["", "-update", "-update -delete", "-update -append", "-overwrite", "-overwrite -delete"])
    letters = "".join(random.sample("rugp", random.randint(0, 4)))
    twins.agree(f"{mode} -pb{letters} -m {random.randint(1, 3)} @/s @/t")
