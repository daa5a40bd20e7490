"""Seeded summaries of one set of rows, a virtual table over them, queries, and a model of what may answer."""

import datetime
from dataclasses import dataclass, field

START = datetime.datetime(2026, 3, 27)
DAYS = [*range(6), None]
HOUR, DAY = 60, 24 * 60

OWN_DIMENSIONS = ["video", "country", "device"]
# The dimension table that has each of the others, and the dimension by which that is joined.
JOINED = {"title": ("videos", "video"), "channel": ("videos", "video"), "owner": ("channels", "channel")}
METRICS = {
    "n": "count(*)",
    "ms": "sum(ms)",
    "likes": "sum(likes)",
    "price": "sum(price)",
    "longest": "max(ms)",
    "shortest": "min(ms)",
}
ROW = "ts TIMESTAMP, video INT, country TEXT, device TEXT, ms INT, likes BIGINT, price DECIMAL(9, 2)"
SETUP = f"""
    CREATE TABLE base ({ROW});
    CREATE TABLE videos (id BIGINT PRIMARY KEY, title TEXT, channel INT);
    INSERT INTO videos SELECT i, 'title ' || i % 5, nullif(i % 4, 3) FROM range(7) t(i);
    CREATE TABLE channels (channel INT PRIMARY KEY, name TEXT);
    INSERT INTO channels VALUES (0, 'ann'), (1, 'bo');
    CREATE TABLE regions AS FROM (VALUES ('de', 'eu'), ('fr', 'eu'), ('fr', 'west'), ('jp', 'east')) t(code, region);
    CREATE VIEW plain AS
      SELECT ts, video::BIGINT AS video, country, device, title, videos.channel, name AS owner, 1::BIGINT AS n,
        ms::BIGINT AS ms, likes, price::DECIMAL(18, 2) AS price, ms AS longest, ms AS shortest
      FROM base LEFT JOIN videos ON video = id LEFT JOIN channels USING (channel)"""
VIRTUAL_TABLE = """
    CREATE VIRTUAL TABLE stats
    DIMENSIONS (ts TIMESTAMP, video BIGINT, country TEXT, device TEXT, title TEXT, channel INT, owner TEXT)
    METRICS (n BIGINT COUNT, ms BIGINT SUM, likes BIGINT SUM, price DECIMAL(18, 2) SUM, longest INT MAX,
             shortest INT MIN)
    WITH (time_column = 'ts')
    FROM {} JOIN videos (title, channel) ON video = id JOIN channels (name AS owner) USING (channel)"""

# Each has the minutes to which it needs the time.
TIMES = {
    "ts": 0,
    "time_bucket(INTERVAL '20 minutes', ts)": 20,
    "date_trunc('hour', ts)": HOUR,
    "hour(ts)": HOUR,
    "time_bucket(INTERVAL '6 hours', ts)": HOUR,
    "ts::DATE": DAY,
    "date_trunc('week', ts)": DAY,
    "extract(month FROM ts)": DAY,
    "ts IS NULL": DAY,
}
# Each has the columns that it reads.
MEASURES = {
    "count(*)": ["n"],
    "sum(n)": ["n"],
    "sum(ms)": ["ms"],
    "sum(likes)": ["likes"],
    "sum(price)": ["price"],
    "max(longest)": ["longest"],
    "min(shortest)": ["shortest"],
    "sum(ms) // count(*)": ["ms", "n"],
    "count(*) FILTER (device = 'tv')": ["n", "device"],
    "sum(CASE WHEN country = 'de' THEN likes ELSE 0 END)": ["likes", "country"],
    "count(DISTINCT country)": ["country"],
    "max(video)": ["video"],
}
ROW_MEASURES = {
    "sum(longest)": ["longest"],
    "count(likes)": ["likes"],
    "sum(video)": ["video"],
    "sum(ms + likes)": ["ms", "likes"],
    "count(*) FILTER (ms > 50)": ["ms"],
    "sum(CASE WHEN device = 'tv' THEN ms ELSE 1 END)": ["ms", "device"],
}
FILTERS = {
    "video": ("video = {}", range(9)),
    "country": ("country IN ({}, 'jp')", ["de", "fr", "xx"]),
    "device": ("(device <> {} OR device IS NULL)", ["tv", "phone"]),
    "channel": ("channel >= {}", range(3)),
    "owner": ("owner = {}", ["ann", "bo"]),
}
SHAPES = [
    "SELECT {select} FROM {table} {where} {group}",
    "SELECT {select} FROM {table} {where} {group}",
    "SELECT {select} FROM (SELECT * FROM {table} {where}) {group}",
    "WITH part AS (FROM {table}) SELECT {select} FROM part {where} {group}",
    "SELECT {select} FROM (FROM {table} {where}) LEFT JOIN regions ON code = country {group}",
    "SELECT {select} FROM {table} {where} {rollup}",
]


