"""Each shape that is served, with seeded values, against the same server with SET native = off."""

import datetime
import os
import random
import uuid
from decimal import Decimal

import pytest

from driver.server import Server
from support.serving import Pair, hits, misses

SEED = int(os.environ.get("SEED", "1"))
RUNS = int(os.environ.get("RUNS", "5"))
START = datetime.datetime(2026, 3, 28)

# Reals are multiples of a quarter, so that their sums do not depend on the order of the rows.
TABLES = {
    "views": (
        """(n BIGINT, channel INT, video INT, country TEXT, ms INT, tiny TINYINT, price DECIMAL(9, 2), ratio DOUBLE,
            score FLOAT, paid BOOLEAN, ts TIMESTAMP, moment TIMESTAMPTZ, big UBIGINT)
            PARTITIONED BY (ts::DATE) SORTED BY (channel, ts) WITH (tablet_rows = 3000)""",
        """i, h % 24 - 4, nullif(h // 31 % 700, 7),
           ['de', 'fr', 'it''s', 'é', '', 'a long name of a land', NULL][h % 7 + 1],
           nullif(h // 7 % 5000, 3) - 100, h // 11 % 256 - 128, nullif(h // 13 % 9000, 5) / 100 - 10,
           h // 17 % 400 / 4 - 9,
           h // 19 % 40 / 4, nullif(h // 23 % 3, 2) = 1, TIMESTAMP '2026-03-28' + to_seconds(h // 29 % 250000),
           TIMESTAMPTZ '2026-03-28 00:00+00' + to_seconds(h // 37 % 250000), hash(i % 50)""",
        30_000,
    ),
    "videos": (
        """(id BIGINT PRIMARY KEY, title TEXT, owner INT, seconds SMALLINT, fee DECIMAL(30, 3), rating DOUBLE,
            made DATE, seen TIMESTAMPTZ, span INTERVAL, code UUID, mood ENUM('low', 'high', 'fair'), huge HUGEINT,
            bytes BLOB, clock TIME, fine TIMESTAMP_NS, big UBIGINT) WITH (tablet_rows = 200)""",
        """i - 20, nullif('title ' || h % 90, 'title 3'), nullif(h // 3 % 30, 4), h // 5 % 3000,
           h // 7 % 99999 / 1000 - 50,
           if(i % 40 = 0, 'nan', h // 9 % 20 / 4), if(i % 50 = 0, 'infinity', DATE '2026-03-01' + (h % 60)::INT),
           TIMESTAMPTZ '2026-03-28 00:00+00' + to_seconds(h % 250000), to_minutes(h % 5000), md5(i::TEXT)::UUID,
           ['low', 'high', 'fair'][h % 3 + 1], (h::HUGEINT - 500000000) * h * h, encode('b' || i),
           TIME '00:00' + to_seconds(h % 80000), make_timestamp_ns(h * 1001), hash(i)""",
        600,
    ),
    "owners": ("(id INT PRIMARY KEY, name TEXT, level INT)", "i, 'owner ' || i % 9, nullif(h % 4, 0)", 24),
    "tags": ("(name TEXT, part SMALLINT, uses BIGINT, PRIMARY KEY (name, part))", "'tag ' || i // 4, i % 4, h", 120),
    "devices": ("(id UUID PRIMARY KEY, n INT)", "('00000000-0000-0000-0000-' || lpad(i::TEXT, 12, '0'))::UUID, i", 48),
    "hashes": ("(id UBIGINT PRIMARY KEY, n INT)", "i::UBIGINT * 900000000000000000, i", 12),
}
VIEWS = """
    CREATE VIEW paid AS SELECT n, channel, video, country AS land, ms * 2 AS twice FROM views WHERE paid;
    CREATE VIEW totals AS SELECT channel, country, count(*) AS plays, sum(ms) AS ms FROM views GROUP BY ALL;
    CREATE VIEW names AS SELECT id, title AS name, 'video' AS kind FROM videos UNION ALL SELECT id, name, 'owner'
           FROM owners;
"""

