"""`fulmar demo` on the real flights."""

import re
import signal
import subprocess

import psycopg
import pytest

from driver import binary
from driver.cache import CACHE
from driver.reference import connect_duckdb, literal


@pytest.fixture
def datasets():
    """`./dev test` installs them."""
    return max(CACHE.glob("vega-datasets-*"))


def test_prints_right_answers_with_times_and_leaves_nothing(fulmar, datasets, files):
    output = fulmar("demo", "--datasets", datasets, env={"TMPDIR": str(files)}, cwd=files).stdout
    assert "Loaded 3,000,000 flights" in output
    assert "Bureau of Transportation Statistics" in output
    assert re.search(r"with \w+ kernels", output)
    assert "Replicated 5 tables" in output
    assert "the answers that the first region gave" in output
    assert not list(files.iterdir())

    reference = connect_duckdb()
    reference.execute(f"CREATE TABLE flights AS FROM {literal(datasets / 'flights-3m.parquet')}")
    reference.execute(f"CREATE TABLE airports AS FROM {literal(datasets / 'airports.csv')}")
    reference.execute("""
        CREATE TABLE departures AS
        SELECT *, date + to_days((current_date - DATE '2001-03-08')::INT) AS ts FROM flights
        WHERE date >= '2001-03-05' AND date < '2001-03-08';
        CREATE TABLE counters AS SELECT origin, count(*) AS flights, countif(delay > 15) AS late
        FROM departures GROUP BY origin;
        CREATE TABLE delays AS SELECT ts, 1 AS flights, delay AS minutes FROM departures
    """)
    [(events,)] = reference.execute("SELECT count(*) FROM departures").fetchall()
    assert f"Streamed {events:,} events" in output
    shown = re.findall(
        r"^(SELECT .*?);\n.*?\n-[-+]+\n(.*?)\n\(\d+ rows?\)\n[\d.]+ ms", output, re.DOTALL | re.MULTILINE
    )
    assert len(shown) == output.count("\n-- ") >= 8
    for sql, table in shown:
        right = [[str(value).removesuffix(".0") for value in row] for row in reference.execute(sql).fetchall()]
        rows = [[cell.strip() for cell in line.split("|")] for line in table.splitlines()]
        if "FROM delays" in sql:
            # The days, and how coarse each has become, depend on the clock.
            assert all(int(stored) < int(flights) / 4 for _, flights, _, stored in rows)
            rows, right = ([row[1:3] for row in each] for each in (rows, right))
        assert rows == right


def test_keep_serves_until_interrupted(datasets, files):
    command = binary.command("demo", "--keep", "--datasets", datasets)
    environment = binary.environment({"TMPDIR": str(files)})
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as demo:
        try:
            url = next(line.split()[1] for line in demo.stdout if line.startswith("  psql "))
            with psycopg.connect(url) as connection:
                assert connection.execute("SELECT count(*) FROM flights").fetchall() == [(3_000_000,)]
                assert list(files.iterdir())
        finally:
            demo.send_signal(signal.SIGINT)
    assert demo.returncode == 0
    assert not list(files.iterdir())


def test_says_how_to_get_the_data(fulmar, files):
    assert "npm install vega-datasets" in fulmar("demo", status=1, cwd=files).stderr
