"""Dashboard aggregates over one large table of events."""

from statistics import geometric_mean

from bench.engines import Fulmar, Table
from bench.event_data import event_folder
from bench.measure import Options, measure
from bench.report import Target

QUERIES = {
    "filtered-sum": "SELECT sum(watch_ms) FROM views WHERE country = 'BR'",
    "full-sum": "SELECT sum(watch_ms) FROM views",
    "group-by": "SELECT country, count(*), sum(watch_ms) FROM views GROUP BY country ORDER BY country",
}


def run(options: Options) -> list[Target]:
    title = f"{options.rows:,} events"
    views = Table(
        "views",
        event_folder(options.rows) / "*.parquet",
        sort_by=["video_id", "ts"],
        partition_by_day_of="ts",
        low_cardinality=["country"],
    )
    figures = measure(f"events-{options.rows}", [views], QUERIES, options)
    figures.print(title)

    targets = []
    if figures.query_seconds.keys() == QUERIES.keys() and not options.no_clickhouse:
        speed = geometric_mean(
            min(time for engine, time in seconds.items() if engine != Fulmar.name) / seconds[Fulmar.name]
            for seconds in figures.query_seconds.values()
        )
        targets.append(
            Target(f"{title}: geometric mean", f"{speed:.2f} times the faster peer", "at least 3", speed >= 3)
        )
    return [*targets, figures.size_target(title)]