VALUES = {
    "id": lambda r: r.randrange(-30, 620),
    "ids": lambda r: [r.randrange(200, 620) for _ in range(4)],
    "channel": lambda r: r.randrange(-5, 21),
    "channels": lambda r: [r.randrange(20) for _ in range(2)],
    "small": lambda r: r.randrange(12),
    "part": lambda r: r.randrange(5),
    "ms": lambda r: r.randrange(-200, 5000),
    "total": lambda r: r.randrange(300_000, 500_000),
    "price": lambda r: Decimal(r.randrange(1000, 9999)) / 1000 + Decimal("0.000"),
    "real": lambda r: r.randrange(4, 36) / 4 + 0.125,
    "country": lambda r: r.choice(["de", "fr", "it's", "é", "", "a long name of a land", "none"]),
    "countries": lambda r: r.sample(["de", "fr", "it's", "none"], 2),
    "pattern": lambda r: r.choice(["%e%", "d%", "%'s", "%", "fr"]),
    "tag": lambda r: f"tag {r.randrange(33)}",
    "mood": lambda r: r.choice(["low", "high", "fair"]),
    "uuid": lambda r: uuid.UUID(f"00000000-0000-0000-0000-{r.randrange(55):012}"),
    "hash": lambda r: r.randrange(11) * 900_000_000_000_000_000,
    "day": lambda r: START.date() + datetime.timedelta(r.randrange(4)),
    "time": lambda r: START + datetime.timedelta(seconds=r.randrange(250_000)),
    "spelt": lambda r: str(START + datetime.timedelta(seconds=r.randrange(250_000))),
    "moment": lambda r: (START + datetime.timedelta(seconds=r.randrange(250_000))).replace(tzinfo=datetime.UTC),
}

