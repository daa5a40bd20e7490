"""External tables: their definitions, their partitions, and what keeps others' files safe."""

import datetime
import gzip
import shutil
import socket

import psycopg
import pytest

from driver.server import HOST
from support.http import Web
from support.lake import files_read_and_pruned, parquet, write
from support.statements import rows

MARCH_1, MARCH_2 = datetime.date(2026, 3, 1), datetime.date(2026, 3, 2)
SALES = {
    "day=2026-03-01/a.parquet": parquet({"id": [1, 2], "item": ["ant", "bee"]}),
    "day=2026-03-01/more/b.parquet": parquet({"id": [3], "item": ["cat"]}),
    "day=2026-03-02/000000_0": parquet({"id": [4, 5], "item": ["dog", None]}),
    "day=2026-03-02/000001_0": b"",
    "day=2026-03-02/.000000_0.crc": b"checksum",
    "day=__HIVE_DEFAULT_PARTITION__/c.parquet": parquet({"id": [6], "item": ["eel"]}),
    "_temporary/0/d.parquet": b"unfinished",
    "_SUCCESS": b"done",
}
ALL_SALES = [
    (1, "ant", MARCH_1),
    (2, "bee", MARCH_1),
    (3, "cat", MARCH_1),
    (4, "dog", MARCH_2),
    (5, None, MARCH_2),
    (6, "eel", None),
]


def create_sales(connection, location, options=""):
    connection.execute(f"""
        CREATE EXTERNAL TABLE sales (id BIGINT, item TEXT, day DATE) PARTITIONED BY (day)
        WITH (location = '{location}' {options})""")


def ids(connection, table="sales"):
    return [id for (id,) in rows(connection, f"SELECT id FROM {table} ORDER BY id")]


@pytest.fixture
def sales(connection, files):
    create_sales(connection, write(files / "sales", SALES))
    return files / "sales"


@pytest.mark.parametrize("store", ["disk", "minio", "gcs", "hdfs"])
def test_files_are_read_in_place_on_each_store(request, start_server, store):
    store = request.getfixturevalue(store)
    url = store.fresh_url()
    text = "".join(f"{n}\1name {n}\n" for n in range(100_000)).encode()
    tree = {f"sales/{name}": content for name, content in SALES.items()}
    tree |= {"text/a": text, "text/b.gz": gzip.compress(text, 1), "csv/a.csv": text.replace(b"\1", b",")}
    store.write_tree(url, tree)
    server = start_server("--allow-dir", url, env=store.environment())
    connection = server.connect()
    create_sales(connection, f"{url}/sales")
    for name, options in [("text", ""), ("csv", ", header = false")]:
        connection.execute(f"""
            CREATE EXTERNAL TABLE of_{name} (n INT, name TEXT)
            WITH (location = '{url}/{name}', format = '{name}' {options})""")
    server.restart()
    connection = server.connect()
    assert rows(connection, "FROM sales ORDER BY id") == ALL_SALES
    assert files_read_and_pruned(connection, "FROM sales WHERE id = 3") == (1, 3)
    assert rows(connection, "SELECT count(*), sum(n), max(name) FROM of_text") == [
        (200_000, 9_999_900_000, "name 99999")
    ]
    assert rows(connection, "SELECT count(*), sum(n) FROM of_csv") == [(100_000, 4_999_950_000)]

    changed = {"sales/day=2026-03-01/a.parquet": parquet({"id": [7, 8], "item": ["ant", "bee"]})}
    store.write_tree(url, changed)
    with pytest.raises(psycopg.Error, match=r"day=2026-03-01/a.parquet has changed since it was registered"):
        ids(connection)
    connection.execute("ALTER EXTERNAL TABLE sales REFRESH")
    assert ids(connection) == [3, 4, 5, 6, 7, 8]

    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        connection.execute(f"CREATE EXTERNAL TABLE beside WITH (location = '{url}-other')")
    connection.execute("DROP TABLE sales")
    server.restart()
    assert store.read_tree(url) == tree | changed


