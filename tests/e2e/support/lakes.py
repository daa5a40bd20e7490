"""One database at each of two metastores, and `fulmar replicate` between them."""

import contextlib
import uuid

from driver import binary
from driver.hive_client import path_of
from driver.regions import Replicator

COLUMNS = {"id": "int", "note": "string"}
DAY = {"day": "string"}


def described(storage):
    return [(column.name, column.type) for column in storage.cols], storage.inputFormat, storage.serdeInfo.parameters


def visible_files(store, folder):
    """Hive's readers pass over names that start with a dot."""
    return {name: content for name, content in store.read_tree(folder).items() if "/." not in f"/{name}"}


def contents(client, database, store):
    """Each table's definition and files, as a reader finds them through the metastore."""
    tables = {}
    for name in client.tables(database):
        table = client.table(f"{database}.{name}")
        keys = [key.name for key in table.partitionKeys]
        holders = (
            {tuple(each.values): each for each in client.partitions(f"{database}.{name}")} if keys else {(): table}
        )
        files = {
            values: (described(each.sd), each.sd.location and visible_files(store, path_of(each.sd.location)))
            for values, each in holders.items()
        }
        tables[name] = (described(table.sd), keys, table.viewExpandedText, table.parameters.get("comment"), files)
    return tables


class Lakes:
    """The source's database is at `source_root`/db, and its copy goes to `target_root`/db."""

    def __init__(self, metastores, folder, source_store, target_store):
        self.source_metastore, self.target_metastore = metastores
        self.source_store, self.target_store = source_store, target_store
        self.source_root, self.target_root = source_store.fresh_url(), target_store.fresh_url()
        self.database = f"lake_{uuid.uuid4().hex[:8]}"
        self.state = folder / "state"
        self.folder = folder
        self.log = ""
        self.environment = self.source_metastore.environment() | source_store.environment() | target_store.environment()
        self.flags = {
            "--from": self.source_metastore.url,
            "--to": self.target_metastore.url,
            "--from-root": self.source_root,
            "--to-root": self.target_root,
            "--tables": f"{self.database}.*",
            "--state": self.state,
        }

    @property
    def source(self):
        return self.source_metastore.client

    @property
    def target(self):
        return self.target_metastore.client

    def create_database(self):
        self.source.create_database(self.database, f"{self.source_root}/db")
        return self

    def name(self, table):
        return f"{self.database}.{table}"

    def create(self, table, keys=None, files=None, **options):
        name = self.name(table)
        self.source_store.write_tree(self.source.create_table(name, COLUMNS, keys, **options), files or {})
        return name

    def add(self, name, value, files, location=None):
        folder = self.source.add_partition(name, [value], location)
        self.source_store.write_tree(folder, files)
        return folder

    def arguments(self, *more):
        return [*(word for flag in self.flags.items() if flag[1] for word in flag), *more]

    def replicate(self, *more, status=0):
        return binary.run("replicate", *self.arguments("--once", *more), status=status, env=self.environment)

    def differences(self):
        result = binary.run("replicate", *self.arguments("--verify"), status=None, env=self.environment)
        lines = sorted(line for line in result.stdout.splitlines() if line.startswith(self.database))
        assert result.returncode == (1 if lines else 0), result.stderr
        return [line.removeprefix(f"{self.database}.") for line in lines]

    @contextlib.contextmanager
    def replicating(self, *more):
        """It is killed at the end, and what it has said is added to `log`."""
        replicator = Replicator(self.folder / "replicator", *self.arguments(*more), env=self.environment)
        try:
            yield replicator
            assert replicator.process.poll() is None, replicator.log
        finally:
            replicator.kill()
            self.log += replicator.log

    def replica_files(self, name, *values):
        return visible_files(self.target_store, self.target.folder(name, values))

    def target_tree(self):
        """All files under the target's root, the replicator's own too."""
        return self.target_store.read_tree(self.target_root)

    def assert_equal(self):
        expected = contents(self.source, self.database, self.source_store)
        assert contents(self.target, self.database, self.target_store) == expected

    def catch_up(self):
        """Replicates, and checks that both sides have the same tables, and the same files at the same paths."""
        result = self.replicate()
        self.assert_equal()
        assert self.target_tree() == self.source_store.read_tree(self.source_root)
        return result
