"""`fulmar load`: formats, tables that exist, flags, servers, and that a load is all or nothing."""

import datetime
import gzip
import os
import pty
import signal
import subprocess
from decimal import Decimal

import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

from driver import binary
from support.loading import Folder

ROWS = [(1, "Ana", 1.5, datetime.date(2024, 1, 31)), (2, None, -2.25, datetime.date(2024, 2, 1))]
TYPES = {"id": "BIGINT", "name": "VARCHAR", "score": "DOUBLE", "day": "DATE"}
TABLE = pa.Table.from_pylist([dict(zip(TYPES, row, strict=True)) for row in ROWS])
CSV = "id,name,score,day\n1,Ana,1.5,2024-01-31\n2,,-2.25,2024-02-01\n"
RECORDS = [
    '{"id": 1, "name": "Ana", "score": 1.5, "day": "2024-01-31"}',
    '{"id": 2, "score": -2.25, "day": "2024-02-01"}',
]


@pytest.fixture
def folder(data, files):
    return Folder(data, files)


def written(write):
    sink = pa.BufferOutputStream()
    write(sink)
    return sink.getvalue().to_pybytes()


def arrow_stream(sink):
    with pa.ipc.new_stream(sink, TABLE.schema) as writer:
        writer.write_table(TABLE, max_chunksize=1)


CONTENTS = {
    "csv": CSV.encode(),
    "tsv": CSV.replace(",", "\t").encode(),
    "jsonl": "\n".join(RECORDS).encode(),
    "json": ("[\n" + ",\n".join(RECORDS) + "\n]").encode(),
    "parquet": written(lambda sink: pq.write_table(TABLE, sink)),
    "arrow": written(lambda sink: pyarrow.feather.write_feather(TABLE, sink, compression="zstd")),
    "arrows": written(arrow_stream),
}
COMPRESSORS = {"": bytes, ".gz": gzip.compress, ".zst": lambda content: pa.compress(content, "zstd", asbytes=True)}


@pytest.mark.parametrize("compression", COMPRESSORS)
@pytest.mark.parametrize("extension", CONTENTS)
def test_each_format_creates_the_same_table(folder, extension, compression):
    name = folder.write(f"in.{extension}{compression}", COMPRESSORS[compression](CONTENTS[extension]))
    assert folder.load("t", name).startswith("loaded 2 rows from 1 file into the new table t in ")
    assert len(folder.stored_files()) == 1
    assert folder.types("t") == TYPES
    assert folder.rows("FROM t") == ROWS


def test_files_of_all_formats_load_together_in_order(folder):
    folder.load("t", *(folder.write(f"in.{extension}", content) for extension, content in CONTENTS.items()))
    assert folder.rows("FROM t") == ROWS * len(CONTENTS)


def test_standard_input_needs_a_format(folder):
    assert "--format" in folder.load("t", "-", stdin=CSV, status=1)
    folder.load("--format", "csv", "t", "-", stdin=CSV)
    assert folder.rows("FROM t") == ROWS


def test_patterns_match_in_order_and_odd_names_are_not_patterns(folder):
    for name, value in {"d/b/2.csv": 3, "d/a/1.csv": 1, "d/a/2.csv": 2, "it's [1].CSV": 4, "it's 1.CSV": 5}.items():
        folder.write(name, f"n\n{value}\n")
    folder.load("t", "d/**/*.csv", "it's [1].CSV")
    assert folder.values("FROM t") == [1, 2, 3, 4]


def test_many_files_that_alternate_in_their_columns(folder):
    for n in range(120):
        folder.write(f"{n:03}.csv", f"a,b\n{n},x\n" if n % 2 else f"B,A\nx,{n}\n")
    folder.load("t", "*.csv")
    assert folder.values("SELECT a FROM t") == list(range(120))
    assert folder.values("SELECT count(*) FROM system.tablets") == [1]


def test_columns_that_only_some_files_have_are_null_in_the_others(folder):
    messages = folder.load("t", folder.write("1.csv", "a,b\n1,x\n"), folder.write("2.csv", "c,a\ny,2\n"))
    assert '2.csv has no column "b"' in messages
    assert folder.rows("FROM t") == [(1, "x", None), (2, None, "y")]


def test_parquet_files_of_different_types_are_widened(folder):
    pq.write_table(pa.table({"n": pa.array([1], pa.int8()), "none": pa.nulls(1)}), folder.files / "1.parquet")
    pq.write_table(pa.table({"N": [1.5], "none": pa.nulls(1)}), folder.files / "2.parquet")
    folder.load("t", "*.parquet")
    assert folder.rows("FROM t") == [(1.0, None), (1.5, None)]


def test_folder_names_give_parquet_files_their_partition_columns(folder):
    folder.write("lake/month=01/part.parquet", CONTENTS["parquet"])
    folder.load("t", "lake/*/*.parquet")
    assert folder.values("SELECT month FROM t") == ["01", "01"]


