"""The write-ahead log and the buffers behind it."""

import struct
import subprocess

import pytest

from driver import binary
from support.statements import rows
from support.waiting import wait_until

TEXTS = ["first row", "second row", "third row"]


@pytest.fixture
def log_file(server, connection, data):
    """The log of a stopped server, in which each of TEXTS is a record."""
    connection.execute("CREATE TABLE t (text TEXT)")
    for text in TEXTS:
        connection.execute("INSERT INTO t VALUES (%s)", [text])
    server.stop()
    [file] = data.glob("log/*")
    return file


def stored_texts(fulmar, data):
    return fulmar("sql", "--data", data, "--format", "csv", "-c", "FROM t ORDER BY 1").stdout.splitlines()[1:]


def test_a_torn_tail_is_dropped_and_the_log_goes_on(fulmar, data, log_file):
    content = log_file.read_bytes()
    log_file.write_bytes(content[: content.index(b"third row") + 3])
    fulmar("sql", "--data", data, "-c", "INSERT INTO t VALUES ('written after')")
    assert stored_texts(fulmar, data) == ["first row", "second row", "written after"]


@pytest.mark.parametrize("text", TEXTS)
def test_damage_to_any_acknowledged_record_is_reported(fulmar, data, log_file, text):
    content = log_file.read_bytes()
    damaged = content.replace(text.encode(), text.upper().encode())
    log_file.write_bytes(damaged)
    for command in (["sql", "-c", "FROM t"], ["check"]):
        result = fulmar(*command, "--data", data, status=1)
        assert f"{log_file} is damaged at byte" in result.stderr + result.stdout
    assert log_file.read_bytes() == damaged
    log_file.write_bytes(content)
    assert stored_texts(fulmar, data) == TEXTS


def test_a_newer_log_is_refused_by_name(fulmar, data, log_file):
    content = log_file.read_bytes()
    log_file.write_bytes(content[:8] + struct.pack("<I", 77) + content[12:])
    assert f"{log_file} has log version 77" in fulmar("sql", "--data", data, "-c", "FROM t", status=1).stderr


def test_a_log_that_the_catalog_needs_must_be_there(fulmar, data, log_file):
    fulmar("sql", "--data", data, "-c", "CREATE TABLE other (n INT)")
    log_file.unlink()
    assert "records 1 to 4 are missing" in fulmar("sql", "--data", data, "-c", "FROM t", status=1).stderr


def test_logged_rows_follow_their_table_through_alterations(server, connection):
    for statement in [
        "CREATE TABLE t (k INT PRIMARY KEY, gone TEXT, kept INT[])",
        "INSERT INTO t VALUES (1, 'a', [1, NULL]), (2, 'b', NULL)",
        "ALTER TABLE t DROP COLUMN gone",
        "ALTER TABLE t ADD COLUMN added STRUCT(x TEXT) DEFAULT {x: 'old'}",
        "ALTER TABLE t RENAME TO u",
        "INSERT INTO u VALUES (2, [], {x: 'new'})",
        "CREATE TABLE t (k INT)",
        "INSERT INTO t VALUES (5)",
        "CREATE OR REPLACE TABLE t (k INT)",
    ]:
        connection.execute(statement)
    for _ in range(2):
        assert rows(connection, "SELECT k, kept, added.x FROM u ORDER BY k") == [(1, [1, None], "old"), (2, [], "new")]
        assert rows(connection, "FROM t") == []
        server.kill()
        server.start()
        connection = server.connect()


def test_100000_single_row_inserts_leave_few_files(start_server, data, tmp_path):
    server = start_server("--memory", "256MiB")
    connection = server.connect()
    connection.execute("CREATE TABLE t (client INT, text TEXT)")
    script = tmp_path / "insert.sql"
    script.write_text("INSERT INTO t VALUES (:client_id, 'each of these rows is a transaction')")
    command = ["pgbench", "--no-vacuum", "--client=20", "--transactions=5000", f"--file={script}", server.url]
    subprocess.run(command, check=True, capture_output=True, env=binary.environment())
    wait_until(lambda: rows(connection, "FROM system.tablets") != [])
    server.kill()
    assert len(list(data.glob("tablets/*"))) < 20
    assert len(list(data.glob("log/*"))) <= 2
    server.start()
    counts = rows(server.connect(), "SELECT client, count(*) FROM t GROUP BY 1 ORDER BY 1")
    assert counts == [(client, 5000) for client in range(20)]