def test_columns_come_from_the_first_file(connection, files):
    write(files, {"t/a=1/b=x/f": parquet({"n": [1], "tags": [["p", "q"]]})})
    connection.execute(f"CREATE EXTERNAL TABLE t PARTITIONED BY (a INT, b) WITH (location = '{files}/t')")
    assert rows(connection, "SELECT column_name, column_type FROM (DESCRIBE t)") == [
        ("n", "BIGINT"),
        ("tags", "VARCHAR[]"),
        ("a", "INTEGER"),
        ("b", "VARCHAR"),
    ]
    assert rows(connection, "FROM t") == [(1, ["p", "q"], 1, "x")]


def test_partition_values_are_unescaped_and_dropped_one_by_one(connection, files):
    folders = {"a/b": "a%2Fb", "12:30": "12%3A30", "50%": "50%25", "a+b": "a+b", "a b": "a b", "it's": "it%27s"}
    write(files, {f"t/k={folder}/f": parquet({"n": [1]}) for folder in folders.values()})
    connection.execute(f"CREATE EXTERNAL TABLE t PARTITIONED BY (k) WITH (location = '{files}/t')")
    left = sorted(folders)
    for (partition,) in rows(connection, "SELECT partition FROM system.external_partitions ORDER BY 1"):
        assert [k for (k,) in rows(connection, "SELECT k FROM t ORDER BY k")] == left
        connection.execute(f"ALTER EXTERNAL TABLE t DROP PARTITION {partition}")
        left.pop(0)
    assert left == [] and rows(connection, "FROM t") == []


def test_refresh_finds_what_came_changed_and_went(connection, sales):
    write(sales, {"day=2026-03-03/e": parquet({"id": [9]}), "day=2026-03-02/f": parquet({"id": [10]})})
    shutil.rmtree(sales / "day=__HIVE_DEFAULT_PARTITION__")
    with pytest.raises(psycopg.Error, match=r"c.parquet has gone"):
        ids(connection)
    connection.execute("ALTER EXTERNAL TABLE sales REFRESH PARTITION (day = DATE '2026-03-02')")
    assert ids(connection, "sales WHERE day IS NOT NULL") == [1, 2, 3, 4, 5, 10]
    connection.execute("ALTER EXTERNAL TABLE sales REFRESH")
    assert ids(connection) == [1, 2, 3, 4, 5, 9, 10]
    commits = rows(connection, "SELECT count(*) FROM system.commits")
    connection.execute("ALTER EXTERNAL TABLE sales REFRESH")
    assert rows(connection, "SELECT count(*) FROM system.commits") == commits


def test_partitions_keep_locations_of_their_own(connection, files, sales):
    write(files, {"x/part/f": parquet({"id": [20]}), "y/part/f": parquet({"id": [21]})})
    write(sales, {"late/f": parquet({"id": [22]})})
    connection.execute(f"""
        ALTER EXTERNAL TABLE sales ADD PARTITION (day = '2026-04-01') LOCATION '{files}/x/part',
        PARTITION (day = '2026-04-02') LOCATION '{sales}/late'""")
    connection.execute(f"ALTER EXTERNAL TABLE sales ADD OR REPLACE PARTITION (day = NULL) LOCATION '{files}/y/part'")
    connection.execute("ALTER EXTERNAL TABLE sales ADD IF NOT EXISTS PARTITION (day = '2026-04-01') LOCATION 'ignored'")
    connection.execute("ALTER EXTERNAL TABLE sales REFRESH")
    assert ids(connection) == [1, 2, 3, 4, 5, 20, 21, 22]
    connection.execute(f"""
        CREATE OR REPLACE EXTERNAL TABLE sales (id INT, note TEXT) PARTITIONED BY (day DATE)
        WITH (location = '{sales}') KEEP PARTITIONS""")
    assert rows(connection, "SELECT count(*), count(note), max(id) FROM sales") == [(8, 0, 22)]


def test_without_discovery_a_table_has_the_partitions_that_are_added(connection, files):
    create_sales(connection, write(files / "sales", SALES), ", discover_partitions = false")
    connection.execute("ALTER EXTERNAL TABLE sales ADD PARTITION (day = '2026-03-02')")
    connection.execute("ALTER EXTERNAL TABLE sales DROP IF EXISTS PARTITION (day = '2026-03-01')")
    connection.execute("ALTER EXTERNAL TABLE sales REFRESH")
    assert ids(connection) == [4, 5]


