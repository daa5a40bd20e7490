"""TPC-H: loading, bytes on disk and all 22 queries."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean

from bench.engines import DuckDB, Fulmar, Table
from bench.measure import STORES, Options, measure, say
from bench.report import Target
from driver import binary
from driver.tpc import TPCH

# The order in which the generator writes each table.
SORT_KEYS = {
    "customer": ["c_custkey"],
    "lineitem": ["l_orderkey", "l_linenumber"],
    "nation": ["n_nationkey"],
    "orders": ["o_orderkey"],
    "part": ["p_partkey"],
    "partsupp": ["ps_partkey"],
    "region": ["r_regionkey"],
    "supplier": ["s_suppkey"],
}
LOW_CARDINALITY = [
    *("c_mktsegment", "l_returnflag", "l_linestatus", "l_shipinstruct", "l_shipmode", "n_name", "r_name"),
    *("o_orderstatus", "o_orderpriority", "p_mfgr", "p_brand", "p_type", "p_container"),
]
QUERY_NUMBERS = {f"q{number}": number for number in TPCH.query_numbers}
MEMORY_LIMIT = "2GB"

# Linux counts a parent's peak memory toward a child that it starts, so a small process starts this one.
PRINT_PEAK_KIB = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def tables_of(scale: float) -> list[Table]:
    return [
        Table(name, file, SORT_KEYS[name], is_sorted=True, low_cardinality=LOW_CARDINALITY)
        for name, file in TPCH.tables(scale).items()
    ]


def run(options: Options) -> list[Target]:
    title = f"TPC-H SF{options.scale:g}"
    tables = tables_of(options.scale)
    queries = {name: TPCH.query(number) for name, number in QUERY_NUMBERS.items()}
    figures = measure(f"tpch-{options.scale:g}", tables, queries, options)
    figures.print(title)

    speeds = {name: seconds[DuckDB.name] / seconds[Fulmar.name] for name, seconds in figures.query_seconds.items()}
    targets = [
        Target(f"{title}: {name}", f"{speeds[name]:.2f} times DuckDB", "at least 2", speeds[name] >= 2)
        for name in ("q1", "q6")
        if name in speeds
    ]
    if speeds.keys() == queries.keys():
        share = 1 / geometric_mean(speeds.values())
        targets.append(Target(f"{title}: all 22", f"{share:.2f} of DuckDB's time", "at most 1.2", share <= 1.2))
    targets.append(figures.size_target(title))
    if not options.reuse:
        share = figures.load_seconds[Fulmar.name] / figures.load_seconds[DuckDB.name]
        targets.append(Target(f"{title}: load", f"{share:.2f} of DuckDB's time", "at most 1.5", share <= 1.5))
        targets.append(_load_in_little_memory(title, tables, options.threads))
    return targets


def _load_in_little_memory(title: str, tables: Sequence[Table], threads: int) -> Target:
    work = f"{title}: load with --memory {MEMORY_LIMIT}"
    say(work)
    peak_kib = 0
    with tempfile.TemporaryDirectory(dir=STORES) as folder:
        start = time.perf_counter()
        for table in tables:
            load = binary.command(*Fulmar(Path(folder), threads).load_arguments(table), "--memory", MEMORY_LIMIT)
            result = subprocess.run(
                [sys.executable, "-c", PRINT_PEAK_KIB, *load], capture_output=True, text=True, env=binary.environment()
            )
            if result.returncode != 0:
                say(result.stderr)
                return Target(work, f"failed on {table.name}", "completes", is_met=False)
            peak_kib = max(peak_kib, int(result.stdout))
        seconds = time.perf_counter() - start
    return Target(work, f"{seconds:.1f} s, peak resident {peak_kib * 1024 / 1e9:.2f} GB", "completes", is_met=True)
