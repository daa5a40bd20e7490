"""Hive to Fulmar: a metastore's tables appear as external tables, and stay current."""

import decimal
import random
import re
import shutil
import uuid
from pathlib import Path

import psycopg
import pytest

from driver import binary
from driver.hive_client import PARQUET, TEXT
from driver.regions import Replicator
from support.lake import parquet, write
from support.statements import rows
from support.waiting import wait_for

COLUMNS = {"id": "int", "note": "string"}
DAY = {"day": "string"}
NULL = "__HIVE_DEFAULT_PARTITION__"
ORC = tuple(f"org.apache.hadoop.hive.ql.io.orc.Orc{part}" for part in ["InputFormat", "OutputFormat", "Serde"])


def numbered(*ids):
    return parquet({"id": ids, "note": [f"n{id}" for id in ids]})


class Route:
    """A database of the metastore, and a server that may read only where its files should be read."""

    def __init__(self, metastore, start_server, folder, copies):
        self.hive, self.folder, self.copies = metastore.client, folder, copies
        self.database = f"lake_{uuid.uuid4().hex[:8]}"
        self.lake, self.root = folder / "lake", folder / "root"
        self.lake.mkdir()
        self.root.mkdir()
        self.hive.create_database(self.database, str(self.lake))
        self.environment = metastore.environment()
        self.source = ["--from", metastore.url, "--tables", f"{self.database}.*", "--state", folder / "state"]
        if copies:
            self.serve(start_server("--allow-dir", self.root), "--to-root", self.root)
        else:
            self.serve(start_server("--allow-dir", self.lake))

    def serve(self, server, *arguments):
        self.server, self.connection = server, server.connect()
        self.arguments = [*self.source, "--to", server.http_url.replace("http", "fulmar"), *arguments]

    def name(self, table):
        return f"{self.database}.{table}"

    def create(self, table, keys=None, files=None, columns=COLUMNS, storage=PARQUET, **options):
        write(Path(self.hive.create_table(self.name(table), columns, keys, storage=storage, **options)), files or {})
        return self.name(table)

    def add(self, name, values, files, location=None):
        return write(Path(self.hive.add_partition(name, values, location and str(location))), files)

    def insert(self, name, values, files):
        write(Path(self.hive.folder(name, values)), files)
        self.hive.inserted(name, values)

    def replicate(self, *more, status=0):
        return binary.run("replicate", *self.arguments, "--once", *more, status=status, env=self.environment)

    def differences(self):
        result = binary.run("replicate", *self.arguments, "--verify", status=None, env=self.environment)
        lines = sorted(line for line in result.stdout.splitlines() if line.startswith(self.database))
        assert result.returncode == (1 if lines else 0), result.stderr
        return [line.removeprefix(f"{self.database}.") for line in lines]

    def rows(self, table, select="*"):
        return rows(self.connection, f"SELECT {select} FROM {self.name(table)} ORDER BY ALL")

    def tables(self):
        return [name for (name,) in rows(self.connection, "SELECT table_name FROM system.tables ORDER BY 1")]

    def assert_nothing_is_left_over(self):
        registered = {file for (file,) in rows(self.connection, "SELECT file FROM system.external_files")}
        copied = {str(path) for path in self.root.rglob("*") if path.is_file()}
        assert copied == (registered if self.copies else set())
        assert self.differences() == []


@pytest.fixture
def route(request, metastores, start_server, tmp_path):
    made = Route(metastores[0], start_server, tmp_path, getattr(request, "param", "in place") == "copied")
    yield made
    made.hive.drop_database(made.database)


in_both_ways = pytest.mark.parametrize("route", ["in place", "copied"], indirect=True)


