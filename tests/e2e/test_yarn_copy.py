"""Copies on a real YARN cluster, and the ways that one fails."""

import contextlib
import json
import os
import pty
import random
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from driver import binary
from driver.fault_proxy import FaultProxy, Hold, Respond
from driver.minio import SECRET_KEY
from driver.polling import WAIT_SECONDS, eventually
from driver.ports import HOST, reserve_port
from driver.yarn import NARROW_QUEUE

IN_WORKERS = ("-D", "fulmar.yarn.small-job.files=0")
JOBS = "/user/hdfs/.fulmar/jobs"
APPLICATION = re.compile(r"submitted (application_\d+_\d+)")


def make_tree(count, size=1000):
    numbers = random.Random(count)
    return {f"part{index % 3}/file{index:02}": numbers.randbytes(size) for index in range(count)}


def application_of(result):
    return APPLICATION.search(result.stderr)[1]


def staged_jobs(hdfs):
    return {each["pathSuffix"] for each in hdfs.call("GET", JOBS, "LISTSTATUS")["FileStatuses"]["FileStatus"]}


class Job:
    """A command that is left running."""

    def __init__(self, log, arguments, env):
        self._log = log
        with log.open("w") as errors:
            self.process = subprocess.Popen(
                binary.command(*arguments),
                env=binary.environment(env),
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
            )

    def await_message(self, pattern):
        def find():
            has_ended = self.process.poll() is not None
            found = re.search(pattern, self._log.read_text())
            assert found or not has_ended, self._log.read_text()
            return found

        return eventually(find)

    @property
    def application(self):
        return self.await_message(APPLICATION)[1]

    def finish(self, status=0):
        output, _ = self.process.communicate(timeout=WAIT_SECONDS)
        assert self.process.returncode == status, self._log.read_text()
        return output


@pytest.fixture(scope="module")
def start(tmp_path_factory, yarn):
    jobs = []

    def start(*arguments, env=None):
        jobs.append(Job(tmp_path_factory.mktemp("job") / "log", arguments, yarn.environment | (env or {})))
        return jobs[-1]

    yield start
    for job in jobs:
        job.process.terminate()
        job.process.communicate(timeout=WAIT_SECONDS)


@pytest.fixture
def proxy(minio):
    with FaultProxy(minio.address) as running:
        yield running


@pytest.fixture(scope="module", autouse=True)
def slow_listing(start, yarn, minio, hdfs):
    """A job that is stuck in its listing while the other tests run, and after it a master that never heartbeats."""
    source, target = minio.fresh_url(), hdfs.fresh_url()
    minio.write_tree(source, make_tree(3))
    with FaultProxy(minio.address) as proxy:
        # The listing is tried again after each stall, and has ten tries.
        listing = proxy.inject(Hold(), "list-type", times=None)
        job = start("copy", "--engine", "yarn", source, target, env=minio.environment(proxy.address))
        assert job.application
        listing.wait()
        yield job, listing, target, yarn.submit_silent_master()


def test_small_job_runs_in_the_master_and_paths_stay_text(fulmar, yarn, hdfs, tmp_path):
    tree = make_tree(5)
    source = tmp_path / "it's $(touch a) `b` {{HOME}} <LOG_DIR> é"
    for name, content in tree.items():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).write_bytes(content)
    target = hdfs.fresh_url() + '/"$HOME" 100%;'
    before = staged_jobs(hdfs)

    result = fulmar("copy", "--engine", "yarn", "--json", source, target, env=yarn.environment)

    assert hdfs.read_tree(target) == tree
    summary = json.loads(result.stdout)
    local = json.loads(fulmar("copy", "--json", source, hdfs.fresh_url(), env=yarn.environment).stdout)
    assert summary.keys() == local.keys()
    assert (summary["files_copied"], summary["bytes_copied"]) == (5, 5000)
    assert summary["submission_seconds"] > 0
    application = application_of(result)
    assert yarn.report(application)["finalStatus"] == "SUCCEEDED"
    assert len(yarn.container_logs(application)) == 1
    assert staged_jobs(hdfs) == before
    assert "uploading the program" not in result.stderr


