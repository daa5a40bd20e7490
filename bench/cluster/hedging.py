"""What backup requests do for the slowest answers, when one server of three is late with every reply."""

import statistics

from bench.cluster.frame import connect, migrated, require_same, seconds_of, tpch_folder
from bench.measure import Options
from bench.report import Target, at_most, print_table
from driver.slow_link import SlowLink

DELAY_SECONDS = 0.2
QUERIES = 200
QUERY = "SELECT o_orderpriority, count(*) FROM orders WHERE o_orderdate >= '1998-01-01' GROUP BY ALL ORDER BY ALL"


def run(options: Options) -> list[Target]:
    lines = [["Replies of one server", "Hedging", "Median, ms", "p99, ms", "Slowest, ms", "Backups"]]
    p99 = []
    with SlowLink() as link, migrated(tpch_folder(options)) as (cluster, root):
        cluster.start("slow", "data", *link.arguments)
        cluster.start_data_servers(2)
        connection = connect(root)
        right = connection.execute(QUERY).fetchall()
        for link.delay_seconds, hedging in ((0, "on"), (DELAY_SECONDS, "off"), (DELAY_SECONDS, "on")):
            connection.execute(f"SET hedging = {hedging}")
            backups = root.metric("cluster_backups_total")
            times = [seconds_of(connection, QUERY) * 1000 for _ in range(QUERIES)]
            backups = root.metric("cluster_backups_total") - backups
            require_same(QUERY, connection.execute(QUERY).fetchall(), right)
            p99.append(statistics.quantiles(times, n=100, method="inclusive")[-1])
            figures = (f"{figure:.1f}" for figure in (statistics.median(times), p99[-1], max(times)))
            lines.append([f"{link.delay_seconds * 1000:.0f} ms late", hedging, *figures, f"{backups:.0f}"])
    print_table(lines)
    return [at_most("one server of three 200 ms late: p99 with hedging", p99[2] / p99[1], "of that without", 0.2)]
