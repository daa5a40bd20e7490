"""Seeded rows of lists, structs and maps, and queries over them. Each query gives integers and text, exactly."""

COLUMNS = """
    id BIGINT, number INTEGER, real DOUBLE, word VARCHAR, note VARCHAR, folded VARCHAR COLLATE NOCASE, span INTERVAL,
    numbers INTEGER[], reals DOUBLE[], words VARCHAR[], foldeds VARCHAR[], days DATE[], huges HUGEINT[],
    pair SMALLINT[2], grid INTEGER[][], labels MAP(VARCHAR, VARCHAR), items STRUCT(size INTEGER, name VARCHAR)[],
    info STRUCT(size INTEGER, name VARCHAR, ids BIGINT[], deep STRUCT(real FLOAT, day DATE))
"""
INDEXED = "number real word note folded span numbers reals words foldeds days huges pair grid labels items info"

MACROS = """
    CREATE TEMP MACRO pick(seed, n) AS (hash(seed) % n)::INTEGER;
    CREATE TEMP MACRO or_null(seed, x) AS CASE WHEN pick(seed || '?', 11) > 0 THEN x END;
    CREATE TEMP MACRO a_number(seed) AS or_null(seed, pick(seed, 1 + pick(seed || '<', 400)) - 3);
    CREATE TEMP MACRO a_real(seed) AS
        or_null(seed, ['0', '-0.0', 'NaN', '-NaN', 'inf', '-inf', '1.5', '2'][1 + pick(seed, 8)]::DOUBLE);
    CREATE TEMP MACRO a_word(seed) AS
        or_null(seed, ['a', 'A', '', 'é', 'ab', 'it''s', repeat('long', 12)][1 + pick(seed, 7)]);
    CREATE TEMP MACRO a_day(seed) AS DATE '2024-01-01' + a_number(seed);
    CREATE TEMP MACRO seeds(seed) AS
        or_null(seed, [seed || ' ' || j FOR j IN range(if(pick(seed, 300) = 0, 40, pick(seed, 4)))]);
"""

REALS = ["0.0::DOUBLE", "'-0.0'::DOUBLE", "'NaN'::DOUBLE", "'-inf'::DOUBLE", "1.5::DOUBLE", "2", "7"]
WORDS = ["'a'", "'A'", "''", "'é'", "'it''s'", f"'{'long' * 12}'", "'absent'"]


def rows(seed, begin, end):
    """A query, for a connection that has run MACROS."""
    return f"""
        SELECT id, a_number(s), a_real(s), a_word(s), or_null(s, 'note ' || pick(s, 5000)), a_word(s || 'f'),
            to_days(a_number(s)), [a_number(x) FOR x IN seeds(s || 'n')], [a_real(x) FOR x IN seeds(s || 'r')],
            [a_word(x) FOR x IN seeds(s || 'w')], [a_word(x) FOR x IN seeds(s || 'c')],
            [a_day(x) FOR x IN seeds(s || 'd')], [a_number(x) FOR x IN seeds(s || 'h')],
            or_null(s || 'p', [a_number(s || '1'), a_number(s || '2')]),
            or_null(s || 'g', [[a_number(s || '3'), 5], NULL, [], [a_number(s || '4')]][:pick(s, 5)]),
            or_null(s || 'm', MAP {{'k' || pick(s, 3): a_word(s || '5'), 'job': a_word(s || '6')}}),
            [or_null(x || 's', {{size: a_number(x), name: a_word(x)}}) FOR x IN seeds(s || 'i')],
            or_null(s || 'o', {{size: a_number(s || '7'), name: a_word(s || '8'),
                ids: [a_number(x) FOR x IN seeds(s || 'l')],
                deep: or_null(s || 'e', {{real: a_real(s), day: a_day(s)}})}})
        FROM (SELECT id, '{seed} ' || id AS s FROM range({begin}, {end}) t(id))
    """


