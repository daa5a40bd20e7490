"""A small query that is routed to a rollup, against the same query written for the rollup."""

import sys

from bench.event_data import LARGEST_COUNTRIES
from bench.measure import Options, say
from bench.realtime.clients import pgbench, print_measurements
from bench.realtime.servers import Endpoint
from bench.report import Target, at_most
from bench.rollups import data

COPY = """CREATE TABLE copied (hour TIMESTAMP, country TEXT, n BIGINT, ms BIGINT)
    PARTITIONED BY (hour::DATE) SORTED BY (country, hour); INSERT INTO copied FROM hourly"""
CHART = """SELECT {hour}, {totals} FROM {source} WHERE country = {country}
    AND {ts} >= '2026-03-20' AND {ts} < '2026-03-21' GROUP BY 1 ORDER BY 1;"""
WAYS = {
    "routed": {"source": "views", "ts": "ts", "hour": "date_trunc('hour', ts)", "totals": "count(*), sum(watch_ms)"},
    "naming the view": {"source": "hourly", "ts": "hour", "hour": "hour", "totals": "sum(n), sum(ms)"},
    "naming a table of its rows": {"source": "copied", "ts": "hour", "hour": "hour", "totals": "sum(n), sum(ms)"},
}


def run(options: Options) -> list[Target]:
    with data.scratch_server(options, data.loaded_folder(options)) as server:
        connection = server.connect()
        connection.execute(COPY)
        connection.execute("CALL flush('copied')")
        for country in LARGEST_COUNTRIES:
            charts = [CHART.format(country=f"'{country}'", **way) for way in WAYS.values()]
            first, *others = (connection.execute(chart).fetchall() for chart in charts)
            if not first or any(other != first for other in others):
                sys.exit(f"bench: the charts for {country} differ")

        say("measuring Fulmar")
        endpoint = Endpoint("Fulmar", server.url, server.process.pid)
        found = {
            name: pgbench(endpoint, CHART.format(country=":country", **way), options, "--define=country=BR")
            for name, way in WAYS.items()
        }
    title = "a day's chart from a cached plan"
    print_measurements(title, "Queries", found)
    routed = found.pop("routed")
    return [
        at_most(f"{title}, routed", way.rate_over(routed), f"of the time of {name}", 1.2) for name, way in found.items()
    ]
