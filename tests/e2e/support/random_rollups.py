"""Seeded tables, materialized views, writes and queries, and a check of each answer against the table's own rows.

`Workload` draws the SQL, and `Checker` runs it. Both can be extended: a query is a `Query`, whose `source` may be any
relation with these columns.
"""

import datetime
from dataclasses import dataclass, field
from random import Random

from support.serving import outcome

START = datetime.datetime(2026, 1, 28)
SPAN_SECONDS = 70 * 86_400

# Reals are multiples of a quarter, so that their sums do not depend on the order of the rows. `h` is a row's hash.
MOMENT = f"to_seconds(if(h % 3 = 0, h // 3 % {SPAN_SECONDS // 3600} * 3600, h // 3 % {SPAN_SECONDS}))"
COLUMNS = {
    "id BIGINT": "i",
    "ts TIMESTAMP": f"if(h % 97 = 0, NULL, TIMESTAMP '{START}' + {MOMENT})",
    "seen TIMESTAMPTZ": f"(TIMESTAMP '{START}' + {MOMENT}) AT TIME ZONE 'UTC'",
    "channel INT": "nullif(h // 5 % 9, 8)",
    "country TEXT": "['de', 'fr', 'DE', 'it''s', '', NULL][h // 7 % 6 + 1]",
    "kind TEXT NOT NULL": "['play', 'play', 'skip', 'ad'][h // 11 % 4 + 1]",
    "ms INT": "nullif(h // 13 % 5000, 3) - 100",
    "tiny TINYINT": "if(h // 5 % 9 = 2, NULL, h // 17 % 256 - 128)",
    "big BIGINT": "h * 1000003",
    "price DECIMAL(9, 2)": "nullif(h // 19 % 9000, 5) / 100 - 10",
    "ratio DOUBLE": "h // 23 % 400 / 4 - 9",
    "viewer BIGINT": "h // 29 % 300",
}
LAYOUTS = {
    "plain": ("", "SORTED BY (channel, ts)", ""),
    "partitioned": ("", "PARTITIONED BY (month(ts)) SORTED BY (ts)", ""),
    "keyed": (", PRIMARY KEY (id)", "", ""),
    "merged": (", PRIMARY KEY (id)", "", ", merge = 'sum(ms), max(price)'"),
    "ruled": ("", "SORTED BY (country)", ", keep_where = 'viewer % 7 <> 0'"),
}
CHANNELS = """
    CREATE TABLE channels (id INT PRIMARY KEY, name TEXT, tier INT);
    INSERT INTO channels SELECT i, nullif('channel ' || i % 5, 'channel 3'), i % 3 FROM range(1, 12) r(i);
    CREATE TABLE labels AS SELECT i % 5 AS channel, 'label ' || i % 4 AS label FROM range(9) r(i)"""

# Each grain, with the functions of time that can be computed from it.
MONTHLY = ["date_trunc('quarter', {})", "year({})", "month({})", "time_bucket(INTERVAL '2 months', {})"]
DAILY = [*MONTHLY, "date_trunc('month', {})", "date_trunc('week', {})", "{}::DATE", "dayofweek({})"]
DAILY += ["strftime({}, '%Y-%m-%d')", "time_bucket(INTERVAL '3 days', {})", "extract(doy FROM {})"]
HOURLY = [*DAILY, "date_trunc('day', {})", "hour({})", "time_bucket(INTERVAL '6 hours', {})"]
GRAINS = {
    "date_trunc('month', {})": MONTHLY,
    "{}::DATE": DAILY,
    "date_trunc('day', {})": DAILY,
    "date_trunc('hour', {})": HOURLY,
    "time_bucket(INTERVAL '20 minutes', {})": [*HOURLY, "date_trunc('hour', {})"],
    "time_bucket(INTERVAL '7 hours', {})": ["time_bucket(INTERVAL '21 hours', {})"],
}
# Each key, with what can be computed from it, and filters on it.
DIMENSIONS = {
    "channel": (["channel % 3", "coalesce(channel, -1)"], ["channel = {n}", "channel IN (1, {n})", "channel IS NULL"]),
    "country": (["lower(country)", "country IS NULL"], ["country = 'de'", "country <> 'fr'", "country LIKE '%e'"]),
    "kind": (["length(kind)"], ["kind = 'play'", "kind > 'b'", "kind = 'none'"]),
    "ms // 1000": (["ms // 1000 + 1"], ["ms // 1000 >= {n} - 4"]),
}
# Each aggregate, with the others that can be computed from it.
MEASURES = {
    "sum(ms)": ["avg(ms)", "count(ms)", "sum(ms) / count(*)"],
    "avg(tiny)": ["sum(tiny)", "count(tiny)"],
    "sum(big)": ["avg(big)"],
    "avg(price)": ["sum(price)"],
    "sum(ratio)": ["avg(ratio)"],
    "sum(ms::BIGINT * tiny)": [],
    "min(ms)": [],
    "max(country)": [],
    "max(ts)": [],
    "min(ratio)": [],
    "bool_or(ms > 4800)": [],
    "sum(ms) FILTER (kind = 'ad')": ["avg(ms) FILTER (kind = 'ad')"],
    "count(*) FILTER (price > 20)": [],
    "approx_count_distinct(viewer)": [],
}
# Each filter of a view, with the filters of a query that imply it, and the keys that those need.
FILTERS = {
    "kind = 'play'": {"'play' = kind": None},
    "ms > 0": {"ms >= 1": None},
    "channel IN (1, 2, 3)": {"channel = 2": "channel", "channel BETWEEN 1 AND 3": None},
    "country IS NOT NULL": {"country = 'de'": "country"},
}
JOINS = {
    "JOIN channels c ON c.id = channel": ["c.name", "c.tier"],
    "LEFT JOIN channels c ON c.id = channel": ["c.name", "c.tier + channel"],
    "JOIN labels USING (channel)": ["label"],
    "SEMI JOIN labels USING (channel)": ["channel"],
}


