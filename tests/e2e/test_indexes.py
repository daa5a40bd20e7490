"""CREATE INDEX and DROP INDEX, when an index is used, and what becomes of a damaged one."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

from driver.reference import connect_duckdb
from support.serving import Pair, misses
from support.statements import refusal, rows
from support.waiting import wait_for_rows

BLOCK = 2048
TABLET = 2 * BLOCK
# Only row 5000 has the rare values, which no zone map rules out.
VIEWS = f"""
    CREATE TABLE views WITH (tablet_rows = {TABLET}) AS
    SELECT i AS id, code, 'tag ' || code AS tag, [(i % 2 * 1000)::INTEGER, code] AS experiments,
           ['tag ' || code] AS tags, {{code: code, name: 'n' || i % 3}} AS info, MAP {{'job': 'tag ' || code}} AS labels
    FROM (SELECT i, (CASE WHEN i = 5000 THEN 77 ELSE i % 50 * 20 END)::INTEGER AS code FROM range({3 * TABLET}) t(i))
"""
INDEXED = ["code", "tag", "experiments", "tags", "info.code", "labels"]
SPELLINGS = [
    "code = 77",
    "code IN (77, 78, 91)",
    "code IN (71, 73, 75, 77, 79, 81, 83, 85)",
    "tag = 'tag 77'",
    "info.code = 77",
    "labels['job'] = 'tag 77'",
    "list_contains(experiments, 77)",
    "list_contains(experiments, 77::BIGINT)",
    "array_contains(experiments, 77)",
    "list_has(experiments, 77)",
    "array_has(tags, 'tag 77')",
    "contains(experiments, 77)",
    "77 IN experiments",
    "'tag 77' IN tags",
    "77 = ANY(experiments)",
    "'tag 77' = ANY(tags)",
    "experiments @> [77]",
    "experiments @> ARRAY[77, 0]",
    "[77] <@ experiments",
    "experiments && [77, 79]",
    "list_has_any(experiments, [77, 79])",
    "array_has_all(tags, ['tag 77'])",
    "list_position(experiments, 77) IS NOT NULL",
    "77 = ANY(experiments) OR tag = 'tag 79'",
]
PROGRESS = "SELECT tablets, tablets_indexed FROM system.indexes"


def analyze(connection, query):
    return "\n".join(line for (line,) in connection.execute(f"EXPLAIN ANALYZE {query}"))


def count_in(plan, name):
    return int(re.search(rf"{name}: (\d+)", plan)[1])


def create_views(connection, method):
    connection.execute(VIEWS)
    for column in INDEXED:
        connection.execute(f"CREATE INDEX by_{column.replace('.', '_')} ON views USING {method} ({column})")
    connection.execute("CALL compact('views')")


@pytest.mark.parametrize("method", ["inverted", "bloom"])
def test_each_spelling_uses_the_index_on_both_paths(server, method):
    pair = Pair(server)
    create_views(pair.served, method)
    for test in SPELLINGS:
        query = f"SELECT id FROM views WHERE {test}"
        assert pair.ask_served(query) == [("5000",)]
        plan = analyze(pair.served, query)
        if method == "inverted":
            assert re.search(r"by_\w+ in 3 tablets", plan), plan
            assert count_in(plan, "Rows Read") == BLOCK, plan
        else:
            assert count_in(plan, "By Bloom Filter") == 2, plan


@pytest.mark.parametrize("prepared", [False, True], ids=["plain", "prepared"])
def test_one_cached_plan_serves_each_value(server, prepared):
    pair = Pair(server)
    create_views(pair.served, "inverted")
    for test, values in [
        ("list_contains(experiments, $1)", [77, 20, 1000, 3]),
        ("$1 = ANY(experiments)", [77, 20, 1000, 3]),
        ("NOT contains(experiments, $1)", [77, 20, 1000, 3]),
        ("$1 = ANY(tags)", ["tag 77", "tag 0", "none"]),
        ("labels['job'] = $1", ["tag 77", "tag 0", "none"]),
        ("contains(info.name, $1)", ["1", "n", "%"]),
    ]:
        query = f"SELECT info.name, count(*), sum(info.code), max(len(tags)) FROM views WHERE {test} GROUP BY 1"
        assert pair.ask_served(query, values[:1], prepared)
        before = misses(server)
        for value in values[1:]:
            pair.ask_served(query, [value], prepared)
        assert misses(server) == before, test
    assert pair.ask("SELECT count(*) FROM views WHERE list_contains(experiments, $1)", [2**40], prepared)[1] == [[b"0"]]


def test_a_lookup_by_key_serves_fields(server):
    pair = Pair(server)
    pair.served.execute("CREATE TABLE t (id INT PRIMARY KEY, s STRUCT(a INT, b STRUCT(c TEXT)))")
    pair.served.execute("INSERT INTO t VALUES (1, {a: 5, b: {c: 'x'}}), (2, NULL)")
    for _ in ("buffered", "flushed"):
        assert pair.ask_served("SELECT s.b.c, s.a FROM t WHERE id IN (1, 2) ORDER BY id") == [("x", "5"), (None, None)]
        assert pair.ask("SELECT s.b FROM t WHERE id = 1")[1] == [[b'{"c":"x"}']]
        pair.served.execute("CALL flush()")


@pytest.mark.parametrize(
    "query",
    [
        "SELECT info.name, sum(info.code) FROM views WHERE info.code > 5 GROUP BY 1",
        "SELECT len(tags), sum(list_sum(experiments)), max(experiments[2]) FROM views GROUP BY 1",
        "SELECT count(*) FILTER (20 = ANY(experiments)) FROM views",
        "SELECT e, tag, sum(code) FROM views, unnest(experiments) AS u(e) WHERE e > 5 AND id > 9 GROUP BY ALL",
        "SELECT e, count(*) FROM (SELECT unnest(tags) AS e FROM views) GROUP BY e",
    ],
)
def test_fields_and_lists_are_aggregated_natively(connection, query):
    connection.execute(VIEWS)
    assert "NATIVE_AGGREGATE" in analyze(connection, query)


def test_lists_longer_than_a_block(connection):
    lengths = [0, 5000, 1, 3 * BLOCK - 5001, BLOCK, 0, 3000]
    connection.execute(f"CREATE TABLE t AS SELECT n, range(n) AS list FROM unnest({lengths}) t(n)")
    by_row = "SELECT n, sum(list_sum(list)), max(list[-1]) FROM t WHERE 2047 IN list GROUP BY n ORDER BY n"
    by_element = "SELECT n, sum(e), max(e) FROM t, unnest(list) u(e) WHERE 2047 IN list GROUP BY n ORDER BY n"
    for change in ("CALL flush()", "CREATE INDEX i ON t (list)"):
        connection.execute(change)
        connection.execute("CALL compact()")
        for query in (by_row, by_element):
            assert rows(connection, query) == [(n, sum(range(n)), n - 1) for n in (BLOCK, 3000, 5000)]


ELEMENTS = {
    "BOOLEAN": ("true", "false"),
    "TINYINT": ("-128", "127"),
    "UINTEGER": ("0", "4294967295"),
    "UBIGINT": ("1", "18446744073709551615"),
    "BIGINT": ("-9223372036854775808", "9223372036854775807"),
    "DECIMAL(9, 2)": ("-1.25", "3"),
    "DECIMAL(30, 2)": ("-1.25", "3"),
    "FLOAT": ("0.1", "16777217"),
    "UUID": ("'00000000-0000-0000-0000-000000000001'", "'f81d4fae-7dec-11d0-a765-00a0c91e6bf6'"),
    "ENUM('z', 'a')": ("'z'", "'a'"),
    "TIMESTAMPTZ": ("'2024-01-01'", "'infinity'"),
    "BLOB": ("''", "'\\xFF'"),
    "INTERVAL": ("'1 month'", "'30 days'"),
}


def test_elements_fields_and_keys_of_each_type(connection):
    reference = connect_duckdb()
    for kind, (one, other) in ELEMENTS.items():
        for database in (reference, connection):
            database.execute(f"CREATE OR REPLACE TABLE t (id INT, l {kind}[], s STRUCT(f {kind}), m MAP({kind}, INT))")
            database.execute(f"""
                INSERT INTO t VALUES (1, [{one}], {{f: {one}}}, MAP {{{one}: 1}}), (2, [], {{f: NULL}}, MAP {{}}),
                    (4, NULL, NULL, NULL), (8, [{other}, NULL, {other}], {{f: {other}}}, MAP {{{other}: 2}})""")
        connection.execute("CREATE INDEX l ON t (l); CREATE INDEX s ON t (s); CREATE INDEX m ON t USING bloom (m)")
        connection.execute("CALL compact()")
        for value in (one, other, f"({other})::{kind}"):
            for test in [
                f"{value} = ANY(l)", f"{value} <> ALL(l)", f"list_contains(l, {value})", f"s.f = {value}",
                f"l[-1] = {value}", f"list_max(l) = {value}", f"m[{value}] = 2", "cardinality(m) = 1",
            ]:  # fmt: skip
                query = f"SELECT sum(id) FROM t WHERE {test}"
                assert rows(connection, query) == rows(reference, query), (kind, test)


AMONG_SUBQUERIES = """
    SELECT count(*) FROM t a WHERE 2 = ANY(a.l) AND EXISTS (FROM t b WHERE b.id = a.id + 9) AND a.id IN (SELECT 2);
    SELECT count(*) FROM t a WHERE EXISTS (FROM t b WHERE b.id < a.id AND 2 = ANY(a.l) AND 1 = ANY(b.l));
    SELECT count(b.id) FROM t a LEFT JOIN t b ON a.id = b.id + 1 AND 1 = ANY(b.l) WHERE 2 = ANY(a.l);
    SELECT id, (SELECT sum(e) FROM t b, unnest(b.l) u(e) WHERE b.id = a.id), 1 = ANY(l) FROM t a;
    SELECT id, (SELECT sum(e) FROM t b, unnest(a.l) u(e) WHERE b.id < 3) FROM t a;
    SELECT count(*) FROM t WHERE 2 IN (SELECT unnest(l) + 1) OR 9 = ANY(SELECT unnest(l) FROM t);
    SELECT count(*) FROM t HAVING 1 = ANY(list(id));
    SELECT id, e, n FROM t, unnest(l) WITH ORDINALITY u(e, n);
    SELECT id, e, f FROM t, unnest(l) u(e), unnest([e, id]) v(f);
    SELECT count(*), count(e) FROM t LEFT JOIN unnest(l) u(e) ON true;
    SELECT count(*) FROM t JOIN unnest(l) u(e) ON e = 1;
    SELECT count(*), sum(id) FROM t, unnest(l);
    SELECT u.* FROM t, unnest(s.b.e) u;
    WITH c AS MATERIALIZED (SELECT s FROM t) SELECT max(s.a), (SELECT max(upper(s.b.c)) FROM c) FROM c;
    SELECT (SELECT max(upper(s.b.c)) FROM t), (SELECT max(s.b.e) FROM t), (SELECT max(s) FROM t);
    SELECT s.b.d, s.a FROM t ORDER BY s.a DESC LIMIT 2
