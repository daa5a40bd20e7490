"""Decides whether an answer to a random query agrees with plain DuckDB's."""

import math
from functools import cached_property

import duckdb

# What bad values raise. They stand for Postgres's class 22.
DATA_ERRORS = (duckdb.ConversionException, duckdb.OutOfRangeException, duckdb.InvalidInputException)


class Expectation:
    def __init__(self, reference, query):
        self._reference = reference
        self._query = query
        self.fails = self._try(query.sql()) is None

    def disagreement(self, rows):
        """Says what is wrong with `rows`, if anything. None in their place means a data error."""
        if rows is None:
            excused = self.fails or any(self._try(probe) is None for probe in self._query.probes)
            return None if excused else "an error, where DuckDB has an answer"
        if self._rows is None:
            return "an answer, where DuckDB has an error"
        if len(rows) != len(self._rows):
            return f"{len(rows)} rows, where DuckDB has {len(self._rows)}"
        for ours, theirs in zip(self._canonical(rows), self._rows, strict=True):
            if ours != theirs[: len(ours)] and not all(self._is_close(ours, theirs, i) for i in range(len(ours))):
                return f"the row {ours}, where DuckDB has {theirs[: len(ours)]}"
        return None

    @cached_property
    def _rows(self):
        """The right rows, each followed by its error bounds. Where we may skip a failing row, so does this."""
        rows = self._try(self._query.sql(with_error_bounds=True, failures_as_null=self.fails))
        return None if rows is None else self._canonical(rows)

    def _try(self, sql):
        try:
            return self._reference.execute(sql).fetchall()
        except DATA_ERRORS:
            return None

    def _canonical(self, rows):
        outputs = self._query.outputs
        loose = [i for i, output in enumerate(outputs) if output.is_representative]
        rows = [list(row) for row in rows]
        for row in rows:
            for i in loose:
                row[i] = {"-0.0": "0.0", "-nan": "nan"}.get(row[i], row[i])
        if not self._query.is_ordered:
            exact = [i for i, output in enumerate(outputs) if output.error_bound is None]
            rows.sort(key=lambda row: [(row[i] is None, row[i] or "") for i in exact])
        return rows

    def _is_close(self, ours, theirs, column):
        if ours[column] == theirs[column]:
            return True
        texts = ours[column], theirs[column], theirs[len(ours) + column]
        if None in texts:
            return False
        left, right, bound = map(float, texts)
        return math.isinf(bound) or (math.isnan(left) and math.isnan(right)) or abs(left - right) <= bound
