"""External tables of CSV, and of Hive's delimited text."""

import datetime
import decimal
import gzip

import psycopg
import pytest

from support.lake import write
from support.statements import rows

ORDERS = "id INT, item TEXT, price DECIMAL(6, 2), day DATE"
CLEAN = [(1, "nut, big", decimal.Decimal("1.50"), datetime.date(2026, 3, 1)), (2, None, None, None)]


@pytest.fixture
def read(connection, files):
    """Registers one file, and gives its rows."""

    def run(content, columns, options, name="f", select="*"):
        location = write(files, {name: content}) / name
        connection.execute(f"CREATE OR REPLACE EXTERNAL TABLE t ({columns}) WITH (location = '{location}', {options})")
        return rows(connection, f"SELECT {select} FROM t ORDER BY 1")

    return run


def test_csv_as_people_save_it(read):
    clean = b'id,item,price,day\n1,"nut, big",1.5,2026-03-01\n2,,,\n'
    for content, options in [
        (clean, ""),
        (b"\xef\xbb\xbf" + clean.replace(b"\n", b"\r\n").replace(b"id,item", b"ID,Item"), ""),
        (clean + b"\n,,,\n", ""),
        (b'day ;Price;note;item;id\n2026-03-01;1.5;x;"nut, big";1\n;;;;2\n', ""),
        (b"Orders\n" + clean, ", skip = 1"),
        (clean.partition(b"\n")[2], ", header = false"),
        (clean.decode().encode("utf-16"), ", encoding = 'utf-16'"),
        (
            b"id;item;price;day\n1;nut, big;1,5;01.03.2026\n2;NA;NA;NA\n",
            ", delimiter = ';', decimal_mark = 'comma', date_format = '%d.%m.%Y', null = 'NA'",
        ),
    ]:
        assert read(content, ORDERS, f"format = 'csv' {options}") == CLEAN, options
    assert read(gzip.compress(clean), ORDERS, "format = 'csv'", name="f.csv.gz") == CLEAN
    assert read(clean + b",,,\n", ORDERS, "format = 'csv'", select="count(*)") == [(2,)]
    assert read(clean + b",,,\n", ORDERS, "format = 'csv', keep_empty_rows = true", select="count(*)") == [(3,)]


def test_csv_that_would_be_misread_is_refused(read):
    header = b"id,item,price,day\n"
    for content, message in [
        (b"id:item:price:day\n1:nut:1.5:2026-03-01\n", "its header has.*id:item.*delimiter"),
        (b"id,price,day\n1,1.5,2026-03-01\n", "its header has"),
        (b"id;item;price;day\n1;nut;1.500;2026-03-01\n", 'column "price": "1.500".*decimal_mark'),
        (header + b"1,nut,1.5,2026-03-01\r\n2,,,\n", "more than one kind of line end"),
        (b"1,nut,1.5,2026-03-01\n", "its header has"),
        (header + b"1,nut,1.5\n", "Line: 2"),
        (header + b"1.5,nut,1.5,2026-03-01\n", 'column "id": "1.5"'),
        (header + b"1,nut,1.5,01/03/2026\n", 'column "day": "01/03/2026".*date_format'),
        (header + b"1,n\xe9,1.5,2026-03-01\n", "utf-8"),
    ]:
        with pytest.raises(psycopg.Error, match=f"(?s)/f: .*{message}"):
            read(content, ORDERS, "format = 'csv'")
    with pytest.raises(psycopg.Error, match="names of the columns"):
        read(b"a,b\nx,y\n", "a TEXT, b TEXT", "format = 'csv', header = false")


def test_hive_text_has_no_quotes_and_its_own_null(read):
    content = b'1\x01"a",b\x01true\n2\x01\\N\x01\\N\r\n3\x01\x01false\r4\x01\\\\N\x01'
    assert read(content, "n INT, v TEXT, b BOOLEAN", "format = 'text'") == [
        (1, '"a",b', True),
        (2, None, None),
        (3, "", False),
        (4, "\\\\N", None),
    ]
    escaped = b"title\n1|a\\|b\\nc\n2|-\n"
    options = "format = 'text', delimiter = '\\174', escape = '\\', null = '-', skip = 1"
    assert read(escaped, "n INT, v TEXT", options) == [(1, "a|b\nc"), (2, None)]


def test_hive_text_nests_with_a_delimiter_for_each_level(read):
    columns = "n INT, tags TEXT[], sizes MAP(TEXT, INT[]), place STRUCT(x INT, y TEXT), raw BLOB"
    content = b"1\x01a\x02\\N\x01k\x031\x042\x02l\x02k\x039\x017\x02z\x01AP8=\n2\x01\x01\x01\\N\x01\\N\n"
    assert read(content, columns, "format = 'text'", select="n, tags, sizes::TEXT, place::TEXT, raw") == [
        (1, ["a", None], "{k=[1, 2], l=NULL}", "{'x': 7, 'y': z}", b"\x00\xff"),
        (2, [], "{}", None, None),
    ]


def test_only_a_lenient_table_takes_what_hive_takes(read):
    columns = "n INT, m INT, b BOOLEAN"
    content = b"1\x012.7\x01t\n2\n3\x01x\x01TRUE\x01extra\n\n4\x011e3\x01\\N\n"
    assert read(content, columns, "format = 'text', lenient = true") == [
        (1, 2, None),
        (2, None, None),
        (3, None, True),
        (4, None, None),
        (None, None, None),
    ]
    with pytest.raises(psycopg.Error, match="line 2: it has 1 fields, and the table 3"):
        read(content, columns, "format = 'text'")
    with pytest.raises(psycopg.Error, match="only with gzip"):
        read(content, columns, "format = 'text'", name="f.snappy")


def test_a_fault_far_into_a_file_is_placed_by_the_query_that_meets_it(read):
    lines = [b"%d\x01some text to fill the line" % n for n in range(100_000)]
    assert read(b"\r\n".join(lines), "n INT, v TEXT", "format = 'text'", select="count(*), sum(n)") == [
        (100_000, 4_999_950_000)
    ]
    with pytest.raises(psycopg.Error, match="/f: line 100001: the text is not UTF-8"):
        read(b"\r\n".join([*lines, b"0\x01\xff"]), "n INT, v TEXT", "format = 'text'", select="max(v)")