@in_both_ways
def test_tables_follow_each_kind_of_change(route):
    hive = route.hive
    plain = route.create("plain", files={"a": numbered(1)})
    orders = route.create("orders", DAY)
    odd = ["a/b", "12:30", "50%", "a+b", "a b", "it's"]
    for id, day in enumerate([*odd, NULL]):
        route.add(orders, [day], {"a": numbered(id)})
    route.add(orders, ["x"], {"a": numbered(7)}, route.lake / "x/same")
    route.add(orders, ["y"], {"a": numbered(8)}, route.lake / "y/same")
    route.replicate()
    assert route.rows("plain") == [(1, "n1")]
    assert route.rows("orders", "id, day") == list(enumerate([*odd, None, "x", "y"]))
    route.assert_nothing_is_left_over()

    route.insert(plain, [], {"b": numbered(2)})
    route.insert(orders, ["a/b"], {"a": numbered(10, 11)})
    for day in ["12:30", "a+b", "it's", NULL, "y"]:
        hive.drop_partition(orders, [day])
    hive.rename_partition(orders, ["50%"], ["60%"])
    route.replicate()
    assert route.rows("plain", "id") == [(1,), (2,)]
    left = [(2, "60%"), (4, "a b"), (7, "x"), (10, "a/b"), (11, "a/b")]
    assert route.rows("orders", "id, day") == left
    route.assert_nothing_is_left_over()

    for name in [plain, orders]:
        hive.add_columns(name, {"price": "decimal(5,2)"})
    route.add(orders, ["z"], {"a": parquet({"id": [20], "price": [decimal.Decimal("1.50")]})})
    route.replicate()
    assert route.rows("orders", "count(*), sum(price)") == [(6, decimal.Decimal("1.50"))]
    assert route.rows("plain", "id, price") == [(1, None), (2, None)]

    copies = set(route.root.rglob("a"))
    hive.rename_table(orders, route.name("sales"))
    hive.rename_table(plain, route.name("simple"))
    route.replicate()
    assert route.tables() == ["sales", "simple"]
    assert route.rows("sales", "id, day") == [*left, (20, "z")]
    assert route.rows("simple", "id") == [(1,), (2,)]
    assert set(route.root.rglob("a")) == copies

    hive.drop_table(route.name("simple"))
    hive.drop_table(route.name("sales"))
    route.create("sales", files={"a": numbered(30)})
    route.replicate()
    assert (route.tables(), route.rows("sales")) == (["sales"], [(30, "n30")])
    route.assert_nothing_is_left_over()


def test_copies_go_to_an_object_store(route, start_server, minio):
    root = minio.fresh_url()
    route.server.stop()
    route.serve(start_server("--allow-dir", root, env=minio.environment()), "--to-root", root)
    route.environment |= minio.environment()
    orders = route.create("orders", DAY)
    for day in ["a b", "50%"]:
        route.add(orders, [day], {"a": numbered(1)})
    route.add(orders, ["empty"], {})
    route.replicate()
    route.insert(orders, ["a b"], {"a": numbered(2, 3)})
    route.insert(orders, ["50%"], {"b": numbered(4)})
    route.replicate("--verify")
    assert route.rows("orders", "id, day") == [(1, "50%"), (2, "a b"), (3, "a b"), (4, "50%")]
    assert len(minio.read_tree(root)) == 3
    route.hive.drop_table(orders)
    route.replicate()
    assert (route.tables(), minio.read_tree(root)) == ([], {})


def test_text_tables_are_read_as_hive_reads_them(route):
    nested = {"id": "bigint", "tags": "array<varchar(5)>", "sizes": "map<string,struct<w:int,h:double>>"}
    route.create("plain", files={"a": b"1\x01a\x02b\x01k\x032\x040.5\nx\x01\\N\n"}, columns=nested, storage=TEXT)
    piped = {"field.delim": "|", "serialization.null.format": "-", "colelction.delim": "59"}
    header = {"skip.header.line.count": "1"}
    files = {"a": b"id|tags\n2|a;-\n"}
    route.create("piped", files=files, columns=nested, storage=TEXT, serde_parameters=piped, parameters=header)
    quoted = (*TEXT[:2], "org.apache.hadoop.hive.serde2.OpenCSVSerde")
    route.create("quoted", files={"a": b'1;"a;b"\n2;\n3\n'}, storage=quoted, serde_parameters={"separatorChar": ";"})
    hours = route.create("hours", {"day": "date", "hour": "int"}, storage=TEXT)
    route.add(hours, ["2026-03-01", "07"], {"a": b"1\x01x\n"})
    route.replicate()
    assert route.rows("plain", "id, tags, sizes['k'].h") == [(1, ["a", "b"], 0.5), (None, None, None)]
    assert route.rows("piped", "id, tags") == [(2, ["a", None])]
    assert route.rows("quoted") == [("1", "a;b"), ("2", ""), ("3", None)]
    assert route.rows("hours", "id, day::TEXT, hour") == [(1, "2026-03-01", 7)]
    shutil.rmtree(route.folder / "state")
    route.replicate()
    assert route.rows("hours", "count(*)") == [(1,)] and route.differences() == []


