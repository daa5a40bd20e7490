"""`fulmar check`."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from driver import binary

SOUND = "No problems found.\n"


@pytest.fixture(scope="module")
def sound_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("check") / "data"
    script = """
        CREATE TABLE t (k INT PRIMARY KEY, v TEXT, l DOUBLE[]) WITH (tablet_rows = 5000, serving = true);
        INSERT INTO t SELECT i, nullif(md5(i::TEXT), md5('7')), [i / 3, NULL] FROM range(20000) r(i);
        CALL flush();
        DELETE FROM t WHERE k % 10 = 0;
        INSERT INTO t VALUES (1, 'again', NULL);
        ALTER TABLE t ADD COLUMN later INT DEFAULT 1;
        CALL flush();
        INSERT INTO t VALUES (2, 'buffered', [], 2);
        CREATE TABLE empty (k INT)"""
    binary.run("sql", "--data", folder, "-c", script)
    return folder


@pytest.fixture
def tablets(sound_folder, data):
    """Fills `data`, and gives its tablets' files, the largest first."""
    shutil.copytree(sound_folder, data)
    return sorted((data / "tablets").iterdir(), key=lambda file: -file.stat().st_size)


def flip_middle_byte(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)


def test_a_sound_folder_passes(fulmar, data, tablets):
    assert fulmar("check", "--data", data).stdout == SOUND


def test_every_problem_is_reported_with_its_file(fulmar, data, tablets):
    flip_middle_byte(tablets[0])
    tablets[1].write_bytes(tablets[1].read_bytes()[:-100])
    tablets[2].unlink()
    (data / "tablets" / "notes.txt").write_text("mine")
    result = fulmar("check", "--data", data, status=1)
    problems = {line.split()[0].rstrip(":"): line for line in result.stdout.splitlines()}
    assert len(problems) == 4
    assert "checksum" in problems[f"tablets/{tablets[0].name}"]
    assert "bytes, and the catalog says" in problems[f"tablets/{tablets[1].name}"]
    assert "public.t" in problems[f"tablets/{tablets[2].name}"]
    assert "stray" in problems["tablets/notes.txt"]
    assert "found 4 problems" in result.stderr
    assert (data / "tablets" / "notes.txt").exists()


def test_a_key_that_is_live_twice_is_reported(fulmar, data):
    fulmar(
        "sql",
        "--data",
        data,
        "-c",
        "CREATE TABLE t (k INT PRIMARY KEY); INSERT INTO t VALUES (1), (2); CALL flush();"
        "INSERT INTO t VALUES (2); CALL flush()",
    )
    with closing(sqlite3.connect(data / "catalog.db", autocommit=True)) as catalog:
        assert catalog.execute("DELETE FROM deletions").rowcount == 1
    assert "1 of its live rows have the primary key" in fulmar("check", "--data", data, status=1).stdout


def test_a_server_reads_its_files_again_though_it_has_them_in_memory(fulmar, tablets, start_server):
    server = start_server("--compaction-interval", 0)
    assert fulmar("check", "--server", server.url).stdout == SOUND
    flip_middle_byte(tablets[0])
    assert tablets[0].name in fulmar("check", "--server", server.url, status=1).stdout


def test_damage_to_the_log_is_reported(fulmar, data, start_server):
    server = start_server("--compaction-interval", 0)
    connection = server.connect()
    connection.execute("CREATE TABLE t (v TEXT)")
    for text in ["first row", "second row"]:
        connection.execute("INSERT INTO t VALUES (%s)", [text])
    (log,) = (file for file in (data / "log").iterdir() if b"first row" in file.read_bytes())
    with log.open("r+b") as file:
        file.seek(log.read_bytes().index(b"first row"))
        file.write(b"F")
    assert log.name in fulmar("check", "--server", server.url, status=1).stdout
    server.kill()
    assert log.name in fulmar("check", "--data", data, status=1).stderr


def test_a_folder_with_no_database_fails_and_is_not_made(fulmar, data):
    assert "there is no database" in fulmar("check", "--data", data, status=1).stderr
    assert not data.exists()
