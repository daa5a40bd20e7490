"""`fulmar load` on CSV and JSON as people save them: each value is kept, or a message says where and what to do."""

import datetime
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.loading import Folder

CLEAN = """id,name,zip,amount,day,paid
1,Zoë,00501,1234.5,2024-01-31,true
2,Bob,10001,-0.25,2024-02-01,false
"""
ROWS = [
    (1, "Zoë", "00501", 1234.5, datetime.date(2024, 1, 31), True),
    (2, "Bob", "10001", -0.25, datetime.date(2024, 2, 1), False),
]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def with_dates(first, second):
    return CLEAN.replace("2024-01-31", first).replace("2024-02-01", second)


VARIANTS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.strip(),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n"),
    "lines of spaces": CLEAN.replace("\n", "\n  \n"),
    "rows of bare delimiters": CLEAN + ",,,,,\n,,,,,\n",
    "delimiter at each line's end": CLEAN.replace("\n", ",\n"),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "space after each delimiter": CLEAN.replace(",", ", "),
    "all quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "delimiter named for Excel": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Payments, first quarter\n\n" + CLEAN,
    "title with BOM and CRLF": ("\ufeffPayments\n\n\n" + CLEAN).replace("\n", "\r\n"),
    "title from a spreadsheet": '"Payments\n2024",,,,,\n,,,,,\n' + CLEAN,
    "export details": "Exported:,2024-03-01\nBy:,Ana\n" + CLEAN,
    "letter case": CLEAN.replace("true", "TRUE").replace("false", "False"),
    "padded numbers": CLEAN.replace("1234.5", "  1234.5 "),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1234", "1.234"),
    "thousands spaces": GERMAN.replace("1234", "1\u00a0234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "exponents": CLEAN.replace("1234.5", "1.2345E+03").replace("-0.25", "-25e-2"),
    "typographic minus": CLEAN.replace("-0.25", "\u22120.25"),
    "day first": with_dates("31/01/2024", "01/02/2024"),
    "month first": with_dates("1/31/2024", "2/1/2024"),
    "dates with points": with_dates("31.01.2024", "1.2.2024"),
    "dates with slashes": with_dates("2024/01/31", "2024/2/1"),
    "month names": with_dates("31-JAN-2024", '"February 1, 2024"'),
}


@pytest.fixture
def folder(data, files):
    return Folder(data, files)


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_loads_as_the_clean_file_does(folder, variant):
    name = folder.write("in.csv", VARIANTS[variant])
    folder.load("t", name)
    assert folder.types("t") == {
        "id": "BIGINT",
        "name": "VARCHAR",
        "zip": "VARCHAR",
        "amount": "DOUBLE",
        "day": "DATE",
        "paid": "BOOLEAN",
    }
    folder.load("t", name)
    assert folder.rows("FROM t") == ROWS * 2


@pytest.mark.parametrize(
    ("content", "message", "flags", "rows"),
    [
        (
            "d\n01/02/2024\n",
            'line 2, column "d": "01/02/2024" may have the day or the month first',
            ["--date-format", "%m/%d/%Y"],
            [(datetime.date(2024, 1, 2),)],
        ),
        (
            "n,d\n1,01/01/2024 08:00\n2,01/02/2024 3:04 PM\n",
            'line 3, column "d": "01/02/2024 3:04 PM"',
            ["--date-format", "%d/%m/%Y"],
            [(1, datetime.datetime(2024, 1, 1, 8)), (2, datetime.datetime(2024, 2, 1, 15, 4))],
        ),
        ("d\n31/01/24\n", 'line 2, column "d": "31/01/24"', ["--date-format", "%d/%m/%y"], [ROWS[0][4:5]]),
        ("a;n\nx;5\ny;1.234\n", 'line 3, column "n": "1.234"', ["--decimal-mark", "comma"], [("x", 5), ("y", 1234)]),
        ("a;n\nx;1,234\n", 'line 2, column "n": "1,234"', ["--decimal-mark", "comma"], [("x", 1.234)]),
        ('a,n\nx,"1,234"\n', 'line 2, column "n": "1,234"', ["--decimal-mark", "point"], [("x", 1234)]),
        ('a,n\nx,"1,2"\n', 'line 2, column "n": "1,2"', ["--types", "n=TEXT"], [("x", "1,2")]),
        ("1,Ana\n2,Bob\n", 'line 1: "1" looks like data', ["--no-header"], [(1, "Ana"), (2, "Bob")]),
        ("land,2023\nPeru,5\n", 'line 1: "2023" looks like data', ["--header"], [("Peru", 5)]),
        ("Staff,,\na,b,c\nx,y,z\n", "line 1: it names 1 of 3 columns", ["--skip", 1], [("x", "y", "z")]),
        ("who\nLee, Jo\nDoe, Al\n", "line 2", ["--delimiter", "tab"], [("Lee, Jo",), ("Doe, Al",)]),
        ("a,b\nx,y\né,€\n".encode("cp1252"), "line 3", ["--encoding", "windows-1252"], [("x", "y"), ("é", "€")]),
        ("a\tb\r\nx\té\r\n".encode("utf-16"), "line 1", ["--encoding", "utf-16"], [("x", "é")]),
    ],
)
def test_an_ambiguous_file_names_the_flag_that_settles_it(folder, content, message, flags, rows):
    messages = folder.load("t", folder.write("in.csv", content), status=1)
    assert message in messages
    assert "in.csv" in messages
    assert flags[0] in messages
    folder.load(*flags, "t", "in.csv")
    assert folder.rows("FROM t") == rows


