"""The native joins and aggregations give DuckDB's answers, narrow their scans, and keep within the memory limit.

For a longer run, name the seeds: `SEEDS=1000-2000 ./dev test tests/e2e/test_native_operators.py`.
"""

import os
import platform
import re
from collections import Counter
from pathlib import Path
from random import Random
from string import ascii_lowercase

import psycopg
import pytest

from driver import binary
from support.twins import Twins

FIRST_SEED, _, LAST_SEED = os.environ.get("SEEDS", "1-8").partition("-")
SEEDS = range(int(FIRST_SEED), int(LAST_SEED or FIRST_SEED) + 1)
QUERIES_PER_SEED = 40
OLDER_TARGETS = ["SSE2", "SSE4", "AVX2"] if platform.machine() == "x86_64" else []

# Each makes a column from a number `n`: dense, sparse, at both ends of a word, and of each width and kind.
KEYS = {
    "dense": "n::INTEGER",
    "sparse": "n * 1000003 - 70000000000",
    "ends": "CASE n % 7 WHEN 0 THEN -9223372036854775808 + n WHEN 1 THEN 9223372036854775807 - n ELSE n END",
    "hashed": "hash(n)",
    "tiny": "(n % 200 - 100)::TINYINT",
    "day": "DATE '1969-12-01' + n::INTEGER",
    "money": "(n / 100)::DECIMAL(12, 2)",
    "flag": "n % 3 = 0",
    "word": "'w' || n",
    "phrase": "repeat('long text ', (n % 4)::INTEGER) || n",
    "wide": "n::HUGEINT * 100000000000000000000",
    "uuid": "md5(n::TEXT)::UUID",
}
GROUPED_KEYS = [key for key in KEYS if key != "flag"]
AGGREGATES = [
    *("count(*)", "count({k})", "min({k})", "max({k})", "count(DISTINCT {k})"),
    *("sum({t}.dense)", "sum({t}.ends)", "sum({t}.money)", "sum({t}.wide)", "sum({t}.tiny)"),
    *("avg({t}.tiny)", "avg({t}.money)", "avg({t}.dense)", "sum({t}.part)", "avg({t}.part)", "min({t}.part)"),
]
TEXT_FUNCTIONS = ["upper({})", "length({})", "nullif(right({}, 1), '3')", "regexp_replace({}, '[0-4]', '')"]


@pytest.fixture
def twins(start_server):
    return Twins(start_server("--threads", 3).connect())


def create_random_table(twins, random, name, rows):
    """Keys repeat a few times at most, so that no join is much larger than its tables."""
    number = random.choice(["i", "i // 3", f"(hash(i) % {rows + 1})::BIGINT", "i * 5", "i + 4000"])
    null_odds = random.choice([None, 2, 50])
    columns = [
        f"CASE WHEN hash(i, '{key}') % {null_odds} > 0 THEN {value} END AS {key}" if null_odds else f"{value} AS {key}"
        for key, value in KEYS.items()
    ]
    source = f"SELECT i, {number} AS n FROM range({rows}) r(i)"
    layout = random.choice(["", "SORTED BY (dense)", "WITH (tablet_rows = 5000)", "WITH (encoding = 'dictionary')"])
    twins.create(name, f"SELECT i AS id, n / 4 AS part, {', '.join(columns)} FROM ({source})", layout)


def random_condition(random, left, right):
    keys = [random.choice([key for key in KEYS if key not in ("tiny", "flag")]), *random.sample(list(KEYS), 2)]
    # NULLs that match each other would be a key with thousands of rows.
    first = f"{left}.{keys[0]} = {right}.{keys[0]}"
    if random.random() < 0.15:
        first = f"nullif({left}.id // 2, 7) IS NOT DISTINCT FROM nullif({right}.id // 2, 9)"
    others = [f"{left}.{key} {random.choice(['=', 'IS NOT DISTINCT FROM'])} {right}.{key}" for key in keys[1:]]
    others += [f"{left}.id <> {right}.id", f"({left}.id + {right}.id) % 3 > 0", f"{left}.word >= {right}.word"]
    return " AND ".join([first, *random.sample(others, random.choice([0, 0, 1, 2]))])


def random_source(random, table):
    where = random.choice(["true", "true", "id % 7 = 1", "id % 1000 = 3", "id < 3", "phrase LIKE '%text 1%'"])
    if random.random() < 0.15:
        return f"(FROM {table} WHERE {where} UNION ALL FROM c WHERE id % 5 = 0)"
    return f"(FROM {table} WHERE {where})"


