"""Measures Fulmar beside DuckDB and ClickHouse, and prints each figure with its target."""

import argparse
import os

from bench import events, pruning, tpch
from bench.measure import Options
from bench.report import print_targets

BENCHMARKS = {"events": events.run, "tpch": tpch.run, "pruning": pruning.run}


def main() -> None:
    parser = argparse.ArgumentParser("./dev bench", description=__doc__)
    add = parser.add_argument
    add("name", nargs="?", choices=BENCHMARKS, help="the benchmark to run (default: all)")
    add("--rows", type=int, default=100_000_000, help="rows of events (default: %(default)s)")
    add("--scale", type=float, default=10, help="the TPC-H scale factor (default: %(default)s)")
    add("--queries", type=lambda names: names.split(","), help="only these, as in q1,q6 or full-sum")
    add("--threads", type=int, default=len(os.sched_getaffinity(0)), help="for each engine (default: one a core)")
    add("--runs", type=int, default=5, help="timed runs of each query (default: %(default)s)")
    add("--reuse", action="store_true", help="keep the stores of an earlier run, and show its load times")
    add("--reuse-peers", action="store_true", help="the same, but load Fulmar anew")
    add("--no-clickhouse", action="store_true", help="compare with DuckDB alone")
    arguments = vars(parser.parse_args())
    name = arguments.pop("name")
    options = Options(**arguments)
    if unknown := set(options.queries or []) - {*events.QUERIES, *tpch.QUERY_NUMBERS}:
        parser.error(f"no query is called {', '.join(sorted(unknown))}")

    runs = [BENCHMARKS[name]] if name else BENCHMARKS.values()
    print_targets([target for run in runs for target in run(options)])


if __name__ == "__main__":
    main()
