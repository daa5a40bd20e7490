"""The bytes that each way of joining moves between the servers."""

from bench.cluster.frame import ONE_THREAD, connect, costs_of, migrated, tpch_folder
from bench.measure import Options
from bench.report import Target, print_table
from driver.cluster import bytes_moved

JOIN = """
    SELECT o_orderpriority, count(*), sum(l_extendedprice) FROM lineitem JOIN orders ON l_orderkey = o_orderkey
    WHERE {} GROUP BY ALL ORDER BY ALL"""
QUERIES = {"all orders": JOIN.format("true"), "a day's orders": JOIN.format("o_orderdate = '1995-03-15'")}
STRATEGIES = {
    "all orders": ["shuffle", "copartitioned"],
    "a day's orders": ["shuffle", "lookup", "broadcast", "pipelined", "copartitioned"],
}


def run(options: Options) -> list[Target]:
    lines = [["Join", "Strategy", "Moved, kB", "Time, ms", "CPU, ms"]]
    moved = {}
    with migrated(tpch_folder(options)) as (cluster, root):
        cluster.start_data_servers(4, *ONE_THREAD)
        for name, sql in QUERIES.items():
            connections = [connect(root) for _ in STRATEGIES[name]]
            for connection, strategy in zip(connections, STRATEGIES[name], strict=True):
                connection.execute(f"SET join_strategy = {strategy}")
            costs = costs_of(sql, [(connection, cluster.nodes) for connection in connections], options.runs)
            for connection, strategy, cost in zip(connections, STRATEGIES[name], costs, strict=True):
                moved[name, strategy] = bytes_moved(connection, sql)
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