def random_join(random):
    """A FROM clause with any WHERE, and the names of the tables whose columns it gives."""
    first, second, third = (random_source(random, table) for table in random.sample("abc", 3))
    kind = random.choice(["JOIN", "JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"])
    text = f"{first} x {kind} {second} y ON {random_condition(random, 'x', 'y')}"
    condition, key = random_condition(random, random.choice("xy"), "z"), random.choice(GROUPED_KEYS)
    return random.choice(
        [
            (text, "xy"),
            (f"{text} {random.choice(['JOIN', 'LEFT JOIN', 'RIGHT JOIN'])} {third} z ON {condition}", "xyz"),
            (f"{text} {random.choice(['SEMI', 'ANTI'])} JOIN {third} z ON {condition}", "xy"),
            (f"{text} WHERE {random.choice(['', 'NOT', 'x.flag OR'])} EXISTS (FROM {third} z WHERE {condition})", "xy"),
            (
                f"{text} WHERE (y.{key} IN (SELECT {key} FROM {third})) {random.choice(['', 'IS NULL', '= false'])}",
                "xy",
            ),
            (f"(SELECT {key} AS k, count(*) AS n FROM {first} GROUP BY 1) g {kind} {second} y ON k = y.{key}", "y"),
        ]
    )


def random_query(random):
    source, tables = random_join(random) if random.random() < 0.7 else (f"{random_source(random, 'a')} x", "x")

    def column():
        name = f"{random.choice(tables)}.{random.choice(list(KEYS))}"
        is_text = name.endswith(("word", "phrase"))
        return random.choice(TEXT_FUNCTIONS).format(name) if is_text and random.random() < 0.5 else name

    keys = ", ".join(column() for _ in range(random.choice([1, 1, 2, 4])))
    if random.random() < 0.4:
        return f"SELECT {random.choice(['', '', 'DISTINCT'])} {keys} FROM {source}"
    aggregates = ", ".join(
        aggregate.format(k=column(), t=random.choice(tables)) + random.choice(["", "", f" FILTER ({tables[0]}.flag)"])
        for aggregate in random.sample(AGGREGATES, 3)
    )
    return f"SELECT {keys}, {aggregates} FROM {source} GROUP BY {random.choice(['', '', 'ROLLUP'])} ({keys})"


def check_random_queries(twins, seed):
    random = Random(seed)
    for name, sizes in {"a": [9000, 80_000], "b": [700, 20_000], "c": [0, 1, 60, 5000]}.items():
        create_random_table(twins, random, name, random.choice(sizes))
    used = Counter()
    for _ in range(QUERIES_PER_SEED):
        query = random_query(random)
        twins.check(query)
        used.update(set(re.findall("NATIVE (JOIN|GROUP BY)", twins.plan(query))))
    assert min(used["JOIN"], used["GROUP BY"]) >= QUERIES_PER_SEED // 8, used


@pytest.mark.parametrize("seed", SEEDS)
def test_random_joins_and_groups_agree_with_duckdb(twins, seed):
    check_random_queries(twins, seed)


@pytest.mark.parametrize("seed", SEEDS[:2])
@pytest.mark.parametrize("target", OLDER_TARGETS)
def test_they_agree_on_older_processors_too(start_server, target, seed):
    library = binary.BINARY.parents[1] / "libolder_processor.so"
    preload = {"LD_PRELOAD": str(library), "BEST_SIMD_TARGET": target, "ASAN_OPTIONS": "verify_asan_link_order=0"}
    server = start_server("--threads", 3, env=preload)
    assert library.name in Path(f"/proc/{server.process.pid}/maps").read_text()
    check_random_queries(Twins(server.connect()), seed)


@pytest.mark.parametrize("kind", ["JOIN", "LEFT JOIN", "FULL JOIN", "SEMI JOIN", "ANTI JOIN"])
@pytest.mark.parametrize("residual", ["", "AND l.i + r.i = 6000"])
def test_one_key_may_have_more_rows_than_a_chunk(twins, kind, residual):
    twins.create("l", "SELECT i, CASE WHEN i % 100 = 0 THEN 0 ELSE i END AS k FROM range(9000) t(i)")
    twins.create("r", "SELECT i, CASE WHEN i < 5000 THEN 0 ELSE i END AS k FROM range(6000) t(i)")
    for left, right in ("lr", "rl"):
        twins.check(f"FROM {left} {kind} {right} ON l.k = r.k {residual}")


