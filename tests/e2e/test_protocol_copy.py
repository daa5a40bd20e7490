"""COPY FROM STDIN and COPY TO STDOUT."""

import struct

import psycopg
import pytest

BINARY_HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)


@pytest.fixture(autouse=True)
def table(connection):
    connection.execute("CREATE TABLE t (n INT NOT NULL, s TEXT DEFAULT 'none', d DATE)")


def copy_in(connection, sql, data):
    with connection.cursor() as cursor:
        with cursor.copy(sql) as copy:
            copy.write(data)
        return cursor.rowcount


def copy_out(connection, sql):
    with connection.cursor().copy(sql) as copy:
        return b"".join(copy)


@pytest.mark.parametrize("form", ["text", "binary"])
def test_psycopg_writes_and_reads_rows(connection, form):
    rows = [(n, None if n % 7 == 0 else f"row\t{n}\n") for n in range(20000)]
    with connection.cursor().copy(f"COPY t (n, s) FROM STDIN (FORMAT {form})") as copy:
        copy.set_types(["int4", "text"])
        for row in rows:
            copy.write_row(row)
    for limit in (0, len(rows)):
        with connection.cursor().copy(
            f"COPY (SELECT n, s FROM t ORDER BY n LIMIT {limit}) TO STDOUT {form.replace('text', '')}"
        ) as copy:
            copy.set_types(["int4", "text"])
            assert list(copy.rows()) == rows[:limit]


@pytest.mark.parametrize(
    ("options", "sent", "texts"),
    [
        ("", b"1\t\\101\\x42\\\\\\q\\t\r\n2\t\\N\n3\t\n\\.\n", ["AB\\q\t", None, ""]),
        ("(DELIMITER '|', NULL '', HEADER)", b"n|s\n1|a\\|b\n2|", ["a|b", None]),
        ("CSV", b'1,\n2,""\n3,"a,""b""\nc"\n4, x \n5,00501', [None, "", 'a,"b"\nc', " x ", "00501"]),
        ("CSV HEADER", b"n,s\r\n1,a\r\n2,b\r\n", ["a", "b"]),
        (
            "WITH CSV DELIMITER AS ';' NULL 'NA' QUOTE '''' ESCAPE '\\'",
            b"1;NA\n2;'NA'\n3;'\\';'\n4;\n",
            [None, "NA", "';", ""],
        ),
        ("(FORMAT csv, DELIMITER E'\\t', FORCE_NOT_NULL (s), FREEZE on)", b"1\t\n", [""]),
        ("CSV", b"", []),
        ("CSV HEADER", b"n,s", []),
        ("CSV", b"1,a\r\n2,b", ["a", "b"]),
        ("CSV HEADER", b"n,s\n", []),
        ("", b"", []),
    ],
)
def test_dialects(connection, options, sent, texts):
    assert copy_in(connection, f"COPY t (n, s) FROM STDIN {options}", sent) == len(texts)
    assert [text for (text,) in connection.execute("SELECT s FROM t ORDER BY n")] == texts


@pytest.mark.parametrize("threads", [1, 4])
def test_csv_with_quoted_newlines_loses_no_row(start_server, tmp_path, threads):
    connection = start_server("--threads", threads, data=tmp_path / "other").connect()
    connection.execute("CREATE TABLE t (n INT, s TEXT)")
    rows = b"".join(b'%d,"%s\n1,b"\n' % (n, b"a" * 1000) for n in range(40000))
    with pytest.raises(psycopg.errors.BadCopyFileFormat):
        copy_in(connection, "COPY t FROM STDIN CSV", rows + b'1,"never closed\n2,b\n')
    assert copy_in(connection, "COPY t FROM STDIN CSV", rows) == 40000
    assert connection.execute("SELECT count(DISTINCT n), count(DISTINCT s) FROM t").fetchone() == (40000, 1)


def test_an_empty_line_is_a_null_in_a_single_column(connection):
    connection.execute("CREATE TABLE one (s TEXT)")
    assert copy_in(connection, "COPY one FROM STDIN CSV", b'\na\n\n""\n\n') == 5
    assert connection.execute("SELECT count(s) FROM one").fetchone() == (2,)


def test_columns_that_are_left_out_get_their_defaults(connection):
    copy_in(connection, 'COPY public."t" (d, n) FROM STDIN', b"2024-01-02\t1\n")
    assert copy_out(connection, "COPY t TO STDOUT") == b"1\tnone\t2024-01-02\n"
    assert copy_out(connection, "COPY t (s, n) TO STDOUT CSV HEADER FORCE QUOTE s") == b's,n\n"none",1\n'