def rows_of(day):
    return "ts IS NULL" if day is None else f"ts::DATE = '{START + datetime.timedelta(days=day)}'"


@dataclass
class Source:
    name: str
    dimensions: list
    metrics: list
    grain: int = 0
    is_detail: bool = False
    is_realtime: bool = False
    days: set = field(default_factory=set)

    def select(self):
        if self.is_detail:
            return "SELECT * FROM base WHERE {}"
        time = {0: "ts", HOUR: "date_trunc('hour', ts) AS ts", DAY: "ts::DATE AS day"}[self.grain]
        items = [time, *self.dimensions, *(f"{METRICS[name]} AS {name}" for name in self.metrics)]
        return f"SELECT {', '.join(items)} FROM base WHERE {{}} GROUP BY ALL"

    def declaration(self):
        if self.is_detail:
            return f"{self.name} (ms AS longest, ms AS shortest) WITH (detail, realtime = {self.is_realtime})"
        return self.name + {0: "", HOUR: " WITH (grain = '1 hour')", DAY: " (day AS ts)"}[self.grain]

    def joins_for(self, dimension):
        """None if it has no way to the dimension."""
        if dimension not in JOINED:
            return set() if dimension in self.dimensions else None
        table, key = JOINED[dimension]
        before = self.joins_for(key)
        return None if before is None else before | {table}


class World:
    """Each source has, for each of its days, all of that day's rows of `base`."""

    def __init__(self, random, run):
        self.random = random
        self.run = run
        self.live = Source("live", OWN_DIMENSIONS, list(METRICS), is_detail=True, is_realtime=True)
        self.batches = [self._summary(f"summary_{number}") for number in range(random.randint(3, 5))]
        if random.random() < 0.4:
            self.batches.append(Source("archive", OWN_DIMENSIONS, list(METRICS), is_detail=True))
        self.sources = random.sample([self.live, *self.batches], len(self.batches) + 1)
        self.is_partitioned = {source.name: random.random() < 0.7 for source in self.sources}
        run(SETUP)
        for source in self.sources:
            time = "day" if source.grain == DAY else "ts"
            layout = f"PARTITIONED BY ({time}::DATE)" if self.is_partitioned[source.name] else ""
            layout += f" SORTED BY ({random.choice([time, *source.dimensions])})"
            layout += f" WITH (tablet_rows = {random.choice([50, 5000])})"
            run(f"CREATE TABLE {source.name} {layout} AS {source.select().format('false')}")
        run(VIRTUAL_TABLE.format(", ".join(source.declaration() for source in self.sources)))

    def days(self):
        return set().union(*(source.days for source in self.sources))

    def change(self):
        """Streams rows in, lands a batch, takes a day out of a table, or moves a table's rows."""
        random = self.random
        day, batch, source = random.choice(DAYS), random.choice(self.batches), random.choice(self.sources)
        others = [other for other in self.sources if other is not source and day in other.days]
        match random.choice(["stream", "stream", "land", "land", "land", "drop", "move"]):
            case "stream" if day in self.live.days or day not in self.days():
                self._stream(day)
            case "land" if day in self.days():
                self._land(batch, day)
            case "drop" if {metric for other in others for metric in other.metrics} == set(METRICS):
                self.run(f"DELETE FROM {source.name} WHERE {self._own_rows(source, day)}")
                source.days.discard(day)
            case "move":
                self.run(f"CALL {random.choice(['flush', 'compact'])}('{source.name}')")

    def _summary(self, name):
        random = self.random
        dimensions = random.sample(OWN_DIMENSIONS, random.randint(1, 3))
        return Source(
            name, dimensions, random.sample(list(METRICS), random.randint(2, 6)), random.choice([0, HOUR, DAY, DAY])
        )

    @staticmethod
    def _own_rows(source, day):
        return rows_of(day).replace("ts", "day") if source.grain == DAY else rows_of(day)

    def _stream(self, day):
        time = "NULL" if day is None else f"TIMESTAMP '{START}' + to_minutes({day * DAY} + h % 144 * 10)"
        rows = f"""SELECT {time}, nullif(h // 7 % 10, 9), ['de', 'fr', 'jp', NULL][h // 11 % 4 + 1],
            ['tv', 'phone', NULL][h // 13 % 3 + 1], nullif(h // 17 % 100, 0) - 9, nullif(h // 19 % 4, 0), h % 999 / 100
            FROM (SELECT (hash(i + {self.random.randrange(10**9)}) >> 9)::BIGINT AS h FROM range(40) t(i))"""
        self.run(f"INSERT INTO base {rows}; INSERT INTO live {rows}")
        self.live.days.add(day)
        for batch in self.batches:
            if day in batch.days:
                self._land(batch, day)

    def _land(self, batch, day):
        rows = batch.select().format(rows_of(day))
        if self.is_partitioned[batch.name]:
            self.run(f"INSERT OVERWRITE {batch.name} {rows}")
        else:
            self.run(f"DELETE FROM {batch.name} WHERE {self._own_rows(batch, day)}; INSERT INTO {batch.name} {rows}")
        batch.days.add(day)