# A usual value, an odd one, the type that holds both, and how that prints each.
ODD_VALUES = [
    ("10001", "00501", "VARCHAR", "10001", "00501"),
    ("4930123", "+4930123456", "VARCHAR", "4930123", "+4930123456"),
    ("7", "12345678901234567890", "DECIMAL(38,0)", "7", "12345678901234567890"),
    ("7", "-9223372036854775808", "BIGINT", "7", "-9223372036854775808"),
    ("7", "1" * 39, "VARCHAR", "7", "1" * 39),
    ("7", "1.5", "DOUBLE", "7.0", "1.5"),
    ("7", "NaN", "DOUBLE", "7.0", "nan"),
    ("0.5", "0.30000000000000004", "DOUBLE", "0.5", "0.30000000000000004"),
    ("0.5", "0.123456789012345678901", "DECIMAL(38,21)", "0.500000000000000000000", "0.123456789012345678901"),
    ("0.5", "9007199254740993", "DECIMAL(38,1)", "0.5", "9007199254740993.0"),
    ("0.5", "1e999", "VARCHAR", "0.5", "1e999"),
    ("7", "2310009E13", "VARCHAR", "7", "2310009E13"),
    ("7", "0x1F", "VARCHAR", "7", "0x1F"),
    ("7", "1_000", "VARCHAR", "7", "1_000"),
    ("7", "555 123 456", "VARCHAR", "7", "555 123 456"),
    ("7", "192.168.100.200", "VARCHAR", "7", "192.168.100.200"),
    ("true", "maybe", "VARCHAR", "true", "maybe"),
    ("2024-01-31", "2024-02-01 10:30", "TIMESTAMP", "2024-01-31 00:00:00", "2024-02-01 10:30:00"),
    ("2024-01-31", "2024-02-30", "VARCHAR", "2024-01-31", "2024-02-30"),
    ("2024-01-31", "2024-02-01T00:00:00.000000001", "TIMESTAMP_NS", "2024-01-31 00:00:00", None),
    ("2024-01-31 10:00:00", "2024-01-31 10:00:00+01", "VARCHAR", "2024-01-31 10:00:00", "2024-01-31 10:00:00+01"),
    ("2024-01-31T10:00:00Z", "2024-01-31T15:30+0530", "TIMESTAMP WITH TIME ZONE", *["2024-01-31 10:00:00+00"] * 2),
    ("10:30:00", "3:04:05 pm", "TIME", "10:30:00", "15:04:05"),
]


@pytest.mark.parametrize("files_count", [1, 2])
def test_one_late_odd_value_decides_its_column(folder, files_count):
    usual, odd, types, usual_printed, odd_printed = zip(*ODD_VALUES, strict=True)
    header = ",".join(f"c{index}" for index in range(len(usual))) + "\n"
    body = header + (",".join(usual) + "\n") * 60_000
    last = ",".join(odd) + "\n"
    if files_count == 1:
        folder.load("t", folder.write("in.csv", body + last))
    else:
        folder.load("t", folder.write("1.csv", body), folder.write("2.csv", header + last))
    assert tuple(folder.types("t").values()) == types
    expected = tuple(printed or text.replace("T", " ") for text, printed in zip(odd, odd_printed, strict=True))
    assert folder.rows("SELECT COLUMNS(*)::VARCHAR FROM t OFFSET 59999") == [usual_printed, expected]


