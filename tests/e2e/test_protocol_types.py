"""Values in both directions and both formats, with psycopg's own codecs as the reference."""

import math
import random
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from uuid import UUID
from zoneinfo import ZoneInfo

import psycopg
import pytest
from psycopg.types.json import Json, Jsonb

VALUES = {
    "BOOLEAN": [True, False],
    "TINYINT": [-128, 127],
    "SMALLINT": [-32768, 32767],
    "INTEGER": [-(2**31), 2**31 - 1],
    "BIGINT": [-(2**63), 2**63 - 1],
    "UINTEGER": [2**32 - 1],
    "UBIGINT": [2**64 - 1],
    "HUGEINT": [-(2**127), 2**127 - 1],
    "FLOAT": [1.5, -math.inf],
    "DOUBLE": [0.1, 5e-324, 1.7976931348623157e308, math.inf],
    "DECIMAL(38, 10)": [Decimal(0), Decimal("-0.0000000001"), Decimal("9" * 28 + "." + "9" * 10), Decimal(10000)],
    "TEXT": ["", "NULL", ' a,"b"\\{c}\n\t\r', "日本語 🦆", "\\.", "\\N"],
    "BLOB": [b"", bytes(range(256))],
    "UUID": [UUID(int=0), UUID(int=2**128 - 1), UUID("01234567-89ab-cdef-0123-456789abcdef")],
    "DATE": [date.min, date(1969, 12, 31), date(2000, 2, 29), date.max],
    "TIME": [time.min, time(1, 2, 3, 400), time.max],
    "TIMETZ": [time(1, 2, 3, tzinfo=timezone(timedelta(hours=-5, minutes=-30)))],
    "TIMESTAMP": [datetime.min, datetime(1969, 12, 31, 23, 59, 59, 999999), datetime.max],
    "TIMESTAMPTZ": [datetime(1900, 1, 1, tzinfo=UTC), datetime(2024, 7, 1, 12, tzinfo=ZoneInfo("Asia/Kathmandu"))],
    "INTERVAL": [timedelta(0), timedelta(days=-1, seconds=5, microseconds=7), timedelta(days=400, hours=3)],
}

both_formats = pytest.mark.parametrize("binary", [False, True], ids=["text", "binary"])


@both_formats
def test_values_and_arrays_of_them_come_back_as_they_were_sent(connection, binary):
    mark = "%b" if binary else "%t"
    for name, values in VALUES.items():
        for value in [*values, None]:
            assert connection.execute(f"SELECT {mark}::{name}", [value], binary=binary).fetchone() == (value,), name
        for array in ([*values, None], []):
            assert connection.execute(f"SELECT {mark}::{name}[]", [array], binary=binary).fetchone() == (array,), name


@pytest.mark.parametrize("form", ["text", "csv", "binary"])
def test_copy_restores_what_it_wrote(connection, form):
    for name, values in VALUES.items():
        connection.execute(f"CREATE OR REPLACE TABLE a (n INT, x {name}, xs {name}[])")
        connection.execute("CREATE OR REPLACE TABLE b AS FROM a")
        rows = [(n, value, [value, None]) for n, value in enumerate([*values, None])]
        connection.cursor().executemany(f"INSERT INTO a VALUES (%s, %s, %s::{name}[])", rows)
        with connection.cursor().copy(f"COPY a TO STDOUT (FORMAT {form})") as source:
            dump = b"".join(source)
        with connection.cursor().copy(f"COPY b FROM STDIN (FORMAT {form})") as target:
            target.write(dump)
        assert connection.execute("FROM b ORDER BY n", prepare=False).fetchall() == rows, name


@both_formats
def test_numerics_keep_every_digit(connection, binary):
    generator = random.Random(7)
    for _ in range(300):
        digits = generator.randrange(10 ** generator.randint(1, 20)) * 10 ** generator.randint(0, 9)
        value = Decimal(f"{generator.choice('+-')}{digits or 1}e-{generator.randint(0, 30)}")
        (back,) = connection.execute("SELECT %b" if binary else "SELECT %t", [value], binary=binary).fetchone()
        assert back.as_tuple() == value.as_tuple()
    for value in (Decimal("-Infinity"), Decimal("1e100"), Decimal("1e-100"), Decimal("1.2E+7"), Decimal("0E-9")):
        assert connection.execute("SELECT %b" if binary else "SELECT %t", [value], binary=binary).fetchone() == (value,)


@both_formats
def test_not_a_number(connection, binary):
    mark = "%b" if binary else "%t"
    row = connection.execute(
        f"SELECT {mark}, {mark}, -0.0::DOUBLE", [math.nan, Decimal("NaN")], binary=binary
    ).fetchone()
    assert [str(value) for value in row] == ["nan", "NaN", "-0.0"]


