"""Hive to Hive: what it leaves alone, what readers see meanwhile, and other stores."""

import shutil
from pathlib import Path

import pytest

from driver.fault_proxy import FaultProxy, Hold
from support.lakes import COLUMNS, DAY, Lakes
from support.waiting import wait_until

LARGE = bytes(4 << 20)


def test_tables_partitions_and_folders_of_others_are_replaced_only_when_told(lakes):
    target, write = lakes.target, lakes.target_store.write_tree
    orders = lakes.create("orders", DAY)
    lakes.replicate()
    theirs = {
        target.create_table(lakes.name("taken"), COLUMNS, location=lakes.target_store.fresh_url()): {"a": b"table"},
        target.create_table(lakes.name("own"), COLUMNS): {"a": b"only here"},
        target.add_partition(orders, ["1"]): {"a": b"partition"},
        f"{lakes.target_root}/db/folder": {"a": b"folder"},
    }
    for folder, files in theirs.items():
        write(folder, files)
    lakes.create("taken", files={"b": b"1"})
    lakes.create("folder", files={"b": b"2"})
    lakes.create("free", files={"b": b"3"})
    lakes.add(orders, "1", {"b": b"4"})
    lakes.add(orders, "2", {"b": b"5"})

    errors = lakes.replicate(status=1).stderr
    assert f"has a table {lakes.name('taken')}, which was not replicated" in errors
    assert f"has a partition day=1 of {orders}, which was not replicated" in errors
    assert f"{lakes.target_root}/db/folder holds files that were not replicated" in errors
    assert {folder: lakes.target_store.read_tree(folder) for folder in theirs} == theirs
    assert target.tables(lakes.database) == ["free", "orders", "own", "taken"]
    assert lakes.replica_files(orders, "2") == {"b": b"5"}

    lakes.replicate("--overwrite")
    assert lakes.differences() == []
    assert lakes.target_tree() == lakes.source_store.read_tree(lakes.source_root) | {"db/own/a": b"only here"}


def test_drops_spare_what_others_have_made(lakes):
    target = lakes.target
    orders, plain = lakes.create("orders", DAY), lakes.create("plain", files={"a": b"1"})
    lakes.replicate()
    lakes.target_store.write_tree(target.add_partition(orders, ["9"]), {"a": b"theirs"})
    target.rename_table(plain, lakes.name("kept"))
    lakes.source.drop_database(lakes.database)
    shutil.rmtree(lakes.state)
    assert f"a partition day=9 of {orders}" in lakes.replicate(status=1).stderr
    assert target.tables(lakes.database) == ["kept", "orders"]
    assert lakes.target_tree() == {"db/plain/a": b"1", "db/orders/day=9/a": b"theirs"}


def test_two_locations_never_share_a_place(lakes):
    other_root = lakes.source_store.fresh_url()
    lakes.create("first", files={"a": b"1"})
    lakes.replicate()
    lakes.create("second", files={"a": b"22"}, location=f"{other_root}/db/first", external=True)
    assert "which is taken" in lakes.replicate("--from-root", other_root, "--overwrite", status=1).stderr
    assert lakes.target_tree() == {"db/first/a": b"1"}


def test_a_folder_that_the_source_has_lost_keeps_its_copy(lakes):
    name = lakes.create("plain", files={"a": b"1"})
    lakes.replicate()
    lakes.source.inserted(name)
    shutil.rmtree(lakes.source.folder(name))
    lakes.replicate()
    assert lakes.differences() == ["plain: a is only at the target"]


@pytest.mark.parametrize("removed", [[], ["a"]], ids=["insert", "overwrite"])
def test_readers_have_the_old_files_until_all_the_new_have_come(lakes, removed):
    name = lakes.create("orders", DAY)
    old = {"a": b"old", "b": b"kept"}
    folder = lakes.add(name, "1", old)
    lakes.replicate()
    for file in removed:
        Path(folder, file).unlink()
    lakes.source_store.write_tree(folder, {"c": b"small", "d": LARGE})
    lakes.source.inserted(name, ["1"])
    lakes.add(name, "2", {"c": b"small", "d": LARGE})
    with lakes.replicating("--bandwidth", "1K"):
        wait_until(lambda: any(Path(lakes.target_root).glob("_fulmar/staging/*/next/b")))
    assert [partition.values for partition in lakes.target.partitions(name)] == [["1"]]
    assert lakes.replica_files(name, "1") == old
    lakes.catch_up()


def test_readers_of_a_bucket_are_sent_to_a_whole_copy_while_it_changes(metastores, tmp_path, disk, minio):
    lakes = Lakes(metastores, tmp_path, disk, minio).create_database()
    name = lakes.create("orders", DAY)
    folder = lakes.add(name, "1", {"a": b"old", "b": b"kept"})
    lakes.catch_up()
    place = lakes.target.partition(name, ["1"]).sd.location
    assert place == f"{lakes.target_root}/db/orders/day=1".replace("s3://", "s3a://")
    Path(folder, "a").rename(Path(folder, "c"))
    lakes.source.inserted(name, ["1"])
    with FaultProxy(minio.address) as proxy:
        lakes.environment |= minio.environment(proxy.address)
        rule = proxy.inject(Hold(), r"^PUT \S*/db/orders/\S*/c", times=None)
        with lakes.replicating():
            rule.wait()
    lakes.environment |= minio.environment()
    assert lakes.replica_files(name, "1") == {"b": b"kept", "c": b"old"}
    lakes.catch_up()
    assert lakes.target.partition(name, ["1"]).sd.location == place
    lakes.source.drop_table(name)
    lakes.catch_up()


def test_from_a_bucket(metastores, tmp_path, disk, minio):
    lakes = Lakes(metastores, tmp_path, minio, disk).create_database()
    lakes.flags["--from-root"] = None
    name = lakes.create("orders", DAY)
    lakes.add(name, "12:30", {"a": b"1", "b": b"22"})
    lakes.add(name, "empty", {})
    lakes.replicate()
    lakes.assert_equal()
    assert lakes.target.folder(name) == f"{lakes.target_root}/{lakes.source_root.removeprefix('s3://')}/db/orders"
    assert lakes.differences() == []


def test_within_hdfs(metastores, tmp_path, hdfs):
    lakes = Lakes(metastores, tmp_path, hdfs, hdfs)
    # The metastores don't know the name service.
    name_node = f"hdfs://{hdfs.rpc_addresses[0]}"
    lakes.source_root = lakes.source_root.replace(hdfs.url, name_node)
    lakes.flags["--to-root"] = lakes.target_root.replace(hdfs.url, name_node)
    name = lakes.create_database().create("orders", DAY)
    folder = lakes.add(name, "50%", {"a": b"old", "b": b"kept"})
    lakes.add(name, "2", {"a": b"dropped"})
    lakes.catch_up()
    hdfs.remove(f"{folder}/a")
    hdfs.write(f"{folder}/c", b"new")
    lakes.source.inserted(name, ["50%"])
    lakes.source.drop_partition(name, ["2"])
    lakes.catch_up()
    lakes.source.rename_table(name, lakes.name("sales"))
    lakes.catch_up()
    assert lakes.differences() == []