def test_failure_is_reported_and_a_dead_resource_manager_is_passed_over(fulmar, yarn, hdfs):
    missing = hdfs.fresh_url()
    with reserve_port() as dead, FaultProxy(yarn.address) as standby:
        redirect = standby.inject(Respond(307), times=None)
        addresses = {"a": f"{HOST}:{dead.getsockname()[1]}", "b": standby.address, "c": yarn.address}
        properties = ["ha.enabled=true", "ha.rm-ids=a,b,c", *(f"webapp.address.{n}={a}" for n, a in addresses.items())]
        flags = [f"-Dyarn.resourcemanager.{each}" for each in properties]
        result = fulmar("copy", "--engine", "yarn", *flags, missing, hdfs.fresh_url(), env=yarn.environment, status=1)
    assert redirect.hits > 0
    assert missing in result.stderr
    report = yarn.report(application_of(result))
    assert report["finalStatus"] == "FAILED"
    assert missing in report["diagnostics"]


def test_bad_settings_are_refused(fulmar, yarn, hdfs, tmp_path):
    call = ("copy", "--engine", "yarn", hdfs.fresh_url(), hdfs.fresh_url())
    before = staged_jobs(hdfs)
    assert "unknown queue" in fulmar(*call, "--queue", "nowhere", env=yarn.environment, status=1).stderr
    assert "fulmar.yarn.workers" in fulmar(*call, "--workers", 0, env=yarn.environment, status=1).stderr
    assert "NAME=VALUE" in fulmar(*call, "-D", "workers", env=yarn.environment, status=2).stderr
    assert "no ResourceManager is known" in fulmar(*call, env={"HADOOP_CONF_DIR": str(tmp_path)}, status=1).stderr
    assert staged_jobs(hdfs) == before


def test_lost_worker_is_replaced_and_secrets_stay_out_of_sight(start, yarn, hdfs, minio, proxy):
    source, target = minio.fresh_url(), hdfs.fresh_url()
    tree = make_tree(6) | {"large": random.Random(0).randbytes(3 << 20)}
    minio.write_tree(source, tree)
    read = proxy.inject(Hold(), r"GET \S+/large", times=None)
    job = start(
        "copy", "--engine", "yarn", "--workers", 1, *IN_WORKERS, source, target, env=minio.environment(proxy.address)
    )
    application = job.application
    read.wait()

    processes = yarn.processes(application)
    (worker,) = [each for each in processes if each.arguments[1:] == ["yarn-container", "worker"]]
    libraries = set(re.findall(r"/\S+\.so\S*$", Path(f"/proc/{worker.id}/maps").read_text(), re.MULTILINE))
    assert any("libduckdb" in path for path in libraries)
    assert [path for path in libraries if not path.startswith((str(yarn.folder), "/usr/lib", "/lib"))] == []
    visible = [str(each.arguments) + each.environment for each in processes]
    worker.kill()
    read.drop()

    job.finish()
    assert hdfs.read_tree(target) == tree
    logs = yarn.container_logs(application)
    assert len(logs) == 3
    assert f"asking for 1 workers, to call {HOST}:" in (logs[0] / "stderr").read_text()
    visible += [str(yarn.report(application)), *(file.read_text() for folder in logs for file in folder.iterdir())]
    assert not any(SECRET_KEY in text or source in text for text in visible)


def test_lost_master_resumes_without_copying_again(start, yarn, hdfs, minio, proxy):
    source, target = minio.fresh_url(), hdfs.fresh_url()
    finished, held = make_tree(6), {"held": b"last"}
    minio.write_tree(source, finished | held)
    read = proxy.inject(Hold(), r"GET \S+/held", times=None)
    # Without -update, a target that exists would get the source folder inside it.
    job = start("distcp", "--engine", "yarn", source, target, env=minio.environment(proxy.address))
    application = job.application
    read.wait()
    eventually(lambda: finished.keys() <= {name for name, _ in hdfs.walk(target)})

    # A child that Java is starting looks like its parent for a moment.
    for master in [each for each in yarn.processes(application) if "fulmar.Master" in each.arguments]:
        master.kill()
    eventually(lambda: all(each.container != master.container for each in yarn.processes(application)))
    read.drop()

    job.finish()
    assert hdfs.read_tree(target) == finished | held
    assert len(yarn.call(f"/apps/{application}/appattempts")["appAttempts"]["appAttempt"]) == 2
    reads = [line for line in proxy.requests if re.match(r"GET \S+/file\d+$", line)]
    assert len(reads) == len(finished)


