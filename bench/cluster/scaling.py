"""What more data servers gain, and what spreading the work costs."""

from statistics import geometric_mean

from bench.cluster.frame import ONE_THREAD, System, connect, costs_of, migrated, tpch_folder
from bench.measure import Options
from bench.report import Target, at_least, at_most, print_table
from bench.tpch import QUERY_NUMBERS
from driver.cluster import bytes_moved
from driver.server import Server
from driver.tpc import TPCH

SCANS = {
    "q1": TPCH.query(1),
    "q6": TPCH.query(6),
    "by mode and year": """
        SELECT l_shipmode, year(l_shipdate), count(*), sum(l_extendedprice) FROM lineitem GROUP BY ALL ORDER BY ALL""",
    "text search": "SELECT count(*), max(l_quantity) FROM lineitem WHERE l_comment LIKE '%ironic pack%'",
}
DATA_SERVERS = 4


def run_two_servers(options: Options) -> list[Target]:
    data = tpch_folder(options)
    with migrated(data) as (small, small_root), migrated(data) as (large, large_root):
        small.start_data_servers(1, *ONE_THREAD)
        large.start_data_servers(2, *ONE_THREAD)
        systems = [(connect(small_root), small.nodes), (connect(large_root), large.nodes)]
        costs = {name: costs_of(sql, systems, options.runs) for name, sql in SCANS.items()}
    lines = [["Scan", "One server, ms", "Two, ms", "One / two", "CPU of the root, ms", "of the first", "of the second"]]
    for name, (one, two) in costs.items():
        times = [f"{one.seconds * 1000:.0f}", f"{two.seconds * 1000:.0f}", f"{one.seconds / two.seconds:.2f}"]
        lines.append([name, *times, *(f"{seconds * 1000:.0f}" for seconds in two.cpu_seconds)])
    print_table(lines)
    gain = geometric_mean(one.seconds / two.seconds for one, two in costs.values())
    return [at_least("two one-thread data servers: scan and aggregate", gain, "times one", 1.7)]


def run_tpch(options: Options) -> list[Target]:
    title = f"TPC-H SF{options.scale:g}"
    data = tpch_folder(options)
    rows = {}
    # With more threads the one server would use more CPU time, since a thread that has no task spins.
    with migrated(data) as (cluster, root), Server(data, "--threads", 1) as server:
        cluster.start_data_servers(DATA_SERVERS, *ONE_THREAD)
        systems: list[System] = [(connect(server), [server]), (connect(root), cluster.nodes)]
        for name in (name for name in QUERY_NUMBERS if name in (options.queries or [name])):
            sql = TPCH.query(QUERY_NUMBERS[name])
            one, many = costs_of(sql, systems, options.runs)
            moved = bytes_moved(connect(root), sql)
            rows[name] = [one.cpu_seconds[0], sum(many.cpu_seconds), *many.cpu_seconds, moved / 1e9]
    rows["all"] = [sum(column) for column in zip(*rows.values(), strict=True)]
    heading = [f"{title}: CPU, ms", "One server", "Cluster", *(node.name for node in cluster.nodes), "Moved, MB"]
    print_table([heading, *([name, *(f"{figure * 1000:,.0f}" for figure in row)] for name, row in rows.items())])
    one_server, total, on_root, *_ = rows["all"]
    work = f"{title} on {DATA_SERVERS} data servers"
    return [
        at_most(f"{work}: CPU", total / one_server, "times one server's", 1.5),
        at_most(f"{work}: the root's CPU", on_root / total, "of the total", 0.1),
    ]