def test_a_statement_or_a_transaction_changes_all_or_nothing(server, connection, files, sales):
    write(sales, {"day=2026-03-03/good": parquet({"id": [9]}), "day=2026-03-04/bad": b"not Parquet at all"})
    with pytest.raises(psycopg.Error, match="day=2026-03-04/bad"):
        connection.execute("ALTER EXTERNAL TABLE sales REFRESH")
    assert ids(connection) == [1, 2, 3, 4, 5, 6]
    writer = server.connect(autocommit=False)
    for end, expected in [(writer.rollback, [1, 2, 3, 4, 5, 6]), (writer.commit, [4, 5, 6, 9])]:
        for _ in range(2):
            writer.execute("ALTER EXTERNAL TABLE sales DROP IF EXISTS PARTITION (day = '2026-03-03')")
            writer.execute("ALTER EXTERNAL TABLE sales ADD PARTITION (day = '2026-03-03')")
        writer.execute("ALTER EXTERNAL TABLE sales DROP PARTITION (day = '2026-03-01')")
        assert (ids(writer), ids(connection)) == ([4, 5, 6, 9], [1, 2, 3, 4, 5, 6])
        end()
        assert ids(connection) == expected
    server.restart()
    assert ids(server.connect()) == [4, 5, 6, 9]


def test_two_refreshes_do_not_register_a_file_twice(server, connection, sales):
    write(sales, {"day=2026-03-02/f": parquet({"id": [10]})})
    loser = server.connect(autocommit=False)
    loser.execute("ALTER EXTERNAL TABLE sales REFRESH")
    connection.execute("ALTER EXTERNAL TABLE sales REFRESH")
    with pytest.raises(psycopg.errors.SerializationFailure):
        loser.commit()
    assert ids(connection) == [1, 2, 3, 4, 5, 6, 10]


def test_writes_are_refused(connection, sales):
    for statement in [
        "INSERT INTO sales VALUES (9, 'x', '2026-03-01')",
        "INSERT INTO sales FROM sales",
        "UPDATE sales SET id = 0",
        "DELETE FROM sales WHERE false",
        "TRUNCATE sales",
        "MERGE INTO sales USING (SELECT 1 AS id) s ON sales.id = s.id WHEN MATCHED THEN DELETE",
        "ALTER TABLE sales ADD COLUMN price INT",
        "ALTER TABLE sales SET (ttl = '1 day', time_column = 'day')",
    ]:
        with pytest.raises(psycopg.errors.WrongObjectType, match="external"):
            connection.execute(statement)
    for statement in [
        "INSERT OVERWRITE sales FROM sales",
        "CREATE INDEX by_item ON sales USING inverted (item)",
        "CREATE MATERIALIZED VIEW daily AS SELECT day, count(*) AS n FROM sales GROUP BY day",
    ]:
        with pytest.raises(psycopg.Error, match="external"):
            connection.execute(statement)
    with pytest.raises(psycopg.errors.WrongObjectType), connection.cursor().copy("COPY sales FROM STDIN") as copy:
        copy.write("9\tx\t2026-03-01\n")
    assert rows(connection, "FROM sales ORDER BY id") == ALL_SALES


def test_upkeep_leaves_the_files_alone_and_check_reads_them(fulmar, server, connection, sales):
    connection.execute("CALL flush(); CALL compact(); ALTER TABLE sales RENAME TO kept")
    assert rows(connection, "FROM kept ORDER BY id") == ALL_SALES
    assert fulmar("check", "--server", server.url).stdout == "No problems found.\n"
    (sales / "day=2026-03-01/a.parquet").unlink()
    write(sales, {"day=2026-03-02/000000_0": SALES["day=2026-03-01/a.parquet"]})
    gone, changed = fulmar("check", "--server", server.url, status=1).stdout.splitlines()
    assert "a.parquet has gone" in gone and "000000_0 has changed" in changed and "public.kept" in changed


