"""What is particular to HDFS in a copy: its names, NameNodes, blocks and checksums, and WebHDFS's faults."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from driver.fault_proxy import Cut, FaultProxy, FlipRequest, FlipResponse, Hold, Respond
from driver.hdfs_proxy import HdfsProxy
from driver.ports import HOST, reserve_port
from driver.stores import Disk
from driver.webhdfs import WebHdfs, path_of

SMALL = random.Random(1).randbytes(5000)
LARGE = random.Random(2).randbytes(2_500_000)
TREE = {f"folder/{number}": SMALL[number:] for number in range(6)} | {"large": LARGE, "empty": b""}
IN_PARTS = ("--chunk-size", "1MiB")


@pytest.fixture
def proxy(hdfs):
    with FaultProxy(hdfs.address) as running:
        yield running


@pytest.fixture
def copy(fulmar, hdfs, proxy):
    """Copies through the proxy."""
    env = hdfs.environment(proxy.address)
    return lambda *arguments, status=0, **more: fulmar("copy", *arguments, env=env | more, status=status)


@pytest.fixture(params=["true", "false"], ids=["native", "WebHDFS"])
def copy_each_way(request, fulmar, hdfs):
    env = hdfs.configured({"fulmar.hdfs.native": request.param})
    return lambda *arguments, status=0, **more: fulmar("copy", *arguments, env=env | more, status=status)


@pytest.fixture
def disk(tmp_path):
    return Disk(tmp_path)


@pytest.fixture
def url(hdfs):
    return hdfs.fresh_url()


def on_disk(disk, tree):
    folder = disk.fresh_url()
    disk.write_tree(folder, tree)
    return folder


def count(proxy, text):
    return sum(text in line for line in proxy.requests)


def test_each_spelling_of_a_cluster_leads_to_it(fulmar, hdfs, url, disk):
    hdfs.write(f"{url}/file", SMALL)
    authorities = [f"hdfs://{address}" for address in hdfs.rpc_addresses]
    authorities += ["hdfs://", "hdfs:", "webhdfs://lake", f"webhdfs://{hdfs.address.replace(HOST, 'localhost')}"]
    for authority in authorities:
        spelling, target = authority + path_of(url), disk.fresh_url()
        fulmar("copy", spelling, target, env=hdfs.environment())
        assert disk.read_tree(target) == {"file": SMALL}
        assert "overlap" in fulmar("copy", url, f"{spelling}/inside", env=hdfs.environment(), status=1).stderr


def test_webhdfs_needs_no_configuration(fulmar, hdfs, url, disk):
    env = {"HADOOP_CONF_DIR": "", "HADOOP_HOME": "", "HADOOP_USER_NAME": "ann"}
    source = on_disk(disk, {"file": SMALL})
    fulmar("copy", source, f"webhdfs://{hdfs.address}{path_of(url)}", env=env)
    assert hdfs.read_tree(url) == {"file": SMALL}
    assert hdfs.status(f"{url}/file")["owner"] == "ann"
    assert "fs.defaultFS" in fulmar("copy", source, "hdfs:///somewhere", env=env, status=1).stderr


def test_a_name_node_that_is_down_is_passed_over(fulmar, hdfs, url, disk):
    with reserve_port() as closed:
        env = hdfs.environment(f"{HOST}:{closed.getsockname()[1]}", hdfs.address)
        fulmar("copy", on_disk(disk, TREE), url, env=env)
    assert hdfs.read_tree(url) == TREE


def test_failover_in_the_middle_of_a_copy(fulmar, hdfs, url, proxy):
    hdfs.write_tree(f"{url}/from", TREE)
    env = hdfs.environment(proxy.address, hdfs.http_addresses[1])
    held = proxy.inject(Hold(), "op=(RENAME|CONCAT)", skip=2, times=None)
    with ThreadPoolExecutor() as pool:
        copy = pool.submit(fulmar, "copy", "--threads", 2, *IN_PARTS, f"{url}/from", f"{url}/to", env=env)
        held.wait()
        try:
            hdfs.activate(1)
            held.release()
            copy.result()
            assert hdfs.read_tree(f"{url}/to") == TREE
        finally:
            hdfs.activate(0)


def test_safe_mode_is_waited_out(copy, hdfs, url, proxy, disk):
    retry = proxy.inject(Hold(), "op=MKDIRS", skip=2)
    with ThreadPoolExecutor() as pool:
        hdfs.set_safe_mode(True)
        try:
            running = pool.submit(copy, "--json", on_disk(disk, {"file": SMALL}), url)
            retry.wait()
        finally:
            hdfs.set_safe_mode(False)
        retry.release()
        assert json.loads(running.result().stdout)["retries"] >= 1
    assert hdfs.read_tree(url) == {"file": SMALL}


@pytest.mark.parametrize("operation", ["CREATE.*namenoderpcaddress", "CONCAT", "RENAME"])
def test_work_whose_answer_is_lost_is_done_once(operation, copy, hdfs, url, proxy, disk):
    hdfs.write(f"{url}/large", b"old")
    lost = proxy.inject(Cut(0), f"op={operation}")
    copy(*IN_PARTS, on_disk(disk, {"large": LARGE}), url)
    assert lost.hits == 1
    assert count(proxy, "op=APPEND") == 0
    assert hdfs.read_tree(url) == {"large": LARGE}


def test_an_atomic_copy_outlasts_a_lost_answer(copy, hdfs, url, proxy, disk):
    lost = proxy.inject(Cut(0), r"staged\?op=RENAME")
    copy("--atomic", on_disk(disk, {"file": SMALL}), f"{url}/new")
    assert lost.hits == 1
    assert hdfs.read_tree(url) == {"new/file": SMALL}


def test_a_temporary_that_someone_removes_is_not_taken_for_a_lost_answer(copy, hdfs, url, proxy, disk):
    # Of another size, since both may be written in the same millisecond.
    hdfs.write(f"{url}/file", SMALL[1:])
    held = proxy.inject(Hold(), "op=RENAME")
    with ThreadPoolExecutor() as pool:
        running = pool.submit(copy, on_disk(disk, {"file": SMALL}), url)
        held.wait()
        (temporary,) = hdfs.read_tree(url).keys() - {"file"}
        hdfs.remove(f"{url}/{temporary}")
        held.release()
        running.result()
    assert hdfs.read_tree(url) == {"file": SMALL}


@pytest.mark.parametrize("fault", [Cut(0), FlipRequest()], ids=["lost answer", "flipped byte"])
def test_an_append_that_goes_wrong_is_undone_and_repeated(fault, fulmar, hdfs, url, proxy):
    hdfs.write(f"{url}/from/file", SMALL)
    hdfs.write(f"{url}/to/file", SMALL[:1000])
    rule = proxy.inject(fault, "op=APPEND", smallest_body=1)
    fulmar("distcp", "-update", "-append", f"{url}/from", f"{url}/to", env=hdfs.environment(proxy.address))
    assert rule.hits == 1
    assert hdfs.read_tree(f"{url}/to") == {"file": SMALL}


def test_a_tail_that_is_damaged_as_it_is_read_is_not_appended(fulmar, hdfs, url, proxy):
    hdfs.write(f"{url}/from/file", SMALL)
    hdfs.write(f"{url}/to/file", SMALL[:1000])
    rule = proxy.inject(FlipResponse(), "from/file.op=OPEN&offset=1000&")
    fulmar("distcp", "-update", "-append", f"{url}/from", f"{url}/to", env=hdfs.environment(proxy.address))
    assert rule.hits == 1
    assert hdfs.read_tree(f"{url}/to") == {"file": SMALL}


def make_erasure_coded(hdfs, folder):
    hdfs.make_folder(folder)
    hdfs.call("PUT", folder, "SETECPOLICY", ecpolicy="XOR-2-1-1024k")


def write_with_layout(hdfs, folder, layout):
    """Writes LARGE as `folder`/file."""
    file, block = f"{folder}/file", 1 << 20
    pieces = {"uneven": ("CRC32C", 512), "mixed kinds": ("CRC32", 512), "mixed chunks": ("CRC32C", 1024)}
    if layout in pieces:
        hdfs.write_natively(file, LARGE[:1000], block, "CRC32C", 512)
        hdfs.write_natively(f"{file}2", LARGE[1000:], block, *pieces[layout])
        hdfs.call("POST", file, "CONCAT", sources=path_of(f"{file}2"))
    elif layout == "erasure code":
        make_erasure_coded(hdfs, folder)
        hdfs.write(file, LARGE)
    else:
        kind, chunk = layout.split()
        hdfs.write_natively(file, LARGE, block, kind, int(chunk))


@pytest.mark.parametrize(
    "layout",
    ["CRC32C 512", "CRC32C 4096", "CRC32 512", "NULL 512", "uneven", "mixed kinds", "mixed chunks", "erasure code"],
)
def test_any_layout_of_blocks_is_read_and_checked(layout, fulmar, copy, hdfs, url, proxy, disk):
    write_with_layout(hdfs, url, layout)
    for flags in [(), IN_PARTS]:
        target = disk.fresh_url()
        copy(*flags, url, target)
        assert disk.read_tree(target) == {"file": LARGE}
    assert count(proxy, "op=GETFILECHECKSUM&user.name=hdfs&namenode") == 2, "a false alarm made it start again"

    with HdfsProxy(hdfs) as native:
        for flags in [(), IN_PARTS]:
            summary = fulmar("copy", "--json", *flags, url, target := disk.fresh_url(), env=native.environment()).stdout
            assert (json.loads(summary)["retries"], disk.read_tree(target)) == (0, {"file": LARGE})
        assert (count(native, "read ") == 0) == (layout == "erasure code")

    proxy.inject(FlipResponse(), "op=OPEN", times=None)
    target = disk.fresh_url()
    assert "checksum" in copy(url, target, status=1).stderr
    assert disk.read_tree(target) == {}


def test_a_write_into_an_erasure_coded_folder_is_checked(copy, hdfs, url, proxy, disk):
    make_erasure_coded(hdfs, url)
    damage = proxy.inject(FlipRequest(), "op=CREATE")
    copy(*IN_PARTS, on_disk(disk, {"large": LARGE}), url)
    assert damage.hits == 1
    assert hdfs.read_tree(url) == {"large": LARGE}
    assert hdfs.status(f"{url}/large")["ecPolicy"] == "XOR-2-1-1024k"


@pytest.mark.parametrize(("crc", "status"), [("e3069283", 0), ("e3069284", 1)])
def test_a_gateway_may_answer_with_a_whole_crc(crc, status, copy, hdfs, url, proxy, disk):
    hdfs.write(f"{url}/file", b"123456789")
    answer = {"FileChecksum": {"algorithm": "COMPOSITE-CRC32C", "bytes": crc, "length": 4}}
    proxy.inject(Respond(200, json.dumps(answer).encode()), "op=GETFILECHECKSUM.*namenode", times=None)
    target = disk.fresh_url()
    copy(url, target, status=status)
    assert disk.read_tree(target) == ({} if status else {"file": b"123456789"})


def test_usual_files_are_checked_without_reading_them_again(copy, hdfs, url, proxy):
    sizes = [0, 1, 511, 512, 513, 1024, 1025, 2048, 2049, 4096, 5000]
    for size in sizes:
        hdfs.write(f"{url}/from/{size}", SMALL[:size], blocksize=1024)
    copy(f"{url}/from", f"{url}/to")
    assert hdfs.read_tree(f"{url}/to") == {str(size): SMALL[:size] for size in sizes}
    assert sum("op=OPEN" in line and "namenode" in line for line in proxy.requests) == len(sizes) - 1
    assert count(proxy, "/from/") == count(proxy, "op=OPEN"), "a small source is checked by its id, in one request"


def test_a_cluster_with_no_paths_by_id_is_asked_by_name(copy, hdfs, url, proxy, disk):
    tree, target = {"a": SMALL, "b": SMALL[1:], "c": b""}, disk.fresh_url()
    hdfs.write_tree(url, tree)
    refusal = proxy.inject(Respond(404), "/.reserved/.inodes/", times=None)
    copy("--threads", 1, url, target)
    assert disk.read_tree(target) == tree
    assert refusal.hits == 1


def test_parts_are_joined_in_a_folder_whose_name_holds_a_comma(copy_each_way, hdfs, url, disk):
    copy_each_way(*IN_PARTS, on_disk(disk, {"a,b/large": LARGE}), url)
    assert hdfs.read_tree(url) == {"a,b/large": LARGE}


def test_a_colon_in_a_name_is_refused(copy_each_way, hdfs, url, disk):
    result = copy_each_way(on_disk(disk, {"12:30": SMALL}), url, status=1)
    assert "12:30" in result.stderr
    assert "no colon" in result.stderr
    assert hdfs.read_tree(url) == {}


def test_a_file_that_is_being_written_is_not_copied_short(copy_each_way, hdfs, url, disk):
    hdfs.write(f"{url}/file", SMALL)
    with hdfs.holding_open(f"{url}/file"):
        target = disk.fresh_url()
        assert "open for writing" in copy_each_way(url, target, status=1).stderr
    assert disk.read_tree(target) == {}


def test_a_user_may_copy_files_that_nobody_may_write(copy_each_way, hdfs, url, disk):
    ann = WebHdfs(hdfs.address, "ann")
    ann.write(f"{url}/from/large", LARGE, permission="400")
    copy_each_way(*IN_PARTS, f"{url}/from", f"{url}/to", HADOOP_USER_NAME="ann")
    before, after = hdfs.status(f"{url}/from/large"), hdfs.status(f"{url}/to/large")
    assert (after["permission"], after["modificationTime"]) == ("400", before["modificationTime"])
    assert (
        "Permission denied" in copy_each_way(f"{url}/from", disk.fresh_url(), HADOOP_USER_NAME="bob", status=1).stderr
    )


def test_default_entries_of_a_folder_do_not_narrow_kept_permissions(copy_each_way, hdfs, url):
    hdfs.write(f"{url}/from/file", SMALL, permission="664")
    hdfs.make_folder(f"{url}/to")
    hdfs.call("PUT", f"{url}/to", "MODIFYACLENTRIES", aclspec="default:user:bob:r--,default:other::---")
    copy_each_way(f"{url}/from", f"{url}/to")
    assert hdfs.status(f"{url}/to/file")["permission"] == "664"


def test_a_full_quota_is_named(copy_each_way, hdfs, url, disk):
    hdfs.make_folder(url)
    hdfs.call("PUT", url, "SETQUOTA", storagespacequota=1000)
    message = copy_each_way(on_disk(disk, {"file": SMALL}), url, status=1).stderr
    assert f"{url}/file" in message
    assert "quota" in message
    assert hdfs.read_tree(url) == {}
