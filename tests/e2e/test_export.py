"""What COPY TO writes, COPY FROM and `fulmar load` read back as the same values, for every type that a table holds."""

import re

import pytest

from support.loading import Folder

VALUES = {
    "BOOLEAN": ["true", "false"],
    "TINYINT": ["-128", "127"],
    "SMALLINT": ["-32768", "32767"],
    "INTEGER": ["-2147483648", "2147483647"],
    "BIGINT": ["-9223372036854775808", "9223372036854775807"],
    "UTINYINT": ["0", "255"],
    "USMALLINT": ["0", "65535"],
    "UINTEGER": ["0", "4294967295"],
    "UBIGINT": ["0", "18446744073709551615"],
    "HUGEINT": ["9007199254740993", f"'-{'9' * 38}'"],
    "UHUGEINT": ["1", f"'{'9' * 38}'"],
    "FLOAT": ["0.1", "'-inf'"],
    "DOUBLE": ["0.1::DOUBLE + 0.2", "'nan'"],
    "DECIMAL(9,2)": ["-9999999.99", "0.01"],
    "DECIMAL(38,10)": ["'-9999999999999999999999999999.9999999999'", "'0.0000000001'"],
    "VARCHAR": ["''", "' é \"x\", ' || chr(10) || '\\y' || chr(9)"],
    "BLOB": [r"'\x00\xFFa\x5C'", "''"],
    "DATE": ["'0001-01-01'", "'infinity'"],
    "TIME": ["'00:00:00'", "'23:59:59.999999'"],
    "TIMETZ": ["'10:00:00+00'", "'23:59:59.5+00'"],
    "TIMESTAMP": ["'1969-12-31 23:59:59.999999'", "'-infinity'"],
    "TIMESTAMP_S": ["'2024-02-29 10:00:01'", "'1900-01-01'"],
    "TIMESTAMP_MS": ["'2024-02-29 10:00:01.123'", "'1900-01-01'"],
    "TIMESTAMP_NS": ["'2024-02-29 10:00:01.123456789'", "'1900-01-01'"],
    "TIMESTAMPTZ": ["'2024-03-31 01:30:00.5+05:30'", "'infinity'"],
    "INTERVAL": ["'14 months 3 days 04:05:06.789'", "'0 seconds'"],
    "UUID": ["'00000000-0000-0000-0000-000000000000'", "'ffffffff-ffff-4fff-bfff-ffffffffffff'"],
    "JSON": ["""'{"a":[1,null,"x"]}'""", "'\"text\"'"],
    "ENUM('no', 'yes')": ["'no'", "'yes'"],
    "INTEGER[]": ["[1, NULL]", "[]"],
    "VARCHAR[]": ["['a, b', '', 'NULL', NULL, '\"\\']", "[]"],
    "BLOB[]": [r"['\x00\x5C']", "[NULL]"],
    "DOUBLE[2]": ["[1.5, NULL]", "[0, -1]"],
    "STRUCT(a DECIMAL(30,20), b VARCHAR[])": ["{a: '0.12345678901234567891', b: ['x']}", "{a: NULL, b: NULL}"],
    "MAP(VARCHAR, DATE[])": ["MAP {'k': ['2024-01-01'], '': NULL}", "MAP {}"],
    "STRUCT(x INTEGER)[][]": ["[[{x: 1}, NULL], [], NULL]", "[[]]"],
}


def create_tables(folder, types):
    columns = ", ".join(f"c{index} {kind}" for index, kind in enumerate(types))
    rows = [", ".join(f"({VALUES[kind][row]})::{kind}" for kind in types) for row in (0, 1)]
    folder.sql(
        f"CREATE TABLE t (id INT, {columns}); CREATE TABLE loaded (id INT, {columns}); "
        f"INSERT INTO t VALUES (0, {rows[0]}), (1, {rows[1]}); INSERT INTO t (id) VALUES (2)"
    )


def texts(folder, table):
    return folder.rows(f"SELECT COLUMNS(*)::VARCHAR FROM {table}")


@pytest.mark.parametrize("extension", ["parquet", "csv", "json", "csv.gz", "json.zst"])
def test_every_type_comes_back(data, files, extension):
    folder = Folder(data, files)
    create_tables(folder, list(VALUES))
    folder.sql(f"COPY t TO 'out.{extension}'")
    folder.load("loaded", f"out.{extension}")
    assert texts(folder, "loaded") == texts(folder, "t")


@pytest.mark.parametrize(
    ("extension", "options"), [("parquet", ""), ("csv", "(ALLOW_QUOTED_NULLS false)"), ("json", "")]
)
def test_copy_reads_what_copy_wrote(data, files, extension, options):
    folder = Folder(data, files)
    # DuckDB's JSON reader passes numbers through a double, and takes a blob's escapes for its bytes.
    create_tables(folder, [kind for kind in VALUES if extension != "json" or not re.search(r"BLOB|DECIMAL\(3", kind)])
    folder.sql(f"COPY t TO 'out.{extension}'; COPY loaded FROM 'out.{extension}' {options}")
    assert texts(folder, "loaded") == texts(folder, "t")


def test_a_sum_is_exact_in_parquet_or_is_refused(data, files):
    folder = Folder(data, files)
    assert folder.rows("SELECT sum(n), [sum(n)] FROM (VALUES (9007199254740992), (1)) v(n)") == [
        (2**53 + 1, [2**53 + 1])
    ]
    assert "DECIMAL(38,0)" in folder.sql(f"COPY (SELECT {10**38}::HUGEINT) TO 'out.parquet'", status=1)


def test_every_type_reaches_a_server(fulmar, start_server, data, files):
    folder = Folder(data, files)
    create_tables(folder, list(VALUES))
    folder.sql("COPY t TO 'out.csv'")
    server = start_server()
    fulmar("load", "--server", server.url, "loaded", files / "out.csv")
    server.stop()
    assert texts(folder, "loaded") == texts(folder, "t")
