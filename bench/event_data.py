"""Generates a month of video views, in order of arrival, one Parquet file a day."""

from itertools import product
from pathlib import Path
from string import ascii_uppercase

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from driver.cache import generated

DAYS = 30
FIRST_DAY = np.datetime64("2026-03-01", "ms")
DAY_MS = 86_400_000
VIDEOS = 5_000_000
EXPERIMENTS = 400
LARGEST_COUNTRIES = ["US", "IN", "BR", "ID", "MX", "JP", "DE", "GB", "TR", "FR", "KR", "VN", "PH", "EG", "ES", "IT"]
COUNTRIES = list(dict.fromkeys(LARGEST_COUNTRIES + [a + b for a, b in product(ascii_uppercase, repeat=2)][::3]))[:200]


def event_folder(rows: int) -> Path:
    def generate(folder: Path) -> None:
        for day in range(DAYS):
            day_rows = rows * (day + 1) // DAYS - rows * day // DAYS
            pq.write_table(_day_of_views(day, day_rows), folder / f"{day:02}.parquet", row_group_size=1 << 17)

    return generated(f"events-{rows}", generate)


def zipf(random: np.random.Generator, choices: int, rows: int) -> NDArray[np.int64]:
    """Ranks below `choices`, each about as likely as 1 / (rank + 1)."""
    return ((choices + 1.0) ** random.random(rows)).astype(np.int64) - 1


def _day_of_views(day: int, rows: int) -> pa.Table:
    random = np.random.default_rng(day)

    # Traffic at the day's peak is three times that at its trough.
    phase = np.sort(random.random(rows))
    time_of_day = phase + np.sin(2 * np.pi * phase) / (4 * np.pi)
    times = FIRST_DAY + day * DAY_MS + (time_of_day * DAY_MS).astype("timedelta64[ms]")

    # Multiplying by a prime scatters the popular videos over the range of ids.
    video_ids = (zipf(random, VIDEOS, rows) + 1) * 2_654_435_761 % 4_000_000_000
    video_ms = 15_000 + video_ids % 3_585_000
    watch_ms = np.minimum(random.lognormal(np.log(40_000), 1.5, rows), video_ms)

    experiment_ends = np.cumsum(random.poisson(1.0, rows))
    experiments = zipf(random, EXPERIMENTS, int(experiment_ends[-1])).astype(np.int32) + 1000

    return pa.table(
        {
            "ts": times.astype("datetime64[us]"),
            "video_id": video_ids,
            "country": pa.array(COUNTRIES).take(zipf(random, len(COUNTRIES), rows)),
            "watch_ms": watch_ms.astype(np.int32),
            "experiments": pa.ListArray.from_arrays(np.append(0, experiment_ends).astype(np.int32), experiments),
        }
    )
