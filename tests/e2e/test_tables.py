"""DDL, and the tables that describe the catalog."""

from support.statements import refusal, rows
from support.waiting import wait_for


def test_schemas_tables_and_views_survive_a_restart(server, connection):
    connection.execute("""
        CREATE SCHEMA "Sales.EU";
        CREATE TABLE "Sales.EU"."o'rders" (id INT NOT NULL, note TEXT DEFAULT 'it''s ' || 'new');
        CREATE TABLE people AS SELECT 7 AS id;
        CREATE VIEW "Sales.EU".joined (who, what) AS SELECT id, note FROM "o'rders" JOIN people USING (id)""")
    server.restart()
    connection = server.connect()
    connection.execute("""INSERT INTO "sales.eu"."O'RDERS" (id) VALUES (7)""")
    assert rows(connection, 'SELECT who, what FROM "Sales.EU".joined') == [(7, "it's new")]
    assert refusal(connection, """INSERT INTO "Sales.EU"."o'rders" (note) VALUES ('x')""") == "23502"
    assert rows(connection, "SELECT current_database(), current_schema()") == [("fulmar", "public")]
    assert rows(connection, "SHOW TABLES") == [("people",)]
    assert rows(
        connection, "SELECT table_schema, table_name, table_type FROM information_schema.tables ORDER BY 2"
    ) == [
        ("Sales.EU", "joined", "VIEW"),
        ("Sales.EU", "o'rders", "BASE TABLE"),
        ("public", "people", "BASE TABLE"),
    ]
    described = rows(connection, """DESCRIBE "Sales.EU"."o'rders" """)
    assert [row[:3] for row in described] == [("id", "INTEGER", "NO"), ("note", "VARCHAR", "YES")]


TYPES = [
    ("JSON", """'{"a": [1]}'"""),
    ("ENUM ('z', 'it''s', '', 'a')", "'it''s'"),
    ("TEXT COLLATE NOCASE", "'Abc'"),
    ("TEXT COLLATE de", "'ä'"),
    ("DECIMAL(38, 7)", "-1.5"),
    ("UHUGEINT", "5"),
    ("TIMESTAMP_NS", "'2020-01-01 00:00:00.123456789'"),
    ("TIMETZ", "'01:02:03+04'"),
    ("INTERVAL", "'1 month 2 days'"),
    ("BIT", "'0101'"),
    ("BIGNUM", "'123456789012345678901234567890123456789012'"),
    ("FLOAT[2][]", "[[1, 'nan'::FLOAT], NULL]"),
    ('STRUCT("a ""b"", c)" INT, "select" JSON, é TEXT)', "(1, '2', 'x')"),
    ("MAP(ENUM ('k'), UUID[])", "MAP {'k': []}"),
    ("UNION(n INT, s TEXT)", "'text'"),
]


def test_every_type_and_default_survives_a_restart(server, connection):
    columns = ", ".join(f"c{n} {name} DEFAULT {value}" for n, (name, value) in enumerate(TYPES))
    connection.execute(f"CREATE TABLE stored ({columns}); INSERT INTO stored DEFAULT VALUES")
    server.restart()
    connection = server.connect()
    connection.execute("INSERT INTO stored DEFAULT VALUES")
    connection.execute(f"CREATE TEMP TABLE plain ({columns}); INSERT INTO plain DEFAULT VALUES")
    assert rows(connection, "DESCRIBE stored") == rows(connection, "DESCRIBE plain")
    as_text = "SELECT COLUMNS(*)::TEXT, c2 = 'aBC', c3 < 'b', c1 < 'a'::ENUM ('z', 'it''s', '', 'a') FROM "
    assert rows(connection, as_text + "stored") == 2 * rows(connection, as_text + "plain")


