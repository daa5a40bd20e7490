"""Rows streamed into a table with three rollups, and into one with none."""

import http.client
import statistics
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pyarrow as pa
import pyarrow.dataset

from bench.event_data import event_folder
from bench.measure import Options, say
from bench.realtime.clients import cpu_seconds
from bench.report import Target, at_least, print_table
from bench.rollups import data
from driver.server import HOST, Server

BATCH_ROWS = 10_000
CLIENTS = 4
# Of --rows.
SHARE = 10
VIEWS = [
    data.HOURLY,
    """CREATE MATERIALIZED VIEW daily AS SELECT ts::DATE AS day, country, avg(watch_ms) AS mean, min(watch_ms) AS least,
       max(watch_ms) AS most FROM views GROUP BY ALL""",
    """CREATE MATERIALIZED VIEW long_views AS SELECT date_trunc('minute', ts) AS minute, count(*) AS n,
       sum(watch_ms) AS ms FROM views WHERE watch_ms > 60000 GROUP BY ALL""",
]
WAYS = {"no rollup": [], "three rollups": VIEWS}


def run(options: Options) -> list[Target]:
    events = pyarrow.dataset.dataset(event_folder(options.rows)).head(options.rows // SHARE, columns=data.COLUMNS)
    bodies = [_as_stream(events.slice(first, BATCH_ROWS)) for first in range(0, len(events), BATCH_ROWS)]
    say("measuring Fulmar")
    runs = [[_ingest(bodies, len(events), views, options) for views in WAYS.values()] for _ in range(options.runs)]

    title = f"{len(events):,} rows in batches of {BATCH_ROWS:,}"
    lines, rates = [[title, "Rows a second", "CPU for each, ns"]], []
    for name, figures in zip(WAYS, zip(*runs, strict=True), strict=True):
        seconds, cpu = map(statistics.median, zip(*figures, strict=True))
        rates.append(len(events) / seconds)
        lines.append([name, f"{rates[-1]:,.0f}", f"{cpu / len(events) * 1e9:,.0f}"])
    print_table(lines)
    return [at_least(f"{title}, with three rollups", rates[1] / rates[0], "of the rate with none", 0.7)]


def _as_stream(rows: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, rows.schema) as writer:
        writer.write_table(rows)
    return bytes(sink.getvalue())


def _ingest(bodies: Sequence[bytes], rows: int, views: Sequence[str], options: Options) -> tuple[float, float]:
    """The seconds, and the server's CPU seconds, until every row is in a tablet and every rollup is built."""
    with data.scratch_server(options) as server, ThreadPoolExecutor(CLIENTS) as pool:
        connection = server.connect()
        connection.execute(";".join([data.TABLE, *views]))
        start, cpu_before = time.perf_counter(), cpu_seconds(server.process.pid)
        list(pool.map(lambda client: _send(server, bodies[client::CLIENTS]), range(CLIENTS)))
        connection.execute("CALL flush('views')")
        figures = time.perf_counter() - start, cpu_seconds(server.process.pid) - cpu_before
        if connection.execute("SELECT count(*) FROM views").fetchone() != (rows,):
            sys.exit("bench: Fulmar doesn't hold the rows that it acknowledged")
    return figures


def _send(server: Server, bodies: Sequence[bytes]) -> None:
    with closing(http.client.HTTPConnection(HOST, server.http_port)) as client:
        for body in bodies:
            client.request(
                "POST", "/v1/tables/views/rows", body, {"Content-Type": "application/vnd.apache.arrow.stream"}
            )
            response = client.getresponse()
            answer = response.read()
            if response.status != http.client.OK:
                sys.exit(f"bench: a batch was refused: {answer!r}")
