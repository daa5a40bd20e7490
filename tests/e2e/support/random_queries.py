"""Random queries over random tables. Each has one right answer, but for the freedoms that `Query` records."""

import re
from dataclasses import dataclass, field

from driver.reference import FLOAT_TOLERANCE, literal

NUMBERS = ("integer", "decimal", "real")
TIMES = ("date", "timestamp")
COMPARISONS = ["=", "=", "<>", "<", "<=", ">", ">="]
DATE_PARTS = ["year", "year", "month", "day", "hour", "minute", "second", "dayofweek"]
TRUNCATIONS = ["year", "month", "week", "day", "hour", "minute", "second"]
BUCKET_WIDTHS = ["5 minutes", "7 hours", "3 days"]
CAST_TARGETS = {
    "integer": ["TINYINT", "SMALLINT", "INTEGER", "BIGINT", "BIGINT", "UINTEGER", "UBIGINT", "HUGEINT"],
    "decimal": ["DECIMAL(9, 2)", "DECIMAL(18, 3)", "DECIMAL(18, 0)", "DECIMAL(38, 4)"],
    "real": ["DOUBLE", "DOUBLE", "FLOAT"],
}
# These enclose an expression that may fail on a row for which an engine need not evaluate it.
OPEN, CLOSE = "\N{LEFT DOUBLE PARENTHESIS}", "\N{RIGHT DOUBLE PARENTHESIS}"


@dataclass(frozen=True)
class Expression:
    sql: str
    family: str
    constants: tuple[str, ...] = ()


@dataclass(frozen=True)
class Output:
    sql: str
    family: str
    # Whether it stands for several equal values, of which any may be shown: 0.0 and -0.0, or 1 month and 30 days.
    is_representative: bool = False
    # For a sum or mean: SQL for the largest rounding error allowed, which is NULL if none is.
    error_bound: str | None = None


@dataclass
class Query:
    shape: str
    outputs: list[Output]
    # From FROM on. It calls the outputs o0, o1 and so on.
    body: str
    is_ordered: bool = False
    # Statements that evaluate each enclosed expression on all rows.
    probes: list[str] = field(default_factory=list)

    def sql(self, with_error_bounds=False, failures_as_null=False):
        """Gives every value as text, so that nothing is lost on the way to Python."""
        inner = [f"{output.sql} AS o{i}" for i, output in enumerate(self.outputs)]
        outer = [
            f"normalized_interval(o{i})" if output.is_representative and output.family == "interval" else f"o{i}"
            for i, output in enumerate(self.outputs)
        ]
        if with_error_bounds:
            inner += [f"{output.error_bound or 'NULL'} AS e{i}" for i, output in enumerate(self.outputs)]
            outer += [f"e{i}" for i in range(len(self.outputs))]
        sql = f"SELECT {', '.join(f'{name}::VARCHAR' for name in outer)} FROM (SELECT {', '.join(inner)} {self.body})"
        return _unmarked(sql, "TRY(" if failures_as_null else "(")


def _unmarked(sql, opening="("):
    return sql.replace(OPEN, opening).replace(CLOSE, ")")


