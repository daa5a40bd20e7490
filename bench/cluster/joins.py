"""The bytes that each way of joining moves between the servers."""

from bench.cluster.frame import ONE_THREAD, connect, cost_of, migrated, require_same, tpch_folder
from bench.measure import Options
from bench.report import Target, print_table
from driver.cluster import bytes_moved
from driver.reference import Row

JOIN = """
    SELECT o_orderpriority, count(*), sum(l_extendedprice) FROM lineitem JOIN orders ON l_orderkey = o_orderkey
    WHERE {} GROUP BY ALL ORDER BY ALL"""
QUERIES = {"all orders": JOIN.format("true"), "a day's orders": JOIN.format("o_orderdate = '1995-03-15'")}
# Each is a query, a strategy, and whether the tables are in buckets.
TRIALS = [
    ("all orders", "shuffle", False),
    *(("a day's orders", strategy, False) for strategy in ("shuffle", "lookup", "broadcast", "pipelined", "auto")),
    ("all orders", "copartitioned", True),
]


def run(options: Options) -> list[Target]:
    lines = [["Join", "Strategy", "Moved, kB", "Time, ms", "CPU, ms"]]
    answers: dict[str, list[Row]] = {}
    moved = {}
    for in_buckets in (False, True):
        with migrated(tpch_folder(options, in_buckets)) as (cluster, root):
            cluster.start_data_servers(4, *ONE_THREAD)
            connection = connect(root)
            for name, strategy, _ in (trial for trial in TRIALS if trial[2] == in_buckets):
                connection.execute(f"SET join_strategy = {strategy}")
                cost = cost_of(connection, QUERIES[name], cluster.nodes, runs=1)
                require_same(name, cost.rows, answers.setdefault(name, list(cost.rows)))
                moved[name, strategy] = bytes_moved(connection, QUERIES[name])
                figures = (moved[name, strategy] / 1000, cost.seconds * 1000, sum(cost.cpu_seconds) * 1000)
                lines.append([name, strategy, *(f"{figure:,.0f}" for figure in figures)])
    print_table(lines)
    shares = {
        strategy: moved[name, strategy] / moved[name, "shuffle"]
        for name, strategy in (("all orders", "copartitioned"), ("a day's orders", "lookup"))
    }
    return [
        Target(f"a {strategy} join: bytes moved", f"{share:.2g} of a shuffle's", "under 0.1", share < 0.1)
        for strategy, share in shares.items()
    ]
