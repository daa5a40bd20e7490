"""How a stream turns messages into rows, and what becomes of those that it can't."""

import datetime
import decimal
import random

import pytest

from support.http import Web
from support.statements import rows
from support.streams import Topic, fails_with, reaches


@pytest.fixture
def topic(broker):
    return Topic(broker)


def reasons(connection):
    return dict(rows(connection, "SELECT _offset, reason FROM s_errors"))


def assert_reasons(connection, expected):
    found = reasons(connection)
    assert found.keys() == expected.keys()
    for offset, text in expected.items():
        assert text in found[offset]


def test_json_is_read_as_people_write_it(connection, topic):
    connection.execute("""
        CREATE TABLE t (id BIGINT, price DECIMAL(30, 2), day DATE, is_new BOOLEAN, tags TEXT[] DEFAULT ['none'],
                        place STRUCT(x INT, y INT), extra JSON, _partition INT, _offset BIGINT)""")
    connection.execute(f"CREATE STREAM s INTO t {topic.options()}")
    topic.send(
        [
            '{"id": 9007199254740993, "price": 1234567890123456789.25, "day": "2024-02-29", "is_new": true,'
            ' "tags": ["é", null], "place": {"y": 2, "x": 1, "z": 3}, "extra": {"a": [1]}}',
            ' {"DAY": "25/12/2024", "Id": "2", "unknown": {"deep": []}}\n',
            "",
            None,
            {"id": 3, "tags": None},
        ]
    )
    state = reaches(connection, messages=5, lag=0)
    assert (state["rows"], state["errors"], state["tombstones"]) == (3, 0, 1)
    price = decimal.Decimal("1234567890123456789.25")
    assert rows(connection, "FROM t ORDER BY _offset") == [
        (9007199254740993, price, datetime.date(2024, 2, 29), True, ["é", None], {"x": 1, "y": 2}, {"a": [1]}, 0, 0),
        (2, None, datetime.date(2024, 12, 25), None, ["none"], None, None, 0, 1),
        (3, None, None, None, None, None, None, 0, 4),
    ]


def test_csv_is_read_one_record_at_a_time(connection, topic):
    connection.execute("CREATE TABLE t (id INT, name TEXT, price DOUBLE, day DATE, tags INT[])")
    dialect = "format = 'CSV', delimiter = ';', decimal_mark = comma, date_format = '%d/%m/%Y'"
    connection.execute(f"CREATE STREAM s INTO t {topic.options(dialect)}")
    topic.send(
        [
            '1;"a;""b""\nc";1,5;01/02/2024;[1, 2]\r\n',
            '2;"never closed;1;;',
            '3;"";;;',
            "4,b,1,,",
            "5;a;;;\n6;b;;;",
            "\n",
            b"7;\xff;;;",
            "id;name;price;day;tags",
            "8;;2;;",
        ]
    )
    reaches(connection, messages=9)
    assert rows(connection, "FROM t ORDER BY id") == [
        (1, 'a;"b"\nc', 1.5, datetime.date(2024, 2, 1), [1, 2]),
        (3, "", None, None, None),
        (8, None, 2.0, None, None),
    ]
    assert_reasons(
        connection,
        {1: "quote is not closed", 3: "5 fields, but found 1", 4: "more than one record", 6: "UTF-8", 7: '"id" is not'},
    )


def test_a_select_sees_the_envelope_and_other_tables(connection, broker):
    topic = Topic(broker, partitions=2)
    connection.execute("CREATE TABLE t (name TEXT, key TEXT, sent TIMESTAMPTZ, place TEXT, total INT DEFAULT 5)")
    connection.execute("CREATE TABLE names AS FROM (VALUES (1, 'one'), (2, 'two')) AS v(id, name)")
    connection.execute(f"""
        CREATE STREAM s (id INT NOT NULL, is_test BOOLEAN DEFAULT false) INTO t {topic.options()} AS
        WITH real AS (FROM messages WHERE NOT is_test)
        SELECT _partition || ':' || _offset AS place, name, decode(_key) AS key, _timestamp AS sent
        FROM real LEFT JOIN names USING (id) -- A comment ends it.""")
    topic.send([{"id": 1, "is_test": True}, {"id": 2}], partition=1, keys=["a", "é"], timestamp=86_400_123)
    topic.send([{"id": 3}, {}], partition=0, timestamp=1000)
    assert reaches(connection, messages=4)["rows"] == 2
    assert rows(connection, "SELECT place, name, key, epoch_ms(sent), total FROM t ORDER BY place") == [
        ("0:0", None, None, 1000, 5),
        ("1:1", "two", "é", 86_400_123, 5),
    ]
    assert_reasons(connection, {1: 'column "id": there is no value'})


