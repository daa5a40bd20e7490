"""The replication service itself: its job log, standbys, limits, and what it shows."""

import json
import re
import signal
import sqlite3
import subprocess

import pytest

from driver import binary
from driver.postgresql import PostgreSql
from support.regions import NOISE, query, wait_until_equal
from support.waiting import wait_for, wait_until

ALERTS = binary.ROOT / "deploy/replication-alerts.yml"


@pytest.fixture
def source(regions):
    server = regions.start()
    query(server, "CREATE TABLE t (id INT)")
    return server


@pytest.fixture
def target(regions):
    return regions.start()


def test_lag_and_jobs_show_in_metrics_the_status_command_and_sql(regions, source, target, fulmar):
    replicator = regions.replicator(source, target, "--objective", 0)
    wait_until_equal(source, target)
    query(source, "INSERT INTO t VALUES (1)")
    wait_for(lambda: replicator.metrics()["fulmar_replication_late_changes_total"], 1)
    metrics = replicator.metrics()
    lag = metrics['fulmar_replication_lag_seconds{quantile="0.999"}']
    assert lag == metrics['fulmar_replication_table_lag_seconds{table="public.t"}'] > 0
    assert metrics["fulmar_replication_done_jobs_total"] == metrics["fulmar_replication_logged_jobs_total"] == 2
    assert re.search(
        r"1 of 1 changes over the objective.*current .* public\.t\n",
        fulmar("status", replicator.address).stdout,
        re.DOTALL,
    )
    assert json.loads(fulmar("status", "--json", replicator.address).stdout)["lag"]["p999"] == pytest.approx(lag)
    assert "system.replication" in fulmar("status", source.address, status=1).stderr
    shown = "SELECT table_name, source, state, lag_seconds FROM system.replication"
    wait_for(lambda: query(target, shown), [("public.t", source.address, "current", 0)])

    named = set(re.findall(r"fulmar_replication_\w+", ALERTS.read_text()))
    assert named - {name.partition("{")[0] for name in metrics} == {"fulmar_replication_breaker"}
    source.kill()
    wait_for(lambda: replicator.metrics()["fulmar_replication_connected"], 0)
    target.restart()
    assert query(target, shown) == [("public.t", None, "disconnected", None)]


def test_prometheus_takes_the_alerts(tmp_path):
    (tmp_path / "prometheus.yml").write_text(f"rule_files: [{json.dumps(str(ALERTS))}]")
    command = ["prometheus", "--web.listen-address=127.0.0.1:0"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as prometheus:
        log = ""
        for line in prometheus.stderr:
            log += line
            if "Server is ready" in line:
                prometheus.terminate()
    assert prometheus.returncode == 0, log


def test_one_bandwidth_limit_covers_all_jobs(regions, source, target):
    for name in ["one", "other"]:
        query(source, f"CREATE TABLE {name} AS {NOISE.format(30_000)}")
    replicator = regions.replicator(source, target, "--bandwidth", "100")
    wait_until(lambda: replicator.status()["copies"]["bytes"] > 0)
    # Either table would take over an hour.
    assert replicator.status()["copies"]["bytes"] < 100_000
    assert query(target, "FROM system.tablets") == []


def test_a_standby_takes_over_the_job_log_in_postgresql(regions, source, target, tmp_path):
    postgresql = regions.enter_context(PostgreSql(tmp_path, {"fsync": "off"}))
    state = postgresql.url.replace("bench@", "bench:secret@")

    def roles():
        return [replicator.status()["role"] for replicator in (first, second)]

    def assert_replicates():
        query(source, "INSERT INTO t VALUES (1)")
        wait_until_equal(source, target)

    first = regions.replicator(source, target, "--state", state)
    assert_replicates()
    second = regions.replicator(source, target, "--state", state)
    wait_until(lambda: "standing by" in second.log)
    assert roles() == ["active", "standby"]

    first.kill()
    assert_replicates()
    first.start()
    wait_until(lambda: "standing by" in first.log)
    second.process.send_signal(signal.SIGSTOP)
    try:
        assert_replicates()
    finally:
        second.process.send_signal(signal.SIGCONT)
    wait_for(roles, ["active", "standby"])
    assert_replicates()

    postgresql.stop()
    wait_for(roles, ["standby", "standby"])
    postgresql.start()
    assert_replicates()
    assert "secret" not in first.log + second.log + json.dumps(first.status())
    first.stop()
    second.stop()


def test_a_job_log_has_one_holder_and_a_version(regions, source, target):
    state = regions.folder / "state"
    with regions.replicator(source, target, "--state", state):
        wait_until_equal(source, target)
        assert "in use" in regions.replicate(source, target, "--once", "--state", state, status=1).stderr
    with sqlite3.connect(state / "jobs.db") as log:
        log.execute("UPDATE records SET body = ? WHERE id = 0", [bytes([77])])
    log.close()
    assert "jobs.db has job log version 77" in regions.replicate(source, target, "--state", state, status=1).stderr

    target.stop()
    (target.data / "replication.json").write_text('{"version": 77}')
    target.start()
    assert "replication.json has version 77" in regions.replicate(source, target, "--once", status=1).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--to fulmar://127.0.0.1:1", "--from needs a URL"),
        ("--from s3://bucket --to fulmar://127.0.0.1:1", "--from needs a URL"),
        ("--from fulmar://127.0.0.1:1 --to hive://127.0.0.1:1", "a Fulmar source needs a Fulmar target"),
        ("--from fulmar://127.0.0.1:1 --to fulmar://127.0.0.1:1/", "are the same"),
        ("--from fulmar://127.0.0.1:1 --to fulmar://127.0.0.1:2 --to-root /a", "are for a Hive source"),
        ("--from thrift://127.0.0.1:1 --to hive://127.0.0.1:2", "needs --to-root"),
        ("--from fulmar://127.0.0.1:1 --to fulmar://127.0.0.1:2 --bandwidth 0", "more than 0"),
    ],
)
def test_a_wrong_call_is_refused(fulmar, files, arguments, message):
    assert message in fulmar("replicate", *arguments.split(), status=2, cwd=files).stderr
    assert not list(files.iterdir())


def test_ends_that_are_out_of_reach_fail_a_single_run(regions, source, target):
    target.link.cut()
    assert target.address.removeprefix("fulmar://") in regions.replicate(source, target, "--once", status=1).stderr
    bad_state = "postgresql://user:secret@[::1/x"
    assert "secret" not in regions.replicate(source, target, "--state", bad_state, status=1).stderr
