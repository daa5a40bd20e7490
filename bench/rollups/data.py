"""The table of events with its rollup, in Fulmar."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.event_data import event_folder
from bench.measure import STORES, Options, say
from bench.realtime.servers import is_kept
from driver import binary
from driver.reference import literal
from driver.server import Server

COLUMNS = ["ts", "video_id", "country", "watch_ms"]
TABLE = """CREATE TABLE views (ts TIMESTAMP NOT NULL, video_id BIGINT NOT NULL, country TEXT NOT NULL,
    watch_ms INT NOT NULL) PARTITIONED BY (ts::DATE) SORTED BY (ts)"""
HOURLY = """CREATE MATERIALIZED VIEW hourly SORTED BY (country, hour) AS
    SELECT date_trunc('hour', ts) AS hour, country, count(*) AS n, sum(watch_ms) AS ms FROM views GROUP BY ALL"""


def source(options: Options) -> str:
    return literal(event_folder(options.rows) / "*.parquet")


@contextmanager
def scratch_server(options: Options, original: Path | None = None) -> Iterator[Server]:
    """Serves a copy of a data folder, or an empty one, and then deletes it."""
    STORES.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=STORES) as folder:
        if original:
            shutil.copytree(original, Path(folder, "data"))
        with Server(Path(folder, "data"), "--threads", options.threads) as server:
            yield server


def loaded_folder(options: Options) -> Path:
    """A data folder that has the events and their hourly rollup."""
    folder = STORES / f"rollups-{options.rows}"
    if not is_kept(folder / "loaded", False, options):
        say("loading the events into Fulmar")
        shutil.rmtree(folder, ignore_errors=True)
        load = f"INSERT INTO views SELECT {', '.join(COLUMNS)} FROM {source(options)}"
        for sql in [f"{TABLE}; {HOURLY}; {load}", "CALL flush()"]:
            binary.run("sql", "--data", folder / "data", "--threads", options.threads, "-c", sql, timeout_seconds=None)
        (folder / "loaded").touch()
    return folder / "data"
