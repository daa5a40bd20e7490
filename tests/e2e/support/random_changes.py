"""Random statements that change a table, each with its equivalent for a plain DuckDB table that has no key."""

from dataclasses import dataclass

COLUMNS = ["k", "g", "n", "high", "s", "l"]
DEFINITIONS = "k INTEGER, g VARCHAR, n BIGINT, high INTEGER, s VARCHAR, l INTEGER[]"


@dataclass(frozen=True)
class Kind:
    key: tuple[str, ...] = ()
    layout: str = ""
    merges: bool = False

    def create(self, tablet_rows):
        key = f", PRIMARY KEY ({', '.join(self.key)})" if self.key else ""
        merge = ", merge = 'sum(n), max(high)'" if self.merges else ""
        return f"CREATE TABLE t ({DEFINITIONS}{key}) {self.layout} WITH (tablet_rows = {tablet_rows}{merge})"


KINDS = {
    "plain": Kind(),
    "laid out": Kind(layout="PARTITIONED BY (g) SORTED BY (n)"),
    "keyed": Kind(key=("k",)),
    "keyed and laid out": Kind(key=("g", "k"), layout="PARTITIONED BY (n % 2) SORTED BY (s)"),
    "merging": Kind(key=("k",), merges=True),
    "merging and partitioned": Kind(key=("k", "g"), layout="PARTITIONED BY (g)", merges=True),
}


@dataclass(frozen=True)
class Change:
    sql: str
    reference_sql: str
    # The number of rows that Fulmar reports, where that is not the reference's.
    count: int | None = None


class Changes:
    def __init__(self, random, kind):
        self._random = random
        self._kind = kind
        self._keys = random.choice([12, 300, 6000])
        self._on = " AND ".join(f"t.{column} = new.{column}" for column in kind.key or ["k"])
        self._values = [column for column in COLUMNS if column not in kind.key]

    def draw(self):
        makers = [self._insert] * 4 + [self._update, self._update_key, self._update_from, self._delete, self._merge]
        if self._kind.key:
            makers += [self._on_conflict] * 2
        return self._random.choice(makers)()

    def _rows(self, count=None):
        """A query of new rows. They have different keys unless `count` is given. `i` is their place."""
        random = self._random
        count = count or min(random.choice([1, 5, 100, 100, 2500]), self._keys)
        start, salt = random.randrange(self._keys), random.randrange(1000)
        return f"""
            SELECT i, ((i * 7 + {start}) % {self._keys})::INTEGER AS k, 'g' || (i + {salt}) % 3 AS g,
                   nullif((i + {salt}) % 11, 0) - 3 AS n, nullif((i * {salt}) % 97, 1)::INTEGER AS high,
                   if((i + {salt}) % 5 = 0, NULL, 'a rather long text ' || i % 50) AS s,
                   if((i + {salt}) % 3 = 0, NULL, [i::INTEGER, NULL]) AS l
            FROM range({count}) r(i)"""

    def _condition(self):
        key = self._random.randrange(self._keys)
        return self._random.choice(
            [f"k = {key}", f"k BETWEEN {key} AND {key + self._keys // 4}", "k % 3 = 1", "s IS NULL", "n > 5", "true"]
        )

    def _returning(self, sql, reference_sql=None):
        clause = self._random.choice(["", "", " RETURNING *"])
        return Change(sql + clause, (reference_sql or sql) + clause)

    def _insert(self):
        count = self._random.choice([1, 1, 3, 40, 300, 2500, 4500])
        rows = self._rows(count)
        sql = f"INSERT INTO t SELECT * EXCLUDE (i) FROM ({rows})"
        if not self._kind.key:
            return Change(sql, sql)
        folded = {column: f"last({column} ORDER BY i)" for column in self._values}
        merged = {column: f"new.{column}" for column in self._values}
        if self._kind.merges:
            folded = {column: f"{last} FILTER ({column} IS NOT NULL)" for column, last in folded.items()}
            folded |= {"n": "sum(n)", "high": "max(high)"}
            merged = {column: f"coalesce(new.{column}, t.{column})" for column in merged}
            merged |= {"n": "coalesce(t.n + new.n, t.n, new.n)", "high": "greatest(t.high, new.high)"}
        outputs = ", ".join(f"{folded.get(column, column)} AS {column}" for column in COLUMNS)
        source = f"SELECT {outputs} FROM ({rows}) GROUP BY {', '.join(self._kind.key)}"
        assignments = ", ".join(f"{column} = {value}" for column, value in merged.items())
        return Change(sql, self._upsert(source, f"WHEN MATCHED THEN UPDATE SET {assignments}"), count)

    def _upsert(self, source, actions):
        return f"MERGE INTO t USING ({source}) new ON {self._on} {actions} WHEN NOT MATCHED THEN INSERT"

    def _source(self):
        return f"SELECT * EXCLUDE (i) FROM ({self._rows()})"

    def _on_conflict(self):
        source = self._source()
        everything = ", ".join(f"{column} = new.{column}" for column in self._values)
        sql, actions = self._random.choice(
            [
                (f"INSERT OR IGNORE INTO t {source}", ""),
                (f"INSERT OR REPLACE INTO t {source}", f"WHEN MATCHED THEN UPDATE SET {everything}"),
                (
                    f"INSERT INTO t {source} ON CONFLICT DO UPDATE SET n = t.n + excluded.n WHERE excluded.high > 30",
                    "WHEN MATCHED AND new.high > 30 THEN UPDATE SET n = t.n + new.n",
                ),
            ]
        )
        return self._returning(sql, self._upsert(source, actions))

    def _update(self):
        assignments = self._random.choice(["n = n + 1", "s = NULL, high = high - 50", "l = [k], s = g, n = DEFAULT"])
        return self._returning(f"UPDATE t SET {assignments} WHERE {self._condition()}")

    def _update_key(self):
        key = self._random.choice(["k + 1", f"{self._keys - 1} - k", f"k + {self._keys}"])
        return self._returning(f"UPDATE t SET k = {key} WHERE {self._condition()}")

    def _update_from(self):
        twice = f"({self._source()}) new, range({self._random.randint(1, 2)})"
        return Change(
            f"UPDATE t SET high = new.high FROM {twice} WHERE {self._on}",
            f"UPDATE t SET high = new.high FROM (SELECT DISTINCT new.* FROM {twice}) new WHERE {self._on}",
        )

    def _delete(self):
        using = f"USING ({self._source()}) new WHERE {self._on}"
        return self._returning(f"DELETE FROM t {self._random.choice([using, f'WHERE {self._condition()}'])}")

    def _merge(self):
        actions = [
            "WHEN MATCHED AND new.n > 4 THEN DELETE",
            "WHEN MATCHED AND t.s IS NOT NULL THEN UPDATE SET s = new.s, n = t.n - 1",
            "WHEN NOT MATCHED BY SOURCE AND t.k % 7 = 0 THEN DELETE",
        ]
        chosen = " ".join(action for action in actions if self._random.random() < 0.7)
        return self._returning(self._upsert(self._source(), chosen))