# Each has <kind> for a value of that kind.
SHAPES = {
    "lookups": [
        "SELECT * FROM videos WHERE id = <id>",
        "SELECT title, seconds * 2, upper(title) || '!' FROM videos WHERE <small> = id AND seconds > <ms>",
        "SELECT id, title FROM videos WHERE id IN (<id>, <id>, <id>, 5, 5)",
        "SELECT id, fee FROM videos WHERE id = ANY(<ids>) ORDER BY fee DESC, id",
        "SELECT name FROM owners WHERE id = <channel>",
        "SELECT uses FROM tags WHERE name = <tag> AND part = <part>",
        "SELECT * FROM tags WHERE part IN (<part>, <part>) AND name IN (<tag>, <tag>, <tag>)",
        "SELECT * FROM devices WHERE id = <uuid>",
        "SELECT * FROM hashes WHERE id = <hash>",
        "SELECT count(*), sum(seconds), avg(seconds), min(title), max(made) FROM videos WHERE id = ANY(<ids>)",
        "SELECT 1 FROM videos WHERE id = <id> LIMIT 1",
    ],
    "ranges": [
        "SELECT * FROM videos WHERE id BETWEEN <id> AND <id>",
        "SELECT id FROM videos WHERE id >= <id> ORDER BY id LIMIT <small> OFFSET <small>",
        "SELECT id, rating FROM videos WHERE id < <id> ORDER BY rating DESC, title NULLS FIRST, id LIMIT 7",
        "SELECT id FROM videos WHERE mood = <mood> AND made < <day> ORDER BY huge, id LIMIT 9",
        "SELECT id FROM videos WHERE mood <> <mood> AND fee > <price> AND huge > <id>",
        "SELECT * FROM tags WHERE name = <tag> ORDER BY part DESC",
        "SELECT * FROM views WHERE channel = <channel> AND ts > <time> ORDER BY ts DESC, n LIMIT 20",
        "SELECT n FROM views WHERE channel = <channel> AND (ms < <ms> OR NOT country = <country>) AND tiny > <channel>",
        """SELECT n FROM views WHERE channel = <channel> AND ms NOT BETWEEN <ms> AND <ms>
           AND country NOT IN (<country>, 'fr')""",
        "SELECT n, ms % 7 FROM views WHERE channel = <channel> AND lower(country) = <country> ORDER BY 2, 1 LIMIT 30",
        "SELECT n FROM views WHERE channel = <channel> AND country LIKE <pattern> AND country NOT LIKE 'f%'",
        """SELECT n FROM views WHERE channel = <channel> AND video IS DISTINCT FROM <small> AND ms <> <ms>
           AND paid IS NULL""",
    ],
    "groups": [
        """SELECT country, count(*) AS plays, sum(ms) AS total FROM views WHERE channel = <channel>
           GROUP BY country ORDER BY total DESC, country LIMIT 4""",
        """SELECT count(*), count(ms), sum(price), avg(price), avg(ms), avg(tiny), min(ts), max(ratio), sum(score),
           sum(paid)
           FROM views WHERE channel = <channel> AND ms > <ms>""",
        """SELECT paid, country, sum(ms) / count(*) AS mean, round(avg(ratio), 2) FROM views
           WHERE channel = ANY(<channels>)
           GROUP BY 1, 2 HAVING sum(ms) > <total> OR count(*) < <id> ORDER BY mean, 1, 2 LIMIT <small> OFFSET 1""",
        """SELECT video, count(*) FILTER (paid), sum(CASE WHEN ms > 2000 THEN 1 ELSE 0 END) FROM views
           WHERE channel IN (<channel>, <channel>) AND country = ANY(<countries>) GROUP BY ALL
           ORDER BY max(ms) DESC, 1 LIMIT 10""",
        """SELECT tiny, sum(ms) FILTER (paid) FROM views WHERE channel = <channel> AND ts::DATE = <day>
           GROUP BY 1 ORDER BY 2 NULLS FIRST, 1 LIMIT <small> * 9""",
        """SELECT tiny, min(price) FILTER (paid) FROM views WHERE channel = <channel> AND ts::DATE = <day>
           GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT <small> OFFSET <small>""",
        "SELECT tiny, count(*) FROM views WHERE channel = <channel> GROUP BY 1 ORDER BY 2 DESC, 1 DESC LIMIT <small>",
        "SELECT country, avg(price), avg(ms + 1), sum(ms + 7) FROM views WHERE channel = <channel> GROUP BY 1",
        "SELECT country, count(*), avg(price), avg(tiny) FROM views WHERE price > <small> GROUP BY 1",
        "SELECT big, min(big), min(country), max(price) FROM views WHERE channel = <channel> GROUP BY big",
        """SELECT count(*) FROM views WHERE price > <price> AND ms < <price> * 1000 AND ratio > <real>
           AND score <= <small>""",
        "SELECT sum(ms) FROM views WHERE price >= <small> AND ratio < <id> AND score > <real> AND big > <hash>",
        "SELECT length(country), sum(ms), avg(price) FILTER (paid) FROM views WHERE channel = <channel> GROUP BY 1",
        "SELECT country FROM views WHERE channel = <channel> GROUP BY country HAVING country <> <country>",
        "SELECT mood, code, sum(fee), min(huge) FROM videos WHERE id BETWEEN <id> AND <small> + 400 GROUP BY ALL",
    ],
    "times": [
        """SELECT time_bucket(INTERVAL '15 minutes', ts) AS slot, count(*), max(ms) FROM views
           WHERE channel = <channel> AND ts >= <time> GROUP BY 1 ORDER BY 1""",
        "SELECT date_trunc('hour', ts), sum(ms) FROM views WHERE ts >= <spelt> AND ts < <spelt> GROUP BY 1",
        "SELECT ts::DATE, extract(hour FROM ts), count(*) FROM views WHERE ts::DATE = <day> GROUP BY ALL",
        "SELECT count(*) FROM views WHERE ts > <day> AND ts < <time> + INTERVAL 6 HOUR",
        """SELECT date_trunc('day', moment), count(*) FROM views WHERE channel = <channel> AND moment > <spelt>
           GROUP BY 1""",
        """SELECT time_bucket(INTERVAL '2' hour, moment), min(moment) FROM views
           WHERE channel = <channel> AND ts < <moment> GROUP BY 1""",
        """SELECT date_trunc('week', moment), date_trunc('month', moment), time_bucket(INTERVAL '2 days', moment),
           count(*) FROM views WHERE channel = <channel> GROUP BY ALL""",
        "SELECT count(*) FROM views WHERE channel = <channel> AND moment > now() - INTERVAL '100 years'",
    ],
    "joins": [
        "SELECT v.title, o.name FROM videos v JOIN owners o ON o.id = v.owner WHERE v.id = <id>",
        """SELECT v.id, o.* FROM videos v LEFT JOIN owners o ON o.id = v.owner AND o.level > <part>
           WHERE v.id = ANY(<ids>)""",
        """SELECT title, count(*), sum(ms), avg(seconds) FROM views JOIN videos ON video = id
           WHERE channel = <channel> AND seconds > <ms> GROUP BY title ORDER BY 3 DESC, 1 LIMIT 10""",
        """SELECT o.name, v.mood, count(*), count(v.id) FROM views LEFT JOIN videos v ON v.id = video
           LEFT JOIN owners o ON o.id = v.owner WHERE channel = <channel> GROUP BY ALL""",
        """WITH top AS (SELECT video, sum(ms) AS total FROM views WHERE channel = <channel>
                        GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT <small>)
           SELECT title, video, total FROM top LEFT JOIN videos ON id = video ORDER BY total DESC, video""",
        "SELECT n, title FROM videos, views WHERE id = video AND id = <id>",
        "SELECT n FROM videos RIGHT JOIN views ON id = video WHERE channel = <channel> AND title IS NULL",
        "SELECT id, uses FROM owners JOIN tags t ON t.name = 'tag ' || id AND part = <part> WHERE level < <part>",
        "SELECT id, uses FROM owners LEFT JOIN tags t ON t.name = 'tag ' || id AND part = <part> AND uses % 2 = 0",
        "SELECT * FROM videos JOIN owners USING (id) WHERE owners.name > 'owner 2' AND id < <channel>",
    ],
    "unions and views": [
        "SELECT id, title FROM videos WHERE id = <id> UNION ALL SELECT id, name FROM owners WHERE id = <channel>",
        """SELECT 'plays' AS what, count(*) FROM views WHERE channel = <channel> UNION ALL
           SELECT 'seconds', sum(seconds) FROM videos WHERE id < <id> UNION ALL
           (SELECT name, uses FROM tags WHERE part = <part> ORDER BY uses, name LIMIT 2) ORDER BY 2, 1""",
        "SELECT * FROM names WHERE id = <channel>",
        """SELECT kind, count(*), max(name) FROM names WHERE id BETWEEN <channel> AND <id> AND kind > <country>
           GROUP BY 1""",
        "SELECT land, sum(twice) FROM paid WHERE channel = <channel> AND twice > <ms> GROUP BY 1",
        "SELECT * FROM totals WHERE channel = <channel> AND plays > <id> ORDER BY ms DESC, country",
        "SELECT sum(ms), avg(plays) FROM totals WHERE country = <country>",
        "SELECT * FROM (SELECT id, seconds FROM videos WHERE id > <id> ORDER BY id LIMIT 9) WHERE seconds > <ms>",
    ],
}


