"""Seeded virtual tables, writes and queries, against the same queries on the plain rows.

The same few queries are asked again and again as the tables change, so most come from cached plans. SEEDS=1-100 gives a
longer run.
"""

import os
import random
import re

import pytest

from support.random_virtual_tables import Query, World
from support.serving import Pair, hits, outcome

FIRST, LAST = map(int, os.environ.get("SEEDS", "1-3").split("-"))


def check(pair, world, query, prepared):
    """Returns the names of the tables that were read."""
    values = query.draw()
    text = query.text.format("stats")
    answer = pair.ask(text, values, prepared)
    choices = query.choices(world)
    if not all(choices):
        assert answer[0] == "0A000", (text, values)
        assert "no table of virtual table" in answer[1]
        return set()
    assert answer == outcome(pair.general, query.text.format("plain"), values, prepared), (text, values)

    _, lines = outcome(pair.general, f"EXPLAIN (FORMAT text) {text}", values)
    plan = "\n".join(line.decode() for [line] in lines)
    read = set(re.findall(r"^  reads (\w+)", plan, re.MULTILINE))
    assert all(choice & read for choice in choices), (text, values, plan)
    assert not choices or read <= set().union(*choices), (text, values, plan)
    joins = set().union(*(query.joins_of(source) for source in world.sources if source.name in read))
    assert set(re.findall(r"^    joins (\w+)", plan, re.MULTILINE)) == joins, (text, values, plan)
    assert set(re.findall(r"Table: public\.(\w+)", plan)) <= read | joins | {"regions"}
    return read


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_a_virtual_table_answers_as_its_rows_do(server, seed):
    chance = random.Random(seed)
    pair = Pair(server)
    world = World(chance, pair.general.execute)
    queries = [Query(chance) for _ in range(20)]
    routes = []
    for _ in range(5):
        for _ in range(14):
            world.change()
        routes += [check(pair, world, query, prepared=number % 2 == 0) for number, query in enumerate(queries)]
    assert any(len(read) > 1 for read in routes)
    assert hits(server) > len(routes) // 10