class Query:
    """A text with parameters. `draw` gives values for them, and sets what the query then wants of the time."""

    def __init__(self, random):
        self.random = random
        times = random.sample(list(TIMES), random.choice([0, 0, 1]))
        dimensions = random.sample([*OWN_DIMENSIONS, *JOINED], random.choice([0, 1, 1, 2]))
        measures = dict(random.sample(list(MEASURES.items()), random.randint(1, 3)))
        self.lists_dimensions = any(not set(columns) & set(METRICS) for columns in measures.values())
        self.needs_detail = random.random() < 0.15
        if self.needs_detail:
            measures.update([random.choice(list(ROW_MEASURES.items()))])
        self.filters = random.sample(list(FILTERS), random.choice([0, 0, 1]))
        self.window = random.choice([None, "ts >= {} AND ts < {}", "ts::DATE BETWEEN {} AND {}"])
        self.own_resolution = min((TIMES[time] for time in times), default=DAY)

        shape = random.choice(SHAPES)
        read = {column for columns in measures.values() for column in columns}
        self.metrics = read & set(METRICS)
        self.dimensions = {*dimensions, *self.filters, *(read - self.metrics), *(["country"] * ("regions" in shape))}
        conditions = " AND ".join([*(FILTERS[name][0] for name in self.filters), *filter(None, [self.window])])
        keys = ", ".join([*times, *dimensions])
        self.text = shape.format(
            select=", ".join([*times, *dimensions, *measures]),
            table="{}",
            where=f"WHERE {conditions.format('$1', '$2', '$3')}" if conditions else "",
            group=f"GROUP BY {keys}" if keys else "",
            rollup=f"GROUP BY ROLLUP ({keys})" if keys else "",
        )

    def draw(self):
        values = [self.random.choice(FILTERS[name][1]) for name in self.filters]
        self.days, self.resolution = set(DAYS), self.own_resolution
        if self.window is None:
            return values
        is_dates = "DATE" in self.window
        step = DAY if is_dates else self.random.choice([10, HOUR, DAY, DAY])
        begin, end = sorted(self.random.sample(range(-DAY, 7 * DAY, step), 2))
        self.days = set(range(begin // DAY, (end - (not is_dates)) // DAY + 1))
        self.resolution = min(
            self.resolution, next(each for each in (DAY, HOUR, 10) if begin % each == end % each == 0)
        )
        moments = [START + datetime.timedelta(minutes=edge) for edge in (begin, end)]
        return [*values, *(moment.date() if is_dates else moment for moment in moments)]

    def joins_of(self, source):
        """None if the source lacks a dimension."""
        joins = [source.joins_for(dimension) for dimension in self.dimensions]
        return None if None in joins else set().union(*joins)

    def choices(self, world):
        """For each wanted day and metric, the names of the tables of which one must be read."""
        able = [
            source
            for source in world.sources
            if self.joins_of(source) is not None
            and source.grain <= self.resolution
            and (source.is_detail or not self.needs_detail)
        ]
        choices = []
        for day in self.days & world.days():
            for metric in [*self.metrics, *([None] * self.lists_dimensions)]:
                holders = [each for each in able if day in each.days and metric in (None, *each.metrics)]
                choices.append({each.name for each in [one for one in holders if not one.is_realtime] or holders})
        return choices
