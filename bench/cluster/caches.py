"""Tablets in S3 beside tablets on local disk, and how soon a new server's caches are warm."""

from bench.cluster.frame import ONE_THREAD, connect, costs_of, migrated, seconds_of, tpch_folder
from bench.copying.frame import scratch
from bench.measure import Options
from bench.report import Target, at_least, at_most, print_table
from driver.cluster import Cluster, Node
from driver.minio import Minio
from driver.tpc import TPCH

QUERIES = {f"q{number}": TPCH.query(number) for number in (1, 4, 6, 12, 14, 19)}
CACHES = ["handles", "footers", "memory", "disk"]


def run(options: Options) -> list[Target]:
    data = tpch_folder(options)
    with (
        scratch() as folder,
        Minio(folder) as minio,
        migrated(data) as (local, local_root),
        migrated(data, minio.fresh_url(), minio.environment()) as (remote, remote_root),
    ):
        for cluster in (local, remote):
            cluster.start_data_servers(2, *ONE_THREAD)
        lines = [["Query", "Local disk, ms", "S3, cold, ms", "S3, warm, ms"]]
        local_seconds = warm_seconds = 0.0
        for name, sql in QUERIES.items():
            cold = seconds_of(connect(remote_root), sql)
            on_disk, warm = costs_of(sql, [(connect(local_root), []), (connect(remote_root), [])], options.runs)
            lines.append([name, *(f"{seconds * 1000:.0f}" for seconds in (on_disk.seconds, cold, warm.seconds))])
            local_seconds += on_disk.seconds
            warm_seconds += warm.seconds
        print_table(lines)
        hit_ratio = _after_a_server_joins(remote, remote_root)
    return [
        at_most("a warm cache over S3", warm_seconds / local_seconds, "of the time on local disk", 1.1),
        at_least("a server that has joined and run each query once", hit_ratio, "hits", 0.9),
    ]


def _after_a_server_joins(cluster: Cluster, root: Node) -> float:
    joined = cluster.start("joined", "data", *ONE_THREAD)
    lines = [["The new server", *(f"{cache}, hits / uses" for cache in CACHES), "Fetched, MB", "By the others, MB"]]
    for name in ("first round", "second round"):
        before = _readings(cluster, joined)
        for sql in QUERIES.values():
            connect(root).execute(sql)
        *counts, fetched, by_all = (new - old for new, old in zip(_readings(cluster, joined), before, strict=True))
        hits, misses = counts[: len(CACHES)], counts[len(CACHES) :]
        uses = (f"{hit:.0f} / {hit + miss:.0f}" for hit, miss in zip(hits, misses, strict=True))
        lines.append([name, *uses, f"{fetched / 1e6:.0f}", f"{(by_all - fetched) / 1e6:.0f}"])
    print_table(lines)
    return sum(hits) / (sum(hits) + sum(misses))


def _readings(cluster: Cluster, joined: Node) -> list[float]:
    counts = [
        joined.metric(f'cache_{kind}_total{{cache="{cache}"}}') for kind in ("hits", "misses") for cache in CACHES
    ]
    fetched = [node.metric("storage_read_bytes") for node in cluster.nodes]
    return [*counts, fetched[cluster.nodes.index(joined)], sum(fetched)]