def test_what_would_be_read_wrongly_is_reported(route):
    route.create("orc", storage=ORC)
    route.create("either", columns={"v": "uniontype<int,string>"})
    route.create("footed", storage=TEXT, parameters={"skip.footer.line.count": "1"})
    route.hive.make_transactional(route.create("acid"))
    route.hive.create_view(route.name("recent"), COLUMNS, "SELECT 1")
    mixed = route.create("mixed", DAY)
    for day in "12":
        route.add(mixed, [day], {"a": numbered(int(day))})
    partition = route.hive.partition(mixed, ["2"])
    partition.sd.inputFormat, _, partition.sd.serdeInfo.serializationLib = TEXT
    route.hive.alter_partition(mixed, partition)
    route.replicate(status=1)
    assert (route.tables(), route.rows("mixed", "id")) == (["mixed"], [(1,)])
    reasons = ["transactional", "no type for uniontype", "skip.footer", "day=2", "OrcInputFormat", "view"]
    for line, reason in zip(route.differences(), reasons, strict=True):
        assert "is not replicated" in line and reason in line


def test_a_bad_file_holds_up_only_its_partition(route):
    orders = route.create("orders", DAY)
    for day in range(5):
        route.add(orders, [str(day)], {"a": b"not Parquet" if day == 3 else numbered(day)})
    assert "day=3/a" in route.replicate(status=1).stderr
    assert route.rows("orders", "id") == [(0,), (1,), (2,), (4,)]
    route.insert(orders, ["3"], {"a": numbered(3)})
    route.replicate()
    assert route.rows("orders", "count(*)") == [(5,)]


def test_the_servers_own_tables_are_replaced_only_when_it_is_told_to(route):
    route.connection.execute(f"CREATE SCHEMA {route.database}")
    for table in ["shared", "own"]:
        route.connection.execute(f"CREATE TABLE {route.name(table)} AS SELECT 42 AS id")
    route.hive.drop_table(route.create("own"))
    route.create("shared", files={"a": numbered(1)})
    assert "--overwrite" in route.replicate(status=1).stderr
    assert route.rows("shared") == [(42,)]
    route.hive.drop_table(route.create("own"))
    route.replicate("--overwrite")
    assert (route.rows("shared"), route.rows("own")) == ([(1, "n1")], [(42,)])


@in_both_ways
def test_verify_lists_what_differs(route):
    orders = route.create("orders", DAY)
    folders = [route.add(orders, [day], {"a": numbered(1), "b": numbered(2)}) for day in "12"]
    changed, dropped = route.create("changed"), route.create("dropped")
    route.replicate()
    write(folders[0], {"a": numbered(3), "c": numbered(4)})
    (folders[0] / "b").unlink()
    route.hive.drop_partition(orders, ["2"])
    route.add(orders, ["3"], {})
    route.hive.add_columns(changed, {"more": "int"})
    route.hive.drop_table(dropped)
    route.create("new")
    files = ["has other bytes", "is only at the target", "is missing from the target"]
    if not route.copies:
        files = ["has changed since it was registered", "has gone", "is not registered"]
    assert [line.replace(":", "") for line in route.differences()] == [
        "changed has another definition",
        "dropped is only at the target",
        "new is missing from the target",
        *(f"orders day=1/{file} {what}" for file, what in zip("abc", files, strict=True)),
        "orders day=2 is only at the target",
        "orders day=3 is missing from the target",
    ]


@pytest.mark.parametrize("route", ["copied"], indirect=True)
def test_readers_see_whole_overwrites_while_the_replicator_is_killed(route):
    chance = random.Random(3)
    orders = route.create("orders", DAY)
    expected = {}

    def read():
        """Each day's version. The files of one version are all there or none is."""
        try:
            found = rows(route.connection, f"SELECT day, min(id), max(id), count(*) FROM {orders} GROUP BY day")
        except psycopg.Error as error:
            # The table is still to come, or a copy has been removed under the query.
            assert re.search("does not exist|has gone|has changed", str(error)), error
            return None
        assert all(least == most and count == 3 for _, least, most, count in found), found
        return {day: version for day, version, _, _ in found}

    with Replicator(route.folder / "replicator", *route.arguments, env=route.environment) as replicator:
        for version in range(24):
            day = str(chance.randrange(4))
            folder = write(route.lake / f"v{version}", {name: numbered(version) for name in "abc"})
            if day in expected:
                partition = route.hive.partition(orders, [day])
                partition.sd.location = f"file:{folder}"
                route.hive.alter_partition(orders, partition)
            else:
                route.add(orders, [day], {}, folder)
            expected[day] = version
            read()
            if version % 3 == 0:
                wait_for(read, expected)
            if version % 4 == 0:
                replicator.kill()
                replicator.start()
        wait_for(read, expected)
        status = f"SELECT state FROM system.replication WHERE table_name = '{orders}'"
        wait_for(lambda: rows(route.connection, status), [("current",)])
    route.replicate()
    route.assert_nothing_is_left_over()