def test_old_rows_get_a_new_columns_default_of_every_type(server, connection):
    connection.execute("CREATE TABLE stored AS SELECT 1 AS id; CREATE TEMP TABLE plain AS SELECT 1 AS id")
    for table in ("stored", "plain"):
        for n, (name, value) in enumerate(TYPES):
            connection.execute(f"ALTER TABLE {table} ADD COLUMN c{n} {name} DEFAULT {value}")
            connection.execute(f"ALTER TABLE {table} ADD COLUMN null{n} {name}")
    expected = rows(connection, "SELECT COLUMNS(*)::TEXT FROM plain")
    server.restart()
    assert rows(server.connect(), "SELECT COLUMNS(*)::TEXT FROM stored") == expected


def test_alter_table_rewrites_nothing(server, connection):
    connection.execute("CREATE TABLE t SORTED BY (a) AS SELECT 1 AS a, 'old' AS b")
    files = rows(connection, "SELECT file FROM system.tablets")
    for change in [
        "DROP COLUMN b",
        "DROP COLUMN IF EXISTS b",
        "ADD COLUMN b INT NOT NULL DEFAULT -5",
        "ADD COLUMN IF NOT EXISTS b TEXT",
        "ALTER b SET DEFAULT 6",
        "RENAME a TO id",
        "RENAME TO u",
    ]:
        connection.execute(f"ALTER TABLE t {change}")
    assert rows(connection, "SELECT file FROM system.tablets") == files
    connection.execute("INSERT INTO u (id) VALUES (2)")
    server.restart()
    connection = server.connect()
    assert rows(connection, "SELECT * FROM u ORDER BY id") == [(1, -5), (2, 6)]
    assert rows(connection, "SELECT id FROM u WHERE b < 0") == [(1,)]
    assert rows(connection, "SELECT min(b), max(b) FROM u") == [(-5, 6)]
    assert refusal(connection, "INSERT INTO u VALUES (3, NULL)") == "23502"
    connection.execute("ALTER TABLE u ALTER b DROP NOT NULL; ALTER TABLE u ALTER b DROP DEFAULT")
    connection.execute("INSERT INTO u (id) VALUES (3)")
    assert rows(connection, "SELECT id FROM u WHERE b IS NULL") == [(3,)]


def test_a_default_of_now_is_fixed_for_old_rows(server, connection):
    connection.execute("CREATE TABLE t AS SELECT 1 AS id")
    connection.execute("ALTER TABLE t ADD COLUMN seen TIMESTAMPTZ NOT NULL DEFAULT now()")
    [(first,)] = rows(connection, "SELECT seen FROM t")
    server.restart()
    connection = server.connect()
    connection.execute("INSERT INTO t (id) VALUES (2)")
    [(old,), (new,)] = rows(connection, "SELECT seen FROM t ORDER BY id")
    assert old == first < new


def test_a_new_column_can_be_sorted_by_before_it_is_filled(connection):
    connection.execute("CREATE TABLE t AS SELECT 1 AS id")
    connection.execute("BEGIN; ALTER TABLE t ADD x INT; ALTER TABLE t SET SORTED BY (x); UPDATE t SET x = 5; COMMIT")
    connection.execute("INSERT INTO t VALUES (2, 3)")
    connection.execute("CALL flush('t')")
    assert rows(connection, "SELECT id, x FROM t ORDER BY id") == [(1, 5), (2, 3)]
    assert rows(connection, "SELECT sorted_by FROM system.tables") == [(["x"],)]


def test_a_new_column_can_be_rolled_up_before_it_is_filled(connection):
    connection.execute("CREATE TABLE t AS SELECT 1 AS id")
    connection.execute("BEGIN; ALTER TABLE t ADD x INT")
    connection.execute("CREATE MATERIALIZED VIEW totals AS SELECT id, sum(x) AS total FROM t GROUP BY id")
    assert rows(connection, "FROM totals") == [(1, None)]
    connection.execute("UPDATE t SET x = 5; COMMIT")
    connection.execute("CALL flush('t')")
    assert rows(connection, "FROM totals") == [(1, 5)]