@pytest.mark.parametrize(
    ("form", "bad", "state", "words"),
    [
        ("text", b"x\ta\t\\N\n", "22P02", "line 5001, column n"),
        ("text", b"1.5\ta\t\\N\n", "22P02", "line 5001, column n"),
        ("text", b"\\N\ta\t\\N\n", "23502", "line 5001, column n"),
        ("text", b"1\t\xff\t\\N\n", "22021", "line 5001, column s"),
        ("text", b"1\ta\t2024-02-30\nx\n", "22008", "line 5001, column d"),
        ("text", b"1\ta\n", "22P04", 'line 5001: missing data for column "d"'),
        ("text", b"1\ta\t\\N\t\n", "22P04", "line 5001: extra data"),
        ("text", b"\\.\n", "22P04", "after the end-of-copy marker"),
        ("text", b"1\t" + b"a" * (16 << 20) + b"\t\\N\n", "54000", "line 5001"),
        ("csv", b'1,"a\nb",\n1,a,soon\n', "22007", "line 5003, column d"),
        ("csv", b"1,a\n", "22P04", "line 5001"),
        ("csv", b"1,a,,b\n", "22P04", "line 5001"),
        ("csv", b'1,"a,\n', "22P04", "line 5001"),
        ("csv", b"1,\xff,\n", "22P04", "line 5001"),
        ("binary", struct.pack("!hih", 3, 2, 1), "22P03", "line 5001, column n"),
        ("binary", struct.pack("!h", 2), "22P04", "line 5001"),
        ("binary", struct.pack("!hi", 3, 2**31 - 1), "54000", "line 5001"),
        ("binary", struct.pack("!hi", 3, 1 << 20), "22P04", "line 5001: unexpected end"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_row_is_reported_with_its_line_and_nothing_is_stored(connection, data, form, bad, state, words):
    good = {"text": b"1\ta\t\\N\n", "csv": b"1,a,\n", "binary": struct.pack("!h4i", 3, 4, 1, -1, -1)}[form]
    header = BINARY_HEADER if form == "binary" else b""
    with pytest.raises(psycopg.Error) as raised:
        copy_in(connection, f"COPY t FROM STDIN (FORMAT {form})", header + good * 5000 + bad + good * 10)
    assert (raised.value.sqlstate, words in str(raised.value)) == (state, True), raised.value
    assert str(data) not in str(raised.value)
    assert connection.execute("SELECT count(*) FROM t").fetchone() == (0,)
    assert list((data / "spill").iterdir()) == []


@pytest.mark.parametrize(
    ("sql", "state"),
    [
        ("COPY missing FROM STDIN", "42P01"),
        ("COPY t (missing) FROM STDIN", "42703"),
        ("COPY t FROM STDIN (FORMAT parquet)", "22023"),
        ("COPY t FROM STDIN (DELIMITER 'ab')", "22023"),
        ("COPY t FROM STDIN (QUOTE '\"')", "0A000"),
        ("COPY t FROM STDIN (ON_ERROR ignore)", "0A000"),
        ("COPY t TO STDOUT (FORMAT csv, FORCE_QUOTE (missing))", "42703"),
        ("COPY (DROP TABLE t) TO STDOUT", "42601"),
    ],
)
def test_a_bad_statement_is_refused_before_any_data(connection, sql, state):
    with pytest.raises(psycopg.Error) as raised:
        connection.cursor().copy(sql).__enter__()
    assert raised.value.sqlstate == state


def test_a_copy_rolls_back_with_its_transaction(connection):
    with connection.transaction(force_rollback=True):
        copy_in(connection, "COPY t (n) FROM STDIN", b"1\n")
        assert connection.execute("SELECT count(*) FROM t").fetchone() == (1,)
    assert connection.execute("SELECT count(*) FROM t").fetchone() == (0,)


def test_psql_copies_files_and_inline_data(psql, tmp_path):
    source, target = tmp_path / "in.csv", tmp_path / "out.csv"
    source.write_text('n,s,d\n1,"a,b",2024-01-02\n2,,\n')
    psql("-c", f"\\copy t from '{source}' csv header", "-c", f"\\copy (from t order by n) to '{target}' csv header")
    assert target.read_text() == source.read_text()
    script = "COPY t (n) FROM stdin;\n3\n\\.\nSELECT sum(n) FROM t;\n"
    assert psql(stdin=script).stdout == "COPY 1\n6\n"