@pytest.mark.parametrize(
    "change",
    [
        "DELETE FROM t WHERE i % 5 = 0",
        "INSERT INTO t VALUES (-1, 39990, 'late'), (-2, 50000, 'later')",
        "INSERT INTO t SELECT i, i + 30000, 'again' FROM range(9000) r(i); CALL flush()",
    ],
)
def test_groups_by_the_sort_key_stream(twins, change):
    # The rows of key 100 fill several blocks, and two tablets.
    key = "CASE WHEN i BETWEEN 300 AND 30000 THEN 100 ELSE i // 3 END"
    source = f"SELECT i, {key} AS k, 'a text of some length ' || i % 2 AS text FROM range(120000) r(i)"
    twins.create("t", source, "SORTED BY (k) WITH (tablet_rows = 25000)")
    twins.connection.execute(change)
    twins.reference.execute(change.partition(";")[0])
    for query in [
        "SELECT k, count(*), sum(i), max(text) FROM t GROUP BY k",
        "SELECT text, k, min(text), avg(i) FILTER (i % 4 > 0) FROM t WHERE i % 10 < 2 GROUP BY ALL",
        "SELECT count(DISTINCT (k)), min(least) FROM (SELECT k, min(text) AS least FROM t GROUP BY k)",
    ]:
        assert "BY THE SORT KEY" in twins.plan(query)
        twins.check(query)
    # A limit ends the scan early, and must not be given a group that lacks rows.
    right = set(twins.reference.execute("SELECT k, count(*), min(text) FROM t GROUP BY k").fetchall())
    some = twins.connection.execute("SELECT k, count(*), min(text) FROM t GROUP BY k LIMIT 9000").fetchall()
    assert len(right.intersection(some)) == 9000


def test_the_keys_of_a_join_prune_the_scans_below_it(twins):
    twins.create(
        "facts", "SELECT i AS k, i % 7 AS v FROM range(204800) t(i)", "SORTED BY (k) WITH (tablet_rows = 20480)"
    )
    twins.create("parts", "SELECT i AS k, i % 5 AS v FROM range(10000) t(i)", "PARTITIONED BY (k % 10)")
    twins.create("few", "SELECT * FROM (VALUES (3), (9003)) t(k)")
    twins.create("many", "SELECT i + 100000 * (i % 2) AS k FROM range(1000) t(i)")
    for query, table, most_rows, pruned in [
        ("FROM facts JOIN few USING (k)", "facts", 9001, 9),
        ("FROM parts JOIN few USING (k)", "parts", 1000, 9),
        ("FROM facts SEMI JOIN many USING (k)", "facts", 3 * 2048, 5),
        ("FROM (SELECT k, count(*) FROM facts GROUP BY k) JOIN many USING (k)", "facts", 3 * 2048, 5),
        ("FROM (FROM facts LEFT JOIN parts USING (k)) JOIN few USING (k)", "parts", 1000, 9),
    ]:
        twins.check(query)
        rows, tablets = twins.scans(query)[table]
        assert rows <= most_rows, query
        assert tablets == pruned, query


def test_the_keys_of_a_join_make_up_no_row_on_which_an_expression_fails(twins):
    twins.create("t", "SELECT i, CASE WHEN i % 2 = 0 THEN i::TEXT ELSE 'bad' END AS text FROM range(90000) r(i)")
    twins.create("odd", "SELECT i FROM range(1, 90000, 2) r(i)")
    twins.create("most", "SELECT i FROM range(40000) r(i) WHERE i % 50 <> 1")
    twins.check("FROM (SELECT i, text::INTEGER FROM t ANTI JOIN odd USING (i)) JOIN most USING (i)")
    # Each group adds up to zero, and its rows lie in several blocks.
    twins.create("u", "SELECT i % 40000 AS i, (-1) ** (i // 40000) AS v FROM range(160000) r(i)")
    twins.check("FROM (SELECT i, sum(v)::UTINYINT FROM u GROUP BY i) JOIN most USING (i)")


@pytest.fixture
def cramped(start_server):
    return Twins(start_server("--threads", 2, "--memory", "128MiB").connect())