class Expressions:
    """Draws expressions over one table's columns."""

    def __init__(self, random, table, probes):
        self._random = random
        self._table = table
        self._probes = probes

    def column(self, *families):
        """A column of one of the families, or of any. `id` stands in when there is none."""
        choices = [column for column in self._table.columns if not families or column.kind.family in families]
        if not choices or ((not families or "integer" in families) and self._random.random() < 0.08):
            rows = self._table.rows
            return Expression(f"{self._table.name}.id", "integer", (str(self._random.randint(0, rows)), str(rows - 1)))
        column = self._random.choice(choices)
        constants = [column.cast(text) for text in column.constants]
        if column.kind.family in NUMBERS:
            # A bare literal has a type of its own, so the comparison may cast the column.
            constants += [f"({text})" for text in column.constants[::3] if re.fullmatch(r"-?\d{1,18}(\.\d+)?", text)]
            constants += self._random.sample(["0", "0.5", "(-1)", "300", "70000", "5000000000", "1e3"], 2)
        return Expression(column.name, column.kind.family, tuple(constants))

    def value(self, computed_share, *families):
        base = self.column(*families)
        return self._computed(base) if self._random.random() < computed_share else base

    def optional(self, expression):
        """Marks an expression that an engine may evaluate on more or fewer rows than DuckDB does."""
        if re.fullmatch(r"[\w.]+", expression.sql):
            return expression.sql
        self._probes.append(f"SELECT max(hash({_unmarked(expression.sql)})) FROM {self._table.name}")
        return OPEN + expression.sql + CLOSE

    def _computed(self, base):
        random = self._random
        if random.random() < 0.15:
            other = random.choice([*base.constants[:4], "NULL"])
            forms = [
                f"coalesce({base.sql}, {other})",
                f"CASE WHEN {self.predicate(0)} THEN {base.sql} ELSE {other} END",
            ]
            return Expression(random.choice(forms), base.family, base.constants)
        if random.random() < 0.05:
            return Expression(f"{self.predicate(1)}::INTEGER", "integer", ("0", "1"))
        if base.family in NUMBERS:
            result = self._arithmetic(base)
            return self._arithmetic(result) if random.random() < 0.25 else result
        if base.family in TIMES:
            return self._date_function(base)
        if base.family == "text":
            if random.random() < 0.4:
                return Expression(f"{random.choice(['length', 'strlen'])}({base.sql})", "integer", ("0", "2", "32"))
            form = random.choice(["upper({})", "left({}, 2)", "substring({}, 2, 33)", "({} || 'x')"])
            return Expression(form.format(base.sql), "text", tuple(map(form.format, base.constants)))
        if base.family == "boolean":
            return Expression(f"{base.sql}::INTEGER", "integer", ("0", "1"))
        return Expression(random.choice([f"({base.sql} IS NULL)", self.predicate(0)]), "boolean", ("true", "false"))

    def _arithmetic(self, base):
        random = self._random
        constants = (*base.constants, "0", "1", "100")
        match random.choice(["constant", "constant", "column", "column", "column", "cast", "cast", "unary", "case"]):
            case "constant":
                operator = random.choice(["+", "-", "*", "*", "%", "//", "/"])
                constant = random.choice(["1", "2", "7", "100", "(-1)", "0.5", "1.25", "1000000", "4000000000"])
                family = "real" if operator == "/" or (operator == "//" and "." in constant) else base.family
                operands = (constant, base.sql) if operator in "+-*" and random.random() < 0.3 else (base.sql, constant)
                return Expression(f"({operands[0]} {operator} {operands[1]})", family, constants)
            case "column":
                other = self.value(0.3, *NUMBERS)
                family = max(base.family, other.family, key=NUMBERS.index)
                return Expression(f"({base.sql} {random.choice('+-*')} {other.sql})", family, constants)
            case "cast":
                family = random.choice(NUMBERS)
                function = random.choice(["CAST", "CAST", "TRY_CAST"])
                return Expression(f"{function}({base.sql} AS {random.choice(CAST_TARGETS[family])})", family, constants)
            case "unary":
                return Expression(random.choice(["(-{})", "abs({})"]).format(base.sql), base.family, constants)
            case _:
                inner = self._arithmetic(base)
                otherwise = random.choice(["", " ELSE 0"])
                return Expression(
                    f"CASE WHEN {self.predicate(0)} THEN {inner.sql}{otherwise} END", inner.family, constants
                )

    def _date_function(self, base):
        form, family = self._random.choice(
            [
                *((f"{part}({{}})", "integer") for part in DATE_PARTS),
                *((f"date_trunc('{part}', {{}})", "timestamp") for part in TRUNCATIONS),
                *((f"time_bucket(INTERVAL '{width}', {{}}::TIMESTAMP)", "timestamp") for width in BUCKET_WIDTHS),
                *[("{}::DATE", "date")] * 3,
                ("{}::TIMESTAMP", "timestamp"),
                ("({} + INTERVAL 1 MONTH)", "timestamp"),
                ("({}::DATE + 30)", "date"),
                ("({}::DATE - DATE '2024-01-01')", "integer"),
            ]
        )
        return Expression(form.format(base.sql), family, tuple(f"TRY({form.format(text)})" for text in base.constants))

    def predicate(self, depth=2):
        random = self._random
        if depth > 0 and random.random() < 0.45:
            form = random.choice(["({} AND {})", "({} AND {})", "({} AND {})", "({} OR {})", "(NOT ({} OR {}))"])
            return form.format(self.predicate(depth - 1), self.predicate(depth - 1))
        column = self.column()
        value = self._computed(column) if random.random() < 0.2 else column
        operand = self.optional(value)
        negation = random.choice(["", "", "NOT "])
        constants = random.choices(value.constants, k=random.choice([2, 3, 8, 40]))
        match random.choice(
            ["compare"] * 5 + ["between", "between", "in", "in", "null", "distinct", "columns", "like"]
        ):
            case "between" if value.family != "nested":
                low, high = (f"{function}({constants[0]}, {constants[1]})" for function in ("least", "greatest"))
                return f"({operand} {negation}BETWEEN {low} AND {high})"
            case "in":
                return f"({operand} {negation}IN ({', '.join(constants + ['NULL'] * (random.random() < 0.1))}))"
            case "null":
                return f"({column.sql} IS {negation}NULL)"
            case "distinct":
                return f"({column.sql} IS {negation}DISTINCT FROM {random.choice(column.constants)})"
            case "columns" if value.family in (*NUMBERS, *TIMES, "text"):
                other = self.column(*next(group for group in (NUMBERS, TIMES, ["text"]) if value.family in group))
                return f"({operand} {random.choice(COMPARISONS)} {other.sql})"
            case "like" if texts := [column for column in self._table.columns if column.kind.family == "text"]:
                return self._text_match(random.choice(texts), negation)
            case _:
                return f"({negation}{operand} {random.choice(COMPARISONS)} {constants[0]})"

    def _text_match(self, column, negation):
        random = self._random
        text = random.choice(column.constants)[:60]
        start, end = sorted(random.randint(0, len(text)) for _ in range(2))
        head, middle, tail = text[:end], text[start:end], text[start:]
        patterns = [
            f"{head}%",
            f"{head}%",
            f"%{tail}",
            f"%{middle}%",
            f"{text[:start]}%{text[end:]}",
            f"{head}_%",
            text,
        ]
        patterns += [f"{text[:1]}%{middle}%{text[-1:]}", f"%{head}%{tail}%", f"{head}%{tail}"]
        if random.random() < 0.15:
            function = random.choice(["starts_with", "ends_with", "contains"])
            return f"({negation}{function}({column.name}, {literal(random.choice([head, middle, tail]))}))"
        operator = random.choice(["LIKE", "LIKE", "LIKE", "ILIKE"])
        return f"({column.name} {negation}{operator} {literal(random.choice(patterns))})"

    def aggregate(self):
        random = self._random
        only = f" FILTER (WHERE {self.predicate(1)})" if random.random() < 0.25 else ""
        match function := random.choice(["count(*)", "count", "sum", "sum", "sum", "avg", "min", "max"]):
            case "count(*)":
                return Output(f"count(*){only}", "integer")
            case "count":
                return Output(f"count({self.optional(self.value(0.1))}){only}", "integer")
            case "min" | "max":
                value = self.value(0.25)
                return Output(f"{function}({self.optional(value)}){only}", value.family, is_representative=True)
            case _:
                value = self.value(0.4, *NUMBERS)
                return Output(
                    f"{function}({value.sql}){only}",
                    value.family,
                    error_bound=_error_bound(function, f"TRY({value.sql})", only),
                )


