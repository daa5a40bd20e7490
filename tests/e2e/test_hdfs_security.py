"""Copies to and from an HDFS that wants Kerberos or a token, with a real KDC."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from driver.fault_proxy import FaultProxy, Hold, Respond
from driver.kerberos import Kdc
from driver.secure_hdfs import PRINCIPALS, SecureHdfsCluster
from driver.stores import Disk

TREE = {f"folder/{number}": bytes([number]) * 1000 for number in range(5)} | {"large": b"0123456789" * 250_000}


@pytest.fixture(scope="module")
def kdc(tmp_path_factory):
    with Kdc(tmp_path_factory.mktemp("kdc"), "ann", *PRINCIPALS) as running:
        yield running


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, kdc):
    with SecureHdfsCluster(tmp_path_factory.mktemp("secure-hdfs"), kdc) as running:
        yield running


@pytest.fixture
def proxy(cluster):
    with FaultProxy(cluster.address) as running:
        yield running


@pytest.fixture
def source(tmp_path):
    Disk(tmp_path).write_tree(tmp_path / "source", TREE)
    return tmp_path / "source"


def tokens_in(requests):
    return {match[1] for line in requests if (match := re.search(r"delegation=([^&]+)", line))}


def test_kerberos_is_used_once_for_a_token(fulmar, cluster, kdc, proxy, source):
    target = cluster.fresh_url()
    # The standby is asked first.
    env = cluster.environment(cluster.http_addresses[1], proxy.address) | kdc.environment("ann")
    fulmar("copy", source, target, env=env)
    assert cluster.read_tree(target) == TREE
    assert cluster.status(f"{target}/large")["owner"] == "ann"
    assert len(tokens_in(proxy.requests)) == 1
    assert all("delegation=" in line for line in proxy.requests if "op=CREATE" in line or "op=RENAME" in line)


@pytest.mark.parametrize("authentication", ["kerberos", "simple"], ids=["configured", "found out"])
def test_a_cluster_that_wants_kerberos_is_reached_through_webhdfs(authentication, fulmar, cluster, kdc, proxy, source):
    env = cluster.configured({"hadoop.security.authentication": authentication}, http_addresses=[proxy.address])
    fulmar("copy", source / "folder", target := cluster.fresh_url(), env=env | kdc.environment("ann"))
    assert cluster.status(f"{target}/3")["owner"] == "ann"
    assert any("op=CREATE" in line for line in proxy.requests)


def test_tls_both_ways(fulmar, cluster, kdc, source, tmp_path):
    target = cluster.fresh_url()
    secure = target.replace("hdfs:", "swebhdfs:")
    env = cluster.environment() | kdc.environment("ann")
    assert "certificate" in fulmar("copy", source, secure, env=env, status=1).stderr
    env["SSL_CERT_FILE"] = str(cluster.certificate)
    fulmar("copy", "--chunk-size", "1MiB", source, secure, env=env)
    assert cluster.read_tree(target) == TREE

    site = Path(cluster.environment(cluster.address)["HADOOP_CONF_DIR"], "hdfs-site.xml")
    site.write_text(site.read_text().replace("HTTP_AND_HTTPS", "HTTPS_ONLY").replace("http-address", "unused"))
    fulmar("copy", target, tmp_path / "back", env=env | {"HADOOP_CONF_DIR": str(site.parent)})
    assert Disk(tmp_path).read_tree(tmp_path / "back") == TREE


def test_with_no_ticket_it_says_what_to_do(fulmar, cluster, kdc, source):
    result = fulmar("copy", source, cluster.fresh_url(), env=cluster.environment() | kdc.environment(), status=1)
    assert "kinit" in result.stderr


@pytest.mark.parametrize("form", ["WRITABLE", "PROTOBUF", "variable"])
def test_a_token_needs_no_ticket(form, fulmar, cluster, kdc, source, tmp_path):
    token, target = cluster.new_token(), cluster.fresh_url()
    env = cluster.environment(*reversed(cluster.http_addresses)) | kdc.environment() | {"HADOOP_USER_NAME": "nobody"}
    if form == "variable":
        env["HADOOP_TOKEN"] = token
    else:
        cluster.save_token(token, tmp_path / "tokens", form)
        env["HADOOP_TOKEN_FILE_LOCATION"] = str(tmp_path / "tokens")
    fulmar("copy", source / "folder", target, env=env)
    assert cluster.read(f"{target}/3") == TREE["folder/3"]
    assert cluster.status(f"{target}/3")["owner"] == "hdfs"


def test_a_token_that_ends_during_a_copy_is_replaced(fulmar, cluster, kdc, proxy, source):
    target = cluster.fresh_url()
    env = cluster.environment(proxy.address) | kdc.environment("ann")
    held = proxy.inject(Hold(), "op=RENAME", skip=1)
    with ThreadPoolExecutor() as pool:
        copy = pool.submit(fulmar, "copy", "--threads", 1, source, target, env=env)
        held.wait()
        cluster.cancel_token(*tokens_in(proxy.requests))
        held.release()
        copy.result()
    assert cluster.read_tree(target) == TREE
    assert len(tokens_in(proxy.requests)) == 2


def test_errors_hold_no_token(fulmar, cluster, kdc, proxy, source, tmp_path):
    token = cluster.new_token()
    cluster.save_token(token, tmp_path / "tokens", "WRITABLE")
    env = cluster.environment(proxy.address) | kdc.environment()
    env["HADOOP_TOKEN_FILE_LOCATION"] = str(tmp_path / "tokens")
    cluster.cancel_token(token)
    refused = fulmar("copy", source, cluster.fresh_url(), env=env, status=1).stderr
    assert "can't be found in cache" in refused

    (sent,) = tokens_in(proxy.requests)
    echo = f'{{"RemoteException":{{"exception":"IllegalArgumentException","message":"bad {sent} here"}}}}'
    proxy.inject(Respond(400, echo.encode()), times=None)
    echoed = fulmar("copy", source, cluster.fresh_url(), env=env, status=1).stderr
    assert "bad ... here" in echoed
    assert sent not in refused + echoed

    (tmp_path / "tokens").write_bytes((tmp_path / "tokens").read_bytes()[:40])
    assert str(tmp_path / "tokens") in fulmar("copy", source, cluster.fresh_url(), env=env, status=1).stderr
