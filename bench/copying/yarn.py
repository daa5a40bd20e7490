"""A small job from end to end, beside DistCp on YARN, and the two changes that make such jobs start sooner."""

import functools
import sys
from collections.abc import Callable, Sequence

from bench.copying.frame import Cost, make_tree, run, scratch, take_turns
from bench.measure import Options, say
from bench.report import Target, at_least, print_table
from driver import binary, hadoop
from driver.hdfs import HdfsCluster
from driver.ports import on_loopback_alone
from driver.yarn import YarnCluster

JOB_FILES = 100
JOB_FILE_BYTES = 100_000
FILES_PER_LISTED_FOLDER = 5

IN_PROCESS = "Fulmar in process"
IN_MASTER = "Fulmar on YARN"
IN_WORKERS = "Fulmar on YARN, small jobs in workers too"
DISTCP_TUNINGS = {
    "DistCp on YARN, two maps": ("-m", "2"),
    "DistCp on YARN, inside its master": ("-Dmapreduce.job.ubertask.enable=true", "-m", "1"),
}


def run_small_job(options: Options) -> list[Target]:
    # MapReduce's master and shuffle service listen on all addresses, and have no setting for that.
    hadoop.class_path()
    return on_loopback_alone(functools.partial(_measure, options))


def _measure(options: Options) -> list[Target]:
    with scratch() as folder:
        (folder / "hdfs").mkdir()
        (folder / "yarn").mkdir()
        with (
            HdfsCluster(folder / "hdfs", full_speed=True) as hdfs,
            YarnCluster(folder / "yarn", hdfs, runs_mapreduce=True) as yarn,
        ):
            job, tree = hdfs.fresh_url(), hdfs.fresh_url()
            binary.run("copy", make_tree(folder / "job", JOB_FILES, JOB_FILE_BYTES), job, env=yarn.environment)
            say(f"writing {options.listed_files:,} files to be listed")
            listed = make_tree(folder / "tree", options.listed_files, 0, FILES_PER_LISTED_FOLDER)
            binary.run("distcp", f"file://{listed}", tree, env=yarn.environment, timeout_seconds=None)
            seconds = _time_job(hdfs, yarn, job, options.copy_runs)
            on_submitter, in_coordinator = _time_submission(hdfs, yarn, tree, options.copy_runs)

    rows = [[name, f"{each:.2f}"] for name, each in seconds.items()]
    print_table([[f"{JOB_FILES} files, HDFS to HDFS", "Seconds"], *rows])
    changes = {
        f"listing in the coordinator: submission of {options.listed_files:,} files": (on_submitter, in_coordinator),
        f"small jobs in the master: {JOB_FILES} files": (seconds[IN_WORKERS], seconds[IN_MASTER]),
    }
    rows = [[name, f"{off:.2f}", f"{on:.2f}", f"{1 - on / off:.0%}"] for name, (off, on) in changes.items()]
    print_table([["Change", "Off, s", "On, s", "Time saved"], *rows])
    distcp = min(seconds[name] for name in DISTCP_TUNINGS)
    return [
        at_least(f"{JOB_FILES}-file job in process", distcp / seconds[IN_PROCESS], "times DistCp on YARN", 20),
        at_least(f"{JOB_FILES}-file job on YARN", distcp / seconds[IN_MASTER], "times DistCp on YARN", 2),
    ]


def _time_job(hdfs: HdfsCluster, yarn: YarnCluster, source: str, runs: int) -> dict[str, float]:
    expected = hdfs.read_tree(source)

    def tool(name: str, command: Sequence[str]) -> Callable[[int], Cost]:
        def copy(_: int) -> Cost:
            say(f"copying {JOB_FILES} files: {name}")
            target = hdfs.fresh_url()
            cost = run([*command, source, target], env=yarn.environment)
            yarn.await_idle()
            if hdfs.read_tree(target) != expected:
                sys.exit(f"bench: the copy by {name} differs from its source")
            return cost

        return copy

    on_yarn = binary.command("distcp", "--engine", "yarn")
    commands = {
        IN_PROCESS: binary.command("distcp"),
        IN_MASTER: on_yarn,
        IN_WORKERS: [*on_yarn, "-Dfulmar.yarn.small-job.files=0", "-Dfulmar.yarn.workers=2"],
        **{name: yarn.distcp_command(*flags) for name, flags in DISTCP_TUNINGS.items()},
    }
    tools = {name: tool(name, command) for name, command in commands.items()}
    # A cluster in use has warm servers, and the program on its nodes.
    for name in (IN_WORKERS, *DISTCP_TUNINGS):
        tools[name](0)
    return {name: cost.seconds for name, cost in take_turns(tools, runs).items()}


def _time_submission(hdfs: HdfsCluster, yarn: YarnCluster, source: str, runs: int) -> tuple[float, float]:
    def submit(lists_first: bool) -> Cost:
        target = hdfs.fresh_url()
        listing = [binary.command("copy", "--dry-run", source, target)] if lists_first else []
        cost = run(
            *listing, binary.command("distcp", "--engine", "yarn", "-async", source, target), env=yarn.environment
        )
        yarn.kill(cost.output.split()[-1])
        yarn.await_idle()
        return cost

    say("submitting, with and without a listing first")
    costs = take_turns({"off": lambda _: submit(lists_first=True), "on": lambda _: submit(lists_first=False)}, runs)
    return costs["off"].seconds, costs["on"].seconds