def test_appending_matches_names_and_fills_in_defaults(folder):
    folder.sql("CREATE SCHEMA s; CREATE TABLE s.t (id INT, \"Full Name\" TEXT, zip TEXT, kind TEXT DEFAULT 'plain')")
    first = folder.write("1.csv", "ZIP,full name,Id\n10001,Ana,1\n")
    second = folder.write("2.jsonl", '{"id": 2.0, "KIND": "rare"}')
    assert "into S.T in" in folder.load("S.T", first, second)
    assert folder.rows("FROM s.t") == [(1, "Ana", "10001", "plain"), (2, None, None, "rare")]


def test_a_file_without_a_header_fills_the_columns_in_order(folder):
    folder.sql("CREATE TABLE t (id INT, name TEXT)")
    folder.load("--no-header", "t", folder.write("in.csv", "1,Ana\n2,Bob\n"))
    assert folder.rows("FROM t") == [(1, "Ana"), (2, "Bob")]


def test_sort_and_partition_flags_lay_out_a_new_table_and_may_be_repeated(folder):
    name = folder.write("in.csv", "Seen At,n\n2024-01-02 10:00:00,2\n2024-01-01 10:00:00,3\n2024-01-02 09:00:00,1\n")
    folder.load("--sort-by", "N, seen at", "--partition-by", "date_trunc('day', \"Seen At\")::DATE", "t", name)
    assert folder.values("SELECT n FROM t") == [3, 1, 2]
    folder.load("--sort-by", 'n,"Seen At"', "--partition-by", "CAST(DATE_TRUNC('day',\"seen at\") AS date)", "t", name)
    folder.sql("CALL flush('t')")
    assert folder.values("SELECT partition[1] FROM system.tablets ORDER BY tablet") == ["2024-01-01", "2024-01-02"] * 2
    assert folder.tables() == ["t"]


@pytest.mark.parametrize(
    "select",
    ["id * 10 AS ten, upper(name) AS name WHERE id = 1", "SELECT id * 10 AS ten, 'ANA' AS name FROM input LIMIT 1;"],
)
def test_select_shapes_the_rows(folder, select):
    for _ in range(2):
        folder.load("--select", select, "t", folder.write("in.csv", CSV))
    assert folder.rows("SELECT ten, name FROM t") == [(10, "ANA")] * 2


def test_a_row_that_is_out_of_order_at_the_very_end_is_sorted_too(folder):
    folder.sql("CREATE TABLE t (n BIGINT) SORTED BY (n) WITH (tablet_rows = 5000)")
    pq.write_table(pa.table({"n": [*range(1, 100_000), 0]}), folder.files / "in.parquet", row_group_size=4000)
    folder.load("t", "in.parquet")
    assert len(folder.stored_files()) == 20
    assert folder.values("FROM t") == list(range(100_000))


def test_types_overrule_the_guess(folder):
    name = folder.write("in.csv", "zip,price,code\n00501,1.5,7\n")
    folder.load("--types", "ZIP=int, price=decimal(9, 2)", "--types", "code=text", "t", name)
    assert folder.rows("FROM t") == [(501, Decimal("1.50"), "7")]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["t", "extra.csv"], 'extra.csv: the table t has no column "extra"'),
        (["t", "no-id.csv"], 'no-id.csv: it has no column "id", which is NOT NULL'),
        (["--sort-by", "name", "t", "in.csv"], "--sort-by name contradicts the table t, which is sorted by id"),
        (["--partition-by", "id", "t", "in.csv"], "which is not partitioned"),
        (["--types", "id=TEXT", "t", "in.csv"], "contradicts the table t, where it is INTEGER"),
        (["--types", "nope=TEXT", "new", "in.csv"], 'there is no column "nope"'),
        (["--types", "id=NOPE", "new", "in.csv"], "--types id=NOPE"),
        (["--sort-by", "nope", "new", "in.csv"], 'there is no column "nope"; the columns are id, name'),
        (["--partition-by", "nope + 1", "new", "in.csv"], "nope"),
        (["--select", "nope", "new", "in.csv"], "--select: "),
        (["--date-format", "%d/%m", "new", "in.csv"], "it has no year"),
        (["--encoding", "nope", "new", "in.csv"], "--encoding nope is not known"),
        (["nope.t", "in.csv"], "nope"),
        (["t", "in.csv", "missing.csv"], "missing.csv: no such file"),
        (["t", "*.tsv"], "no file matches *.tsv"),
        (["t", "."], ". is a folder"),
        (["t", "in.csv", "empty.csv"], "empty.csv: the file is empty"),
    ],
)
def test_a_wrong_load_is_refused_and_changes_nothing(folder, arguments, message):
    folder.sql("CREATE TABLE t (id INT NOT NULL, name TEXT) SORTED BY (id)")
    for name, text in {"in": "id,name\n1,a\n", "extra": "id,extra\n1,a\n", "no-id": "name\na\n", "empty": ""}.items():
        folder.write(f"{name}.csv", text)
    assert message in folder.load(*arguments, status=1)
    assert folder.rows("SELECT table_name, rows FROM system.tables") == [("t", 0)]


