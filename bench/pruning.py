"""Pruning a million tablets. bench/native/pruning.cpp does the work."""

import json
import subprocess

from bench.measure import Options
from bench.report import Target, print_table
from driver.binary import BINARY


def run(_: Options) -> list[Target]:
    cases = json.loads(subprocess.check_output([BINARY.with_name("pruning_bench")]))["cases"]
    rows = [["Pruning", "Index, µs", "Each in turn, µs", "Ratio", "Specialised loop, µs", "Ratio"]]
    for case in cases:
        index, each, flat = (case[f"{way}_microseconds"] for way in ("index", "each", "flat"))
        case["ratio"] = each / index
        rows.append([case["name"], *(f"{figure:,.1f}" for figure in (index, each, each / index, flat, flat / index))])
    print_table(rows)

    worst = min(cases, key=lambda case: case["ratio"])
    work = f"pruning {worst['tablets']:,} tablets to {worst['kept']}: worst case"
    return [Target(work, f"1/{worst['ratio']:.0f} of testing each", "under 1/100", worst["ratio"] > 100)]