@dataclass
class View:
    name: str
    dimensions: list[str]
    measures: list[str]
    # The column of time, and one of GRAINS.
    time: tuple[str, str] | None = None
    where: str | None = None

    def keys(self):
        return self.dimensions + ([self.time[1].format(self.time[0])] if self.time else [])

    def query(self):
        return Query(self.keys(), self.measures, [self.where] if self.where else [])


@dataclass
class Query:
    keys: list[str]
    measures: list[str]
    filters: list[str] = field(default_factory=list)
    source: str = "plays"
    grouping: str = "{}"
    # The view that is sure to be able to answer it, if any is.
    view: View | None = None

    def __str__(self):
        columns = ", ".join(f"{each} AS c{number}" for number, each in enumerate(self.keys + self.measures))
        where = " WHERE " + " AND ".join(self.filters) if self.filters else ""
        groups = " GROUP BY " + self.grouping.format(", ".join(self.keys)) if self.keys else ""
        return f"SELECT {columns} FROM {self.source}{where}{groups}"


class Workload:
    def __init__(self, random: Random, layout: str):
        self.random = random
        self.layout = layout
        self.views: list[View] = []
        self._next_id = 0
        self._made_views = 0

    def create_tables(self):
        key, order, options = LAYOUTS[self.layout]
        rows = self.random.choice([300, 1500])
        return (
            f"CREATE TABLE plays ({', '.join(COLUMNS)}{key}) {order} WITH (tablet_rows = {rows}{options}); {CHANNELS}"
        )

    def insert(self, count):
        """Some of the ids are those of earlier rows, which a table with a key replaces or merges."""
        first = max(0, self._next_id - self.random.choice([0, 0, 20]))
        self._next_id = first + count
        hashed = f"SELECT i, (hash(i, {self.random.randrange(10**6)}) % 1000000007)::BIGINT AS h"
        numbers = f"range({first}, {self._next_id}) r(i)"
        return f"INSERT INTO plays SELECT {', '.join(COLUMNS.values())} FROM ({hashed} FROM {numbers})"

    def write(self):
        first = self.random.randrange(self._next_id)
        few = f"id BETWEEN {first} AND {first + self.random.choice([0, 5, 300])}"
        return self.random.choice(
            [
                lambda: self.insert(self.random.choice([1, 50, 600])),
                lambda: self.insert(200),
                lambda: f"DELETE FROM plays WHERE {few}",
                lambda: f"DELETE FROM plays WHERE ts < '{self.moment()}' AND viewer % 20 = 0",
                lambda: f"UPDATE plays SET ms = ms + 7, country = 'fr' WHERE {few}",
            ]
        )()

    def create_view(self):
        pick = self.random
        self._made_views += 1
        view = View(f"v{self._made_views}", self.some(DIMENSIONS, 1, 3), self.some(MEASURES, 1, 5))
        if pick.random() < 0.8:
            view.time = pick.choice(["ts", "ts", "seen"]), pick.choice(list(GRAINS))
        if pick.random() < 0.3:
            view.where = pick.choice(list(FILTERS))
        self.views.append(view)
        order = f" SORTED BY (c{pick.randrange(len(view.keys()))})" if pick.random() < 0.5 else ""
        return f"CREATE MATERIALIZED VIEW {view.name}{order} AS {view.query()}"

    def drop_view(self):
        return f"DROP MATERIALIZED VIEW {self.views.pop(0).name}"

    def query(self):
        """Most are made for one view. The others have a part that it may not have, or read it by its name."""
        view = self.random.choice(self.views)
        query = self.query_for(view)
        match self.random.randrange(10):
            case 0:
                return Query(["c0"], ["count(*)", "max(c1)"], source=view.name, view=view)
            case 1:
                query.keys.append(self.random.choice([*DIMENSIONS, *(key.format("ts") for key in [*GRAINS, *HOURLY])]))
            case 2:
                query.measures.append(self.random.choice([*MEASURES, "median(ms)", "sum(channel)"]))
            case 3:
                others = [f"ts = '{self.moment()}'", "ms > 100", "channel < 3", "minute(seen) = 0", *FILTERS]
                query.filters = [*query.filters[1:], self.random.choice(others)]
            case _:
                query.view = view
        return query

    def query_for(self, view):
        pick = self.random
        keys = [pick.choice([key, key, *DIMENSIONS[key][0]]) for key in self.some(view.dimensions, 0, 2)]
        measures = [pick.choice([each, *MEASURES[each]]) for each in self.some(view.measures, 0, 3)]
        key = pick.choice(view.dimensions)
        of_keys = [f"count({key})", f"count(DISTINCT {key})", f"max({key})", f"count(*) FILTER ({self.filter_on(key)})"]
        measures += self.some(["count(*)", "count(*)", "count(kind)", *of_keys], 0 if measures else 1, 2)
        query = Query(keys, measures, [self.filter_on(key) for key in self.some(view.dimensions, 0, 1)])
        if view.where:
            implying = [each for each, key in FILTERS[view.where].items() if key in [None, *view.dimensions]]
            query.filters.insert(0, pick.choice([view.where, *implying]))
        if view.time:
            self.add_time(query, *view.time)
        if "channel" in view.dimensions and pick.random() < 0.4:
            join = pick.choice(list(JOINS))
            query.source = f"plays {join}"
            query.keys += self.some(JOINS[join], 0, 1)
        elif pick.random() < 0.15:
            query.source = "(SELECT *, channel AS other FROM plays) AS renamed"
        if pick.random() < 0.1:
            query.grouping = "ROLLUP ({})"
        return query

    def add_time(self, query, column, grain):
        if self.random.random() < 0.6:
            query.keys.append(self.random.choice([grain, *GRAINS[grain]]).format(column))
        low, high = sorted([self.moment(), self.moment()])
        kind = self.random.choice(["", "TIMESTAMP ", "TIMESTAMPTZ "])
        query.filters += self.random.choice(
            [
                [],
                [f"{column} >= {kind}'{low}'", f"{column} < {kind}'{high}'"],
                [f"{column} BETWEEN {kind}'{low}' AND {kind}'{high}'"],
                [f"{column} > {kind}'{low}'"],
                [f"{kind}'{high}' >= {column}"],
                [f"{column} >= DATE '{low.date()}'"],
            ]
        )

    def moment(self):
        """Often at the start of an hour or a day, where rows lie too."""
        step = self.random.choice([1, 3600, 86_400])
        return START + datetime.timedelta(seconds=self.random.randrange(-86_400, SPAN_SECONDS) // step * step)

    def filter_on(self, key):
        return self.random.choice(DIMENSIONS[key][1]).format(n=self.random.randrange(9))

    def some(self, choices, fewest, most):
        return self.random.sample(list(choices), self.random.randint(fewest, min(most, len(choices))))


class Checker:
    """Asks each query of the served path, of DuckDB's path, and of the table's own rows."""

    def __init__(self, server):
        self.server = server
        self.connect()

    def connect(self):
        self.served, self.mixed, self.plain = self.connections = [self.server.connect() for _ in range(3)]
        self.mixed.execute("SET native = off")
        self.plain.execute("SET rollups = off")

    def run(self, sql):
        print(f"{sql};")  # pytest shows it on a failure
        return self.served.execute(sql)

    def run_on_all(self, sql):
        print(f"{sql};")
        for connection in self.connections:
            connection.execute(sql)

    def uses(self):
        return self.plain.execute("SELECT coalesce(sum(uses), 0) FROM system.rollups").fetchone()[0]

    def is_built(self, view):
        """Whether it has a part for any tablet."""
        return self.plain.execute(
            "SELECT tablets_built > 0 FROM system.rollups WHERE view_name = %s", [view]
        ).fetchone()[0]

    def ask(self, query, routed=None, values=()):
        """The rows as text, or the error, which must be the same on all. `routed` says whether a view must be read."""
        print(f"{query};")
        right = outcome(self.plain, str(query), values, prepared=bool(values))
        before = self.uses() if routed is not None else 0
        for connection in (self.served, self.mixed):
            assert outcome(connection, str(query), values, prepared=bool(values)) == right, str(query)
        if routed is not None:
            assert self.uses() - before >= 2 if routed else self.uses() == before, self.explain(query)
        if isinstance(right[1], str):
            return right
        return [tuple(None if value is None else value.decode() for value in row) for row in right[1]]

    def explain(self, query):
        """The lines about rollups and serving."""
        lines = [line for (line,) in self.served.execute(f"EXPLAIN {query}".encode())]
        return [line for line in lines if line.startswith(("Rollup: ", "Served: "))]