MANY_LINES = ("a,b\n" + "".join(f"{n},{n * n}\n" for n in range(50_000))).encode()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("cut.csv.gz", gzip.compress(MANY_LINES)[:-5000]),
        ("cut.csv.zst", COMPRESSORS[".zst"](MANY_LINES)[:-5000]),
        ("checksum.csv.gz", gzip.compress(MANY_LINES)[:-8] + bytes(4) + len(MANY_LINES).to_bytes(4, "little")),
        ("cut.parquet", CONTENTS["parquet"][:-20]),
        ("cut.arrow", CONTENTS["arrow"][:-20]),
        ("cut.arrows", CONTENTS["arrows"][:-20]),
        ("offsets.arrows", CONTENTS["arrows"].replace(b"\0\0\0\0\3\0\0\0Ana", b"\0\0\0\0\3\0\0\x7fAna")),
        ("cut.json", CONTENTS["json"][:-1]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_is_refused_by_name(folder, name, content):
    assert name in folder.load("t", folder.write(name, content), status=1)
    assert folder.stored_files() == []
    assert folder.tables() == []


def test_a_bad_row_after_many_tablets_leaves_nothing(folder):
    folder.sql("CREATE TABLE t (a INT, b BIGINT) WITH (tablet_rows = 2000)")
    messages = folder.load("t", folder.write("1.csv", MANY_LINES), folder.write("2.csv", MANY_LINES + b"x,1"), status=1)
    assert '2.csv line 50002, column "a"' in messages
    assert folder.stored_files() == []
    assert folder.values("SELECT count(*) FROM t") == [0]


def test_a_terminal_shows_progress_and_ctrl_c_leaves_nothing(folder):
    endless = "SELECT hash(range) AS n FROM input, range(1000000000000)"
    terminal, child_end = pty.openpty()
    command = binary.command("load", "--data", folder.data, "--select", endless, "t", folder.write("in.csv", CSV))
    process = subprocess.Popen(command, stderr=child_end, cwd=folder.files, env=binary.environment())
    os.close(child_end)
    try:
        shown = b""
        while b"loading t" not in shown or not folder.stored_files():
            shown += os.read(terminal, 4096)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 1
        while b"nothing was loaded" not in shown:
            shown += os.read(terminal, 4096)
    finally:
        process.kill()
        os.close(terminal)
    assert b"%" in shown
    assert folder.stored_files() == []
    assert folder.tables() == []


@pytest.mark.parametrize("layout", [["--sort-by", "key"], []])
def test_input_larger_than_memory(folder, layout):
    rows = 1_500_000
    key = f"range * 7919 % {rows}" if layout else "range"
    folder.sql(
        f"COPY (SELECT {key} AS key, repeat('x', 200) || key AS text FROM range({rows})) "
        "TO 'in.parquet' (ROW_GROUP_SIZE 20000)"
    )
    folder.load("--memory", "190MB", "--threads", 2, *layout, "t", "in.parquet")
    assert folder.rows(
        "SELECT count(*), count(*) FILTER (key <> place OR text <> repeat('x', 200) || key) "
        "FROM (SELECT *, row_number() OVER () - 1 AS place FROM t)"
    ) == [(rows, 0)]


def test_a_server_gets_files_that_it_cannot_read_itself(fulmar, start_server, folder):
    server = start_server()
    connection = server.connect()
    for extension in "csv", "arrow":
        name = folder.write(f"in.{extension}", CONTENTS[extension])
        result = fulmar("load", "--server", server.url, "--sort-by", "score", "t", name, cwd=folder.files)
        assert "loaded 2 rows" in result.stderr
    assert connection.execute("FROM t ORDER BY score").fetchall() == [ROWS[1], ROWS[1], ROWS[0], ROWS[0]]


def test_a_failed_load_leaves_a_server_as_it_was(fulmar, server, connection, folder):
    name = folder.write("in.csv", MANY_LINES + b"x,1")
    result = fulmar("load", "--server", server.url, "--types", "a=INT", "t", name, cwd=folder.files, status=1)
    assert 'in.csv line 50002, column "a"' in result.stderr
    connection.execute("CREATE TABLE kept (a INT NOT NULL, b TEXT)")
    name = folder.write("null.csv", "a,b\n1,x\n\n,y\n")
    result = fulmar("load", "--server", server.url, "kept", name, cwd=folder.files, status=1)
    assert 'null.csv line 4, column "a"' in result.stderr
    assert connection.execute("SELECT table_name, rows FROM system.tables").fetchall() == [("kept", 0)]