def test_a_partition_key_follows_a_renamed_column(server, connection):
    connection.execute("CREATE TABLE t (gone INT, s STRUCT(s INT), ts TIMESTAMP) PARTITIONED BY (ts::DATE, s.s % 2)")
    for change in ['RENAME ts TO "the time"', "RENAME s TO point", "DROP gone", "RENAME TO u"]:
        connection.execute(f"ALTER TABLE t {change}")
    server.restart()
    connection = server.connect()
    connection.execute("INSERT INTO u VALUES ({s: 3}, '2024-05-06 07:08'), (NULL, NULL)")
    connection.execute("CALL flush('u')")
    assert rows(connection, "SELECT partition FROM system.tablets ORDER BY 1") == [
        (["2024-05-06", "1"],),
        ([None, None],),
    ]


def test_a_rename_that_would_change_a_partition_key_is_refused(connection):
    connection.execute("CREATE TABLE t (a INT[], b INT) PARTITIONED BY (len(list_filter(a, lambda x: x > b)))")
    assert refusal(connection, "ALTER TABLE t RENAME b TO x") == "2BP01"
    assert refusal(connection, "ALTER TABLE t RENAME b TO y") is None


def test_partition_keys_ignore_the_sessions_time_zone(connection):
    connection.execute("SET TimeZone = 'Europe/Bucharest'")
    connection.execute("CREATE TABLE t (ts TIMESTAMPTZ) PARTITIONED BY (ts::DATE)")
    connection.execute("INSERT INTO t VALUES ('2024-03-02 01:00')")
    connection.execute("CALL flush('t')")
    assert rows(connection, "SELECT partition FROM system.tablets") == [(["2024-03-01"],)]
    assert rows(connection, "SELECT count(*) FROM t WHERE ts::DATE = '2024-03-02'") == [(1,)]
    assert rows(connection, "SELECT count(*) FROM t WHERE ts = '2024-03-02 01:00'") == [(1,)]


def test_replace_and_if_exists(connection):
    for statement in [
        "CREATE TABLE t AS SELECT 1 AS a",
        "CREATE TABLE IF NOT EXISTS t AS SELECT 2 AS a",
        "CREATE TABLE IF NOT EXISTS t (b TEXT)",
        "CREATE OR REPLACE TABLE t AS SELECT a + 10 AS a FROM t",
        "CREATE VIEW v AS SELECT 0",
        "CREATE OR REPLACE VIEW v AS SELECT * FROM t",
        "CREATE VIEW IF NOT EXISTS v AS SELECT 0",
        "ALTER VIEW v RENAME TO w",
        "ALTER TABLE w RENAME TO x",
        "ALTER TABLE t ADD b INT DEFAULT 12",
        "ALTER TABLE IF EXISTS missing ADD b INT",
        "CREATE SCHEMA IF NOT EXISTS public",
        "DROP TABLE IF EXISTS commits",
        "DROP VIEW IF EXISTS v",
        "DROP SCHEMA IF EXISTS missing",
    ]:
        connection.execute(statement)
    assert rows(connection, "SELECT * FROM x") == [(11, 12)]
    assert rows(connection, "SELECT column_name FROM information_schema.columns WHERE table_name = 'x'") == [
        ("a",),
        ("b",),
    ]


def test_cascade_drops_a_schemas_contents_and_files(connection, data):
    connection.execute("CREATE SCHEMA s; CREATE TABLE s.t AS SELECT 1; CREATE VIEW s.v AS FROM s.t")
    assert refusal(connection, "DROP SCHEMA s") == "2BP01"
    connection.execute("DROP SCHEMA s CASCADE")
    wait_for(lambda: list((data / "tablets").iterdir()), [])
    connection.execute("DROP SCHEMA public CASCADE")
    connection.execute("CREATE SCHEMA public")
    assert rows(connection, "SHOW ALL TABLES") == []