def test_a_numeric_parameter_is_not_rounded_to_the_column(connection):
    connection.execute("CREATE TABLE t AS SELECT 1.01::DECIMAL(10, 2) AS price")
    for value in ("1.005", Decimal("1.005")):
        assert connection.execute("SELECT count(*) FROM t WHERE price > %s", [value]).fetchone() == (1,)
        assert connection.execute("SELECT price * %s FROM t", [value]).fetchone() == (Decimal("1.01505"),)


@both_formats
def test_nested_values_are_json(connection, binary):
    sql = "SELECT {a: 1, b: ['x']}, MAP {'k': 2.5}, [[1], [2, 3], NULL], [{a: 1}], '[1]'::JSON, [1, 2]::INT[2]"
    expected = ({"a": 1, "b": ["x"]}, {"k": 2.5}, [[1], [2, 3], None], [{"a": 1}], [1], [1, 2])
    assert connection.execute(sql, binary=binary).fetchone() == expected

    mark = "%b" if binary else "%t"
    connection.execute("CREATE TABLE t (s STRUCT(a INT), j JSON, m INT[][])")
    connection.execute(f"INSERT INTO t VALUES ({mark}, {mark}, {mark})", [Json({"a": 1}), Jsonb([None]), [[1], [2]]])
    assert connection.execute("FROM t").fetchone() == ({"a": 1}, [None], [[1], [2]])


@both_formats
def test_every_duckdb_type_can_be_sent(connection, binary):
    # The earliest dates are before any that the binary format can hold.
    sql = b"FROM test_all_types() OFFSET 1"
    result = connection.pgconn.exec_params(sql, [], result_format=int(binary))
    assert (result.error_message, result.ntuples) == (b"", 2)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("DATE", "infinity"),
        ("DATE", "-infinity"),
        ("DATE", "0044-03-15 BC"),
        ("DATE", "0987-06-05"),
        ("DATE", "123456-01-01"),
        ("TIMETZ", "10:00:00+05:30"),
        ("TIMETZ", "10:00:00-01:00:28"),
        ("TIMESTAMP", "-infinity"),
        ("TIMESTAMP", "0001-12-31 23:59:59.5 BC"),
        ("TIMESTAMPTZ", "infinity"),
        ("TIMESTAMPTZ", "0044-03-15 10:00:00+00 BC"),
        ("TIME", "24:00:00"),
        ("INTERVAL", "1 year 2 mons -3 days +04:05:06.5"),
        ("INTERVAL", "-1 years -1 mons +1 day -100:00:00"),
        ("BIT", "101100111"),
        ("DOUBLE", "1e+300"),
        ("FLOAT", "0.1"),
    ],
)
def test_values_that_python_lacks(connection, name, text):
    def ask(value, sent_format, result_format):
        sql = f"SELECT $1::{name}".encode()
        result = connection.pgconn.exec_params(sql, [value], None, [sent_format], result_format)
        assert result.error_message == b""
        return result.get_value(0, 0)

    assert ask(text.encode(), 0, 0).decode() == text
    assert ask(ask(text.encode(), 0, 1), 1, 0).decode() == text


def test_infinite_dates_in_binary_are_the_ends_of_the_range(connection):
    result = connection.pgconn.exec_params(b"SELECT '-infinity'::DATE, 'infinity'::TIMESTAMP", [], result_format=1)
    assert [result.get_value(0, column).hex() for column in (0, 1)] == ["80000000", "7fffffffffffffff"]


def test_instants_are_shown_in_the_sessions_zone(start_server):
    connection = start_server(env={"TZ": "Asia/Tokyo"}).connect()
    sql = b"SELECT unnest(['2024-01-01 00:00Z', '2024-07-01 00:00Z', '1880-01-01 00:00Z']::TIMESTAMPTZ[])"

    def shown():
        result = connection.pgconn.exec_(sql)
        return [result.get_value(row, 0).decode() for row in range(3)]

    assert shown()[0] == "2024-01-01 00:00:00+00"
    connection.execute("SET TIME ZONE 'America/St_Johns'")
    assert shown() == ["2023-12-31 20:30:00-03:30", "2024-06-30 21:30:00-02:30", "1879-12-31 20:29:08-03:30:52"]


def test_columns_have_postgresql_types(connection):
    cursor = connection.execute("SELECT 1.50::DECIMAL(9, 2), sum(1), 1::UTINYINT, 'a'::ENUM('a'), NULL, [1.5::FLOAT]")
    assert [column.type_display for column in cursor.description] == [
        "numeric(9,2)",
        "numeric",
        "int2",
        "text",
        "text",
        "float4[]",
    ]


def test_a_date_that_the_binary_format_cannot_hold_is_an_error(connection):
    with pytest.raises(psycopg.errors.DatetimeFieldOverflow):
        connection.execute("SELECT min(date) FROM test_all_types()", binary=True)
