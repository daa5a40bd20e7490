"""Parquet files are pruned by their footers, and no footer leads to a wrong answer."""

import datetime
import decimal
import math
import random

import psycopg
import pyarrow
import pytest

from support.lake import files_read_and_pruned, parquet, with_footer_changed, write
from support.statements import rows


@pytest.fixture
def create(connection, files):
    def run(tree, definition=""):
        connection.execute(f"CREATE EXTERNAL TABLE t {definition} WITH (location = '{write(files, tree)}')")

    return run


def count(connection, condition):
    return rows(connection, f"SELECT count(*) FROM t WHERE {condition}")[0][0]


def test_explain_analyze_counts_the_files_that_were_pruned(connection, create):
    def part(n):
        return parquet({"id": range(100 * n, 100 * n + 100), "name": [f"n{n}"] * 100, "rare": [n or None] * 100})

    tree = {f"month={n // 2:02}/{n}": part(n) for n in range(10)}
    create(tree, "(id INT, name TEXT, rare BIGINT) PARTITIONED BY (month INT)")
    for condition, read in [
        ("id = 250", 1),
        ("id BETWEEN 150 AND 350", 3),
        ("id IN (5, 995)", 2),
        ("id < 5 OR id > 995", 2),
        ("name = 'n7'", 1),
        ("name LIKE 'n3%'", 1),
        ("rare IS NULL", 1),
        ("month = 3 AND id >= 700", 1),
        ("month % 2 = 1", 4),
        ("id % 2 = 1", 10),
        ("id > 1000", 0),
    ]:
        assert files_read_and_pruned(connection, f"FROM t WHERE {condition}") == (read, 10 - read), condition
    connection.execute("CREATE TABLE wanted AS SELECT 2 AS month UNION ALL SELECT 4")
    assert files_read_and_pruned(connection, "FROM t JOIN wanted USING (month)") == (4, 6)


def test_nan_is_found_though_the_bounds_leave_it_out(connection, create):
    create({"a": parquet({"x": [3.0, math.nan, 3.0]}), "b": parquet({"x": [math.nan]}), "c": parquet({"x": [-0.0]})})
    assert [count(connection, test) for test in ["x <> 3", "x > 10", "x = 'nan'", "x = 0", "x <= 3"]] == [3, 2, 2, 1, 3]


def test_a_file_without_statistics_is_always_read(connection, create):
    create({"a": parquet({"n": [1, None]}, write_statistics=False), "b": parquet({"n": [7]}, write_statistics=False)})
    assert [count(connection, test) for test in ["n = 7", "n IS NULL", "n IS NOT NULL", "n > 7"]] == [1, 1, 2, 0]


def statistics(maximum, minimum):
    """As Arrow writes them for a column without NULLs, in Thrift's compact form."""
    return b"\x36\x00\x28%c%s\x18%c%s\x11\x11" % (len(maximum), maximum, len(minimum), minimum)


def test_a_truncated_maximum_covers_all_that_starts_with_it(connection, create):
    file = parquet({"v": ["apple", "pear tree"]})
    long = parquet({"v": ["x" * 32, "x" * 33]})
    create(
        {"a": with_footer_changed(file, statistics(b"pear tree", b"apple"), statistics(b"pe", b"a")[:-2]), "b": long}
    )
    tests = ["v = 'pear tree'", "v BETWEEN 'pear' AND 'q'", "v > repeat('x', 32)", "v = repeat('x', 33)"]
    assert [count(connection, test) for test in tests] == [1, 1, 1, 1]
    assert files_read_and_pruned(connection, "FROM t WHERE v = 'q'") == (0, 2)


def test_bounds_that_an_old_writer_compared_as_signed_are_not_trusted(connection, create):
    file = parquet({"v": ["0", "aé", "ab"]})
    signed = b"\x18\x02ab\x18\x010\x16\x00"
    create({"a": with_footer_changed(file, statistics("aé".encode(), b"0"), signed)})
    assert [count(connection, test) for test in ["v = 'aé'", "v > 'ab'"]] == [1, 1]


