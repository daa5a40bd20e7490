"""Durable writes: single rows, and batches of increments."""

import sys
from functools import partial

from bench.measure import Options
from bench.realtime import data
from bench.realtime.clients import Measurement, cpu_seconds, in_threads, pgbench, print_measurements
from bench.realtime.counters import BATCH_KEYS, Counters
from bench.realtime.servers import servers
from bench.report import Target, at_least

INSERT = r"""\set video random(1, 4000000000)
\set viewer random(1, 4000000000)
\set watch_ms random(1, 3600000)
INSERT INTO clicks VALUES (:video, :viewer, :watch_ms, :country);"""


def run_inserts(options: Options) -> list[Target]:
    table = data.clicks()
    found: dict[str, Measurement] = {}
    for server in servers(options):
        with server.open([table], changing=table) as endpoint, endpoint.connect() as connection:
            found[server.name] = pgbench(endpoint, INSERT, options, "--define=country=BR")
            [(stored,)] = connection.execute("SELECT count(*) FROM clicks WHERE country = 'BR'")
            if stored != found[server.name].requests:
                sys.exit(f"bench: {server.name} acknowledged {found[server.name].requests} rows, and holds {stored}")
    return _report("durable single-row inserts", "Inserts", found, goal=2)


def run_increments(options: Options) -> list[Target]:
    table = data.counters(options.keys)
    found: dict[str, Measurement] = {}
    for server in servers(options):
        with server.open([table], changing=table) as endpoint:
            counters = Counters(endpoint, options.keys)
            with counters.writers(options.clients) as writers:
                cpu = partial(cpu_seconds, endpoint.process_id)
                found[server.name] = in_threads(writers, cpu, options.seconds, BATCH_KEYS)
            counters.check()
    return _report(f"increments in batches of {BATCH_KEYS:,}", "Increments", found, goal=10)


def _report(title: str, operation: str, found: dict[str, Measurement], goal: float) -> list[Target]:
    print_measurements(title, operation, found)
    if peer := found.get("PostgreSQL"):
        return [at_least(title, found["Fulmar"].rate_over(peer), "times PostgreSQL's rate", goal)]
    return []
