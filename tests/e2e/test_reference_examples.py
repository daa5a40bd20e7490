"""Runs the SQL and the commands of the reference pages, in the order in which each page gives them."""

import gzip
import io
import os
import re
import subprocess
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from driver import binary
from driver.binary import ROOT
from driver.polling import eventually
from driver.server import HOST
from support import remote_write
from support.http import Web
from support.streams import Topic, reaches

FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def examples(page, language):
    blocks = [code for found, code in FENCED.findall((ROOT / "docs" / page).read_text()) if found == language]
    assert blocks
    return "".join(blocks)


def shell(script, folder):
    environment = binary.environment({"PATH": f"{binary.BINARY.parent}:{os.environ['PATH']}", "no_proxy": "*"})
    command = ["bash", "-e", "-o", "pipefail", "-c", script]
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    return result.stdout


def curl(page, server, folder):
    return shell(examples(page, "sh").replace("localhost:8433", f"{HOST}:{server.http_port}"), folder)


@pytest.mark.parametrize("page", ["tables.md", "compaction.md", "writing.md", "rollups.md", "virtual-tables.md"])
def test_a_page_that_needs_only_a_server(page, psql):
    psql(stdin=examples(page, "sql"))


def test_loading_and_exporting(tmp_path):
    (tmp_path / "logs/march").mkdir(parents=True)
    (tmp_path / "logs/march/1.jsonl.gz").write_bytes(gzip.compress(b'{"ts": "2026-03-01 12:00:00", "video_id": 7}'))
    (tmp_path / "dump.gz").write_bytes(gzip.compress(b"id,email,active\n1,Ada@example.com,true\n2,b@example.com,false"))
    (tmp_path / "export.sql").write_text(examples("loading.md", "sql"))
    shell(examples("loading.md", "sh") + "fulmar sql -f export.sql", tmp_path)
    query = "SELECT email, (SELECT count(*) FROM views) AS n FROM users"
    assert shell(f"fulmar sql --format csv -c '{query}'", tmp_path) == "email,n\nada@example.com,2\n"


def test_the_requests_over_http(server, tmp_path):
    assert '"rows":[[1]]' in re.sub(r"\s", "", curl("http.md", server, tmp_path))


def test_the_guides_increment_counts_once(server, psql, tmp_path):
    psql(stdin=examples("guides/counters.md", "sql"))
    for _ in range(2):
        curl("guides/counters.md", server, tmp_path)
    assert psql("-c", "SELECT views FROM counters WHERE video_id = 7").stdout == "3\n"


def test_the_served_insert(psql):
    psql("-c", "CREATE TABLE counters (id BIGINT PRIMARY KEY, views BIGINT)")
    bound = examples("serving.md", "sql").strip().removesuffix(";") + r" \bind {7,8} {1,1} \g"
    assert psql(stdin=bound).stdout == "INSERT 0 2\n"


def test_the_queries_of_samples(server, psql):
    now = int(time.time() * 1000)
    samples = [(now - 120_000, 0), (now - 119_000, 3600)]
    series = [remote_write.series(name, *samples) for name in ["http_requests_total", "up"]]
    remote_write.store(Web(server), *series)
    output = psql(stdin=examples("monitoring.md", "sql")).stdout
    assert "||1\n" in output
    assert output.count("+00|") > 60


def test_the_external_table(start_server, minio, fulmar):
    url, file = minio.fresh_url(), io.BytesIO()
    pq.write_table(pa.table({"video_id": [7], "country": ["BR"]}), file)
    minio.write_tree(url, {"day=2026-03-01/a.parquet": file.getvalue()})
    server = start_server("--allow-dir", "s3://lake", env=minio.environment())
    statements = examples("external-tables.md", "sql").replace("s3://lake/views", url)
    assert "BR,1\n" in fulmar("sql", "--server", server.url, "--format", "csv", "-c", statements).stdout


def test_the_streams(broker, psql, connection):
    topic = Topic(broker)
    topic.send([{"ts": "2026-03-01 12:00:00", "video_id": 7, "country": "BR"}] * 2)
    statements = examples("kafka.md", "sql").replace("'views'", f"'{topic.name}'")
    psql(stdin=statements.replace("kafka1:9092", broker.address()))
    reaches(connection, "views_in", rows=2, errors=0)
    eventually(lambda: connection.execute("FROM counters").fetchall() == [(7, 2)])
