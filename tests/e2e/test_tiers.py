"""One query over raw and downsampled samples gives what the samples that were sent would."""

import itertools
import math
import random
import time
from collections import defaultdict

import pytest

from support.http import Web
from support.remote_write import STALE, send, series, store
from support.serving import Pair
from support.statements import rows
from support.waiting import wait_for_rows

MINUTE = 60_000
HOUR = 60 * MINUTE
DAY = 24 * HOUR

MEASURES = """sum(n), sum(increase), sum(increase) / sum(seconds), sum(total) / sum(n), min(minimum), max(maximum),
              arg_max(value, last_ts), arg_max_null(value, last_ts)"""
QUERY = f"""SELECT name, epoch_ms(time_bucket(INTERVAL 2 HOUR, ts)), {MEASURES},
                   distribution_quantile(0.9, distribution)
            FROM prometheus.metrics GROUP BY ALL ORDER BY 1, 2"""


def counter(generator, today):
    """Four hours from each default tier. It is reset about twice in each bucket of an hour."""
    samples, value = [], 0
    for age in (100 * DAY, 20 * DAY, 2 * DAY):
        for moment in range(today - age, today - age + 4 * HOUR, MINUTE // 2):
            value = (0 if generator.random() < 0.02 else value) + generator.randrange(100) / 4
            samples.append((moment + generator.randrange(2) * 17, STALE if generator.random() < 0.05 else value))
    return samples


def right_rows(name, samples):
    real = [sample for sample in samples if sample[1] is not STALE]
    rises = {
        moment: (value - before if value >= before else value, (moment - earlier) / 1000)
        for (earlier, before), (moment, value) in itertools.pairwise(real)
    }
    buckets = defaultdict(list)
    for sample in samples:
        buckets[sample[0] - sample[0] % (2 * HOUR)].append(sample)
    for bucket, held in buckets.items():
        values = [value for _, value in held if value is not STALE]
        increase, seconds = map(sum, zip(*(rises[moment] for moment, _ in held if moment in rises), strict=True))
        last = None if held[-1][1] is STALE else held[-1][1]
        exact = [len(values), increase, increase / seconds, sum(values) / len(values), min(values), max(values)]
        percentile = pytest.approx(sorted(values)[math.ceil(len(values) * 9 / 10) - 1], rel=1 / 128)
        yield (name, bucket, *(pytest.approx(each, rel=1e-12) for each in exact), values[-1], last, percentile)


@pytest.fixture
def today():
    return int(time.time() * 1000) // DAY * DAY


def test_answers_are_the_same_in_every_tier(server, connection, today):
    web, generator = Web(server), random.Random(7)
    sent = {name: counter(generator, today) for name in "abc"}
    sent["c"][239] = (sent["c"][239][0], STALE)
    # Pieces end within buckets, so rows that have been combined are combined again with later ones.
    for first in range(0, 1440, 333):
        store(web, *(series(name, *samples[first : first + 333]) for name, samples in sent.items()))
        before = rows(connection, QUERY)
        connection.execute("CALL compact('prometheus.stored_samples')")
        assert rows(connection, QUERY) == [pytest.approx(row, rel=1e-12) for row in before]

    query = "SELECT count(*) FROM prometheus.samples WHERE NOT stale GROUP BY epoch_ms(ts) // 86400000 ORDER BY min(ts)"
    recent = sum(value is not STALE for samples in sent.values() for _, value in samples[960:])
    assert rows(connection, query) == [(3 * 4,), (3 * 48,), (recent,)]
    right = [row for name, samples in sent.items() for row in right_rows(name, samples)]
    assert rows(connection, QUERY) == right
    connection.execute("SET native = off")
    assert rows(connection, QUERY) == right

    assert "out of order" in send(web, series("a", *sent["a"])).error(400)
    connection.execute(
        "ALTER TABLE prometheus.stored_samples SET (downsample = '2 hours after 1 hour', ttl = '50 days')"
    )
    connection.execute("CALL compact('prometheus.stored_samples')")
    assert rows(connection, QUERY) == [row for row in right if row[1] > today - 50 * DAY]


def test_a_chart_across_the_tiers_is_served(server, connection, today):
    store(Web(server), series("a", *counter(random.Random(1), today)))
    connection.execute("CALL compact()")
    [(series_id,)] = rows(connection, "SELECT series_id FROM prometheus.series")
    pair = Pair(server)
    for zone, bucket in [("UTC", "INTERVAL 1 HOUR, ts"), ("Asia/Tokyo", "INTERVAL 1 DAY, ts, 'Europe/Berlin'")]:
        pair.run_on_both(f"SET TimeZone = '{zone}'")
        for measures in [MEASURES, "sum(total) / sum(n), max(maximum)"]:
            chart = f"""SELECT time_bucket({bucket}), {measures.replace("/ sum(seconds)", "")} FROM prometheus.samples
                        WHERE series_id = $1 AND ts > now() - INTERVAL '1 year' GROUP BY 1 ORDER BY 1"""
            assert len(pair.ask_served(chart, [series_id])) == (12 if zone == "UTC" else 3)


def test_a_server_downsamples_and_expires_by_itself(start_server, today):
    server = start_server("--compaction-interval", 10)
    old = today - 100 * DAY
    store(Web(server), series("a", (today - 800 * DAY, 1), (old + 1, 3), (old + 2, 1), (old + 3, 2)))
    query = "SELECT epoch_ms(ts), n, increase, total, value FROM prometheus.samples"
    wait_for_rows(server.connect(), query, [(old, 3, 4, 6, 2)])
