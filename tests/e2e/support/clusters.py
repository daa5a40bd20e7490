"""Clusters on the test run's PostgreSQL and MinIO."""

import contextlib
import itertools

from driver import binary
from driver.cluster import ALL_BUT_DATA, Cluster, new_catalog


class Clusters(contextlib.ExitStack):
    def __init__(self, folder, postgresql, minio):
        super().__init__()
        self.folder = folder
        self.postgresql = postgresql
        self.minio = minio
        self._numbers = itertools.count()

    def new(self, *arguments, storage=None, env=None):
        """One without servers. They compact in the background only if they are given --compaction-interval."""
        folder = self.folder / f"cluster-{next(self._numbers)}"
        environment = {"FULMAR_COMPACTION_INTERVAL": "0", **self.minio.environment(), **(env or {})}
        places = (new_catalog(self.postgresql), storage or self.minio.fresh_url())
        return self.enter_context(Cluster(folder, *places, *arguments, env=environment))

    def migrate(self, data, cluster, status=0):
        places = ("--catalog", cluster.catalog, "--storage", cluster.storage)
        return binary.run("migrate", "--data", data, *places, status=status, env=self.minio.environment())

    def with_three_data_servers(self, *arguments, data=None):
        """Returns the cluster and its root, which has all the other roles. It begins with a copy of `data`."""
        cluster = self.new(*arguments)
        if data:
            self.migrate(data, cluster)
        cluster.start_data_servers(3)
        return cluster, cluster.start("root", ALL_BUT_DATA)


def distributing(root, shard_rows=1):
    """A connection whose queries are all distributed, however small they are."""
    connection = root.connect()
    connection.execute(f"SET distribution = on; SET shard_rows = {shard_rows}")
    return connection
