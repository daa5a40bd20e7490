"""HDFS to HDFS, beside Hadoop's DistCp: many small files, and a few large ones."""

import functools
import shutil
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.copying.frame import FULMAR, Cost, make_tree, run, scratch, take_turns
from bench.measure import Options, say
from bench.report import Target, at_least, print_figures
from driver import binary
from driver.distcp import HadoopDistCp
from driver.hdfs import HdfsCluster

DISTCP = "DistCp"
SMALL_FILE_BYTES = 4096
LARGE_FILES = 8
# A writer otherwise sleeps for 400 ms whenever it closes a file before the NameNode has heard of its last block.
SETTINGS = {
    "dfs.client.block.write.locateFollowingBlock.initial.delay.ms": 5,
    "dfs.client.block.write.locateFollowingBlock.retries": 15,
}


def run_small_files(options: Options) -> list[Target]:
    return _measure(f"{options.hdfs_files:,} files of 4 KB", options.hdfs_files, SMALL_FILE_BYTES, 8, 3, options)


def run_large_files(options: Options) -> list[Target]:
    file_bytes = int(options.hdfs_gigabytes * 1e9) // LARGE_FILES
    return _measure(f"{options.hdfs_gigabytes:g} GB in {LARGE_FILES} files", LARGE_FILES, file_bytes, 4, 1, options)


def _measure(work: str, files: int, file_bytes: int, maps: int, goal: float, options: Options) -> list[Target]:
    with scratch() as folder, HdfsCluster(folder, full_speed=True, settings=SETTINGS) as cluster:
        say(f"writing {work} to HDFS")
        source = cluster.fresh_url()
        tree = make_tree(folder / "tree", files, file_bytes)
        _hadoop_distcp(cluster, folder, maps, f"file://{tree}", source)
        shutil.rmtree(tree)
        expected = _checksums(cluster, source)
        if len(expected) != files:
            sys.exit(f"bench: {source} does not hold {files:,} files")

        def copy(tool: str, round_number: int) -> Cost:
            target = cluster.fresh_url()
            if tool == FULMAR:
                cost = run(binary.command("distcp", source, target), env=cluster.environment())
            else:
                cost = _hadoop_distcp(cluster, folder, maps, source, target)
            if round_number == 0 and _checksums(cluster, target) != expected:
                sys.exit(f"bench: {tool}'s copy in {target} differs from its source")
            cluster.remove(target)
            return cost

        say("copying them")
        # Loading has had the servers' JVM compile the code that DistCp uses. This does the same for Fulmar.
        copy(FULMAR, -1)
        costs = take_turns({tool: functools.partial(copy, tool) for tool in (FULMAR, DISTCP)}, options.copy_runs)
    print_figures("HDFS to HDFS", {f"{work}, s": {tool: cost.seconds for tool, cost in costs.items()}})
    return [at_least(f"{work}: HDFS to HDFS", costs[DISTCP].seconds / costs[FULMAR].seconds, "times DistCp", goal)]


def _hadoop_distcp(cluster: HdfsCluster, folder: Path, maps: int, source: str, target: str) -> Cost:
    """In a new JVM, as from a script, but with its maps as threads there, so that no container has to start."""
    tuning = [f"-Dmapreduce.local.map.tasks.maximum={maps}", "-m", maps, "-direct", "-bandwidth", 100_000]
    tuning += ["-numListstatusThreads", 4, "-copybuffersize", 1 << 17]
    start = time.perf_counter()
    with HadoopDistCp(Path(tempfile.mkdtemp(dir=folder)), cluster.environment(), full_speed=True) as distcp:
        if distcp.run(*tuning, source, target).exit_code != 0:
            sys.exit(f"bench: DistCp failed:\n{distcp.log.read_text()[-3000:]}")
        return Cost(time.perf_counter() - start, cpu_seconds=0, output="")


def _checksums(cluster: HdfsCluster, url: str) -> dict[str, object]:
    names = [name for name, status in cluster.walk(url) if status["type"] == "FILE"]
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda name: cluster.call("GET", f"{url}/{name}", "GETFILECHECKSUM"), names)
        return dict(zip(names, found, strict=True))
