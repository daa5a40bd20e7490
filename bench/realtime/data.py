"""The tables of the real-time benchmarks, and what each server is told to make them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from bench.event_data import COUNTRIES, zipf
from driver.cache import generated

ROWS_PER_CHANNEL = 5000
CHANNELS_PER_FILE = 1000


@dataclass(frozen=True)
class ServedTable:
    name: str
    # A folder of Parquet files, whose names and rows are in the table's order. None for an empty table.
    source: Path | None
    in_fulmar: str
    in_postgresql: str
    # Run by PostgreSQL once the rows are in.
    indexing: str | None = None
    # What PostgreSQL reads into its shared buffers before it is measured.
    warm: Sequence[str] = ()


def first_views(keys: int) -> NDArray[np.int64]:
    """Each counter's value as loaded, by its key."""
    return zipf(np.random.default_rng(0), 1_000_000_000, keys)


def counters(keys: int) -> ServedTable:
    def generate(folder: Path) -> None:
        pq.write_table(pa.table({"id": np.arange(keys), "views": first_views(keys)}), folder / "counters.parquet")

    columns = "(id BIGINT PRIMARY KEY, views BIGINT)"
    return ServedTable(
        "counters",
        generated(f"counters-{keys}", generate),
        in_fulmar=f"{columns} WITH (merge = 'sum(views)', serving = true)",
        # With room in each page, an increment needs no new index entry.
        in_postgresql=f"{columns} WITH (fillfactor = 90)",
        warm=["counters", "counters_pkey"],
    )


def channel_count(rows: int) -> int:
    return max(1, rows // ROWS_PER_CHANNEL)


def plays(rows: int) -> ServedTable:
    channels = channel_count(rows)

    def generate(folder: Path) -> None:
        for first in range(0, channels, CHANNELS_PER_FILE):
            table = _plays_of(first, min(first + CHANNELS_PER_FILE, channels))
            pq.write_table(table, folder / f"{first:09}.parquet", row_group_size=1 << 17)

    columns = "(channel_id INT NOT NULL, watch_ms INT NOT NULL, country TEXT NOT NULL)"
    return ServedTable(
        "plays",
        generated(f"plays-{channels}", generate),
        in_fulmar=f"{columns} SORTED BY (channel_id) WITH (serving = true)",
        in_postgresql=columns,
        indexing="CREATE INDEX by_channel ON plays (channel_id) INCLUDE (watch_ms, country) WITH (fillfactor=100)",
        warm=["by_channel"],
    )


def _plays_of(first_channel: int, end_channel: int) -> pa.Table:
    random = np.random.default_rng(first_channel)
    channels = np.repeat(np.arange(first_channel, end_channel, dtype=np.int32), ROWS_PER_CHANNEL)
    watch_ms = np.minimum(random.lognormal(np.log(40_000), 1.5, len(channels)), 3_600_000)
    countries = pa.array(COUNTRIES).take(zipf(random, len(COUNTRIES), len(channels)))
    return pa.table({"channel_id": channels, "watch_ms": watch_ms.astype(np.int32), "country": countries})


def clicks() -> ServedTable:
    columns = "(video_id BIGINT, viewer_id BIGINT, watch_ms INT, country TEXT)"
    return ServedTable("clicks", None, in_fulmar=columns, in_postgresql=columns)
