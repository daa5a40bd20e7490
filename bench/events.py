"""Dashboard aggregates over one large table of events."""

import re
import statistics
import timeit
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from bench.engines import Fulmar, Table
from bench.event_data import event_folder
from bench.measure import STORES, Figures, Options, measure
from bench.report import Target, at_least, print_table

BANDWIDTH_BYTES = 1 << 30

QUERIES = {
    "filtered-sum": "SELECT sum(watch_ms) FROM views WHERE country = 'BR'",
    "full-sum": "SELECT sum(watch_ms) FROM views",
    "group-by": "SELECT country, count(*), sum(watch_ms) FROM views GROUP BY country ORDER BY country",
}
# Fulmar answers the other from the sums that it stores for each block, which says nothing of how fast it scans.
SCANS = ["filtered-sum", "group-by"]


def run(options: Options) -> list[Target]:
    title = f"{options.rows:,} events"
    views = Table(
        "views",
        event_folder(options.rows) / "*.parquet",
        sort_by=["video_id", "ts"],
        partition_by_day_of="ts",
        low_cardinality=["country"],
    )
    data_set = f"events-{options.rows}"
    figures = measure(data_set, [views], QUERIES, options)
    figures.print(title)
    _print_bandwidth(figures, Fulmar(STORES / data_set / "fulmar", options.threads))

    targets = [figures.size_target(title), figures.load_target(title)]
    if figures.query_seconds.keys() == QUERIES.keys() and not options.no_clickhouse:
        of_scans = statistics.geometric_mean(figures.speeds()[name] for name in SCANS)
        targets[:0] = [
            at_least(f"{title}: geometric mean", figures.mean_speed(), "times the faster peer", 5),
            at_least(f"{title}: of the two that scan", of_scans, "times the faster peer", 5),
        ]
    return targets


def _print_bandwidth(figures: Figures, fulmar: Fulmar) -> None:
    """Sets the stored bytes of each query's columns against what the same threads can read from memory."""
    with fulmar.open() as ask:
        stored = dict(map(tuple, ask("SELECT column_name, sum(bytes)::BIGINT FROM system.tablet_columns GROUP BY 1")))
    most = _memory_bytes_per_second(fulmar.threads)
    lines = [[f"Memory gives {most / 1e9:.1f} GB/s", "Columns, MB", "GB/s", "Share"]]
    for name in (name for name in SCANS if name in figures.query_seconds):
        size = sum(size for column, size in stored.items() if column in re.findall(r"\w+", QUERIES[name]))
        rate = size / figures.query_seconds[name][Fulmar.name]
        lines.append([name, f"{size / 1e6:,.0f}", f"{rate / 1e9:.1f}", f"{rate / most:.0%}"])
    print_table(lines)


def _memory_bytes_per_second(threads: int) -> float:
    words = np.ones(BANDWIDTH_BYTES // 8, np.int64)
    with ThreadPoolExecutor(threads) as pool:
        runs = timeit.repeat(lambda: list(pool.map(np.max, np.array_split(words, threads))), number=1)
    return words.nbytes / min(runs)
