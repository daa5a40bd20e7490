"""Hive to Hive: what is carried, in bulk and from the notification log."""

import os
import shutil
from pathlib import Path

import pytest
from pymetastore.hive_metastore import ttypes

from driver.link import Link
from driver.metastore import GZIP, PLAIN
from driver.ports import HOST, reserve_port
from support.lakes import COLUMNS, DAY
from support.waiting import wait_for, wait_until

ODD_VALUES = ["a/b", "12:30", "50%", "a+b", "a b", "a%2Fb", "é=[1]", "__HIVE_DEFAULT_PARTITION__"]


def fill(lakes):
    lakes.create("plain", files={"a": b"1", "nested/b": b"22"}, parameters={"comment": "kept"})
    lakes.create("empty")
    lakes.source.create_view(lakes.name("recent"), COLUMNS, "SELECT * FROM plain")
    orders = lakes.create("orders", DAY, serde_parameters={"field.delim": "\x01"})
    lakes.add(orders, "1", {"a": b"one", "b": b""})
    lakes.add(orders, "2", {})
    hours = lakes.create("hours", {"day": "string", "hour": "int"})
    lakes.source_store.write_tree(lakes.source.add_partition(hours, ["1", "5"]), {"a": b"five"})
    return orders


def test_the_first_run_copies_all_and_a_second_comparison_changes_nothing(lakes):
    orders = fill(lakes)
    lakes.catch_up()
    assert lakes.target.folder(orders, ["1"]) == f"{lakes.target_root}/db/orders/day=1"
    assert lakes.target.thrift.get_database(lakes.database).locationUri == f"file:{lakes.target_root}/db"
    assert lakes.differences() == []

    last_event = lakes.target.thrift.get_current_notificationEventId()
    files = {path: path.stat().st_ino for path in Path(lakes.target_root).rglob("*")}
    shutil.rmtree(lakes.state)
    lakes.replicate()
    assert lakes.target.thrift.get_current_notificationEventId() == last_event
    assert {path: path.stat().st_ino for path in Path(lakes.target_root).rglob("*")} == files


@pytest.mark.parametrize("message_format", [PLAIN, GZIP])
def test_each_kind_of_change_follows_from_the_log(lakes, message_format):
    source, write = lakes.source, lakes.source_store.write_tree
    lakes.replicate()
    lakes.source_metastore.set_message_format(message_format)
    orders = fill(lakes)
    function = ttypes.Function("twice", lakes.database, "Twice", "ann", ttypes.PrincipalType.USER, 0, 1)
    source.thrift.create_function(function)
    logs = [lakes.catch_up().stderr]

    for name, values in [(lakes.name("plain"), []), (orders, ["2"])]:
        write(source.folder(name, values), {"c": b"333", "d": b"4444"})
        source.inserted(name, values)
    source.thrift.truncate_table(lakes.database, "hours", ["day=1/hour=5"])
    partition = source.partition(orders, ["1"])
    partition.sd.serdeInfo.parameters["field.delim"] = ","
    source.alter_partition(orders, partition)
    view = source.table(lakes.name("recent"))
    view.viewExpandedText = "SELECT id, note FROM plain"
    source.alter_table(lakes.name("recent"), view)
    database = source.thrift.get_database(lakes.database)
    database.parameters["team"] = "sales"
    source.thrift.alter_database(lakes.database, database)
    logs.append(lakes.catch_up().stderr)
    assert lakes.target.thrift.get_database(lakes.database).parameters["team"] == "sales"

    source.add_columns(orders, {"price": "double"}, cascade=True)
    source.drop_partition(lakes.name("hours"), ["1", "5"])
    source.drop_table(lakes.name("plain"))
    logs.append(lakes.catch_up().stderr)

    source.thrift.drop_function(lakes.database, "twice")
    source.drop_database(lakes.database)
    logs.append(lakes.replicate().stderr)
    assert lakes.database not in lakes.target.databases()
    assert lakes.target_tree() == {}
    assert "comparing" not in "".join(logs)


def test_partition_values_are_unchanged_and_dropping_one_leaves_the_others(lakes):
    name = lakes.create("odd", DAY)
    lakes.add(name, "a", {"file": b"first"})
    lakes.replicate()
    for value in ODD_VALUES:
        lakes.add(name, value, {"file": value.encode()})
    lakes.catch_up()
    assert {value: lakes.replica_files(name, value) for value in ODD_VALUES} == {
        value: {"file": value.encode()} for value in ODD_VALUES
    }
    for dropped in (["a/b", "a+b", "50%"], ["12:30", "a b"]):
        for value in dropped:
            lakes.source.drop_partition(name, [value])
        lakes.catch_up()
    assert len(lakes.target.partitions(name)) == len(ODD_VALUES) + 1 - 5