"""


def test_lists_and_fields_among_joins_and_subqueries(connection):
    reference = connect_duckdb()
    for database in (reference, connection):
        database.execute("""
            CREATE TABLE t AS SELECT i AS id, [i % 3, NULL, 7][:i % 4] AS l,
                {a: i, b: {c: 'x' || i, d: [i, i]::INTEGER[2], e: [{f: i}]}} AS s
            FROM range(30) r(i)""")
    for query in AMONG_SUBQUERIES.split(";"):
        as_text = f"SELECT COLUMNS(*)::VARCHAR FROM ({query}) ORDER BY ALL"
        assert rows(connection, as_text) == rows(reference, as_text), query


def test_collated_fields_and_elements_are_compared_by_their_collation(connection):
    connection.execute("CREATE TABLE w (word VARCHAR COLLATE NOCASE); INSERT INTO w VALUES ('a'), ('A'), ('b')")
    connection.execute("CREATE TABLE t AS SELECT {word: word, words: [word]} AS s FROM w; CREATE INDEX i ON t (s)")
    connection.execute("CALL compact()")
    for test in ["s.word = 'a'", "list_contains(s.words, 'a')", "'a' = ANY(s.words)"]:
        assert rows(connection, f"SELECT count(*) FROM t WHERE {test}") == [(2,)], test


def test_a_live_table_gains_and_loses_an_index(start_server):
    server = start_server("--compaction-interval", 10)
    connection = server.connect()
    connection.execute(VIEWS)
    found = "SELECT count(*) FROM views WHERE 77 = ANY(experiments)"

    def write_and_read(writer):
        for written in range(1, 40):
            writer.execute("INSERT INTO views (id, experiments) VALUES (-1, [77])")
            writer.execute(f"DELETE FROM views WHERE id = {written * 300}")
            assert rows(writer, found) == [(1 + written,)]

    with ThreadPoolExecutor() as threads:
        work = threads.submit(write_and_read, server.connect())
        connection.execute("CREATE INDEX by_experiment ON views USING inverted (experiments)")
        work.result()
    wait_for_rows(connection, "SELECT tablets = tablets_indexed, bytes > 0 FROM system.indexes", [(True, True)])
    assert "by_experiment in" in analyze(connection, found)
    [(size,)] = rows(connection, "SELECT bytes FROM system.tables")

    connection.execute("DROP INDEX by_experiment")
    assert "by_experiment" not in analyze(connection, found)
    assert rows(connection, found) == [(40,)]
    wait_for_rows(connection, f"SELECT bytes < {size} FROM system.tables", [(True,)])


def test_a_tablet_too_large_to_merge_still_gains_an_index(server, start_server):
    server.connect().execute("CREATE TABLE t AS SELECT range(i % 7, i % 7 + 20) AS list FROM range(60000) t(i)")
    server.stop()
    connection = start_server("--memory", "256MB").connect()
    connection.execute("CREATE INDEX i ON t USING inverted (list)")
    connection.execute("CALL compact()")
    assert rows(connection, "SELECT tablets = tablets_indexed FROM system.indexes") == [(True,)]


def test_an_index_follows_its_table_and_its_transaction(server, connection):
    listed = "SELECT schema_name, table_name, index_name, method, column_name FROM system.indexes ORDER BY ALL"
    connection.execute("CREATE SCHEMA s; CREATE TABLE s.t (a INT, t INT, b STRUCT(c INT)); CREATE TABLE t (a INT)")
    connection.execute("CREATE INDEX i ON s.t (t); CREATE INDEX j ON s.t USING BLOOM (B.C); CREATE INDEX i ON t (a)")
    connection.execute("CREATE INDEX IF NOT EXISTS I ON s.t USING bloom (a); DROP INDEX IF EXISTS absent")
    with connection.transaction(force_rollback=True):
        connection.execute("DROP INDEX s.j; CREATE INDEX k ON t (a)")
    connection.execute("ALTER TABLE s.t RENAME b TO d; ALTER TABLE s.t RENAME TO u; DROP INDEX i")
    server.restart()
    connection = server.connect()
    assert rows(connection, listed) == [("s", "u", "i", "inverted", "t"), ("s", "u", "j", "bloom", "d.c")]
    assert rows(connection, "SELECT indexname FROM pg_indexes WHERE tablename = 'u' ORDER BY 1") == [("i",), ("j",)]
    connection.execute("ALTER TABLE s.u DROP COLUMN d")
    assert rows(connection, listed) == [("s", "u", "i", "inverted", "t")]
    connection.execute("DROP TABLE s.u; CREATE TEMP TABLE own (a INT); CREATE UNIQUE INDEX i ON own (a); DROP INDEX i")
    assert rows(connection, listed) == []


def test_refusals(connection):
    connection.execute("CREATE TABLE t (a INT, s STRUCT(b INT)); CREATE INDEX taken ON t (a)")
    for statement, state in {
        "CREATE INDEX taken ON t USING bloom (s)": "42P07",
        "CREATE INDEX i ON t USING gin (a)": "42704",
        "CREATE INDEX i ON t (absent)": "42703",
        "CREATE INDEX i ON t (s.absent)": "42703",
        "CREATE INDEX i ON t (a.b)": "42703",
        "CREATE INDEX i ON absent (a)": "42P01",
        "CREATE INDEX i ON t (a, s)": "0A000",
        "CREATE INDEX i ON t (a + 1)": "0A000",
        "CREATE INDEX i ON t (a) WHERE a > 0": "0A000",
        "CREATE INDEX i ON t (a) WITH (size = 1)": "0A000",
        "DROP INDEX absent": "42704",
    }.items():
        assert refusal(connection, statement) == state, statement
    assert rows(connection, "SELECT index_name FROM system.indexes") == [("taken",)]


def test_tablets_of_the_first_format_are_read_and_gain_indexes(data, start_server):
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / "version-1", data)
    connection = start_server().connect()
    query = "SELECT record.a + 1, count(*) FROM shop.types WHERE 'x' IN record.b AND pairs['k'] = 1.5 GROUP BY 1"
    connection.execute("CREATE INDEX i ON shop.types USING inverted (record)")
    assert rows(connection, PROGRESS)[0][1] == 0
    assert rows(connection, query) == [(2, 1)]
    connection.execute("CALL compact()")
    assert rows(connection, query) == [(2, 1)]
    assert re.search(r"i in \d tablet", analyze(connection, query))


def damage(server, fraction):
    """Changes one byte of the only tablet, and gives a connection to the restarted server."""
    server.stop()
    [tablet] = server.data.rglob("*.tablet")
    content = bytearray(tablet.read_bytes())
    content[int(len(content) * fraction)] ^= 1
    tablet.unlink()
    tablet.write_bytes(content)
    server.start()
    return server.connect()


def test_a_damaged_index_is_an_error_until_it_is_dropped(server, connection):
    # The index is the last two thirds of the file, and one query reads all of it.
    connection.execute("CREATE TABLE t (list INTEGER[]); CREATE INDEX i ON t USING inverted (list)")
    connection.execute("INSERT INTO t SELECT [hash(i) % 64] FROM range(100000) t(i)")
    connection.execute("CALL flush()")
    query = f"SELECT count(*) FROM t WHERE list && {list(range(64))}"
    assert rows(connection, query) == [(100000,)]
    connection = damage(server, 0.7)
    with pytest.raises(psycopg.DatabaseError, match=r"\.tablet is damaged") as failure:
        connection.execute(query)
    assert failure.value.sqlstate == "XX001"
    assert rows(connection, "SELECT count(*) FROM system.check") == [(1,)]

    connection.execute("DROP INDEX i")
    assert rows(connection, query) == [(100000,)]
    connection.execute("CALL compact()")
    assert rows(connection, "SELECT count(*) FROM system.check") == [(0,)]


def test_only_the_named_fields_are_read(server, connection):
    connection.execute("CREATE TABLE t AS SELECT {a: i % 3, noise: hash(i), b: {c: 'x'}} AS s FROM range(40000) t(i)")
    connection = damage(server, 0.5)
    for native in ("on", "off"):
        connection.execute(f"SET native = {native}")
        assert rows(connection, "SELECT s.b.c, sum(s.a) FROM t GROUP BY 1") == [("x", 39999)]
        assert rows(connection, "SELECT median(s.a), max(upper(s.b.c)) FROM t WHERE abs(s.a) < 9") == [(1, "X")]
        assert refusal(connection, "SELECT median(s.noise) FROM t") == "XX001"