def test_groups_that_outgrow_the_memory_limit_spill(cramped):
    text = "'a text that is too long to lie in its row ' || i % 700000"
    cramped.create("t", f"SELECT i, hash(i % 900000) AS k, {text} AS text FROM range(2000000) r(i)")
    cramped.create("few", "SELECT 'one' AS text")
    for query in [
        "SELECT k, count(*), sum(i), avg(i), min(i), max(text) FROM t GROUP BY k",
        "SELECT text, i % 2, count(*) FILTER (i % 3 = 0) FROM t GROUP BY ALL",
        "SELECT text, count(*) FROM (FROM few UNION ALL SELECT text || i % 3 FROM t) GROUP BY text",
    ]:
        assert "NATIVE GROUP BY" in cramped.plan(query)
        cramped.check(query)


@pytest.mark.parametrize("kind", ["JOIN", "FULL JOIN"])
def test_a_build_side_that_outgrows_the_memory_limit_goes_to_duckdb(cramped, kind):
    cramped.create("t", "SELECT i, i * 3 AS k, 'the text of row ' || i AS text FROM range(1500000) r(i)")
    query = f"SELECT x.text, y.text FROM t x {kind} t y ON x.i = y.k"
    assert "NATIVE JOIN" in cramped.plan(query)
    cramped.check(query)


def test_a_function_of_text_meets_only_the_entries_that_rows_bring(twins):
    twins.create(
        "t", "SELECT i, CASE WHEN i % 9 = 0 THEN 'none' ELSE (i % 50)::TEXT END AS text FROM range(20000) r(i)"
    )
    twins.check("SELECT text::INTEGER + 1, count(*) FROM t WHERE i % 9 > 0 GROUP BY ALL")
    with pytest.raises(psycopg.DataError, match="none"):
        twins.connection.execute("SELECT text::INTEGER + 1, count(*) FROM t GROUP BY ALL")


@pytest.mark.parametrize("encoding", ["fsst", "dictionary"])
def test_patterns_on_large_columns_of_text(twins, encoding):
    text = "CASE WHEN i % 11 > 0 THEN 'https://example.org/' || md5((i % 40000)::TEXT) || '/é' || i % 13 END"
    twins.create("t", f"SELECT i, {text} AS url FROM range(130000) r(i)", f"WITH (encoding = '{encoding}')")
    for test in ["LIKE '%abc%'", "NOT LIKE '%/00%f/é1%'", "LIKE '%ample.org/ff%'", "ILIKE '%ABC%'", "~ '.*a.c.*'"]:
        twins.check(f"SELECT i FROM t WHERE url {test}")
        twins.check(f"SELECT substr(url, 20, 4), count(*), min(url) FROM t WHERE url {test} OR i % 2 = 0 GROUP BY 1")


@pytest.mark.parametrize("encoding", ["plain", "fsst", "dictionary"])
def test_case_and_length_are_duckdbs_for_every_character(twins, encoding):
    text = "repeat('Ab', (i % 7)::INTEGER) || chr(i::INTEGER) || 'Yes'"
    characters = "range(1, 70000) r(i) WHERE i NOT BETWEEN 55296 AND 57343"
    twins.create("t", f"SELECT i, {text} AS text FROM {characters}", f"WITH (encoding = '{encoding}')")
    for letter in ascii_lowercase:
        twins.check(f"SELECT i FROM t WHERE text ILIKE '%B{letter}yeS' OR lower(text) LIKE '%aba{letter}y%'")
    twins.check("SELECT length(text), count(*), sum(i) FROM t GROUP BY ALL")
    assert "NATIVE AGGREGATE" in twins.plan("SELECT sum(length(text)) FROM t WHERE text NOT ILIKE '%b%'")


@pytest.mark.parametrize("key", ["i % 3", "(i = 5)::INT", "i // 700"])
def test_sums_on_either_side_of_having_room_for_a_count(twins, key):
    bits = range(36, 41)
    columns = [
        f"{sign}{2**each - 1}::BIGINT + (i = 0)::INT AS {name}{each}" for each in bits for sign, name in ["+p", "-m"]
    ]
    twins.create("t", f"SELECT {key} AS k, {', '.join(columns)} FROM range(4095) r(i)")
    for column in (f"{name}{each}" for each in bits for name in "pm"):
        query = f"SELECT k, count(*), sum({column}), avg({column}), max({column}) FROM t GROUP BY k"
        assert "NATIVE AGGREGATE" in twins.plan(query)
        twins.check(query)


def test_a_sum_that_overflows_fails(twins):
    twins.create(
        "t", "SELECT hash(i // 2) AS k, 170141183460469231731687303715884105727::HUGEINT AS v FROM range(9) r(i)"
    )
    with pytest.raises(psycopg.errors.NumericValueOutOfRange):
        twins.connection.execute("SELECT k, sum(v) FROM t GROUP BY k")
