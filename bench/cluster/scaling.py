"""What more data servers gain, and what spreading the work costs."""

from statistics import geometric_mean

from bench.cluster.frame import ONE_THREAD, connect, cost_of, migrated, require_same, tpch_folder
from bench.measure import Options, say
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
    with migrated(tpch_folder(options)) as (cluster, root):
        costs = []
        for name in ("data1", "data2"):
            cluster.start(name, "data", *ONE_THREAD)
            costs.append([cost_of(connect(root), sql, cluster.nodes, options.runs) for sql in SCANS.values()])
    lines = [["Scan", "One server, ms", "Two, ms", "One / two", "CPU of the root, ms", "of the first", "of the second"]]
    for name, one, two in zip(SCANS, *costs, strict=True):
        require_same(name, two.rows, one.rows)
        times = [f"{one.seconds * 1000:.0f}", f"{two.seconds * 1000:.0f}", f"{one.seconds / two.seconds:.2f}"]
        lines.append([name, *times, *(f"{seconds * 1000:.0f}" for seconds in two.cpu_seconds)])
    print_table(lines)
    gain = geometric_mean(one.seconds / two.seconds for one, two in zip(*costs, strict=True))
    return [at_least("two one-thread data servers: scan and aggregate", gain, "times one", 1.7)]


def run_tpch(options: Options) -> list[Target]:
    return [target for is_bucketed in (False, True) for target in _run_tpch(options, is_bucketed)]


def _run_tpch(options: Options, is_bucketed: bool) -> list[Target]:
    title = f"TPC-H SF{options.scale:g}{', in buckets' if is_bucketed else ''}"
    queries = {
        name: TPCH.query(number) for name, number in QUERY_NUMBERS.items() if name in (options.queries or [name])
    }
    data = tpch_folder(options, is_bucketed)
    say(f"{title} on one server")
    # With more threads it would use more CPU time, since one that has no task spins.
    with Server(data, "--threads", 1) as server:
        alone = [cost_of(connect(server), sql, [server], options.runs) for sql in queries.values()]
    with migrated(data) as (cluster, root):
        cluster.start_data_servers(DATA_SERVERS, *ONE_THREAD)
        spread = [cost_of(connect(root), sql, cluster.nodes, options.runs) for sql in queries.values()]
        moved = [bytes_moved(connect(root), sql) for sql in queries.values()]

    rows = {}
    for name, one, many, size in zip(queries, alone, spread, moved, strict=True):
        require_same(name, many.rows, one.rows)
        rows[name] = [one.cpu_seconds[0], sum(many.cpu_seconds), *many.cpu_seconds, size / 1e9]
    rows["all"] = [sum(column) for column in zip(*rows.values(), strict=True)]
    heading = [f"{title}: CPU, ms", "One server", "Cluster", *(node.name for node in cluster.nodes), "Moved, MB"]
    print_table([heading, *([name, *(f"{figure * 1000:,.0f}" for figure in row)] for name, row in rows.items())])
    one_server, total, on_root, *_ = rows["all"]
    work = f"{title} on {DATA_SERVERS} data servers"
    return [
        at_most(f"{work}: CPU", total / one_server, "times one server's", 1.5),
        at_most(f"{work}: the root's CPU", on_root / total, "of the total", 0.1),
    ]