def test_a_column_that_one_value_makes_text_is_pointed_out(folder):
    name = folder.write("in.csv", "n,who\n1,a\n2,b\n\nn/a,c\n")
    assert 'column "n" is text, because in.csv line 5 has "n/a"' in folder.load("t", name)
    folder.load("--null", "n/a", "u", name)
    assert folder.values("SELECT n FROM u") == [1, 2, None]


def test_text_is_kept_as_it_is(folder):
    folder.load("t", folder.write("in.csv", 'n,text\n1,""\n2,\n3, a \n4,"x\r\n\n""y"""\n5,#5" disk\n6,NULL\n'))
    assert folder.values("SELECT text FROM t") == ["", None, " a ", 'x\r\n\n"y"', '#5" disk', "NULL"]


def test_names_that_are_missing_or_repeated_lose_no_column(folder):
    folder.load("t", folder.write("in.csv", ',a,A,c0,it\'s "x"\n1,2,3,4,5\n'))
    assert list(folder.types("t")) == ["column1", "a", "A_2", "c0", 'it\'s "x"']
    assert folder.rows("FROM t") == [(1, 2, 3, 4, 5)]


def test_empty_rows_can_be_kept(folder):
    name = folder.write("in.csv", "n\n1\n\n2\n")
    assert "1 empty row is left out" in folder.load("t", name)
    folder.load("--keep-empty-rows", "t", name)
    assert folder.values("FROM t") == [1, 2, 1, None, 2]


def test_each_file_has_its_own_spelling(folder):
    folder.load("t", folder.write("1.csv", CLEAN), folder.write("2.csv", VARIANTS["thousands points"].upper()))
    assert folder.values("SELECT amount FROM t") == [1234.5, -0.25] * 2


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("3,x,2024-01-01,1,extra", "line 8, column 5: the row has more than 4 fields"),
        ("3,x", 'line 8, column "day": the row ends after 2 of 4 fields'),
        ('3,"x"y,2024-01-01,1', 'line 8, column "text": a quote is not closed'),
        ('3,"x,2024-01-01,1', 'line 8, column "text": a quote is not closed'),
        ("three,x,2024-01-01,1", 'line 8, column "n": "three" is not a number'),
        ("1.5,x,2024-01-01,1", 'line 8, column "n": "1.5" has more decimals than INTEGER holds'),
        ("007,x,2024-01-01,1", 'line 8, column "n": "007" would lose its leading zero'),
        ("3000000000,x,2024-01-01,1", "line 8, column \"n\": Could not convert string '3000000000'"),
        (",x,2024-01-01,1", 'line 8, column "n": there is no value, but the column is NOT NULL'),
        ("3,x,2024-01-01 10:00,1", 'line 8, column "day": "2024-01-01 10:00" would lose its time'),
        ("3,x,2024-02-30,1", 'line 8, column "day": "2024-02-30" is not a DATE'),
        ("3,x,2024-01-01,12345678901234567891", 'line 8, column "x": "12345678901234567891" would lose digits'),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_bad_row_is_reported_with_its_file_line_and_column(folder, row, message, line_end):
    folder.sql("CREATE TABLE t (n INT NOT NULL, text TEXT, day DATE, x DOUBLE)")
    text = f'n,text,day,x\n1,"a\n\nb",2024-01-01,1\n \n2,c,2024-01-01,1\n\n{row}\n4,d,2024-01-01,1\n'
    assert f"in.csv {message}" in folder.load("t", folder.write("in.csv", text.replace("\n", line_end)), status=1)
    assert folder.values("SELECT count(*) FROM t") == [0]


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("rows_before", [0, 200])
def test_a_quote_that_is_never_closed_swallows_no_rows(folder, threads, rows_before):
    name = folder.write("in.csv", "n,text\n" + "1,a\n" * rows_before + '2,"b\n3,c\n')
    assert f"in.csv line {rows_before + 2}" in folder.load("--threads", threads, "t", name, status=1)


def test_rows_wider_than_the_header_do_not_make_it_a_title(folder):
    assert "in.csv line 2" in folder.load("t", folder.write("in.csv", "a,b\nx,y,z\np,q,1\nr,s,2\n"), status=1)