def test_partitions_outside_the_table_that_share_a_last_part_go_to_different_places(lakes):
    name = lakes.create("spread", DAY, external=True)
    elsewhere = lakes.source_store.fresh_url()
    lakes.add(name, "1", {"a": b"east"}, f"{elsewhere}/east/data")
    lakes.add(name, "2", {"a": b"west"}, f"{elsewhere}/west/data")
    lakes.replicate()
    lakes.assert_equal()
    assert lakes.target.folder(name, ["1"]) == f"{lakes.target_root}{elsewhere}/east/data"
    assert lakes.target.folder(name, ["2"]) == f"{lakes.target_root}{elsewhere}/west/data"


def test_roots_are_matched_by_whole_parts_of_paths(lakes):
    root = lakes.source_root
    inside = lakes.create("inside", files={"a": b"1"}, location=f"{root}/w/t", external=True)
    beside = lakes.create("beside", files={"a": b"22"}, location=f"{root}/w2/t", external=True)
    lakes.replicate("--from-root", f"{root}/w")
    assert lakes.target.folder(inside) == f"{lakes.target_root}/t"
    assert lakes.target.folder(beside) == f"{lakes.target_root}/w2/t"
    lakes.assert_equal()


def test_renames_move_the_files_without_reading_the_source(lakes):
    orders = fill(lakes)
    lakes.add(orders, "3", {"a": b"three"})
    lakes.replicate()
    # Only a copy that is made from the target's own files has these bytes.
    marked = [Path(lakes.target_root, "db", path) for path in ("plain/a", "orders/day=1/a", "orders/day=3/a")]
    for path in marked:
        status = path.stat()
        path.write_bytes(b"x" * status.st_size)
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    lakes.source.rename_partition(orders, ["3"], ["4"])
    lakes.replicate()
    lakes.source.rename_table(orders, lakes.name("sales"))
    lakes.source.rename_table(lakes.name("plain"), lakes.name("simple"))
    lakes.source.rename_table(lakes.name("recent"), lakes.name("latest"))
    lakes.replicate()
    assert lakes.target.tables(lakes.database) == ["empty", "hours", "latest", "sales", "simple"]
    assert lakes.target_tree() == lakes.source_store.read_tree(lakes.source_root) | {
        "db/simple/a": b"x",
        "db/sales/day=1/a": b"xxx",
        "db/sales/day=4/a": b"xxxxx",
    }
    assert lakes.target.folder(lakes.name("sales"), ["4"]) == f"{lakes.target_root}/db/sales/day=4"


def test_tables_that_swap_names_or_are_made_anew(lakes):
    source = lakes.source
    live, fresh = lakes.create("live", DAY), lakes.create("fresh", DAY)
    lakes.add(live, "1", {"a": b"old"})
    lakes.add(live, "2", {"a": b"only old"})
    lakes.add(fresh, "1", {"b": b"newer"})
    rekeyed, retyped = lakes.create("rekeyed", DAY), lakes.create("retyped", files={"a": b"1"})
    lakes.add(rekeyed, "1", {"a": b"1"})
    lakes.replicate()

    source.rename_table(live, lakes.name("retired"))
    source.rename_table(fresh, live)
    source.drop_table(rekeyed)
    lakes.add(lakes.create("rekeyed", {"month": "string"}), "1", {"a": b"22"})
    table = source.table(retyped)
    del table.sd.cols[1]
    source.alter_table(retyped, table)
    source.add_columns(retyped, {"tags": "array<int>"})
    lakes.catch_up()


def test_a_drop_keeps_the_files_that_the_source_keeps(lakes):
    folder = f"{lakes.source_root}/shared"
    first = lakes.create("first", files={"a": b"1"}, location=folder, external=True)
    second = lakes.create("second", location=folder, external=True)
    lakes.catch_up()
    lakes.source.drop_table(first)
    lakes.catch_up()
    lakes.source.drop_table(second)
    lakes.catch_up()
    lakes.create("third", files={"a": b"changed", "b": b"2"}, location=folder, external=True)
    lakes.catch_up()


def test_an_expired_log_leads_to_a_comparison(lakes):
    orders = fill(lakes)
    lakes.replicate()
    lakes.source.drop_partition(orders, ["1"])
    lakes.source.drop_table(lakes.name("plain"))
    lakes.source_metastore.expire_events()
    assert "comparing all tables" in lakes.catch_up().stderr
    lakes.add(orders, "3", {"a": b"lost"})
    lakes.source_metastore.expire_events()
    lakes.add(orders, "4", {"a": b"logged"})
    assert "comparing all tables" in lakes.catch_up().stderr