def test_one_bandwidth_limit_covers_all_workers(start, yarn, hdfs, minio, proxy):
    source, target = minio.fresh_url(), hdfs.fresh_url()
    tree = make_tree(2, size=150_000)
    minio.write_tree(source, tree)
    reads = proxy.inject(Hold(), r"GET \S+/file", times=None)
    flags = ("--workers", 2, "-D", "fulmar.yarn.worker-threads=1", "--bandwidth", 100_000, *IN_WORKERS)
    job = start("copy", "--engine", "yarn", *flags, source, target, env=minio.environment(proxy.address))
    assert job.application
    reads.wait(2)

    released = time.monotonic()
    reads.release()
    job.finish()
    # A lower bound, which no slow machine can break. With a limit for each worker, it would take 1.5 s.
    assert time.monotonic() - released > 2.5
    assert hdfs.read_tree(target) == tree
    assert len(yarn.container_logs(job.application)) == 3


def test_progress_is_shown_and_ctrl_c_kills_the_application(yarn, hdfs, minio, proxy):
    source = minio.fresh_url()
    minio.write_tree(source, make_tree(7) | {"held": b"never"})
    proxy.inject(Hold(), r"GET \S+/held", times=None)
    before = staged_jobs(hdfs)
    screen, terminal = pty.openpty()
    os.set_blocking(screen, False)
    shown = bytearray()

    def shows(pattern):
        with contextlib.suppress(BlockingIOError):
            shown.extend(os.read(screen, 1 << 16))
        return re.search(pattern, shown.decode(errors="replace"))

    command = binary.command("copy", "--engine", "yarn", source, hdfs.fresh_url())
    environment = binary.environment(yarn.environment | minio.environment(proxy.address) | {"TERM": "xterm"})
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=terminal) as client:
        try:
            application = eventually(lambda: shows(APPLICATION))[1]
            eventually(lambda: shows("7 files"))
        finally:
            client.send_signal(signal.SIGINT)
        eventually(lambda: shows(f"killed {application}"))
    os.close(screen)
    os.close(terminal)
    assert client.returncode == 1
    assert yarn.report(application)["state"] == "KILLED"
    eventually(lambda: not yarn.processes(application))
    assert staged_jobs(hdfs) == before


def test_full_queue_pauses_submissions_until_it_has_room(fulmar, start, yarn, hdfs, minio, proxy):
    source, first, second = minio.fresh_url(), hdfs.fresh_url(), hdfs.fresh_url()
    tree = make_tree(2)
    minio.write_tree(source, tree)
    environment = yarn.environment | minio.environment(proxy.address)
    call = ("distcp", "--engine", "yarn", f"-Dmapreduce.job.queuename={NARROW_QUEUE}")
    before = staged_jobs(hdfs)

    # -async returns while the source can't even be looked at.
    everything = proxy.inject(Hold(), times=None)
    running = fulmar(*call, "-async", source, first, env=environment).stdout.strip()
    assert yarn.report(running)["queue"].endswith(NARROW_QUEUE)
    everything.wait()
    waiting = yarn.submit_silent_master(NARROW_QUEUE)

    impatient = ("-Dfulmar.yarn.queue.most-waiting=1", "-Dfulmar.yarn.queue.patience-seconds=1")
    count = len(yarn.applications())
    refused = fulmar(*call, *impatient, source, second, env=environment, status=25)
    assert re.search(r"gave up waiting for room: .* \d of its applications have yet to start", refused.stderr)
    assert len(yarn.applications()) == count

    job = start(*call, source, second, env=environment)
    job.await_message(r"(?s)(cannot accept submission.*pausing submissions.*){2}")
    yarn.kill(waiting)
    everything.release()
    job.await_message("the queue has room again")
    job.finish()
    job.await_message("Files Copied=2")
    assert yarn.await_end(running)["finalStatus"] == "SUCCEEDED"
    assert hdfs.read_tree(first) == hdfs.read_tree(second) == tree
    eventually(lambda: staged_jobs(hdfs) == before)


def test_listing_may_outlast_the_liveness_timeout(slow_listing, yarn, hdfs):
    job, listing, target, silent = slow_listing
    assert "timed out" in yarn.await_end(silent)["diagnostics"]
    assert yarn.report(job.application)["state"] == "RUNNING"
    listing.release()
    job.finish()
    assert hdfs.read_tree(target) == make_tree(3)
    assert len(yarn.container_logs(job.application)) == 1
