"""Fixtures for tests that go through the built binary. The code behind them is in tools/driver."""

import contextlib
import os
import sqlite3  # noqa: F401 - before duckdb, which would load the system's C++ library, too old for this one.
import subprocess

import pytest

from driver import binary
from driver.distcp import HadoopDistCp
from driver.fake_gcs import FakeGcs
from driver.hdfs import HdfsCluster
from driver.kafka import Broker
from driver.metastore import Metastore
from driver.minio import Minio
from driver.postgresql import PostgreSql
from driver.server import Server
from driver.stores import Disk
from driver.yarn import YarnCluster
from support.clusters import Clusters
from support.distcp_twins import DiskPlace, HdfsPlace, Twins
from support.lakes import Lakes
from support.regions import Regions


@pytest.fixture
def fulmar():
    """Runs a command to its end: `fulmar("sql", "--data", data, "-c", "...", status=0, stdin="").stdout`."""
    return binary.run


@pytest.fixture
def data(tmp_path):
    """A data folder that doesn't exist yet."""
    return tmp_path / "data"


@pytest.fixture
def files(tmp_path):
    """An empty folder for inputs and exports, which SQL sent to `server` may read and write."""
    folder = tmp_path / "files"
    folder.mkdir()
    return folder


@pytest.fixture
def start_server(data):
    """Starts a server with further arguments, on `data` unless told otherwise. It must exit cleanly at the end.

    It compacts in the background only if it is given --compaction-interval, so that tablets stay as a test left them.
    """
    with contextlib.ExitStack() as servers:

        def start(*arguments, data=data, env=None):
            return servers.enter_context(
                Server(data, *arguments, env={"FULMAR_COMPACTION_INTERVAL": "0"} | (env or {}))
            )

        yield start


@pytest.fixture
def server(start_server, files):
    return start_server("--allow-dir", files)


@pytest.fixture
def connection(server):
    """A psycopg connection to `server`, in autocommit mode."""
    return server.connect()


@pytest.fixture
def psql(server):
    """Runs psql on `server` with unaligned, bare output, stopping at the first error: `psql("-c", "...").stdout`."""

    def run(*arguments, status=0, stdin=""):
        result = subprocess.run(
            ["psql", "--no-psqlrc", "--no-align", "--tuples-only", "--set=ON_ERROR_STOP=1", *arguments, server.url],
            input=stdin,
            capture_output=True,
            text=True,
            env=binary.environment(),
            timeout=120,
        )
        assert result.returncode == status, result.stderr
        return result

    return run


@pytest.fixture
def regions(tmp_path):
    """Starts servers and replicators, which must exit cleanly at the end."""
    with Regions(tmp_path) as started:
        yield started


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """One Kafka broker for the whole run."""
    with Broker(tmp_path_factory.mktemp("kafka")) as running:
        yield running


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    """One S3 server for the whole run."""
    with Minio(tmp_path_factory.mktemp("minio")) as running:
        yield running


@pytest.fixture(scope="session")
def postgresql(tmp_path_factory):
    """One PostgreSQL server for the whole run."""
    with PostgreSql(tmp_path_factory.mktemp("postgresql"), {"max_connections": 300}) as running:
        yield running


@pytest.fixture
def clusters(tmp_path, postgresql, minio):
    """Makes clusters, whose servers must exit cleanly at the end."""
    with Clusters(tmp_path, postgresql, minio) as started:
        yield started


@pytest.fixture(scope="module")
def module_clusters(tmp_path_factory, postgresql, minio):
    """The same, for all the tests of one file."""
    with Clusters(tmp_path_factory.mktemp("clusters"), postgresql, minio) as started:
        yield started


@pytest.fixture(scope="session")
def disk(tmp_path_factory):
    """A local disk, with the interface of the other stores."""
    return Disk(tmp_path_factory.mktemp("disk"))


@pytest.fixture(scope="session")
def hdfs(tmp_path_factory):
    """One HDFS cluster for the whole run."""
    with HdfsCluster(tmp_path_factory.mktemp("hdfs")) as running:
        yield running


@pytest.fixture(scope="session")
def gcs(tmp_path_factory):
    """One fake-gcs-server for the whole run."""
    with FakeGcs(tmp_path_factory.mktemp("gcs")) as running:
        yield running


@pytest.fixture(scope="session")
def hadoop_distcp(tmp_path_factory, hdfs):
    """Hadoop's own DistCp, in one JVM for the whole run."""
    with HadoopDistCp(tmp_path_factory.mktemp("distcp"), hdfs.environment()) as running:
        yield running


@pytest.fixture
def twins(hadoop_distcp, hdfs):
    """Two folders on HDFS: one for Hadoop's DistCp, and one for ours."""
    return Twins(hadoop_distcp, hdfs.environment(), lambda: HdfsPlace(hdfs))


@pytest.fixture
def disk_twins(hadoop_distcp, hdfs, tmp_path):
    """The same on disk, under the umask that Hadoop applies whatever the process has."""
    previous = os.umask(0o022)
    yield Twins(hadoop_distcp, hdfs.environment(), lambda: DiskPlace(tmp_path))
    os.umask(previous)


@pytest.fixture(scope="session")
def yarn(tmp_path_factory, hdfs):
    """One YARN cluster for the whole run. It gives a silent master up after a minute."""
    with YarnCluster(tmp_path_factory.mktemp("yarn"), hdfs, liveness_seconds=60) as running:
        yield running


@pytest.fixture(scope="session")
def metastores(tmp_path_factory):
    """Two Hive Metastores for the whole run: a source and a target. Each test keeps to databases of its own."""
    with (
        Metastore(tmp_path_factory.mktemp("metastore")) as source,
        Metastore(tmp_path_factory.mktemp("metastore")) as target,
    ):
        source.wait()
        target.wait()
        yield source, target


@pytest.fixture
def lakes(metastores, tmp_path, disk):
    """A new database at the source's metastore, with its files on disk."""
    return Lakes(metastores, tmp_path, disk, disk).create_database()
