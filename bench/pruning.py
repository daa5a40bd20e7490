"""Pruning a million tablets. bench/native/pruning.cpp does the work."""

import json
import subprocess

from bench.measure import Options
from bench.report import Target, print_table
from driver.binary import BINARY


def run(_: Options) -> list[Target]:
    cases = json.loads(subprocess.check_output([BINARY.with_name("pruning_bench")]))["cases"]
    rows = [["Pruning", "Index, µs", "Each in turn, µs", "Ratio"]]
    for case in cases:
        index, each = case["index_microseconds"], case["each_microseconds"]
        case["ratio"] = each / index
        rows.append([case["name"], f"{index:,.2f}", f"{each:,.2f}", f"{case['ratio']:,.0f}"])
    print_table(rows)

    worst = min(cases, key=lambda case: case["ratio"])
    work = f"pruning {worst['tablets']:,} tablets to {worst['kept']}: worst case"
    return [Target(work, f"1/{worst['ratio']:.0f} of testing each", "under 1/100", worst["ratio"] > 100)]