def test_a_replica_reads_the_same_files(regions, files):
    source, target = (regions.start("--allow-dir", files) for _ in range(2))
    sales = write(files / "sales", SALES)
    create_sales(source.connect(), sales)
    regions.catch_up(source, target)
    write(sales, {"day=2026-03-02/000000_0": parquet({"id": [7]}), "day=2026-03-03/e": parquet({"id": [8]})})
    source.connect().execute("ALTER EXTERNAL TABLE sales REFRESH")
    source.connect().execute("ALTER EXTERNAL TABLE sales DROP PARTITION (day = NULL)")
    regions.catch_up(source, target)
    target.restart()
    assert ids(target.connect()) == [1, 2, 3, 7, 8]
    assert files_read_and_pruned(target.connect(), "FROM sales WHERE id = 8") == (1, 3)
    with pytest.raises(psycopg.errors.ReadOnlySqlTransaction):
        target.connect().execute("ALTER EXTERNAL TABLE sales DROP PARTITION (day = '2026-03-01')")


def test_system_tables_describe_them(connection, sales):
    assert rows(connection, "SELECT format, location, partitions, files, rows FROM system.external_tables") == [
        ("parquet", str(sales), 3, 4, 6)
    ]
    assert rows(connection, "SELECT partition, file, rows FROM fulmar_external_files('public', 'SALES') ORDER BY 2")[
        0
    ] == (
        "(\"day\" = '2026-03-01')",
        f"{sales}/day=2026-03-01/a.parquet",
        2,
    )
    assert rows(connection, "FROM fulmar_external_partitions('public', 'other')") == []
    assert rows(connection, "SELECT table_name, tablets FROM system.tables") == [("sales", 0)]
    assert rows(connection, "SELECT count(*) FROM system.tablets UNION SELECT count(*) FROM system.tablet_columns") == [
        (0,)
    ]


def test_queries_mix_them_with_other_tables(connection, files, sales):
    write(files, {"twin/day=2026-03-01/f": parquet({"id": [100], "item": ["ant"]})})
    connection.execute(f"CREATE EXTERNAL TABLE twin PARTITIONED BY (day DATE) WITH (location = '{files}/twin')")
    assert rows(connection, "SELECT sum(id) FROM sales UNION ALL SELECT sum(id) FROM twin ORDER BY 1") == [
        (21,),
        (100,),
    ]
    connection.execute("CREATE TABLE own AS FROM sales WHERE id > 3")
    twice = "WITH s AS NOT MATERIALIZED (FROM sales) SELECT count(*) FROM s JOIN own USING (id), s AS again"
    assert rows(connection, twice) == [(18,)]
    for _ in range(3):
        assert connection.execute("SELECT item FROM sales WHERE id = %s", [4], prepare=True).fetchall() == [("dog",)]


def test_tablets_of_another_database_are_read_by_the_names_of_their_columns(fulmar, connection, files):
    query = (
        "SELECT i AS id, 'k' || i // 3000 AS kind, [i, NULL] AS pair, nullif(i % 7, 0) / 2 AS x FROM range(9000) t(i)"
    )
    fulmar(
        "sql", "--data", files / "other", "-c", f"CREATE TABLE t SORTED BY (id) WITH (tablet_rows = 3000) AS {query}"
    )
    connection.execute(f"CREATE EXTERNAL TABLE whole WITH (location = '{files}/other/tablets', format = 'tablet')")
    assert rows(connection, "FROM whole ORDER BY id") == rows(connection, f"{query} ORDER BY id")
    connection.execute(f"""
        CREATE EXTERNAL TABLE part (x DOUBLE, id INT)
        WITH (location = '{files}/other/tablets', format = 'tablet', pattern = '*.tablet')""")
    assert rows(connection, "SELECT count(*), count(x) FROM part WHERE id >= 8993") == [(7, 6)]
    assert rows(connection, "SELECT count(*) FROM part") == [(9000,)]
    assert files_read_and_pruned(connection, "FROM part WHERE id >= 8993") == (1, 2)


