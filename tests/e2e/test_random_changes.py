"""Random changes, in transactions and among flushes, compactions and restarts, agree with a plain DuckDB table.

For a longer run, name the seeds: `SEEDS=1000-1100 ./dev test tests/e2e/test_random_changes.py`.
"""

import os
from random import Random

import psycopg
import pytest

from driver.reference import connect_duckdb
from support.random_changes import DEFINITIONS, KINDS, Changes

FIRST_SEED, _, LAST_SEED = os.environ.get("SEEDS", "1-1").partition("-")
TRANSACTIONS = 20
SUMMARY = "SELECT g, count(*), sum(n), min(k), max(high), sum(hash(k, n, high, s, l)) FROM t GROUP BY g"


def unordered(cursor):
    return sorted(cursor.fetchall(), key=str)


class Model:
    """A table in Fulmar and its twin in DuckDB."""

    def __init__(self, server, kind, tablet_rows):
        self.kind = kind
        self.connection = server.connect()
        self.reference = connect_duckdb()
        self.run(kind.create(tablet_rows))
        self.reference.execute(f"CREATE TABLE t ({DEFINITIONS})")

    def run(self, sql):
        print(f"{sql};")  # pytest shows it on a failure
        return self.connection.execute(sql)

    def run_on_both(self, sql):
        self.run(sql)
        self.reference.execute(sql)

    def apply(self, change):
        """False if the change gave two rows one key, and was refused."""
        expected = unordered(self.reference.execute(change.reference_sql))
        repeats = f"SELECT 1 FROM t GROUP BY {', '.join(self.kind.key)} HAVING count(*) > 1"
        if self.kind.key and self.reference.execute(repeats).fetchall():
            with pytest.raises(psycopg.errors.UniqueViolation):
                self.run(change.sql)
            return False
        cursor = self.run(change.sql)
        if cursor.description:
            assert unordered(cursor) == expected
        else:
            assert cursor.rowcount == (change.count or expected[0][0])
        return True

    def compare(self):
        assert unordered(self.connection.execute(SUMMARY)) == unordered(self.reference.execute(SUMMARY))


@pytest.mark.parametrize("seed", range(int(FIRST_SEED), int(LAST_SEED or FIRST_SEED) + 1))
@pytest.mark.parametrize("kind", KINDS)
def test_agrees_with_duckdb(start_server, kind, seed):
    server = start_server("--compaction-interval", 20)
    random = Random(f"{kind} {seed}")
    model = Model(server, KINDS[kind], random.choice([1000, 4096, 500_000]))
    changes = Changes(random, KINDS[kind])
    for _ in range(TRANSACTIONS):
        model.run_on_both("BEGIN")
        succeeded = all(model.apply(changes.draw()) for _ in range(random.choice([1, 1, 2, 4])))
        if succeeded and random.random() < 0.3:
            model.compare()
        upkeep = random.choice([""] * 4 + ["flush"] * 4 + ["compact", "compact", "restart", "kill"])
        if upkeep in ("flush", "compact"):
            print(f"-- another connection: CALL {upkeep}('t');")
            with server.connect() as other:
                other.execute(f"CALL {upkeep}('t')")
        model.run_on_both("COMMIT" if succeeded and random.random() < 0.85 else "ROLLBACK")
        if upkeep in ("restart", "kill"):
            print(f"-- {upkeep}")
            (server.kill if upkeep == "kill" else server.stop)()
            server.start()
            model.connection = server.connect()
        model.compare()
    assert unordered(model.connection.execute("FROM t")) == unordered(model.reference.execute("FROM t"))
