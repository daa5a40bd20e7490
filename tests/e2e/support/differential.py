"""Decides whether an answer to a random query agrees with plain DuckDB's."""

import math
from operator import itemgetter

import duckdb

# What bad values raise. They stand for PostgreSQL's class 22.
DATA_ERRORS = (duckdb.ConversionException, duckdb.OutOfRangeException, duckdb.InvalidInputException)
SAME_VALUES = {"-0.0": "0.0", "-nan": "nan"}


class Expectation:
    def __init__(self, reference, query):
        self._reference = reference
        self._query = query
        rows = self._try(query.sql(with_error_bounds=True))
        self._fails = rows is None
        if self._fails:
            # If the failing rows can be skipped, their values don't matter, and NULL does as well as any.
            rows = self._try(query.sql(with_error_bounds=True, failures_as_null=True))
        self._rows = rows and self._canonical(rows)

    def disagreement(self, rows):
        """Says what is wrong with `rows`, if anything. None in their place means a data error."""
        if rows is None:
            excused = self._fails or any(self._try(sql) is None for sql in [self._query.sql(), *self._query.probes])
            return None if excused else "an error, where DuckDB has an answer"
        if self._rows is None:
            return "an answer, where DuckDB has an error"
        if len(rows) != len(self._rows):
            return f"{len(rows)} rows, where DuckDB has {len(self._rows)}"
        width = len(self._query.outputs)
        for ours, theirs in zip(self._canonical(rows), self._rows, strict=True):
            if ours != theirs[:width] and not all(map(_is_close, ours, theirs[:width], theirs[width:])):
                return f"the row {ours}, where DuckDB has {theirs[:width]}"
        return None

    def _try(self, sql):
        try:
            return self._reference.execute(sql).fetchall()
        except DATA_ERRORS:
            return None

    def _canonical(self, rows):
        outputs = list(enumerate(self._query.outputs))
        rows = [list(row) for row in rows]
        for i in (i for i, output in outputs if output.is_representative):
            for row in rows:
                row[i] = SAME_VALUES.get(row[i], row[i])
        if len(rows) > 1 and not self._query.is_ordered:
            exact_values = itemgetter(*(i for i, output in outputs if output.error_bound is None))
            rows.sort(key=lambda row: repr(exact_values(row)))
        return rows


def _is_close(ours, theirs, error_bound):
    if ours == theirs or None in (ours, theirs, error_bound):
        return ours == theirs
    left, right, bound = float(ours), float(theirs), float(error_bound)
    return math.isinf(bound) or (math.isnan(left) and math.isnan(right)) or abs(left - right) <= bound
