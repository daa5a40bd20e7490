"""The server's memory while clients write as fast as it lets them."""

import re
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.measure import STORES, Options, say
from bench.report import Target, at_most
from driver.server import Server

MEMORY_BYTES = 256_000_000
BATCH_ROWS = 1000
SAMPLE_SECONDS = 0.02
# Buffers must fill, be flushed and be compacted many times over.
DURATION_FACTOR = 6
TABLES = """
CREATE TABLE events (id BIGINT, note TEXT) SORTED BY (id);
CREATE TABLE totals (id BIGINT PRIMARY KEY, amount BIGINT) WITH (merge = 'sum(amount)')
"""
BATCH = f"FROM (SELECT hash(i + %s) AS drawn FROM range({BATCH_ROWS}) numbers(i))"
WRITES = {
    "SELECT count(*) FROM events": f"INSERT INTO events SELECT drawn >> 1, repeat(md5(drawn::TEXT), 8) {BATCH}",
    "SELECT sum(amount) FROM totals": f"INSERT INTO totals SELECT drawn %% 10_000_000, 1 {BATCH}",
}


def run(options: Options) -> list[Target]:
    say("measuring Fulmar")
    STORES.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(dir=STORES) as folder,
        Server(Path(folder, "data"), "--memory", MEMORY_BYTES, "--threads", options.threads) as server,
        ThreadPoolExecutor(options.clients) as pool,
    ):
        server.connect().execute(TABLES)
        end = time.monotonic() + DURATION_FACTOR * options.seconds
        writers = {
            total: [pool.submit(_write, server, statement, seed, end) for seed in range(options.clients // len(WRITES))]
            for total, statement in WRITES.items()
        }
        peak_bytes = 0
        while time.monotonic() < end:
            peak_bytes = max(peak_bytes, anonymous_bytes(server.process.pid))
            time.sleep(SAMPLE_SECONDS)
        rows = {total: sum(writer.result() for writer in each) for total, each in writers.items()}
        if any(server.connect().execute(total).fetchone() != (count,) for total, count in rows.items()):
            sys.exit("bench: Fulmar doesn't hold the rows that it acknowledged")
    work = f"{sum(rows.values()):,} rows streamed with --memory {MEMORY_BYTES // 10**6}MB: peak"
    return [at_most(work, peak_bytes / MEMORY_BYTES, "of the limit", 1)]


def _write(server: Server, statement: str, seed: int, end: float) -> int:
    rows = 0
    with server.connect() as connection:
        while time.monotonic() < end:
            rows += connection.execute(statement, [(seed << 40) + rows]).rowcount
    return rows


def anonymous_bytes(process_id: int) -> int:
    """Mapped tablets are left out, since the system takes their pages back when it needs them."""
    [kibibytes] = re.findall(r"RssAnon:\s+(\d+)", Path(f"/proc/{process_id}/status").read_text())
    return int(kibibytes) << 10