def test_a_typed_value_that_would_change_is_reported_with_its_row(folder):
    folder.sql("CREATE TABLE t (n INT)")
    pq.write_table(pa.table({"n": [1.0, None, 2.5]}), folder.files / "in.parquet")
    assert 'in.parquet row 3, column "n": 2.5 would become 2' in folder.load("t", "in.parquet", status=1)
    folder.load("--types", "n=INT", "t", "in.parquet")
    assert folder.values("FROM t") == [1, None, 2]
    pq.write_table(pa.table({"n": [1, 2**40]}), folder.files / "in.parquet")
    assert 'in.parquet row 2, column "n": ' in folder.load("t", "in.parquet", status=1)


def test_json_keeps_numbers_and_finds_every_key(folder):
    usual = '{"id": 1, "zip": "10001", "geo": {"x": 0.5}, "tags": [], "mixed": 1, "any": 1}\n'
    odd = (
        '{"ID": 12345678901234567890123, "zip": "00501", "geo": {"X": 0.123456789012345678901, "y": [1, null]}, '
        '"tags": ["2024-01-31"], "mixed": "one", "any": {"n": 1.10}, "late": true}\n'
    )
    folder.load("t", folder.write("in.jsonl", "\ufeff" + usual * 30_000 + "\r\n" + odd))
    assert folder.types("t") == {
        "id": "DECIMAL(38,0)",
        "zip": "VARCHAR",
        "geo": "STRUCT(x DECIMAL(38,21), y BIGINT[])",
        "tags": "DATE[]",
        "mixed": "VARCHAR",
        "any": "JSON",
        "late": "BOOLEAN",
    }
    assert folder.rows("SELECT COLUMNS(*)::VARCHAR FROM t OFFSET 29999") == [
        ("1", "10001", "{'x': 0.500000000000000000000, 'y': NULL}", "[]", "1", "1", None),
        (
            "12345678901234567890123",
            "00501",
            "{'x': 0.123456789012345678901, 'y': [1, NULL]}",
            "[2024-01-31]",
            "one",
            '{"n":1.10}',
            "true",
        ),
    ]


def test_a_point_in_a_json_number_is_always_a_decimal_point(folder):
    folder.load("t", folder.write("in.jsonl", '{"n": 1.234}\n{"n": 2.025E+01}\n{"n": 1e3}'))
    assert folder.values("FROM t") == [1.234, 20.25, 1000]


def test_json_that_no_struct_can_hold_stays_json(folder):
    keys = "{" + ",".join(f'"k{n}":{n}' for n in range(300)) + "}"
    deep = "[" * 40 + "]" * 40
    folder.load("t", folder.write("in.json", f'{{"keys": {keys}, "cased": {{"a":1,"A":2}}, "deep": {deep}}}'))
    assert folder.rows("SELECT keys::TEXT, cased::TEXT, to_json(deep)::TEXT FROM t") == [(keys, '{"a":1,"A":2}', deep)]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ('{"n": 2', ", byte 8: it is not valid JSON"),
        ('{"n": 2.5}', ', column "n": "2.5" has more decimals than INTEGER holds'),
        ('{"s": {"a": [1, 2.5]}}', ', column "s": "2.5" has more decimals than INTEGER holds'),
        ('{"s": {"b": 1}}', ': the key "s.b" is not a field'),
        ('{"s": {"a": 1}}', ': the value of "s.a" does not have the shape of INTEGER[]'),
        ('{"n": 1, "N": 2}', ': the key "N" is there twice'),
        ("[1]", ": the record is not an object"),
    ],
)
def test_a_bad_json_record_is_reported_with_its_line(folder, record, message):
    folder.sql("CREATE TABLE t (n INT, s STRUCT(a INT[]))")
    name = folder.write("in.jsonl", f'{{"n": 0}}\n\n{{"n": 1}}\n{record}\n{{"n": 3}}\n')
    assert f"in.jsonl line 4{message}" in folder.load("t", name, status=1)


def test_a_bad_record_in_a_json_array_is_reported_by_its_number(folder):
    name = folder.write("in.json", '[{"n": 1},\n{"n": "two"}]')
    assert 'in.json record 2, column "n"' in folder.load("--types", "n=INT", "t", name, status=1)
