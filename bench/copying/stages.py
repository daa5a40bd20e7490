"""Parallel listing and parallel commit on HDFS, each beside itself switched off."""

import functools
import sys
from collections.abc import Callable

from bench.copying.frame import Cost, check_same, checksums, fulmar_copy, make_tree, scratch, take_turns
from bench.copying.hdfs import SETTINGS
from bench.measure import Options, say
from bench.report import Target, at_least, print_figures
from driver.hdfs import HdfsCluster

BLOCK_BYTES = 64 << 10
CHUNKS = 3
ON, OFF = "In parallel", "One at a time"


def run(options: Options) -> list[Target]:
    folders, files = options.hdfs_files // 5, options.hdfs_files // 25
    settings = {**SETTINGS, "dfs.blocksize": BLOCK_BYTES}
    with scratch() as folder, HdfsCluster(folder, full_speed=True, settings=settings) as cluster:
        copy = functools.partial(fulmar_copy, env=cluster.environment())
        say(f"listing {folders:,} folders")
        wide = cluster.fresh_url()
        copy(make_tree(folder / "wide", folders, 0, files_per_folder=1), wide)

        def list_folders(*flags: str) -> Cost:
            cost = copy("--dry-run", *flags, wide, folder / "wide")
            if cost.summary()["files_skipped"] != folders:
                sys.exit(f"bench: the listing of {wide} is not that of its source")
            return cost

        listing = _on_and_off(list_folders, "--listers=1", options)

        say(f"committing {files:,} files of {CHUNKS} chunks")
        chunked = make_tree(folder / "chunked", files, CHUNKS * BLOCK_BYTES)
        targets = []

        def commit_files(*flags: str) -> Cost:
            targets.append(cluster.fresh_url())
            return copy(f"--chunk-size={BLOCK_BYTES}", *flags, chunked, targets[-1])

        commit = _on_and_off(commit_files, "--committers=1", options)
        for number, target in enumerate(targets[:2]):
            copy(target, folder / f"back-{number}")
            check_same(checksums(chunked), folder / f"back-{number}", "Fulmar")

    rows = {
        f"listing {folders:,} folders": _milliseconds(listing, "listing_seconds"),
        f"committing {files:,} files": _milliseconds(commit, "commit_seconds"),
        "the whole of that job": _milliseconds(commit, "total_seconds"),
    }
    print_figures("HDFS, ms", rows)
    return [at_least(work, row[OFF] / row[ON], "times one at a time", 1) for work, row in list(rows.items())[:2]]


def _on_and_off(job: Callable[..., Cost], switch: str, options: Options) -> dict[str, Cost]:
    return take_turns({ON: lambda _: job(), OFF: lambda _: job(switch)}, options.copy_runs)


def _milliseconds(costs: dict[str, Cost], metric: str) -> dict[str, float]:
    return {way: cost.summary()[metric] * 1000 for way, cost in costs.items()}
