"""Random queries on random tables agree with plain DuckDB tables, with the native engine on and off.

For a longer run, name the seeds: `SEEDS=1000-2000 ./dev test tests/e2e/test_random_queries.py`.
"""

import os
import re
from collections import Counter
from random import Random

import duckdb
import psycopg
import pytest

from driver.reference import connect_duckdb
from support.clusters import distributing
from support.differential import Expectation
from support.random_queries import Queries
from support.random_tables import random_partner, random_table

FIRST_SEED, _, LAST_SEED = os.environ.get("SEEDS", "1-60").partition("-")
SEEDS = range(int(FIRST_SEED), int(LAST_SEED or FIRST_SEED) + 1)
QUERIES_PER_SEED = 50


class Trial:
    """One seed's tables, in Fulmar and in DuckDB, and its queries."""

    def __init__(self, seed, connection, files):
        random = Random(seed)
        table = random_table(random, "t", files)
        partner = random_partner(random, "u", table, files)
        queries = Queries(random, table, partner)
        self.queries = [queries.draw() for _ in range(QUERIES_PER_SEED)]
        self.reference = connect_duckdb()
        self.set_up = []
        time_zone = (f"SET TimeZone = '{random.choice(['UTC', 'Europe/Bucharest', 'America/St_Johns'])}'", "")
        for statement, layout in [*table.statements, *partner.statements, time_zone]:
            if statement:
                self.reference.execute(statement)
            self.set_up.append(f"{statement} {layout}".strip())
            print(f"{self.set_up[-1]};")  # pytest shows it on a failure
            connection.execute(self.set_up[-1])


def answer(connection, sql):
    """The rows, or None for a data error."""
    try:
        return connection.execute(sql).fetchall()
    except psycopg.DataError:
        return None
    except psycopg.Error as error:
        error.add_note(sql)
        raise


@pytest.mark.parametrize("seed", SEEDS)
def test_agrees_with_duckdb(seed, connection, files):
    compare(seed, connection, files)


@pytest.mark.parametrize("seed", SEEDS[::6])
def test_agrees_with_duckdb_on_three_data_servers(seed, clusters, files):
    _, root = clusters.with_three_data_servers("--allow-dir", files)
    compare(seed, distributing(root), files)
    assert root.metric("cluster_jobs") > QUERIES_PER_SEED


def compare(seed, connection, files):
    trial = Trial(seed, connection, files)
    faults = []
    for query in trial.queries:
        try:
            expectation = Expectation(trial.reference, query)
        except duckdb.InternalException:
            continue  # DuckDB has faults of its own, such as in comparing `x + 1` with a UBIGINT above 2^63.
        for native in ("on", "off"):
            connection.execute(f"SET native = {native}")
            if problem := expectation.disagreement(answer(connection, query.sql())):
                faults.append(f"-- {problem[:1000]}\nSET native = {native};\n{query.sql()};")
    if faults:
        script = files / "reproduction.sql"
        script.write_text("\n".join([*(f"{statement};" for statement in trial.set_up), *faults, ""]))
        pytest.fail(f"To see it again: fulmar sql --data NEW_FOLDER -f {script}\n{min(faults, key=len)}", pytrace=False)


def test_queries_reach_the_native_operators_and_mostly_have_answers(start_server, files, tmp_path):
    counts = Counter()
    for seed in range(1, 9):
        connection = start_server("--allow-dir", files, data=tmp_path / str(seed)).connect()
        for query in Trial(seed, connection, files).queries:
            counts["all"] += 1
            counts[query.shape] += 1
            counts["answered"] += bool(answer(connection, query.sql()))
            plan = str(answer(connection, f"EXPLAIN {query.sql()}"))
            operator = "top.n" if query.shape == "top" else "aggregate"
            counts[f"native {query.shape}"] += bool(re.search(f"native.{operator}", plan, re.IGNORECASE))
    assert counts["answered"] > counts["all"] * 0.6, counts
    for shape in ("totals", "groups", "top"):
        assert counts[f"native {shape}"] > counts[shape] * 0.25, counts
