"""Stock DuckDB as the reference for right answers."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import islice
from typing import Any

import duckdb

type Row = Sequence[Any]

# Sums of floats depend on the order of their terms. Everything else must be exactly equal.
FLOAT_TOLERANCE = 1e-9


def connect_duckdb(path: str = ":memory:") -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(path, config={"autoinstall_known_extensions": False})
    connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return connection


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def _same_value(value: Any, right: Any) -> bool:
    if isinstance(right, float) and isinstance(value, Decimal):
        # ClickHouse cuts a quotient of decimals to their scale, where DuckDB gives a float.
        return abs(float(value) - right) < 10.0 ** int(value.as_tuple().exponent)
    if isinstance(value, float) and isinstance(right, float):
        return math.isclose(value, right, rel_tol=FLOAT_TOLERANCE) or (math.isnan(value) and math.isnan(right))
    return bool(value == right)


def same_row(row: Row, right: Row) -> bool:
    return len(row) == len(right) and all(map(_same_value, row, right))


class Answer:
    """What DuckDB answers to a query, together with the other answers that ties in its ORDER BY allow."""

    def __init__(self, reference: duckdb.DuckDBPyConnection, query: str) -> None:
        self._reference = reference
        self._query = query
        self.rows = reference.execute(query).fetchall()

    def check(self, rows: Sequence[Row]) -> None:
        """Raises AssertionError unless `rows` is a right answer."""
        assert len(rows) == len(self.rows), f"{len(rows)} rows, where DuckDB has {len(self.rows)}"
        if all(map(same_row, rows, self.rows)):
            return
        remaining = enumerate(rows)
        for tied in self._groups_of_ties():
            # In about the same order, each row's match is among the first that are left.
            tied.sort(key=repr)
            for position, row in sorted(islice(remaining, len(tied)), key=lambda numbered: repr(numbered[1])):
                match = next((candidate for candidate in tied if same_row(row, candidate)), None)
                assert match is not None, f"row {position + 1} is {row}, where DuckDB has {self.rows[position]}"
                tied.remove(match)

    def _groups_of_ties(self) -> Iterator[list[Row]]:
        """The rows without the LIMIT, in order, in groups whose rows may change places."""
        unlimited = re.sub(r"\s+LIMIT\s+\d+$", "", self._query, flags=re.IGNORECASE)
        *before, order = re.split(r"\bORDER\s+BY\b", unlimited, flags=re.IGNORECASE)
        if not before or order.count("(") != order.count(")"):
            yield list(self._reference.execute(unlimited).fetchall())
            return

        def break_ties(direction: str) -> list[Any]:
            keys = "".join(f", {column + 1} {direction}" for column in range(len(self.rows[0])))
            return self._reference.execute(unlimited + keys).fetchall()

        # Breaking ties both ways reverses each group, so a group ends where the two have given the same rows.
        group: list[Row] = []
        balance: Counter[tuple[str, ...]] = Counter()
        for forward, backward in zip(break_ties("ASC NULLS FIRST"), break_ties("DESC NULLS LAST"), strict=True):
            group.append(forward)
            balance[_rounded(forward)] += 1
            balance[_rounded(backward)] -= 1
            if not any(balance.values()):
                yield group
                group, balance = [], Counter()
        assert not group, "DuckDB's own answer changes from run to run"


def _rounded(row: Row) -> tuple[str, ...]:
    return tuple(f"{value:.9g}" if isinstance(value, float) else repr(value) for value in row)
