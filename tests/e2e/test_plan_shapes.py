"""Native operators inside plans that the random queries don't make: CTEs, subqueries, grouping sets and the like."""

import duckdb
import psycopg

from driver.reference import connect_duckdb

# Every real that a query sums is a multiple of a power of two, so that the order of the rows can't change the sum.
TABLES = """
CREATE TABLE t AS
SELECT r::INT AS i, (r % 50)::DECIMAL(15, 2) AS q, nullif('mode' || r % 7, 'mode3') AS m, r / 4 AS x,
  TIMESTAMP '1969-12-01' + to_seconds(r * 97) AS ts, DATE '2024-01-01' + (r % 900)::INT AS dt, nullif(r % 11, 5) AS n,
  r % 3 = 0 AS b, r::HUGEINT * 1000000000000000000000 AS h, (r % 5)::UBIGINT AS u, ('a' || r % 4) COLLATE nocase AS c,
  [r, 1] AS l, {'a': r % 3} AS s, (['x', 'y'][r % 2 + 1])::ENUM('y', 'x') AS e, (r % 7 / 8)::FLOAT AS f
FROM range(70000) numbers(r);
CREATE TABLE t2 AS FROM t WHERE i % 2 = 0;
CREATE TABLE z AS FROM t LIMIT 0;
CREATE TABLE d AS SELECT r::INT AS k, 'n' || r AS nm FROM range(20) numbers(r);
"""