def test_a_running_service_follows_changes_and_its_idle_poll_is_one_call(lakes):
    name = lakes.create("orders", DAY)
    poll = b"get_current_notificationEventId"
    with Link(lakes.source_metastore.port) as link:
        lakes.flags["--from"] = f"thrift://{HOST}:{link.port}"
        lakes.replicate()
        link.sent.clear()
        with lakes.replicating():
            wait_until(lambda: link.sent.count(poll) >= 2)
            idle = len(link.sent)
            wait_until(lambda: link.sent[idle:].count(poll) >= 3)
            assert b"get_" not in link.sent[idle:].replace(poll, b"")
            folder = f"{lakes.source_root}/db/orders/day=1"
            lakes.source_store.write_tree(folder, {"a": b"1"})
            lakes.source.add_partition(name, ["1"], folder)
            wait_for(lambda: len(lakes.target.partitions(name)), 1)
            assert lakes.replica_files(name, "1") == {"a": b"1"}


def test_filters_choose_tables_and_follow_renames(lakes):
    kept, other = lakes.create("kept_a", files={"a": b"1"}), lakes.create("other", files={"a": b"22"})
    lakes.flags["--tables"] = lakes.name("kept_*")
    lakes.replicate()
    assert lakes.target.tables(lakes.database) == ["kept_a"]
    lakes.source.rename_table(kept, lakes.name("hidden"))
    lakes.source.rename_table(other, lakes.name("kept_b"))
    lakes.replicate()
    assert lakes.target.tables(lakes.database) == ["kept_b"]
    assert lakes.target_tree() == {"db/kept_b/a": b"22"}
    assert lakes.differences() == []


def test_tables_that_files_alone_would_copy_wrongly_are_reported(lakes):
    acid = lakes.create("acid", files={"delta_1_1/bucket_0": b"1"})
    lakes.source.make_transactional(acid)
    lakes.create("iceberg", external=True, parameters={"table_type": "ICEBERG"})
    lakes.create("plain", files={"a": b"1"})
    assert "transactional" in lakes.replicate(status=1).stderr
    assert lakes.target.tables(lakes.database) == ["plain"]
    assert lakes.target_tree() == {"db/plain/a": b"1"}
    assert lakes.differences() == [
        "acid: is not replicated: it is transactional (ACID)",
        "iceberg: is not replicated: it is an Iceberg table",
    ]


def test_unfinished_writes_stay_behind_and_sparks_path_is_rerooted(lakes):
    folder = f"{lakes.source_root}/db/spark"
    files = {"a": b"1", "_SUCCESS": b"", "_temporary/0/b": b"2", ".hive-staging_hive_1/c": b"3"}
    name = lakes.create("spark", files=files, serde_parameters={"path": f"file:{folder}"})
    lakes.replicate()
    assert lakes.target_tree() == {"db/spark/a": b"1", "db/spark/_SUCCESS": b""}
    assert lakes.target.table(name).sd.serdeInfo.parameters["path"] == f"file:{lakes.target_root}/db/spark"
    assert lakes.differences() == []


def test_verify_lists_what_differs_and_changes_nothing(lakes):
    orders = fill(lakes)
    lakes.replicate()
    damaged = Path(lakes.target_root, "db/orders/day=1/a")
    status = damaged.stat()
    damaged.write_bytes(b"two")
    os.utime(damaged, ns=(status.st_atime_ns, status.st_mtime_ns))
    Path(lakes.target_root, "db/plain/nested/b").unlink()
    Path(lakes.target_root, "db/empty/stray").write_text("?")
    lakes.target.add_columns(lakes.name("hours"), {"price": "double"})
    lakes.source.drop_partition(orders, ["2"])
    lakes.add(orders, "3", {})
    lakes.source.drop_table(lakes.name("recent"))
    lakes.create("new")
    tree = lakes.target_tree()
    assert lakes.differences() == [
        "empty: stray is only at the target",
        "hours: has another definition",
        "new: is missing from the target",
        "orders: day=1/a has other bytes",
        "orders: day=2 is only at the target",
        "orders: day=3 is missing from the target",
        "plain: nested/b is missing from the target",
        "recent: is only at the target",
    ]
    assert lakes.target_tree() == tree


def test_wrong_ends_are_named(lakes):
    good = dict(lakes.flags)
    with reserve_port() as closed:
        for flags, message in [
            ({"--to-root": None}, "needs --to-root"),
            ({"--to": good["--from"].replace(HOST, "localhost")}, "are one metastore"),
            ({"--from": f"hive://{HOST}:{closed.getsockname()[1]}"}, "does not answer"),
        ]:
            lakes.flags = good | flags
            result = lakes.replicate(status=None)
            assert result.returncode != 0 and message in result.stderr
            shutil.rmtree(lakes.state, ignore_errors=True)
    lakes.flags = good
    lakes.environment["HADOOP_USER_NAME"] = "ann"
    assert "hadoop.proxyuser" in lakes.replicate(status=1).stderr
