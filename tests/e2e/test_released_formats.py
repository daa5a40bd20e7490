"""Data folders that earlier releases wrote still open, whole, and take new writes."""

import re
import shutil
from pathlib import Path

import pytest

from driver.reference import connect_duckdb

FIXTURES = Path(__file__).parents[1] / "fixtures"
QUERIES = [
    "SELECT t::VARCHAR FROM encodings t ORDER BY id",
    "SELECT t::VARCHAR FROM shop.types t ORDER BY big",
    "SELECT t::VARCHAR FROM by_kind t ORDER BY kind",
    "SELECT url FROM encodings WHERE id = 2050006 AND kind = 'kind 0'",
    "SELECT id FROM encodings WHERE url = 'https://example.org/item/74'",
    "SELECT big FROM shop.types WHERE big % 2 = 1 AND added = 'before'",
]


@pytest.mark.parametrize("name", ["version-1"])
def test_a_released_data_folder_opens(name, data, start_server):
    reference = connect_duckdb()
    script = (FIXTURES / f"{name}.sql").read_text()
    reference.execute(re.sub(r"^(PARTITIONED BY|SORTED BY|WITH \().*$", "", script, flags=re.MULTILINE))
    shutil.copytree(FIXTURES / name, data)
    connection = start_server().connect()
    for database in (reference, connection):
        database.execute("INSERT INTO shop.types (big) VALUES (4)")
    for query in QUERIES:
        rows = connection.execute(query).fetchall()
        assert rows
        assert rows == reference.execute(query).fetchall(), query
