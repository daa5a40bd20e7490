"""A real YARN cluster on loopback: a ResourceManager and two NodeManagers."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import urllib.request
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from driver import hadoop
from driver.hdfs import SUPERUSER, HdfsCluster
from driver.polling import WAIT_SECONDS, eventually
from driver.ports import HOST, reserve_port

NODES = 2
# It runs one application at a time, and admits one more to wait.
NARROW_QUEUE = "narrow"
SERVER = "org.apache.hadoop.yarn.server"
SHUFFLE = {"yarn.nodemanager.aux-services": "mapreduce_shuffle"}
JAVA_OPTIONS = ("-Xmx512m", *hadoop.JAVA_OPTIONS, *hadoop.QUICK_START_OPTIONS)


@dataclass(frozen=True)
class Process:
    """One that runs in a container."""

    id: int
    container: str
    arguments: list[str]
    environment: str

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.id, signal.SIGKILL)


class YarnCluster:
    """Runs in the empty `folder` until its `with` block ends. `environment` points a client at it.

    `hdfs` is its default file system. A master that is silent for `liveness_seconds` is
    given up. With `runs_mapreduce` it can run Hadoop's DistCp, parts of which listen on all addresses, so
    only within `ports.on_loopback_alone`.
    """

    def __init__(
        self, folder: Path, hdfs: HdfsCluster, liveness_seconds: int = 600, runs_mapreduce: bool = False
    ) -> None:
        self.folder = folder
        self.configuration = folder / "conf"
        self.environment = hdfs.environment() | {"HADOOP_CONF_DIR": str(self.configuration)}
        self._class_path = f"{self.configuration}:{hadoop.class_path()}"
        self._java_home = Path(shutil.which("java") or "java").resolve().parents[1]
        self._ports = {name: reserve_port() for name in ("", "scheduler.", "resource-tracker.", "admin.", "webapp.")}
        self.address = self._address("webapp.")
        self._daemons: list[subprocess.Popen[bytes]] = []

        shutil.copytree(hdfs.configuration, self.configuration)
        sites = {
            "yarn-site": self._settings(liveness_seconds) | (SHUFFLE if runs_mapreduce else {}),
            "capacity-scheduler": self._queue_settings(),
            "mapred-site": self._mapreduce_settings(),
        }
        for name, properties in sites.items():
            hadoop.write_site(self.configuration / f"{name}.xml", properties)
        try:
            self._start("manager", f"{SERVER}.resourcemanager.ResourceManager")
            for node in range(NODES):
                self._start(f"node{node}", f"{SERVER}.nodemanager.NodeManager")
            eventually(self._is_ready)
        except BaseException:
            self.__exit__()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for daemon in self._daemons:
            daemon.kill()
            daemon.wait()
        for process in self.processes():
            process.kill()
        for reservation in self._ports.values():
            reservation.close()

    def call(self, path: str, method: str = "GET", body: object = None) -> Any:
        """A request to the ResourceManager's REST interface."""
        url = f"http://{self.address}/ws/v1/cluster{path}?user.name={SUPERUSER}"
        headers = {"Accept": "application/json", "Content-Type": "application/json"}
        request = urllib.request.Request(url, json.dumps(body).encode() if body else None, headers, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=WAIT_SECONDS) as answer:
            return json.loads(answer.read() or "null")

    def applications(self) -> list[Any]:
        return list((self.call("/apps")["apps"] or {}).get("app", []))

    def report(self, application: str) -> Any:
        return self.call(f"/apps/{application}")["app"]

    def await_end(self, application: str) -> Any:
        eventually(lambda: self.report(application)["state"] in ("FINISHED", "FAILED", "KILLED"))
        return self.report(application)

    def await_idle(self) -> None:
        eventually(lambda: not self.processes())

    def kill(self, application: str) -> None:
        self.call(f"/apps/{application}/state", "PUT", {"state": "KILLED"})
        self.await_end(application)

    def submit_silent_master(self, queue: str = "default") -> str:
        """An application whose master never says a word."""
        application = str(self.call("/apps/new-application", "POST")["application-id"])
        context = {
            "application-id": application,
            "queue": queue,
            "max-app-attempts": 1,
            "resource": {"memory": 128, "vCores": 1},
            "am-container-spec": {"commands": {"command": "exec sleep 3600"}},
        }
        self.call("/apps", "POST", context)
        eventually(lambda: self.report(application)["state"] not in ("NEW", "NEW_SAVING", "SUBMITTED"))
        return application

    def processes(self, application: str = "") -> list[Process]:
        """Those whose working folder is that of one of this cluster's containers."""
        found = []
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                place = (entry / "cwd").readlink()
                if (
                    place.is_relative_to(self.folder)
                    and place.name.startswith("container_")
                    and application in str(place)
                ):
                    arguments = (entry / "cmdline").read_text().split("\0")[:-1]
                    found.append(Process(int(entry.name), place.name, arguments, (entry / "environ").read_text()))
        return found

    def container_logs(self, application: str) -> list[Path]:
        """One folder for each container that was started."""
        return sorted(self.folder.glob(f"node*/logs/{application}/container_*"), key=lambda folder: folder.name)

    def distcp_command(self, *arguments: str) -> list[str]:
        """Hadoop's own DistCp, as a MapReduce job."""
        return ["java", *JAVA_OPTIONS, "-cp", self._class_path, "org.apache.hadoop.tools.DistCp", *arguments]

    def _address(self, service: str) -> str:
        return f"{HOST}:{self._ports[service].getsockname()[1]}"

    def _start(self, name: str, main_class: str) -> None:
        home = self.folder / name
        home.mkdir()
        # The nodes have Java and Hadoop, and none of the submitter's environment.
        environment = {"PATH": "/usr/bin:/bin", "JAVA_HOME": str(self._java_home), "LANG": "C.UTF-8"}
        options = [*JAVA_OPTIONS, f"-Ddaemon.home={home}", f"-Djava.io.tmpdir={home}", "-cp", self._class_path]
        with (home / "daemon.log").open("w") as log:
            command = [str(self._java_home / "bin/java"), *options, main_class]
            self._daemons.append(
                subprocess.Popen(command, cwd=home, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            )

    def _is_ready(self) -> bool:
        if any(daemon.poll() is not None for daemon in self._daemons):
            logs = "\n".join(log.read_text()[-3000:] for log in self.folder.glob("*/daemon.log"))
            raise RuntimeError(f"YARN did not start:\n{logs}")
        try:
            return bool(self.call("/metrics")["clusterMetrics"]["activeNodes"] == NODES)
        except OSError:
            return False

    def _settings(self, liveness_seconds: int) -> dict[str, object]:
        node = {
            "hostname": HOST,
            "bind-host": HOST,
            "address": f"{HOST}:0",
            "localizer.address": f"{HOST}:0",
            "webapp.address": f"{HOST}:0",
            "local-dirs": "${daemon.home}/local",
            "log-dirs": "${daemon.home}/logs",
            "remote-app-log-dir": "file://${daemon.home}/collected",
            "resource.memory-mb": 16384,
            "resource.cpu-vcores": 16,
            "pmem-check-enabled": "false",
            "vmem-check-enabled": "false",
            "container-monitor.enabled": "false",
            "resource-monitor.interval-ms": 0,
            "disk-health-checker.enable": "false",
            "disk-health-checker.max-disk-utilization-per-disk-percentage": 100,
            "admin-env": "AWS_EC2_METADATA_DISABLED=true,NO_GCE_CHECK=true",
        }
        return {
            **{f"yarn.resourcemanager.{service}address": self._address(service) for service in self._ports},
            **{f"yarn.nodemanager.{name}": value for name, value in node.items()},
            "hadoop.tmp.dir": self.folder / "tmp",
            "yarn.resourcemanager.hostname": HOST,
            "yarn.resourcemanager.connect.retry-interval.ms": 250,
            "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": 100,
            "yarn.resourcemanager.am.max-attempts": 4,
            "yarn.am.liveness-monitor.expiry-interval-ms": liveness_seconds * 1000,
            "yarn.scheduler.minimum-allocation-mb": 128,
            "yarn.application.classpath": self._class_path.replace(":", ","),
        }

    def _queue_settings(self) -> dict[str, object]:
        settings = {
            "root.queues": f"default,{NARROW_QUEUE}",
            "root.default.capacity": 90,
            "root.default.user-limit-factor": 10,
            "root.default.maximum-am-resource-percent": 1,
            f"root.{NARROW_QUEUE}.capacity": 10,
            f"root.{NARROW_QUEUE}.user-limit-factor": 10,
            f"root.{NARROW_QUEUE}.maximum-applications": 2,
            f"root.{NARROW_QUEUE}.maximum-am-resource-percent": 0.001,
            # So that a job's containers spread over the nodes.
            "per-node-heartbeat.multiple-assignments-enabled": "false",
        }
        return {f"yarn.scheduler.capacity.{name}": value for name, value in settings.items()}

    def _mapreduce_settings(self) -> dict[str, object]:
        options = " ".join(JAVA_OPTIONS)
        return {
            "mapreduce.framework.name": "yarn",
            "mapreduce.shuffle.port": 0,
            "mapreduce.application.classpath": hadoop.class_path().replace(":", ","),
            "mapreduce.map.java.opts": options,
            "yarn.app.mapreduce.am.command-opts": options,
            "yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms": 100,
            "mapreduce.client.completion.pollinterval": 100,
            "mapreduce.client.progressmonitor.pollinterval": 100,
        }