QUERIES = """
WITH a AS (SELECT m, sum(i) s FROM t GROUP BY m) SELECT * FROM a x JOIN a y USING (m);
WITH a AS MATERIALIZED (SELECT * FROM t ORDER BY x DESC LIMIT 5) SELECT count(*), sum(i) FROM a;
WITH a AS NOT MATERIALIZED (SELECT i,n FROM t WHERE i<100) SELECT sum(a.i), sum(b.n) FROM a, a b WHERE a.i=b.i+1;
WITH RECURSIVE r(k,s) AS (SELECT 0, 0::hugeint UNION ALL SELECT k+1, (SELECT sum(i) FROM t WHERE n=2)+s FROM r WHERE
  k<3) FROM r;
SELECT k, (SELECT sum(i) FROM t WHERE n=k) FROM d;
SELECT k, (SELECT i FROM t WHERE n=k ORDER BY i DESC LIMIT 1) FROM d;
SELECT k, z.* FROM d, LATERAL (SELECT count(*) c, max(x) FROM t WHERE t.n<k) z;
SELECT m, n, sum(i), grouping(m,n) FROM t GROUP BY ROLLUP(m,n);
SELECT m, sum(i) FROM t GROUP BY GROUPING SETS ((m),());
SELECT m, count(*) FROM t GROUP BY GROUPING SETS ((m),(m));
SELECT count(*) FROM t GROUP BY ();
SELECT 1 FROM t GROUP BY ();
SELECT 1 FROM z HAVING TRUE;
SELECT count(*), sum(i), min(x), avg(q), max(dt) FROM z;
SELECT m, count(*) FROM z GROUP BY m;
SELECT * FROM z ORDER BY i LIMIT 3;
SELECT sum(i) FROM t UNION ALL SELECT sum(i) FROM t2 UNION ALL SELECT sum(i) FROM t;
SELECT m, sum(i) FROM t GROUP BY m UNION ALL SELECT m, sum(i) FROM t2 GROUP BY m;
SELECT m FROM t GROUP BY m;
SELECT DISTINCT m, n FROM t;
SELECT count(DISTINCT m), sum(DISTINCT n) FROM t;
SELECT c, count(*) FROM t GROUP BY c;
SELECT min(c), max(m), min(e), max(b), min(h), sum(h), sum(u), avg(u), min(u), max(f), sum(f), avg(f), sum(b),
  count(l), count(s) FROM t;
SELECT e, b, u, count(*), min(u) FROM t GROUP BY ALL;
SELECT h, count(*) FROM t WHERE i<5 GROUP BY h;
SELECT i FROM t ORDER BY e, u DESC, h DESC LIMIT 4;
SELECT i, l, s FROM t ORDER BY n NULLS FIRST, m DESC NULLS LAST, i DESC LIMIT 7 OFFSET 3;
SELECT i FROM t ORDER BY c DESC, i LIMIT 3;
SELECT i FROM t ORDER BY x*-1.5, i LIMIT 3;
SELECT count(*) FROM t WHERE rowid>=0;
SELECT count(*) FROM (SELECT * FROM t LIMIT 5000);
SELECT sum(i) FROM (SELECT * FROM t LIMIT 5000 OFFSET 66000);
SELECT m, i FROM t QUALIFY row_number() OVER (PARTITION BY m ORDER BY x DESC)=1;
SELECT m, i FROM t QUALIFY row_number() OVER (PARTITION BY m ORDER BY x DESC)<=2;
SELECT date_trunc('week',ts), date_trunc('month',ts), hour(ts), dayofweek(ts), count(*) FROM t GROUP BY ALL;
SELECT time_bucket(INTERVAL 7 hour, ts), minute(ts)%2, second(ts)//30, count(*) FROM t GROUP BY ALL;
SELECT date_trunc('month',dt), year(dt), dt::timestamp > '2025-01-01', count(*) FROM t GROUP BY ALL;
SELECT (i-35000)//1000, (i-35000)%7, count(*) FROM t GROUP BY ALL;
SELECT i*0+n*-3+2, sum(q*q*q), avg(q), avg(n::smallint), avg(q::decimal(4,2)) FROM t GROUP BY ALL;
SELECT sum(i*100000) FROM t;
SELECT sum((i*2)::smallint) FROM t;
SELECT sum(i::smallint) FROM t WHERE i<1000;
SELECT i::tinyint, count(*) FROM t WHERE i<100 GROUP BY ALL;
SELECT try_cast(i AS tinyint), count(*) FROM t GROUP BY ALL;
SELECT count(*) FROM t WHERE n NOT IN (1,2,3,4,6,7,8,NULL);
SELECT count(*) FROM t WHERE (n IN (1,2,3,4,6,7,8,NULL)) IS NULL;
SELECT n IN (1,2,3,4,6,7,8), count(*) FROM t GROUP BY ALL;
SELECT count(*) FROM t WHERE n IN (SELECT * FROM (VALUES (1),(2)) v);
SELECT count(*) FROM t WHERE m NOT LIKE '%e1' OR m IS DISTINCT FROM 'mode2' AND NOT b;
SELECT count(*) FROM t WHERE m LIKE 'mo%e%' AND m NOT LIKE '' AND contains(m,'') AND m ILIKE 'MODE1';
SELECT count(*) FILTER (WHERE i<n), sum(x) FILTER (b), min(n) FILTER (n>100), count(n) FILTER (m IS NULL) FROM t;
SELECT count(*) FROM t WHERE i::hugeint*1000 > 170141183460469231731687303715884105;
SELECT count(*) FROM t WHERE s.a=1 AND l[1]>5 AND (hash(i)%3=0 OR hash(i)%5=0);
SELECT t.i, t.m FROM t WHERE (hash(i)%30=0 OR hash(i)%50=1) AND i<300;
SELECT sum(t.i) FROM t JOIN d ON t.n=d.k WHERE nm LIKE '%1%';
SELECT * FROM (SELECT n, sum(i) s FROM t GROUP BY n) a JOIN d ON n=k WHERE k<4;
SELECT n, sum(i) FROM t GROUP BY n ORDER BY n DESC LIMIT 2;
SELECT count(*) FROM t POSITIONAL JOIN d;
SELECT count(*) FROM t ASOF JOIN d ON t.i>=d.k;
SELECT count(*) FROM t USING SAMPLE 100 ROWS;
SELECT sum(coalesce(n,i,0)), sum(CASE WHEN b THEN x WHEN n>3 THEN 1 END), sum(nullif(n,3)), sum(-x), sum(x/8),
  max(x/3), sum(q::double) FROM t;
SELECT count(*) FROM t WHERE f>0.5 AND f<x AND x BETWEEN n AND i;
"""


def answer(database, query):
    try:
        return sorted(database.execute(f"SELECT COLUMNS(*)::VARCHAR FROM ({query})").fetchall(), key=str)
    except (duckdb.DataError, psycopg.DataError):
        return "out of range"


def test_answers_equal_duckdbs(connection):
    reference = connect_duckdb()
    reference.execute(TABLES)
    connection.execute(TABLES)
    for query in QUERIES.split(";")[:-1]:
        right = answer(reference, query)
        for native in ("on", "off"):
            connection.execute(f"SET native = {native}")
            assert answer(connection, query) == right, f"native {native}: {query}"