class Queries:
    """Each has `{table}` in place of the table's name."""

    def __init__(self, random):
        self.random = random

    def number(self):
        return str(self.random.choice([self.random.randrange(-3, 6), self.random.randrange(420)]))

    def real(self):
        return self.random.choice(REALS)

    def word(self):
        return self.random.choice(WORDS)

    def day(self):
        return f"DATE '2024-01-0{self.random.randrange(1, 9)}'"

    def scalar_test(self):
        column, value = self.random.choice([
            ("number", self.number), ("real", self.real), ("word", self.word), ("folded", self.word),
            ("note", lambda: f"'note {self.number()}'"), ("span", lambda: f"to_days({self.number()})"),
            ("info.size", self.number), ("info.name", self.word), ("(info.name COLLATE NOCASE)", self.word),
            ("info.deep.real", self.real), ("info.deep.day", self.day), ("labels['job']", self.word),
            ("labels['k1']", self.word), ("len(numbers)", self.number), ("numbers[1]", self.number),
            ("numbers[-2]", self.number), ("reals[2]", self.real), ("list_sum(numbers)", self.number),
            ("list_min(info.ids)", self.number), ("list_max(days)", self.day), ("items[1].size", self.number),
        ])  # fmt: skip
        return self.random.choice([
            f"{column} = {value()}", f"{column} = {value()}", f"{column} IN ({value()}, {value()}, {value()})",
            f"{column} <> {value()}", f"{column} < {value()}", f"{column} IS NULL", f"{column} IN ({value()}, NULL)",
            f"{column} IS DISTINCT FROM {value()}",
        ])  # fmt: skip

    def list_test(self):
        column, value = self.random.choice([
            ("numbers", self.number), ("numbers", lambda: f"{self.number()}::BIGINT"), ("reals", self.real),
            ("words", self.word), ("foldeds", lambda: f"{self.word()} COLLATE NOCASE"), ("days", self.day),
            ("huges", self.number), ("pair", self.number), ("info.ids", self.number),
        ])  # fmt: skip
        some = f"[{value()}, {self.random.choice([value(), value(), 'NULL'])}]"
        return self.random.choice([
            f"list_contains({column}, {value()})", f"array_has({column}, {value()})", f"({value()}) IN {column}",
            f"({value()}) = ANY({column})",
            f"{column} && {some}", f"list_has_any({some}, {column})", f"{column} @> {some}", f"{column} <@ {some}",
            f"{some} <@ {column}", f"list_has_all({some}, {column})", f"{column} IS NULL",
            f"list_position({column}, {value()}) IS NOT NULL",
        ])  # fmt: skip

    def other_test(self):
        return self.random.choice([
            "info IS NULL", "info.deep IS NOT NULL", "map_contains(labels, 'k2')", "'k0' IN labels",
            "labels['job'] LIKE '%o%'", "contains(info.name, 'on')", "list_contains(grid, [5])",
            "list_contains(numbers, number)", f"id < {self.random.randrange(6000)}",
        ])  # fmt: skip

    def predicate(self, depth=2):
        match self.random.randrange(8 if depth else 5):
            case 0 | 1:
                return self.scalar_test()
            case 2 | 3:
                return self.list_test()
            case 4:
                return self.other_test()
            case 5:
                return f"NOT ({self.predicate(depth - 1)})"
        return f"({self.predicate(depth - 1)} {self.random.choice(['AND', 'OR'])} {self.predicate(depth - 1)})"

    def grouping(self):
        key = self.random.choice(
            ["info.name", "info.size % 5", "len(words)", "numbers[1] // 50", "cardinality(labels)"]
        )
        value = self.random.choice(["info.size", "list_sum(numbers)", "list_max(info.ids)", "numbers[-1]", "len(grid)"])
        return f"""
            SELECT {key}, count({value}), sum({value}), min({value}), count(*) FILTER ({self.predicate(0)})
            FROM {{table}} WHERE {self.predicate(1)} GROUP BY 1"""

    def unnesting(self):
        column, key, value = self.random.choice([
            ("numbers", "e", "e + number"), ("words", "e", "id"), ("items", "e.name", "e.size"),
            ("info.ids", "word", "e"), ("numbers", "note", "list_sum(numbers) - e"), ("grid", "len(e)", "e[1]"),
            ("pair", "info.size % 3", "e"),
        ])  # fmt: skip
        source = self.random.choice([
            f"{{table}}, unnest({column}) AS elements(e)", f"(SELECT *, unnest({column}) AS e FROM {{table}})",
        ])  # fmt: skip
        test = self.random.choice([self.predicate(1), f"{value} > {self.number()} OR {self.predicate(0)}"])
        return f"SELECT {key}, count(*), sum({value}), max({value}) FROM {source} WHERE {test} GROUP BY 1"

    def query(self):
        match self.random.randrange(8):
            case 0:
                return self.grouping()
            case 1:
                return self.unnesting()
            case 2:
                return f"""
                    SELECT id, info.name, info.deep.day::VARCHAR FROM {{table}} WHERE {self.predicate()}
                    ORDER BY info.size DESC, id LIMIT 7"""
        return f"SELECT count(*), sum(id) FROM {{table}} WHERE {self.predicate()}"
