"""What tables that don't change cost the source, the replicator and the replica."""

import itertools
import sys
import time
from dataclasses import dataclass

from bench.copying.frame import scratch
from bench.measure import Options, say
from bench.realtime.memory import anonymous_bytes
from bench.replication.frame import catch_up, ends
from bench.report import Target, at_most, print_table
from driver.binary import cpu_seconds
from driver.regions import Replicator
from driver.server import Server

FEW_TABLES = 100
TABLES_IN_A_COMMIT = 500
DURATION_FACTOR = 2
PROCESSES = ["source", "replicator", "replica"]
SUMMARY = "SELECT count(*), sum(hash(schema_name, table_name)) FROM system.tables"


@dataclass(frozen=True)
class Idle:
    catch_up_seconds: float
    # For each of PROCESSES.
    cpu_shares: list[float]
    memory_bytes: list[int]


def run(options: Options) -> list[Target]:
    few, many = (_measure(tables, DURATION_FACTOR * options.seconds) for tables in (FEW_TABLES, options.idle_tables))
    heading = [
        "Tables",
        "First run, s",
        *(f"{name}, CPU %" for name in PROCESSES),
        *(f"{name}, MB" for name in PROCESSES),
    ]
    rows = [
        [
            f"{tables:,}",
            f"{idle.catch_up_seconds:.1f}",
            *(f"{share * 100:.3f}" for share in idle.cpu_shares),
            *(f"{size / 1e6:.0f}" for size in idle.memory_bytes),
        ]
        for tables, idle in ((FEW_TABLES, few), (options.idle_tables, many))
    ]
    print_table([heading, *rows])
    work = f"{options.idle_tables:,} idle tables"
    return [
        at_most(f"{work}: CPU", sum(many.cpu_shares) / sum(few.cpu_shares), f"times that with {FEW_TABLES}", 1.2),
        at_most(f"{work}: the largest process", max(many.memory_bytes) / 1e9, "GB", 1),
    ]


def _measure(tables: int, seconds: int) -> Idle:
    say(f"making {tables:,} tables")
    with scratch() as folder, Server(folder / "source") as source, Server(folder / "target") as target:
        with source.connect() as connection:
            for some in itertools.batched(range(tables), TABLES_IN_A_COMMIT):
                connection.execute(
                    ";".join(f"CREATE TABLE t{table} (ts TIMESTAMP, id BIGINT, note TEXT)" for table in some)
                )
        say("replicating them")
        catch_up_seconds = catch_up(folder, source, target)
        with Replicator(folder, *ends(source.http_port, target.http_port)) as replicator:
            # A change that has arrived shows that the comparison at the start is over.
            source.connect().execute("INSERT INTO t0 (id) VALUES (1)")
            while not replicator.metrics()["fulmar_replication_done_jobs_total"]:
                time.sleep(0.1)
            time.sleep(seconds / 2)
            processes = [source.process.pid, replicator.process.pid, target.process.pid]
            before = list(map(cpu_seconds, processes))
            time.sleep(seconds)
            shares = [
                (cpu_seconds(process) - start) / seconds for process, start in zip(processes, before, strict=True)
            ]
            memory = list(map(anonymous_bytes, processes))
        if source.connect().execute(SUMMARY).fetchall() != target.connect().execute(SUMMARY).fetchall():
            sys.exit("bench: the replica has other tables than its source")
    return Idle(catch_up_seconds, shares, memory)