REFUSED = {
    "0A000": [
        "CREATE TABLE n (a INT UNIQUE)",
        "CREATE TABLE n (a INT CHECK (a > 0))",
        "CREATE TABLE n (a INT, b INT AS (a + 1))",
        "CREATE TABLE n (a INT USING COMPRESSION rle)",
        "CREATE TABLE n (a VARIANT[])",
        "CREATE UNIQUE INDEX i ON t (a)",
        "CREATE SEQUENCE q",
        "CREATE TRIGGER g AFTER DELETE ON t FOR EACH STATEMENT INSERT INTO t VALUES (1, 2, 3)",
        "CREATE TYPE e AS ENUM ('a')",
        "CREATE MACRO m(x) AS x",
        "CREATE SCHEMA public.nested",
        "COMMENT ON TABLE t IS 'x'",
        "COMMENT ON COLUMN t.a IS 'x'",
        "ALTER TABLE t ALTER c TYPE BIGINT",
        "ALTER TABLE t ADD PRIMARY KEY (a)",
        "ALTER TABLE t ADD d INT UNIQUE",
        "ALTER TABLE t ADD IF NOT EXISTS d DOUBLE DEFAULT random()",
        "ALTER TABLE t SET PARTITIONED BY (c)",
    ],
    "22023": [
        "CREATE TABLE n (a INT) WITH (colour = 'red')",
        "CREATE TABLE n WITH (colour = 'red') AS SELECT 1",
        "CREATE TABLE n (a INT) WITH (tablet_rows = 0)",
        "CREATE TABLE n (a INT) WITH (tablet_rows = 1.5)",
        "CREATE TABLE n (a INT) WITH (tablet_rows = 3000000000)",
        "CREATE TABLE n (a INT) WITH (tablet_rows)",
        "CREATE TABLE n (a INT) WITH (encoding = 'zip')",
        "CREATE TABLE n (a INT) WITH (bloom = ',')",
    ],
    "23502": ["ALTER TABLE t ALTER c SET NOT NULL", "ALTER TABLE t ADD d INT NOT NULL"],
    "2BP01": ["ALTER TABLE t DROP a", "ALTER TABLE t DROP b CASCADE"],
    "42701": ["ALTER TABLE t ADD A INT", "ALTER TABLE t RENAME a TO B", "CREATE TABLE n (a INT) SORTED BY (a, A)"],
    "42703": [
        "ALTER TABLE t DROP z",
        "CREATE TABLE n (a INT) SORTED BY (z)",
        "CREATE TABLE n (a INT) PARTITIONED BY (z)",
        "CREATE TABLE n (a INT) WITH (bloom = 'a, z')",
    ],
    "42809": ["DROP VIEW t", "DROP TABLE v", "CREATE OR REPLACE VIEW t AS SELECT 1", "ALTER TABLE v ADD d INT"],
    "42939": ["CREATE SCHEMA system", "CREATE SCHEMA Main"],
    "42P06": ["CREATE SCHEMA PUBLIC"],
    "42P07": ["CREATE TABLE T (a INT)", "CREATE TABLE v AS SELECT 1", "ALTER TABLE t RENAME TO v"],
    "42P16": [
        "CREATE TABLE n (a INT) PARTITIONED BY (a + random())",
        "CREATE TABLE n (a DATE) PARTITIONED BY (a - current_date)",
        "CREATE TABLE n (a TEXT) PARTITIONED BY (a || current_setting('threads'))",
        "CREATE TABLE n (a TIMESTAMP) PARTITIONED BY (a < localtimestamp)",
        "CREATE TABLE n (a TIMESTAMP) PARTITIONED BY (year(age(a)))",
        "CREATE TABLE n (a INT) PARTITIONED BY (1)",
        "CREATE TABLE n (a INT) PARTITIONED BY (#1)",
        "CREATE TABLE n (a INT) PARTITIONED BY ((SELECT a))",
        "CREATE TABLE n (a INT) PARTITIONED BY ([a])",
        "CREATE TABLE n (a TEXT COLLATE NOCASE) PARTITIONED BY (a)",
        "CREATE TABLE n (a INT) SORTED BY (a + 1)",
        "CREATE TABLE n (a INTERVAL) SORTED BY (a)",
    ],
}