def test_columns_go_by_name_and_are_cast_to_the_tables_types(connection, create):
    noon = datetime.datetime(2026, 3, 1, 12)
    old = {
        "ID": pyarrow.array([1], pyarrow.int32()),
        "name": ["é".encode()],
        "at": [noon],
        "price": [decimal.Decimal("1.5")],
        "place": [{"y": 2}],
    }
    new = {"place": [{"y": 4, "x": 3}], "at": pyarrow.array([noon], pyarrow.timestamp("ms", "UTC")), "id": [2**40]}
    create(
        {"old": parquet(old, use_deprecated_int96_timestamps=True), "new": parquet(new)},
        '(id BIGINT, name TEXT, "at" TIMESTAMP, price DECIMAL(10, 2), place STRUCT(x INT, y INT))',
    )
    connection.execute("SET TimeZone = 'Europe/Bucharest'")
    assert rows(connection, 'SELECT id, name, "at", price, place.x, place.y FROM t ORDER BY id') == [
        (1, "é", noon, decimal.Decimal("1.50"), None, 2),
        (2**40, None, noon, None, 3, 4),
    ]
    tests = ["id = 1", "name = 'é'", "name IS NULL", "price = 1.5", "\"at\" = '2026-03-01 12:00'", "place.x = 3"]
    assert [count(connection, test) for test in tests] == [1, 1, 1, 1, 2, 1]


def test_a_value_that_does_not_fit_names_its_file(connection, create):
    create({"wide": parquet({"n": [1, 1000]})}, "(n TINYINT)")
    with pytest.raises(psycopg.Error, match=r"wide: .*1000"):
        count(connection, "n > 100")


def test_random_filters_agree_with_a_copy_of_the_rows(connection, create):
    chance = random.Random(5)
    values = {
        "n": range(-50, 50),
        "x": [-math.inf, -1.5, -0.0, 0.0, 2.5, 1e300, math.inf, math.nan],
        "v": ["", "a", "ab", "b", "é", "z" * 11, "z" * 12, "z" * 13, "z" * 40, "z" * 41],
    }
    types = {"n": pyarrow.int64(), "x": pyarrow.float64(), "v": pyarrow.string()}

    def part():
        size = chance.choice([1, 2, 9, 5000])
        choices = {name: chance.sample([None, *all], chance.randint(1, 3)) for name, all in values.items()}
        columns = {name: pyarrow.array(chance.choices(choices[name], k=size), types[name]) for name in values}
        return parquet(columns, row_group_size=max(size // 2, 1), write_statistics=chance.random() < 0.9)

    create({f"k={n % 4}/{n}": part() for n in range(30)}, "PARTITIONED BY (k INT)")
    connection.execute("CREATE TABLE own AS FROM t")
    values["k"] = range(4)

    def test():
        name = chance.choice(list(values))
        one, two = (f"'{chance.choice(values[name])}'" for _ in range(2))
        comparison = f"{chance.choice(['=', '<>', '<', '<=', '>', '>=', 'IS DISTINCT FROM'])} {one}"
        tests = [comparison] * 4 + [f"IN ({one}, {two})", f"BETWEEN {one} AND {two}", "IS NULL", "IS NOT NULL"]
        return f"{chance.choice(['', '', 'NOT'])} ({name} {chance.choice(tests)})"

    for _ in range(150):
        condition = chance.choice(["{}", "{} AND {}", "{} OR {}"]).format(test(), test())
        ours, copied = (
            rows(connection, f"SELECT count(*), sum(n) FROM {table} WHERE {condition}") for table in ["t", "own"]
        )
        assert ours == copied, condition
    for order in ["x DESC", "v", "n DESC NULLS FIRST"]:
        ours, copied = (
            rows(connection, f"SELECT {order[0]}::TEXT FROM {table} ORDER BY {table}.{order} LIMIT 3")
            for table in ["t", "own"]
        )
        assert ours == copied, order
