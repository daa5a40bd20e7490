"""SQL from the network reaches only the allowed folders, and can't change the server."""

import psycopg
import pytest


def snapshot(folder):
    return {path: path.read_bytes() if path.is_file() else None for path in folder.rglob("*")}


def refusal(connection, sql):
    with pytest.raises(psycopg.Error) as raised:
        connection.execute(sql)
    return raised.value


@pytest.fixture
def private(tmp_path):
    """A folder beside the allowed one, whose name starts with that one's."""
    folder = tmp_path / "files-private"
    folder.mkdir()
    (folder / "a.csv").write_text("word\nclassified\n")
    return folder


def test_allowed_folders_can_be_read_and_written(start_server, files, private):
    connection = start_server("--allow-dir", files, "--allow-dir", private).connect()
    connection.execute(f"CREATE TABLE t AS SELECT *, 1 AS part FROM '{private}/*.csv'")
    connection.execute(f"COPY t TO '{files}/t.parquet'; COPY t TO '{files}/t.parquet'")
    connection.execute(f"COPY t TO '{files}/parts' (FORMAT parquet, PARTITION_BY part)")
    connection.execute(f"COPY t FROM '{files}/t.parquet'")
    connection.execute(f"EXPORT DATABASE '{files}/export'")
    assert connection.execute(f"SELECT word FROM '{files}/parts/**/*.parquet'").fetchall() == [("classified",)]
    assert connection.execute(f"SELECT count(*) FROM '{files}/export/*t.csv'").fetchone() == (2,)


def test_no_folder_is_allowed_by_default(start_server, private):
    assert refusal(start_server().connect(), f"FROM read_text('{private}/a.csv')").sqlstate == "42501"


def test_files_elsewhere_are_out_of_reach(connection, files, private):
    (files / "link").symlink_to(private)
    (files / "link.csv").symlink_to(private / "a.csv")
    (files / "dangling.csv").symlink_to(private / "new.csv")
    connection.execute("CREATE TABLE t AS SELECT 'x' AS word, 1 AS part")
    before = snapshot(private)

    folders = [private, f"file://{private}", files / ".." / private.name, files / "link", files / "missing/../link"]
    for folder in folders:
        for sql in [
            "FROM '{}/a.csv'",
            "FROM read_text('{}/a.csv')",
            "FROM read_blob('{}/*')",
            "FROM glob('{}/*')",
            "FROM sniff_csv('{}/a.csv')",
            "FROM query($$FROM read_csv('{}/a.csv')$$)",
            "COPY t (word) FROM '{}/a.csv'",
            "COPY t TO '{}/a.csv'",
            "COPY t TO '{}/new' (FORMAT parquet, PARTITION_BY part)",
            "EXPORT DATABASE '{}/new'",
        ]:
            assert refusal(connection, sql.format(folder)).sqlstate == "42501", sql.format(folder)
    assert refusal(connection, f"FROM read_text('{files}/link.csv')").sqlstate == "42501"
    assert refusal(connection, f"COPY t TO '{files}/dangling.csv' (USE_TMP_FILE false)").sqlstate == "42501"
    for pattern in ["*", "**", "*/*", "l*/a.csv"]:
        assert connection.execute(f"FROM glob('{files}/{pattern}')").fetchall() == []
    assert snapshot(private) == before


@pytest.mark.parametrize("allow_parent", [False, True])
def test_the_data_folder_is_out_of_reach(start_server, data, files, allow_parent):
    server = start_server("--allow-dir", data.parent if allow_parent else files)
    connection = server.connect()
    connection.execute("CREATE TABLE t AS SELECT 1 AS x, 1 AS part")
    (data / "spill/other.csv").write_text("a\n1\n")
    before = snapshot(data)

    for path in [path for path in before if path.is_file()] + [data / "*", data / "spill/*"]:
        assert refusal(connection, f"FROM read_blob('{path}')").sqlstate == "42501"
        assert refusal(connection, f"COPY t TO '{path}' (FORMAT csv)").sqlstate == "42501"
    for folder in (data, data / "spill", data.parent):
        assert (
            refusal(connection, f"COPY t TO '{folder}' (FORMAT csv, PARTITION_BY part, OVERWRITE)").sqlstate == "42501"
        )
    if allow_parent:
        assert connection.execute(f"FROM glob('{data.parent}/**')").fetchall() == []
    assert snapshot(data) == before


def test_the_server_cannot_be_changed(server, connection, files):
    (files / "schema.sql").write_text("CREATE SECRET (TYPE http);")
    (files / "load.sql").write_text("")
    settings = "SELECT name, value FROM duckdb_settings() ORDER BY name"
    before = connection.execute(settings).fetchall()
    for sql in [
        f"ATTACH '{files}/other.db'",
        "ATTACH ':memory:' AS m",
        "DETACH fulmar",
        f"IMPORT DATABASE '{files}'",
        f"INSTALL '{files}/none.duckdb_extension'",
        f"LOAD '{files}/none.duckdb_extension'",
        "CREATE SECRET (TYPE http)",
        "CREATE PERSISTENT SECRET (TYPE http)",
        "DROP SECRET s",
        "FROM duckdb_secrets()",
        "SET enable_external_access = true",
        "SET lock_configuration = false",
        f"SET allowed_directories = ['{files.parent}']",
        "RESET allowed_directories",
        "SET threads = 1",
        "PRAGMA threads = 1",
        "RESET memory_limit",
        "SET GLOBAL TimeZone = 'Asia/Tokyo'",
        "RESET GLOBAL TimeZone",
        "SET max_expression_depth = 1000000",
        "SET autoload_known_extensions = true",
        f"SET temp_directory = '{files}'",
        f"SET home_directory = '{files}'",
        f"SET file_search_path = '{files}'",
        f"SET log_query_path = '{files}/log'",
        f"SET profiling_output = '{files}/profile.json'",
        "PRAGMA enable_profiling",
        f"CALL enable_profiling(save_location = '{files}/profile.json')",
        f"CALL enable_logging(storage_path = '{files}/log.csv')",
        "FROM query('FROM enable_logging()')",
        "CALL add_parquet_key('k', '0123456789abcdef')",
        "EXPLAIN ANALYZE SET GLOBAL TimeZone = 'Asia/Tokyo'",
        "EXPLAIN ANALYZE CREATE SECRET (TYPE http)",
    ]:
        assert refusal(connection, sql).sqlstate in ("42501", "0A000"), sql
    assert server.connect().execute(settings).fetchall() == before
    assert sorted(path.name for path in files.iterdir()) == ["load.sql", "schema.sql"]


def test_the_environment_is_not_shown(start_server):
    connection = start_server(env={"HTTP_PROXY": "http://user:classified@127.0.0.1:1"}).connect()
    assert refusal(connection, "SELECT getenv('HTTP_PROXY')").sqlstate == "42883"
    assert "classified" not in str(connection.execute("FROM duckdb_settings()").fetchall())
