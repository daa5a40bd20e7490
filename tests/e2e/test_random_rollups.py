"""Random queries give the same answers with materialized views as without, among writes, compactions and restarts.

For a longer run, name the seeds: `SEEDS=1000-1100 ./dev test tests/e2e/test_random_rollups.py`.
"""

import os
from random import Random

import pytest

from support.random_rollups import LAYOUTS, Checker, Workload
from support.waiting import wait_until

FIRST_SEED, _, LAST_SEED = os.environ.get("SEEDS", "1-1").partition("-")
SEEDS = range(int(FIRST_SEED), int(LAST_SEED or FIRST_SEED) + 1)
ROUNDS = 5
QUERIES = 6


def ask_some(checker, workload, expects_routing=True):
    """Returns how many of the queries had to be routed."""
    built = {view.name for view in workload.views if expects_routing and checker.is_built(view.name)}
    routed = 0
    for _ in range(QUERIES):
        query = workload.query()
        must_route = query.view is not None and query.view.name in built
        answer = checker.ask(query, routed=must_route or None)
        assert isinstance(answer, list), answer
        routed += must_route
    return routed


def upkeep(checker, workload):
    match workload.random.choice(["nothing", "nothing", "flush", "flush", "compact", "view", "kill", "restart"]):
        case "flush" | "compact" as procedure:
            checker.run(f"CALL {procedure}('plays')")
        case "view":
            checker.run(workload.drop_view())
            checker.run(workload.create_view())
            checker.run(f"REFRESH MATERIALIZED VIEW {workload.views[-1].name}")
        case "kill" | "restart" as how:
            print(f"-- {how}")
            (checker.server.kill if how == "kill" else checker.server.stop)()
            checker.server.start()
            checker.connect()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_answers_are_those_of_the_table(server, layout, seed):
    workload = Workload(Random(f"{layout} {seed}"), layout)
    checker = Checker(server)
    for sql in [workload.create_tables(), workload.create_view(), workload.insert(3000), workload.create_view()]:
        checker.run(sql)
    checker.run(workload.create_view())
    checker.run("CALL flush('plays')")
    routed = ask_some(checker, workload)
    for _ in range(ROUNDS):
        checker.run(workload.write())
        upkeep(checker, workload)
        routed += ask_some(checker, workload)
    checker.run_on_all(f"SET TimeZone = '{workload.random.choice(['Europe/Bucharest', 'Asia/Kathmandu'])}'")
    ask_some(checker, workload, expects_routing=False)
    assert routed > 0
    assert checker.run("FROM fulmar_check()").fetchall() == []


@pytest.mark.parametrize("seed", SEEDS)
def test_answers_are_those_of_the_table_while_the_buffer_has_groups(start_server, seed):
    workload = Workload(Random(f"buffered {seed}"), "plain")
    checker = Checker(start_server("--compaction-interval", 10))
    coarse = "CREATE MATERIALIZED VIEW coarse AS SELECT kind, channel, count(*), sum(ms) FROM plays GROUP BY ALL"
    for sql in [workload.create_tables(), coarse, workload.create_view(), workload.create_view(), workload.insert(900)]:
        checker.run(sql)

    def covers_all():
        for view in workload.views:
            checker.ask(workload.query_for(view))
        checker.ask("FROM coarse")
        return checker.run("SELECT rows = rows_covered FROM system.rollups WHERE view_name = 'coarse'").fetchone()[0]

    for _ in range(2):
        checker.run("CALL flush('plays')")
        checker.run(workload.insert(20_000))
        wait_until(covers_all)
        ask_some(checker, workload, expects_routing=False)
        checker.run(workload.write())
        ask_some(checker, workload, expects_routing=False)
