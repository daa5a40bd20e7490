"""Dashboards that name a virtual table, beside the same ones that name the tables which it chooses."""

import shutil
import sys

from bench.measure import Options, say
from bench.realtime.clients import pgbench, print_measurements
from bench.realtime.servers import Endpoint, store_folder
from bench.report import Target, at_most
from driver.server import Server

DAYS = 30
COUNTRIES = 50
# The summaries have this share of the rows that they stand for.
SUMMARY_SHARE = 20
ROWS_PER_CHANNEL = DAYS * COUNTRIES

SUMMARY = f"""SELECT DATE '2026-01-01' + (i // {COUNTRIES} % {DAYS})::INT AS day,
    (i // {ROWS_PER_CHANNEL})::INT AS channel,
    'land ' || i % {COUNTRIES} AS country, (hash(i) % 1000000)::BIGINT AS watch_ms FROM range({{rows}}) t(i)"""
SETUP = f"""
    CREATE TABLE by_channel SORTED BY (channel, day) WITH (serving = true) AS {SUMMARY};
    CREATE TABLE by_country SORTED BY (country, day) WITH (serving = true) AS FROM by_channel;
    CREATE TABLE live SORTED BY (channel, day) WITH (serving = true) AS
      SELECT * REPLACE (day + 1 AS day) FROM by_channel WHERE day >= '2026-01-{DAYS - 1}';
    CREATE VIRTUAL TABLE stats DIMENSIONS (day DATE, channel INT, country TEXT) METRICS (watch_ms BIGINT SUM)
      WITH (time_column = 'day') FROM by_country, by_channel, live WITH (realtime)"""

TOP = "SELECT country, sum(watch_ms) AS ms FROM {} GROUP BY country ORDER BY ms DESC, country LIMIT 10"
PART = "SELECT country, sum(watch_ms) AS watch_ms FROM {} WHERE channel = :channel AND {} GROUP BY country"
PAST = "WHERE channel = :channel AND day >= '2026-01-03' AND day < '2026-01-31'"
# Each is routed, and then written out by hand.
QUERIES = {
    "one table": (TOP.format(f"stats {PAST}"), TOP.format(f"by_channel {PAST}")),
    "batch and real-time": (
        TOP.format("stats WHERE channel = :channel"),
        TOP.format(f"""({PART.format("by_channel", "day < '2026-01-31'")}
            UNION ALL {PART.format("live", "day >= '2026-01-31'")})"""),
    ),
}


def run(options: Options) -> list[Target]:
    channels = max(1, options.rows // SUMMARY_SHARE // ROWS_PER_CHANNEL)
    folder = store_folder("virtual", options)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    targets = []
    with Server(folder / "data", "--threads", options.threads) as server:
        say("loading the summaries")
        connection = server.connect()
        connection.execute(SETUP.format(rows=channels * ROWS_PER_CHANNEL))
        endpoint = Endpoint("Fulmar", server.url, server.process.pid)
        for title, queries in QUERIES.items():
            for channel in {0, channels // 2, channels - 1}:
                routed, named = (
                    connection.execute(each.replace(":channel", str(channel))).fetchall() for each in queries
                )
                if routed != named or not routed:
                    sys.exit(f"bench: the virtual table gives {routed} for channel {channel}, not {named}")
            say(f"measuring {title}")
            scripts = [f"\\set channel random(0, {channels - 1})\n{query};" for query in queries]
            # In this order, a drift in the machine's speed favours neither.
            order = {"virtual table": 0, "named": 1, "named again": 1, "virtual table again": 0}
            found = {label: pgbench(endpoint, scripts[which], options) for label, which in order.items()}
            print_measurements(title, "Queries", found)
            cpu = [each.cpu_seconds_per_operation for each in found.values()]
            ratio = (cpu[0] + cpu[3]) / (cpu[1] + cpu[2])
            targets.append(at_most(f"routing a virtual table, {title}", ratio, "times the CPU of naming", 1.2))
    shutil.rmtree(folder)
    return targets
