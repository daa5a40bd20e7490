"""Disk to disk: many small files beside rclone, rsync and cp, and a million files for memory and time."""

import functools
import os
import sys
from pathlib import Path

from bench.copying.frame import FULMAR, Cost, check_same, checksums, fulmar_copy, make_tree, run, scratch, take_turns
from bench.measure import Options, say
from bench.report import Target, at_least, at_most, print_figures, print_table

FILE_BYTES = 4096
MOST_MEMORY_MB = 256
# Each peer keeps times and permissions, as Fulmar does.
PEERS = {
    "rclone": [
        *("rclone", "copy", "--config=", "--metadata", "--inplace", "--local-no-preallocate"),
        *("--ignore-checksum", "--transfers=4", "--checkers=4", "--stats=0"),
    ],
    "rsync": ["rsync", "--recursive", "--times", "--perms", "--whole-file", "--inplace"],
    "cp": ["cp", "--recursive", "--preserve=mode,timestamps", "--update", "--no-target-directory"],
}


def run_small_files(options: Options) -> list[Target]:
    with scratch() as folder:
        say(f"writing {options.files:,} files")
        source = make_tree(folder / "source", options.files, FILE_BYTES)

        def copy(tool: str, round_number: int) -> Cost:
            target = folder / f"{tool}-{round_number}"
            if tool == FULMAR:
                return fulmar_copy(source, target)
            return run([*PEERS[tool], f"{source}/", target], ["sync", "--file-system", target])

        tools = {tool: functools.partial(copy, tool) for tool in (FULMAR, *PEERS)}
        say("copying them")
        first = take_turns(tools, options.copy_runs)
        again = take_turns(tools, options.copy_runs)
        expected = checksums(source)
        for tool in tools:
            check_same(expected, folder / f"{tool}-0", tool)

    work = f"{options.files:,} files of 4 KB"
    rounds = {"all new, ms": first, "nothing changed, ms": again}
    print_figures(
        work, {label: {tool: cost.seconds * 1000 for tool, cost in costs.items()} for label, costs in rounds.items()}
    )

    def speed(label: str, costs: dict[str, Cost], peer: str, goal: float) -> Target:
        return at_least(f"{work}: {label}", costs[peer].seconds / costs[FULMAR].seconds, f"times {peer}", goal)

    return [
        speed("disk to disk", first, "rclone", 2),
        speed("disk to disk", first, "rsync", 1),
        speed("disk to disk", first, "cp", 1),
        speed("nothing changed", again, "rsync", 1),
    ]


def run_many_files(options: Options) -> list[Target]:
    rows = [["Empty files", "All new, s", "Memory, MB", "Nothing changed, s", "Memory, MB"]]
    targets = []
    # Nothing is removed before the end, since ext4 is slow to make files where it has just removed some.
    with scratch() as folder:
        sizes = (options.many_files // 10, options.many_files)
        say(f"writing {sum(sizes):,} files")
        sources = {files: make_tree(folder / str(files), files, 0) for files in sizes}
        for shape in ("in a tree", "in one folder"):
            seconds, memory = [], []
            for files, source in sources.items():
                say(f"copying {files:,} files {shape}")
                if shape == "in one folder":
                    _flatten(source)
                costs = _copy_twice(source, folder / f"{files} {shape}", files)
                megabytes = [cost.summary()["peak_memory_bytes"] / 1e6 for cost in costs]
                figures = (costs[0].seconds, megabytes[0], costs[1].seconds, megabytes[1])
                rows.append([f"{files:,} {shape}", *(f"{figure:,.1f}" for figure in figures)])
                seconds.append(sum(cost.seconds for cost in costs) / files)
                memory += megabytes
            work = f"{options.many_files:,} files {shape}"
            targets += [
                Target(
                    f"{work}: memory",
                    f"{max(memory):.0f} MB",
                    f"under {MOST_MEMORY_MB} MB",
                    max(memory) < MOST_MEMORY_MB,
                ),
                at_most(f"{work}: time for each", seconds[1] / seconds[0], "of that with a tenth as many", 1.5),
            ]
    print_table(rows)
    return targets


def _flatten(root: Path) -> None:
    """Moves all files up into `root`, which takes less time than making and removing as many more."""
    for group in list(root.iterdir()):
        for folder, _, names in os.walk(group, topdown=False):
            for name in names:
                os.rename(f"{folder}/{name}", f"{root}/{name}")  # noqa: PTH104 - a Path would cost as much again.
            Path(folder).rmdir()
    os.sync()


def _copy_twice(source: Path, target: Path, files: int) -> list[Cost]:
    costs = [fulmar_copy(source, target), fulmar_copy("--delete", source, target)]
    found = sum(len(names) for _, _, names in os.walk(target))
    if not found == costs[0].summary()["files_copied"] == costs[1].summary()["files_skipped"] == files:
        sys.exit(f"bench: {target} does not hold the {files:,} files of its source")
    return costs
