"""A large table into an empty replica, beside `fulmar copy` of its files."""

from functools import partial

from bench.copying.frame import Cost, fulmar_copy, scratch, take_turns
from bench.measure import Options
from bench.replication.frame import LARGE_TABLE, catch_up, large_source, verify
from bench.report import Target, at_least, print_table
from driver.server import Server

COPY = "fulmar copy"


def run(options: Options) -> list[Target]:
    with large_source(options) as source:
        tools = {
            COPY: partial(_copy, source),
            "store to store": partial(_replicate, source, []),
            "through the servers": partial(_replicate, source, ["--relay"]),
        }
        seconds = {name: cost.seconds for name, cost in take_turns(tools, options.copy_runs).items()}
    title = f"{options.backfill_gigabytes:g} GB"
    print_table(
        [
            [title, "s", "Share of its rate"],
            *([name, f"{each:.1f}", f"{seconds[COPY] / each:.2f}"] for name, each in seconds.items()),
        ]
    )
    return [
        at_least(f"replicating {title}, {name}", seconds[COPY] / seconds[name], f"of {COPY}'s rate", 0.8)
        for name in seconds
        if name != COPY
    ]


def _warm(source: Server) -> None:
    """Otherwise the tool that goes first may be the only one to read the source from the disk."""
    for tablet in (source.data / "tablets").iterdir():
        tablet.read_bytes()


def _copy(source: Server, _round: int) -> Cost:
    _warm(source)
    with scratch() as folder:
        return fulmar_copy(source.data / "tablets", folder / "tablets")


def _replicate(source: Server, flags: list[str], round_number: int) -> Cost:
    _warm(source)
    with scratch() as folder, Server(folder / "target") as target:
        seconds = catch_up(folder, source, target, "--tables", LARGE_TABLE, *flags)
        if round_number == 0:
            verify(source, target, "--tables", LARGE_TABLE)
        return Cost(seconds, 0, "")
