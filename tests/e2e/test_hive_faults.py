"""Hive to Hive loses nothing: seeded DDL and writes, among kills, a cut link and an expired notification log.

For a longer run, name the seeds: `HIVE_SEEDS=1-20 ./dev test tests/e2e/test_hive_faults.py`.
"""

import contextlib
import itertools
import os
import random
from pathlib import Path

import pytest

from driver.hive_client import path_of
from driver.link import Link
from driver.ports import HOST
from support.lakes import COLUMNS, DAY
from support.waiting import wait_until

FIRST_SEED, _, LAST_SEED = os.environ.get("HIVE_SEEDS", "1").partition("-")
NAMES = ["a", "b", "c", "d"]
VALUES = ["1", "2", "a/b", "50%"]
# These are only written, so that a reader has no rename or drop to reckon with.
WATCHED = "watched"
CHANGES_PER_ROUND = 8


class Writer:
    """Changes the source at random. A folder goes from one set of files to the next as a whole."""

    def __init__(self, lakes, chance, scratch):
        self.lakes, self.chance, self.scratch = lakes, chance, scratch
        self.numbers = itertools.count()
        # The source is without a folder for a moment, which reads as an empty one.
        self.versions = [{}]

    def change(self):
        source, pick = self.lakes.source, self.chance.choice
        short_name = WATCHED if self.chance.random() < 0.3 else pick(NAMES)
        name, tables = self.lakes.name(short_name), source.tables(self.lakes.database)
        if short_name not in tables:
            return self.create(short_name)
        table = source.table(name)
        free = [self.lakes.name(other) for other in NAMES if other not in tables]
        actions = [
            lambda: source.drop_table(name),
            *(lambda new=new: source.rename_table(name, new) for new in free[:1]),
        ]
        actions.append(lambda: source.add_columns(name, {f"c{next(self.numbers)}": "int"}, pick([True, False])))
        if short_name == WATCHED:
            actions.clear()
        if table.partitionKeys:
            actions += self.partition_actions(name, path_of(table.sd.location), short_name == WATCHED)
        elif table.sd.location:
            actions += [lambda: self.write(name, [])] * 2
        return pick(actions)()

    def partition_actions(self, name, folder, only_writes):
        source = self.lakes.source
        taken = sorted(partition.values for partition in source.partitions(name))
        new = self.chance.choice([[value] for value in VALUES if [value] not in taken] or [None])
        old = self.chance.choice(taken or [None])
        actions = [lambda: self.add(name, folder, new)] * 4 if new else []
        actions += [lambda: self.write(name, old)] * 3 if old else []
        if old and not only_writes:
            actions.append(lambda: source.drop_partition(name, old))
            actions += [lambda: source.rename_partition(name, old, new)] if new else []
        return actions

    def create(self, short_name):
        kind = "partitioned" if short_name == WATCHED else self.chance.choice(["partitioned"] * 3 + ["plain", "view"])
        if kind == "view":
            self.lakes.source.create_view(self.lakes.name(short_name), COLUMNS, f"SELECT {next(self.numbers)}")
        else:
            self.lakes.create(short_name, DAY if kind == "partitioned" else None)

    def add(self, name, table_folder, values):
        folder = f"{table_folder}/day={values[0].replace('%', '%25').replace('/', '%2F')}"
        self.replace(Path(folder), keeps=False)
        self.lakes.source.add_partition(name, values, folder)

    def write(self, name, values):
        self.replace(Path(self.lakes.source.folder(name, values)), keeps=self.chance.random() < 0.5)
        self.lakes.source.inserted(name, values)

    def replace(self, folder, keeps):
        number = next(self.numbers)
        building = self.scratch / f"next-{number}"
        building.mkdir()
        for kept in folder.iterdir() if keeps else []:
            (building / kept.name).hardlink_to(kept)
        for index in range(self.chance.randint(1, 4)):
            (building / f"part-{number}-{index}").write_bytes(self.chance.randbytes(self.chance.choice([10, 200_000])))
        self.versions.append({file.name: file.read_bytes() for file in building.iterdir()})
        if folder.exists():
            folder.rename(self.scratch / f"old-{number}")
        building.rename(folder)


def read_whole(folder):
    """A folder's files, or None if another has taken its place meanwhile."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        files = {file.name: file.read_bytes() for file in folder.iterdir() if not file.name.startswith(".")}
        return files if os.path.samestat(os.fstat(descriptor), folder.stat()) else None
    except FileNotFoundError:
        return None
    finally:
        os.close(descriptor)


@pytest.mark.parametrize("seed", range(int(FIRST_SEED), int(LAST_SEED or FIRST_SEED) + 1))
def test_readers_see_whole_writes_and_both_sides_end_equal(lakes, tmp_path, seed):
    chance = random.Random(seed)
    writer = Writer(lakes, chance, tmp_path)
    writer.create(WATCHED)

    def read():
        for partition in lakes.target.partitions(lakes.name(WATCHED)):
            assert read_whole(Path(path_of(partition.sd.location))) in [None, *writer.versions]

    def change(reads=True):
        for _ in range(CHANGES_PER_ROUND):
            writer.change()
            if reads:
                read()

    def settle():
        """Has the replicator get this far, while the reader goes on."""
        marker = lakes.create(f"marker_{next(writer.numbers)}").split(".")[1]
        wait_until(lambda: read() or marker in lakes.target.tables(lakes.database))

    @contextlib.contextmanager
    def outage(metastore):
        metastore.kill()
        try:
            yield
        finally:
            metastore.start()
            metastore.wait()

    def kill_source():
        with outage(lakes.source_metastore):
            read()

    def kill_target():
        with outage(lakes.target_metastore):
            change(reads=False)

    def cut(link, expires=False):
        link.cut()
        change()
        if expires:
            lakes.source_metastore.expire_events()
        link.mend()

    with Link(lakes.source_metastore.port) as source_link, Link(lakes.target_metastore.port) as target_link:
        lakes.flags |= {"--from": f"hive://{HOST}:{source_link.port}", "--to": f"hive://{HOST}:{target_link.port}"}
        lakes.replicate()
        faults = [kill_source, kill_target, lambda: cut(target_link), lambda: cut(source_link, expires=True), change]
        chance.shuffle(faults)
        for fault in faults:
            with lakes.replicating():
                change()
                settle()
                change()
                fault()
                change()
        log = lakes.replicate().stderr + lakes.log
        assert "comparing all tables" in log
        lakes.assert_equal()
        assert lakes.differences() == []