def test_what_cannot_be_honoured_is_refused_and_changes_nothing(connection):
    connection.execute("CREATE TABLE t (a INT, b INT, c INT) PARTITIONED BY (b % 2) SORTED BY (a)")
    connection.execute("INSERT INTO t VALUES (1, 2, NULL); CREATE VIEW v AS FROM t")
    connection.execute("CALL flush('t')")
    commits = rows(connection, "FROM system.commits")
    expected = {statement: state for state, statements in REFUSED.items() for statement in statements}
    assert {statement: refusal(connection, statement) for statement in expected} == expected
    assert rows(connection, "FROM system.commits") == commits


def test_a_tables_sql_makes_the_same_table(connection):
    connection.execute("""
        CREATE TABLE t (a INT NOT NULL, "b c" TEXT DEFAULT 'x') PARTITIONED BY (a // 10) SORTED BY ("b c", a)
        WITH (tablet_rows = 5, encoding = 'plain', bloom = 'a, "B C"')""")
    layout = "SELECT partitioned_by, sorted_by, bloom, tablet_rows, encoding FROM system.tables"
    expected = [(["(a // 10)"], ["b c", "a"], ["a", "b c"], 5, "plain")]
    assert rows(connection, layout) == expected
    [(sql,)] = rows(connection, "SELECT sql FROM duckdb_tables()")
    connection.execute("DROP TABLE t")
    connection.execute(sql)
    assert rows(connection, layout) == expected


def test_system_tables_describe_tablets_and_commits(connection, data):
    connection.execute(
        "CREATE TABLE t (day DATE, id INT, s TEXT) PARTITIONED BY (day) SORTED BY (id) WITH (tablet_rows = 4)"
    )
    connection.execute("INSERT INTO t SELECT '2024-01-01', range, if(range = 5, NULL, repeat('€', 20)) FROM range(6)")
    tablets = rows(connection, "SELECT tablet, partition, rows, bytes, file FROM system.tablets")
    assert [(tablet, partition) for tablet, partition, *_ in tablets] == [(0, ["2024-01-01"]), (1, ["2024-01-01"])]
    assert all((data / file).stat().st_size == size for *_, size, file in tablets)
    assert rows(connection, "SELECT table_name, rows, tablets, bytes, bloom FROM System.Tables") == [
        ("t", 6, 2, sum(tablet[3] for tablet in tablets), ["id"])
    ]
    assert rows(
        connection,
        """SELECT column_name, sum(null_count), min(minimum)[:10], bool_and(bytes > 0 OR encoding = 'constant')
           FROM system.tablet_columns WHERE column_name <> 's' GROUP BY ALL ORDER BY 1""",
    ) == [("day", 0, "2024-01-01", True), ("id", 0, "0", True)]
    assert rows(connection, "SELECT sum(null_count) FROM system.tablet_columns WHERE column_name = 's'") == [(1,)]

    connection.execute("BEGIN; ALTER TABLE t RENAME TO u; DROP TABLE u; COMMIT")
    commits = rows(connection, "SELECT number, changes, tablets_added, rows_added FROM system.commits")
    assert commits == [
        (1, ["create schema public"], 0, 0),
        (2, ["create table public.t"], 0, 0),
        (3, ["append to table public.t"], 2, 6),
        (4, ["alter table public.u", "drop table public.u"], 0, 0),
    ]
    assert rows(connection, "SELECT count(DISTINCT committed_at) FROM system.commits") == [(4,)]