def test_bad_messages_are_kept_with_their_reasons(server, connection, topic):
    connection.execute("CREATE TABLE t (id INT PRIMARY KEY, n TINYINT, name TEXT NOT NULL) WITH (merge = 'sum(n)')")
    connection.execute(f"""
        CREATE STREAM s (id INT, n TINYINT, name TEXT, day DATE) INTO t {topic.options("tombstones = 'error'")} AS
        SELECT id, n, CASE WHEN name = 'bad' THEN error('a bad name') ELSE name END AS name FROM messages""")
    messages = [
        ({"id": 1, "n": 100, "name": "a"}, None),
        (b'{"id": \xff\x00', "not valid JSON"),
        ("[1]", "not an object"),
        ({"id": "x"}, 'column "id": "x" is not a number'),
        ({"id": 1.5}, "more decimals"),
        ({"id": 1, "n": 1000}, 'column "n"'),
        ({"id": [1]}, "shape"),
        ({"id": 1, "day": "01/02/2024"}, "day or the month first"),
        ('{"id": 1} {"id": 2}', "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ({"id": 2, "n": 1}, "NOT NULL"),
        ({"id": 2, "n": 1, "name": "bad"}, "a bad name"),
        ({"id": 1, "n": 100, "name": "overflows"}, "range"),
        (None, "tombstone"),
        ({"id": 1, "n": 20, "name": "b"}, None),
    ]
    topic.send([value for value, _ in messages], keys=[f"k{offset}" for offset in range(len(messages))])
    state = reaches(connection, messages=len(messages))
    assert (state["rows"], state["errors"]) == (2, len(messages) - 2)
    assert Web(server).metrics()['fulmar_stream_errors_total{stream="s"}'] == state["errors"]
    assert rows(connection, "FROM t") == [(1, 120, "b")]
    assert_reasons(connection, {offset: reason for offset, (_, reason) in enumerate(messages) if reason})
    assert not any("--" in reason for reason in reasons(connection).values())
    assert rows(connection, "SELECT stream, topic, _partition, _key, _value FROM s_errors WHERE _offset = 1") == [
        ("s", topic.name, 0, b"k1", b'{"id": \xff\x00')
    ]


def test_many_bad_messages_among_good_ones(connection, topic):
    generator = random.Random(1)
    kinds = generator.choices(["good", "unreadable", "fails"], [0.9, 0.099, 0.001], k=20_000) + ["fails"] * 300
    values = {"good": {"text": "1"}, "unreadable": "{", "fails": {"text": "x"}}
    topic.send([values[kind] for kind in kinds])
    connection.execute("CREATE TABLE t (number INT, _offset BIGINT)")
    connection.execute(f"""
        CREATE STREAM s (text TEXT) INTO t {topic.options()} AS
        SELECT text::INT AS number, _offset FROM messages;
        DROP TABLE s_errors""")
    reaches(connection, messages=len(kinds))
    stored = [offset for (offset,) in rows(connection, "SELECT _offset FROM t ORDER BY 1")]
    rejected = [offset for (offset,) in rows(connection, "SELECT _offset FROM s_errors ORDER BY 1")]
    assert stored == [offset for offset, kind in enumerate(kinds) if kind == "good"]
    assert rejected == [offset for offset, kind in enumerate(kinds) if kind != "good"]


def test_keyed_and_merge_tables_get_each_partition_in_order(connection, broker):
    topic = Topic(broker, partitions=2)
    generator = random.Random(2)
    last, sums = {}, {}
    for partition in range(2):
        changes = [{"id": generator.randrange(50) * 2 + partition, "v": v} for v in range(20_000)]
        topic.send(changes, partition)
        for change in changes:
            last[change["id"]] = change["v"]
            sums[change["id"]] = sums.get(change["id"], 0) + change["v"]
    connection.execute(f"""
        CREATE TABLE plain (id INT PRIMARY KEY, v BIGINT);
        CREATE TABLE joined (id INT PRIMARY KEY, v BIGINT);
        CREATE TABLE summed (id INT PRIMARY KEY, v BIGINT) WITH (merge = 'sum(v)');
        CREATE TABLE odd AS SELECT 99999 - range * 2 AS v FROM range(50000);
        CREATE STREAM plain INTO plain {topic.options()};
        CREATE STREAM joined INTO joined {topic.options()} AS SELECT id, v FROM messages LEFT JOIN odd USING (v);
        CREATE STREAM summed INTO summed {topic.options()} AS SELECT id, sum(v) AS v FROM messages GROUP BY id""")
    for name, expected in {"plain": last, "joined": last, "summed": sums}.items():
        reaches(connection, name, messages=40_000)
        assert dict(rows(connection, f"FROM {name}")) == expected, name


def test_tombstones_delete_by_key(connection, topic):
    connection.execute("CREATE TABLE t (id INT PRIMARY KEY, v INT)")
    connection.execute(f"CREATE STREAM s INTO t {topic.options("tombstones = 'delete', batch_bytes = 8192")}")
    generator = random.Random(3)
    ids = [generator.randrange(40) for _ in range(1000)]
    values = [{"id": id_, "v": v} if generator.random() < 0.6 else None for v, id_ in enumerate(ids)]
    topic.send(values, keys=[f'{{"id": {id_}}}' if id_ % 2 else str(id_) for id_ in ids])
    topic.send([None, None], keys=["x", None])
    reaches(connection, messages=1002)
    last = dict(zip(ids, values, strict=True))
    assert dict(rows(connection, "FROM t")) == {id_: value["v"] for id_, value in last.items() if value}
    assert_reasons(connection, {1000: "the key of a tombstone", 1001: "has no key"})


def test_a_fault_of_the_schema_is_shown_and_skips_nothing(connection, topic):
    connection.execute(f"CREATE TABLE t (id INT, v INT); CREATE STREAM s INTO t {topic.options()}")
    connection.execute("ALTER TABLE t ADD COLUMN added INT")
    topic.send([{"id": 1, "v": 1, "added": 1}])
    reaches(connection, messages=1)
    connection.execute("ALTER TABLE t DROP COLUMN v")
    topic.send([{"id": 2, "v": 2}])
    fails_with(connection, 'no longer has the column "v"')
    assert reaches(connection, lag=1)["errors"] == 0
    connection.execute("ALTER TABLE t ADD COLUMN v INT")
    reaches(connection, messages=2, state="running")
    assert rows(connection, "SELECT id, added, v FROM t ORDER BY id") == [(1, 1, None), (2, None, 2)]
