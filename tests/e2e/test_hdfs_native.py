"""HDFS's own protocols: what goes over them, and their faults. test_copy_stores.py has those that all stores share."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from driver import binary
from driver.fault_proxy import Cut, FaultProxy, FlipRequest, FlipResponse, Hold, Reset
from driver.hdfs import HdfsCluster
from driver.hdfs_proxy import HdfsProxy
from driver.ports import HOST, reserve_port
from driver.webhdfs import path_of
from support.waiting import wait_until

SMALL = random.Random(1).randbytes(5000)
LARGE = random.Random(2).randbytes(2_500_000)
TREE = {f"folder/{number}": SMALL[number:] for number in range(6)} | {"large": LARGE, "empty": b""}
IN_PARTS = ("--chunk-size", "1MiB")
THRICE = {"dfs.replication": 3}


@pytest.fixture
def proxy(hdfs):
    with HdfsProxy(hdfs) as running:
        yield running


@pytest.fixture
def url(hdfs):
    return hdfs.fresh_url()


@pytest.fixture
def pool():
    with ThreadPoolExecutor() as running:
        yield running


@pytest.fixture
def on_disk(disk):
    def write(tree):
        disk.write_tree(folder := disk.fresh_url(), tree)
        return folder

    return write


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """A cluster whose DataNodes want block tokens, and which has a key. The last test stops one of them."""
    folder = tmp_path_factory.mktemp("guarded-hdfs")
    keys = {"hadoop.security.key.provider.path": f"jceks://file{folder}/keys.jceks"}
    with HdfsCluster(folder, settings={"dfs.block.access.token.enable": "true", **keys}) as running:
        yield running


def copy(env, *arguments):
    return json.loads(binary.run("copy", "--json", *arguments, env=env).stdout)


def count(proxy, start):
    return sum(line.startswith(start) for line in proxy.requests)


def blocks_of(cluster, url):
    return cluster.call("GET", url, "GET_BLOCK_LOCATIONS")["LocatedBlocks"]["locatedBlocks"]


def wait_for_three_replicas(cluster, url):
    wait_until(lambda: all(len(block["locations"]) == 3 for block in blocks_of(cluster, url)))


def test_a_usual_copy_sends_nothing_over_http(fulmar, hdfs, url, disk, on_disk):
    hdfs.write(f"{url}/to/extra", b"0")
    with FaultProxy(hdfs.address) as web:
        env = hdfs.configured(http_addresses=[web.address])
        copy(env, *IN_PARTS, on_disk(TREE), f"{url}/from")
        fulmar("distcp", "-update", "-delete", "-prbugpt", f"{url}/from", f"{url}/to", env=env)
        copy(env, f"{url}/to", back := disk.fresh_url())
        assert web.requests == []
    assert hdfs.read_tree(f"{url}/to") == disk.read_tree(back) == TREE


@pytest.mark.parametrize(
    "settings",
    [
        {"fulmar.hdfs.native": "FALSE"},
        {"hadoop.security.authentication": "kerberos"},
        {"dfs.encrypt.data.transfer": "true"},
    ],
    ids=str,
)
def test_some_settings_ask_for_webhdfs(settings, hdfs, url, proxy, on_disk):
    copy(proxy.environment(settings), on_disk({"file": SMALL}), url)
    assert (hdfs.read_tree(url), proxy.requests) == ({"file": SMALL}, [])


def test_an_address_needs_no_configuration(hdfs, url, on_disk):
    env = {"HADOOP_CONF_DIR": "", "HADOOP_HOME": "", "HADOOP_USER_NAME": "ann"}
    copy(env, on_disk({"file": SMALL}), f"hdfs://{hdfs.rpc_addresses[0]}{path_of(url)}")
    status = hdfs.status(f"{url}/file")
    assert (status["owner"], status["replication"], hdfs.read_tree(url)) == ("ann", 1, {"file": SMALL})


def test_both_protocols_give_one_checksum_and_one_status(hdfs, url, proxy):
    hdfs.write_tree(f"{url}/from", TREE)
    copy(hdfs.environment(), f"{url}/from", f"{url}/to")
    for flags in [(), ("--checksum",)]:
        assert copy(proxy.environment(), *flags, f"web{url}/from", f"{url}/to")["files_skipped"] == len(TREE)
    assert count(proxy, "checksum") > 0
    assert count(proxy, "read") == 0


def test_new_files_have_the_configured_checksums(hdfs, url, on_disk):
    copy(hdfs.configured({"dfs.checksum.type": "CRC32", "dfs.bytes-per-checksum": 1024}), on_disk({"file": LARGE}), url)
    assert hdfs.call("GET", f"{url}/file", "GETFILECHECKSUM")["FileChecksum"]["algorithm"].endswith("-1024CRC32")
    assert hdfs.read_tree(url) == {"file": LARGE}


def test_an_erasure_coded_folder_is_written_through_webhdfs(hdfs, url, proxy, on_disk):
    hdfs.make_folder(url)
    hdfs.call("PUT", url, "SETECPOLICY", ecpolicy="XOR-2-1-1024k")
    copy(proxy.environment(), on_disk({"file": SMALL}), url)
    assert (hdfs.read_tree(url), count(proxy, "write")) == ({"file": SMALL}, 0)
    assert hdfs.status(f"{url}/file")["ecPolicy"] == "XOR-2-1-1024k"


def test_a_name_node_that_is_down_is_passed_over(hdfs, url, on_disk):
    with reserve_port() as closed:
        env = hdfs.configured(rpc_addresses=[f"{HOST}:{closed.getsockname()[1]}", hdfs.rpc_addresses[0]])
        copy(env, on_disk(TREE), url)
    assert hdfs.read_tree(url) == TREE


@pytest.mark.parametrize("call", ["complete", "rename2|concat"])
def test_failover_in_the_middle_of_a_copy(call, hdfs, url, proxy, pool):
    hdfs.write_tree(f"{url}/from", TREE)
    held = proxy.inject(Hold(), f"^({call})", skip=2, times=None)
    running = pool.submit(copy, proxy.environment(), "--threads", 2, *IN_PARTS, f"{url}/from", f"{url}/to")
    held.wait()
    try:
        hdfs.activate(1)
        held.release()
        running.result()
        assert hdfs.read_tree(f"{url}/to") == TREE
    finally:
        hdfs.activate(0)


def test_safe_mode_is_waited_out(hdfs, url, proxy, pool, on_disk):
    retry = proxy.inject(Hold(), "^mkdirs", skip=2)
    hdfs.set_safe_mode(True)
    try:
        running = pool.submit(copy, proxy.environment(), on_disk({"file": SMALL}), url)
        retry.wait()
    finally:
        hdfs.set_safe_mode(False)
    retry.release()
    assert running.result()["retries"] >= 1
    assert hdfs.read_tree(url) == {"file": SMALL}


@pytest.mark.parametrize("call", ["create", "addBlock", "complete", "concat", "rename2"])
def test_work_whose_answer_is_lost_is_done_once(call, hdfs, url, proxy, on_disk):
    hdfs.write(f"{url}/large", b"old")
    lost = proxy.inject(Cut(0), f"^{call}")
    copy(proxy.environment(), *IN_PARTS, on_disk({"large": LARGE}), url)
    assert (lost.hits, count(proxy, "write")) == (1, 3)
    assert hdfs.read_tree(url) == {"large": LARGE}
    assert len(blocks_of(hdfs, f"{url}/large")) == 3


@pytest.mark.parametrize("fault", [Reset(), Cut(0), FlipRequest()], ids=["reset", "lost answer", "flipped byte"])
@pytest.mark.parametrize(("content", "skip"), [(SMALL, 0), (LARGE, 7)], ids=["only packet", "later packet"])
def test_a_pipeline_that_breaks_is_replaced(fault, content, skip, hdfs, url, proxy, on_disk):
    rule = proxy.inject(fault, "^packet to", skip=skip, smallest_body=1)
    copy(proxy.environment(THRICE), on_disk({"file": content}), url)
    assert (rule.hits, hdfs.read_tree(url)) == (1, {"file": content})


@pytest.mark.parametrize("fault", [Cut(), FlipResponse()], ids=["reset", "flipped byte"])
def test_a_read_goes_on_from_another_replica(fault, hdfs, url, proxy, disk):
    hdfs.write(f"{url}/file", LARGE, replication=3)
    wait_for_three_replicas(hdfs, f"{url}/file")
    rule = proxy.inject(fault, "^packet from", skip=3)
    assert copy(proxy.environment(), url, back := disk.fresh_url())["retries"] == 0
    assert (rule.hits, disk.read_tree(back)) == (1, {"file": LARGE})


def test_a_passing_fault_costs_later_files_no_replica(hdfs, url, proxy, on_disk):
    proxy.inject(Reset(), "^write")
    env = proxy.environment(THRICE)
    copy(env, "--threads", 1, on_disk(dict.fromkeys("abcd", SMALL)), url)
    # The block that met the fault goes to the two other DataNodes.
    assert count(proxy, "write") == 1 + 2 + 3 * 3


def test_a_slow_write_keeps_its_lease_and_its_pipeline(hdfs, url, proxy, pool, on_disk):
    # Both then come every millisecond.
    env = proxy.environment({"dfs.client.socket-timeout": 3})
    held = proxy.inject(Hold(), "^complete")
    running = pool.submit(copy, env, "--bandwidth", "1MB", on_disk({"file": LARGE[:600_000]}), url)
    held.wait()
    wait_until(lambda: count(proxy, "renewLease") > 0)
    held.release()
    assert running.result()["retries"] == 0
    assert count(proxy, "packet to") > 4, "three hold bytes and one ends the block, so the others are heartbeats"
    assert hdfs.read_tree(url) == {"file": LARGE[:600_000]}


def test_an_encryption_zone_is_read_and_written_through_webhdfs(guarded, disk, on_disk):
    guarded.make_encryption_zone(url := guarded.fresh_url())
    tree = {"small": SMALL, "large": LARGE, "empty": b""}
    copy(guarded.environment(), *IN_PARTS, on_disk(tree), url)
    copy(guarded.environment(), url, back := disk.fresh_url())
    assert guarded.read_tree(url) == disk.read_tree(back) == tree

    raw = f"/.reserved/raw{path_of(url)}/small"
    copy(guarded.environment(), guarded.url + raw, f"{back}/raw")
    assert SMALL != disk.read_tree(back)["raw"] == guarded.read(raw)


def test_a_data_node_that_dies_in_the_middle_of_a_copy(guarded, pool, disk, on_disk):
    url = guarded.fresh_url()
    with HdfsProxy(guarded) as proxy:
        env, victim = proxy.environment(THRICE), proxy.data_nodes[0]
        copy(env, on_disk(TREE), f"{url}/from")
        # A file is closed once the NameNode has heard of one replica of each block, which may be the victim's.
        for name in TREE:
            wait_for_three_replicas(guarded, f"{url}/from/{name}")
        held = proxy.inject(Hold(), f"^packet to {victim}", smallest_body=100_000, skip=1)
        running = pool.submit(copy, env, f"{url}/from", f"{url}/to")
        held.wait()
        guarded.stop_data_node(victim)
        held.release()
        running.result()
    # The NameNode still names it, to a job that has not met it yet.
    copy(guarded.configured(THRICE), f"{url}/to", f"{url}/again")
    copy(guarded.environment(), f"{url}/again", back := disk.fresh_url())
    assert disk.read_tree(back) == TREE
