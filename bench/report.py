"""Prints figures and targets as Markdown tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    work: str
    measured: str
    goal: str
    is_met: bool


def at_least(work: str, ratio: float, of_what: str, goal: float) -> Target:
    return Target(work, f"{ratio:.2f} {of_what}", f"at least {goal:.2g}", ratio >= goal)


def at_most(work: str, ratio: float, of_what: str, goal: float) -> Target:
    return Target(work, f"{ratio:.2f} {of_what}", f"at most {goal:.2g}", ratio <= goal)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """The first row is the heading. Columns after the first hold figures, and are set to the right."""
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    rule = ["-" * first, *("-" * (width - 1) + ":" for width in others)]
    print()
    for label, *cells in (rows[0], rule, *rows[1:]):
        print("|", " | ".join([label.ljust(first), *map(str.rjust, cells, others)]), "|", flush=True)


def print_figures(title: str, rows: Mapping[str, Mapping[str, float]]) -> None:
    """`rows` holds each engine's figure under each label. Less is better, so a ratio above 1 is in our favour."""
    ours, *peers = next(iter(rows.values()))
    lines = [[title, ours, *peers, *(f"{peer} / {ours}" for peer in peers)]]
    for label, figures in rows.items():
        ratios = (f"{figures[peer] / figures[ours]:.2f}" for peer in peers)
        lines.append([label, *(f"{figure:,.1f}" for figure in figures.values()), *ratios])
    print_table(lines)


def print_targets(targets: Sequence[Target]) -> None:
    rows = [[target.work, target.measured, target.goal, "met" if target.is_met else "missed"] for target in targets]
    print_table([["Work", "Measured", "Target", "Outcome"], *rows])