def _error_bound(function, terms, only):
    """How far a sum or mean may be from DuckDB's. Near the top of the range, where order decides whether a sum of
    floats overflows, the bound itself overflows to infinity."""
    sizes = f"sum(abs(list_filter([({terms})::DOUBLE], lambda x: isfinite(x))[1])){only}"
    of_floats = f"coalesce({sizes}, 0) * 2 * {FLOAT_TOLERANCE}"
    of_exact_numbers = "NULL"
    summed_as_floats = "('FLOAT', 'DOUBLE', 'UHUGEINT')"
    if function == "avg":
        of_floats += f" / count({terms}){only}"
        # The last digit of DuckDB's own mean depends on its plan.
        of_exact_numbers = f"abs(avg({terms}){only}) * 1e-15"
    return f"CASE WHEN typeof(any_value({terms})) IN {summed_as_floats} THEN {of_floats} ELSE {of_exact_numbers} END"


class Queries:
    """Draws queries over a table and its small partner."""

    def __init__(self, random, table, partner):
        self._random = random
        self._table = table
        self._partner = partner

    def draw(self):
        probes = []
        self._main = Expressions(self._random, self._table, probes)
        self._small = Expressions(self._random, self._partner, probes)
        shapes = {self._rows: 2, self._totals: 4, self._groups: 5, self._top: 3, self._join: 2}
        query = self._random.choices(list(shapes), list(shapes.values()))[0]()
        query.probes = probes
        return query

    def _where(self, share=0.7):
        return f" WHERE {self._main.predicate()}" if self._random.random() < share else ""

    def _several(self, draw, most):
        return [draw() for _ in range(self._random.randint(1, most))]

    def _order(self, keys):
        directions = ["", "", " DESC", " DESC", " NULLS FIRST", " DESC NULLS FIRST"]
        limit = self._random.choice([1, 3, 10, 10, 100, 3000])
        offset = self._random.choice(["", "", "", " OFFSET 2", " OFFSET 2050"])
        return f" ORDER BY {', '.join(key + self._random.choice(directions) for key in keys)} LIMIT {limit}{offset}"

    def _rows(self):
        outputs = [Output(value.sql, value.family) for value in self._several(self._main.column, 3)]
        return Query("rows", [Output("id", "integer"), *outputs], f"FROM {self._table.name}{self._where(1)}")

    def _totals(self):
        return Query("totals", self._several(self._main.aggregate, 4), f"FROM {self._table.name}{self._where()}")

    def _groups(self):
        keys = self._several(lambda: self._main.value(0.3), self._random.choice([1, 1, 3]))
        outputs = [Output(key.sql, key.family, is_representative=True) for key in keys]
        names = [f"o{i}" for i in range(len(keys))]
        body = f"FROM {self._table.name}{self._where(0.5)} GROUP BY {', '.join(names)}"
        if self._random.random() < 0.1:
            body += f" HAVING count(*) > {self._random.choice([1, 5, 100])}"
        if is_ordered := self._random.random() < 0.25:
            body += self._order(self._random.choice([names, ["count(*)", *names]]))
        aggregates = self._several(self._main.aggregate, 4) if self._random.random() < 0.95 else []
        return Query("groups", outputs + aggregates, body, is_ordered)

    def _top(self):
        keys = self._several(lambda: self._main.value(0.15), 2)
        source = f"FROM {self._table.name}{self._where(0.5)}"
        if self._random.random() < 0.3:
            # With nothing to break ties, only the keys themselves are certain.
            outputs = [Output(self._main.optional(key), key.family, is_representative=True) for key in keys]
            return Query("top", outputs, source + self._order([f"o{i}" for i in range(len(keys))]), is_ordered=True)
        outputs = [Output(value.sql, value.family) for value in self._several(self._main.column, 3)]
        order = self._order([*map(self._main.optional, keys), "id"])
        return Query("top", [Output("id", "integer"), *outputs], source + order, is_ordered=True)

    def _join(self):
        random, table, partner = self._random, self._table.name, self._partner.name
        pairs = random.sample(
            list(zip(self._table.columns, self._partner.columns, strict=True)), random.choice([1, 1, 2])
        )
        operator = random.choice(["=", "=", "=", "=", "IS NOT DISTINCT FROM", "<"])
        condition = " AND ".join(f"({left.name} {operator} {right.name})" for left, right in pairs)
        if random.random() < 0.15:
            condition = f"{table}.id = {partner}.id * 37"
        # The limit keeps a join on a nearly constant column small.
        small = f"(FROM {partner} WHERE id < {400_000 // (self._table.rows + 1) + 1}"
        small += f" AND {self._small.predicate(0)})" if random.random() < 0.4 else ")"
        kind = random.choice(["INNER", "INNER", "INNER", "LEFT", "RIGHT", "SEMI", "ANTI"])
        value = self._main.column()
        outputs = [
            Output("count(*)", "integer"),
            Output(f"sum({table}.id)", "integer"),
            Output(f"max({value.sql})", value.family, is_representative=True),
        ]
        if kind not in ("SEMI", "ANTI"):
            outputs.append(Output(f"sum({partner}.id)", "integer"))
        return Query("join", outputs, f"FROM {table} {kind} JOIN {small} {partner} ON {condition}{self._where(0.3)}")