def test_registration_says_what_is_wrong(connection, files):
    good = parquet({"id": [1]})
    for number, (tree, definition, message) in enumerate(
        [
            ({}, "(id INT)", "does not exist"),
            ({"_SUCCESS": b"x"}, "", "no file to take the columns from"),
            ({"f": good[:-3]}, "(id INT)", "f: .*magic bytes"),
            ({"f": good}, "(id DATE)", 'f: its column "id" is BIGINT, and the table\'s is DATE'),
            ({"f": good}, "(other INT)", "f: it has none of the table's columns, but id"),
            ({"f": good}, "(id INT NOT NULL)", "a name and a type, and nothing more"),
            ({"k=1/f": good}, "(id INT)", "k=1 is the folder of a partition"),
            ({"k=1/f": good, "f": good}, "PARTITIONED BY (k)", "f is in no partition"),
            ({"j=1/f": good}, "PARTITIONED BY (k)", "j=1 is in no partition"),
            ({"k=1.5/f": good}, "PARTITIONED BY (k INT)", "k=1.5: '1.5' is not a value"),
            ({"k=1/f": good, "k=01/f": good}, "PARTITIONED BY (k INT)", "are the same partition"),
            ({"f": good, "_delta_log/0.json": b"{}"}, "", "Delta Lake"),
            ({"delta_0000001_0000001_0000/f": good}, "", "transactional Hive"),
        ]
    ):
        location = write(files / str(number), tree)
        with pytest.raises(psycopg.Error, match=message):
            connection.execute(f"CREATE EXTERNAL TABLE t {definition} WITH (location = '{location}')")
    assert rows(connection, "FROM system.tables") == []


def test_wrong_statements_are_refused(connection, files, sales):
    connection.execute("CREATE TABLE own (id INT)")
    for statement, message in [
        ("CREATE EXTERNAL TABLE t WITH (format = 'csv')", "needs the option location"),
        (f"CREATE EXTERNAL TABLE t WITH (location = '{sales}', format = 'orc')", "one of parquet, tablet, csv, text"),
        (f"CREATE EXTERNAL TABLE t WITH (location = '{sales}', delimiter = ';')", 'unknown option "delimiter"'),
        (f"CREATE EXTERNAL TABLE own PARTITIONED BY (day) WITH (location = '{sales}')", "already exists"),
        ("ALTER EXTERNAL TABLE own REFRESH", "not an external table"),
        ("ALTER EXTERNAL TABLE sales ADD PARTITION (day = '2026-03-01')", "already has the partition"),
        ("ALTER EXTERNAL TABLE sales ADD PARTITION (day = '2027-01-01')", "give its LOCATION"),
        ("ALTER EXTERNAL TABLE sales DROP PARTITION (day = '2027-01-01')", "has no partition"),
        ("ALTER EXTERNAL TABLE sales DROP PARTITION (id = 1)", 'not partitioned by "id"'),
    ]:
        with pytest.raises(psycopg.Error, match=message):
            connection.execute(statement)


def test_clients_reach_only_the_allowed_folders(fulmar, start_server, data, files, tmp_path):
    secret = write(tmp_path / "secret", {"f": parquet({"id": [1]})})
    fulmar("sql", "--data", data, "-c", f"CREATE EXTERNAL TABLE of_owner WITH (location = '{secret}')")
    (files / "folder_link").symlink_to(secret)
    (write(files / "linked", {"_SUCCESS": b""}) / "f").symlink_to(secret / "f")
    connection = start_server("--allow-dir", files).connect()
    create_sales(connection, write(files / "sales", SALES))
    for statement in [
        *(
            f"CREATE EXTERNAL TABLE t (id INT) WITH (location = '{location}')"
            for location in [secret, f"{files}/../secret", files / "folder_link", files / "linked", data / "tablets"]
        ),
        f"ALTER EXTERNAL TABLE sales ADD PARTITION (day = '2027-01-01') LOCATION '{secret}'",
        "FROM of_owner",
    ]:
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            connection.execute(statement)


def test_a_store_that_is_out_of_reach_gives_an_http_client_an_error(start_server, minio):
    url = minio.fresh_url()
    with socket.socket() as unanswered:
        unanswered.bind((HOST, 0))
        server = start_server("--allow-dir", url, env=minio.environment(f"{HOST}:{unanswered.getsockname()[1]}"))
        answer = Web(server).sql(f"CREATE EXTERNAL TABLE t (id INT) WITH (location = '{url}')")
    assert "connect" in answer.error(503, "08006").lower()
