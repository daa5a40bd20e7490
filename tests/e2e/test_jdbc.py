"""PostgreSQL's own JDBC driver, run by support/JdbcClient.java."""

import collections
import subprocess
from pathlib import Path

import pytest

from driver import maven
from driver.server import HOST, Server

DRIVER = "org.postgresql:postgresql:42.7.15"
CLIENT = Path(__file__).parent / "support" / "JdbcClient.java"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("jdbc") / "data") as server:
        yield server


@pytest.fixture(scope="module")
def printed(server):
    url = f"jdbc:postgresql://{HOST}:{server.port}/fulmar?user=fulmar"
    command = ["java", "-Duser.timezone=UTC", "--class-path", maven.class_path(DRIVER), CLIENT, url]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    by_topic = collections.defaultdict(list)
    for line in result.stdout.splitlines():
        topic, value = line.split(": ", 1)
        by_topic[topic].append(value)
    return by_topic


def test_a_batch_stores_every_row(printed, connection):
    assert printed["inserted"] == ["3000"]
    assert connection.execute("SELECT count(*), sum(weight) FROM items").fetchone() == (3000, sum(range(3000)) / 4)


def test_a_prepared_query_gives_ten_equal_results(printed):
    assert printed["lookup"] == ["[125, item 125, 1.25, 31.25, 2024-01-01 02:05:00.0]"] * 10
    assert printed["general"] == ["[[125, 2], 2.50, 2024-01-01]"] * 10


def test_a_fetch_size_below_the_row_count_gives_every_row(printed):
    assert printed["fetched"] == [str([count, sum(range(count))]) for count in (100, 3000)]


def test_a_batch_whose_second_statement_fails_stores_nothing(printed, connection):
    assert printed["failed"] == ["23502"]
    assert connection.execute("SELECT min(id) FROM items").fetchone() == (0,)
