"""Fulmar servers that replicate to each other."""

import contextlib
import itertools

from driver import binary
from driver.regions import Region, Replicator
from support.waiting import wait_for

# Rows that don't compress: 16 bytes each in a tablet.
NOISE = "SELECT i AS id, hash(i) AS one, hash(i + 1) AS other FROM range({}) numbers(i)"


class Regions(contextlib.ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self._numbers = itertools.count()

    def start(self, *arguments, data=None, env=None):
        """It compacts in the background only if it is given --compaction-interval."""
        data = data or self.folder / f"region-{next(self._numbers)}"
        return self.enter_context(Region(data, *arguments, env={"FULMAR_COMPACTION_INTERVAL": "0"} | (env or {})))

    def replicator(self, source, target, *arguments, env=None):
        folder = self.folder / f"replicator-{next(self._numbers)}"
        return self.enter_context(
            Replicator(folder, "--from", source.address, "--to", target.address, *arguments, env=env)
        )

    def replicate(self, source, target, *arguments, status=0, env=None):
        ends = ("--from", source.address, "--to", target.address)
        return binary.run("replicate", *ends, *arguments, status=status, cwd=self.folder, env=env)

    def catch_up(self, source, target, *arguments, env=None):
        """Replicates once, and checks that both have the same. Returns what it printed."""
        result = self.replicate(source, target, "--once", "--verify", *arguments, env=env)
        assert contents(target) == contents(source)
        return result


def query(server, sql):
    with server.connect() as connection:
        cursor = connection.execute(sql)
        return cursor.fetchall() if cursor.description else None


def contents(server):
    """The schemas, and the rows of each table and view, as of one moment. Nothing that has been set aside."""
    with server.connect() as connection, connection.transaction():
        own = "NOT internal AND database_name = current_database() AND schema_name NOT IN ('system', 'set_aside')"
        found = dict.fromkeys(connection.execute(f"SELECT schema_name FROM duckdb_schemas() WHERE {own}").fetchall())
        for schema, name in connection.execute(
            f"SELECT schema_name, table_name FROM duckdb_tables() WHERE {own} "
            f"UNION ALL SELECT schema_name, view_name FROM duckdb_views() WHERE {own}"
        ).fetchall():
            quoted = ".".join('"' + part.replace('"', '""') + '"' for part in (schema, name))
            found[schema, name] = connection.execute(f"SELECT each::TEXT FROM {quoted} each ORDER BY 1").fetchall()
        return found


def wait_until_equal(source, target):
    wait_for(lambda: contents(target), contents(source))


def tablet_files(server):
    """By the part of its name that a replica keeps."""
    return {path.stem.rpartition("-")[2]: path for path in (server.data / "tablets").glob("*.tablet")}
