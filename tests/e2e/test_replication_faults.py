"""Random writes and DDL, while the replicator, the source and the target die and their links are cut."""

import contextlib
import random
import threading

import psycopg
import pytest

from support.faulty_disk import FaultyDisk
from support.regions import contents, query, wait_until_equal
from support.waiting import wait_for

# Each transaction keeps these at zero.
BALANCES = """
SELECT (SELECT coalesce(sum(amount), 0) FROM debits) - (SELECT coalesce(sum(amount), 0) FROM credits),
       (SELECT coalesce(sum(amount), 0) FROM debits) - (SELECT coalesce(sum(amount), 0) FROM totals)
"""
TABLES = """
CREATE TABLE debits (id INT, amount BIGINT) PARTITIONED BY (id % 2) WITH (tablet_rows = 1024);
CREATE TABLE credits (id INT, amount BIGINT) SORTED BY (amount);
CREATE TABLE totals (id INT PRIMARY KEY, amount BIGINT) WITH (merge = 'sum(amount)')
"""


def draw_statement(chance):
    rows = f"SELECT i % 40, i * {chance.randrange(1, 99)} FROM range({chance.choice([1, 30, 3000])}) t(i)"
    transfer = "; ".join(f"INSERT INTO {table} (id, amount) {rows}" for table in ["debits", "credits", "totals"])
    victim = chance.randrange(40)
    one, other = chance.sample(["a", "b", "c"], 2)
    return chance.choice(
        [
            *[transfer] * 5,
            # A change of definition sends the whole transaction through the catalog.
            f"{transfer}; CREATE OR REPLACE TABLE {one} AS {rows}",
            "; ".join(f"DELETE FROM {table} WHERE id = {victim}" for table in ["debits", "credits", "totals"]),
            f"UPDATE credits SET amount = amount WHERE id < {victim}",
            f"CALL flush('{chance.choice(['debits', 'credits', 'totals'])}')",
            "CALL compact()",
            f"ALTER TABLE credits ADD COLUMN IF NOT EXISTS {one} TEXT DEFAULT '{victim}'",
            f"ALTER TABLE credits DROP COLUMN IF EXISTS {one}",
            f"DROP TABLE IF EXISTS {other}; ALTER TABLE IF EXISTS {one} RENAME TO {other}",
        ]
    )


@contextlib.contextmanager
def reading(server):
    """Gives the set of all the balances that a reader of the server has seen."""
    seen, done = set(), threading.Event()

    def read():
        while not done.wait(0.002):
            with contextlib.suppress(psycopg.OperationalError), psycopg.connect(server.url, autocommit=True) as client:
                while not done.wait(0.002):
                    seen.add(client.execute(BALANCES).fetchone())

    reader = threading.Thread(target=read)
    reader.start()
    try:
        yield seen
    finally:
        done.set()
        reader.join()


@pytest.mark.parametrize("seed", range(3))
def test_nothing_is_lost_and_no_reader_sees_half_a_commit(regions, seed, fulmar):
    chance = random.Random(seed)
    source, target = regions.start("--compaction-interval", 20), regions.start()
    query(source, TABLES)
    replicator = regions.replicator(source, target)
    wait_until_equal(source, target)
    with reading(target) as seen:
        for _ in range(14):
            victim = chance.choice([replicator, source, target, source.link, target.link, None])
            for step in range(8):
                query(source, draw_statement(chance))
                if step == 3 and victim in (source.link, target.link):
                    victim.cut()
                elif step == 3 and victim:
                    victim.kill()
                    victim.start()
            source.link.mend()
            target.link.mend()
            if chance.random() < 0.4:
                wait_until_equal(source, target)
        wait_until_equal(source, target)
        wait_for(lambda: seen >= {(0, 0)}, True)
    assert seen == {(0, 0)}
    assert query(target, "FROM system.replication WHERE state = 'set aside'") == []
    assert regions.replicate(source, target, "--verify").stdout == "no differences\n"
    fulmar("check", "--server", target.url)


@pytest.mark.parametrize("path", ["/log/", "catalog.db"])
def test_a_power_cut_leaves_the_replica_before_a_commit_or_after_it(regions, path):
    chance = random.Random(path)
    source = regions.start()
    disk = FaultyDisk(regions.folder / "target")
    target = regions.start(data=regions.folder / "target", env=disk.environment)
    query(source, TABLES)
    regions.catch_up(source, target)
    for operations in range(1, 6):
        before = contents(target)
        # The next delta has a tablet and rows that only the log holds, so it is written to both.
        for statement in ["INSERT INTO {} VALUES (1, 5)", "CALL flush('{}')", "INSERT INTO {} VALUES (2, 7), (1, 1)"]:
            query(source, "; ".join(statement.format(table) for table in ["debits", "credits", "totals"]))
        with disk.kill_at(operations, path):
            regions.replicate(source, target, "--once", status=None)
            target.kill()
        disk.cut_power(chance)
        target.start()
        assert contents(target) in (before, contents(source))
        # A record that no commit accepted stays void, also once later commits have taken its place.
        regions.catch_up(source, target)
        target.kill()
        target.start()
        assert contents(target) == contents(source)


def test_a_full_disk_on_the_replica_only_delays_it(regions):
    source = regions.start()
    disk = FaultyDisk(regions.folder / "target")
    target = regions.start(data=regions.folder / "target", env=disk.environment)
    query(source, TABLES)
    replicator = regions.replicator(source, target)
    wait_until_equal(source, target)
    before = contents(target)
    with disk.full():
        query(source, "INSERT INTO debits VALUES (1, 1); INSERT INTO credits VALUES (1, 1); CREATE TABLE new (id INT)")
        wait_for(lambda: "No space left" in replicator.log, True)
        assert contents(target) == before
    wait_until_equal(source, target)