def fill(connection, part):
    """Writes one third of each table's rows."""
    for name, (_, values, rows) in TABLES.items():
        numbers = f"SELECT i, (hash(i + {SEED} * 1000000) % 1000000007)::BIGINT AS h FROM range({part}, {rows}, 3) t(i)"
        connection.execute(f"INSERT INTO {name} SELECT {values} FROM ({numbers})")


def flush(connection):
    for name in TABLES:
        connection.execute(f"CALL flush('{name}')")


def change(connection):
    flush(connection)
    fill(connection, 1)
    flush(connection)
    fill(connection, 2)
    connection.execute("""
        DELETE FROM views WHERE n % 11 = 0;
        DELETE FROM videos WHERE id % 7 = 0;
        UPDATE videos SET title = 'renamed', owner = owner + 1 WHERE id % 5 = 0;
        DELETE FROM owners WHERE id = 6;
    """)


@pytest.fixture(scope="module", params=["buffered", "flushed, changed and in Bucharest"])
def pair(request, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("served") / "data") as server:
        pair = Pair(server)
        for name, (definition, _, _) in TABLES.items():
            pair.general.execute(f"CREATE TABLE {name} {definition}")
        pair.general.execute(VIEWS)
        fill(pair.general, 0)
        if request.param != "buffered":
            change(pair.general)
            # Its clocks change within the data.
            pair.run_on_both("SET TimeZone = 'Europe/Bucharest'")
        yield pair


def parameters_of(shape):
    """The shape with $1, $2 and so on, and the kind of each."""
    kinds = []
    while found := [(shape.index(f"<{kind}>"), kind) for kind in VALUES if f"<{kind}>" in shape]:
        kinds.append(min(found)[1])
        shape = shape.replace(f"<{kinds[-1]}>", f"${len(kinds)}", 1)
    return shape, kinds


@pytest.mark.parametrize("prepared", [False, True], ids=["plain", "prepared"])
@pytest.mark.parametrize("group", SHAPES)
def test_served_answers_are_duckdbs(pair, group, prepared):
    generator = random.Random(SEED)
    for query, kinds in map(parameters_of, SHAPES[group]):
        hits_before, misses_before = hits(pair.server), misses(pair.server)
        for _ in range(RUNS):
            _, rows = pair.ask(query, [VALUES[kind](generator) for kind in kinds], prepared)
            assert isinstance(rows, list), rows
        assert hits(pair.server) - hits_before == RUNS, query
        # psycopg gives a small integer another type than a large one.
        assert misses(pair.server) - misses_before <= (2 if prepared else 1), query
