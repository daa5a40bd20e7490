"""Changes and reads a metastore as a query engine would, through the client that Thrift generates from Hive's IDL."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pymetastore.hive_metastore import ThriftHiveMetastore, ttypes
from thrift.protocol.TBinaryProtocol import TBinaryProtocolAccelerated
from thrift.transport.TSocket import TSocket
from thrift.transport.TTransport import TBufferedTransport

WAIT_MILLISECONDS = 300_000
# An input format, an output format and a SerDe.
TEXT = (
    "org.apache.hadoop.mapred.TextInputFormat",
    "org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat",
    "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe",
)
PARQUET = (
    "org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat",
    "org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat",
    "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe",
)

type Columns = Mapping[str, str]  # Names and Hive's types.


def fields(columns: Columns) -> list[Any]:
    return [ttypes.FieldSchema(name, kind) for name, kind in columns.items()]


def path_of(location: str) -> str:
    """A location as the stores' drivers name it."""
    return location.removeprefix("file:").replace("s3a://", "s3://", 1)


def location_of(url: str | None) -> str | None:
    return url and (f"file:{url}" if url.startswith("/") else url.replace("s3://", "s3a://", 1))


class HiveClient:
    """Tables are named "database.table", and folders as the stores' drivers do. `thrift` has all other calls.

    It writes no files. Without a location, the metastore chooses and makes a folder.
    """

    def __init__(self, host: str, port: int, user: str) -> None:
        connection = TSocket(host, port)
        connection.setTimeout(WAIT_MILLISECONDS)
        self._transport = TBufferedTransport(connection)
        self._transport.open()
        self.thrift: Any = ThriftHiveMetastore.Client(TBinaryProtocolAccelerated(self._transport))
        self.thrift.set_ugi(user, [])

    def close(self) -> None:
        self._transport.close()

    def create_database(self, name: str, location: str | None = None) -> None:
        self.thrift.create_database(ttypes.Database(name=name, locationUri=location_of(location), parameters={}))

    def drop_database(self, name: str) -> None:
        """With its tables."""
        for table in self.tables(name):
            self.drop_table(f"{name}.{table}")
        self.thrift.drop_database(name, True, False)

    def create_table(
        self,
        name: str,
        columns: Columns,
        keys: Columns | None = None,
        location: str | None = None,
        storage: tuple[str, str, str] = TEXT,
        external: bool = False,
        parameters: Mapping[str, str] | None = None,
        serde_parameters: Mapping[str, str] | None = None,
    ) -> str:
        """Returns its folder. Unless it is external, the metastore moves and deletes its files."""
        table = self._definition(name, columns, "EXTERNAL_TABLE" if external else "MANAGED_TABLE")
        table.partitionKeys = fields(keys or {})
        table.parameters = {**({"EXTERNAL": "TRUE"} if external else {}), **(parameters or {})}
        table.sd.location = location_of(location)
        table.sd.inputFormat, table.sd.outputFormat, library = storage
        table.sd.serdeInfo = ttypes.SerDeInfo(serializationLib=library, parameters=dict(serde_parameters or {}))
        self.thrift.create_table(table)
        return self.folder(name)

    def create_view(self, name: str, columns: Columns, query: str) -> None:
        view = self._definition(name, columns, "VIRTUAL_VIEW")
        view.viewOriginalText = view.viewExpandedText = query
        self.thrift.create_table(view)

    def alter_table(self, name: str, table: Any, cascade: bool = False) -> None:
        self.thrift.alter_table_with_cascade(*name.split("."), table, cascade)

    def add_columns(self, name: str, columns: Columns, cascade: bool = False) -> None:
        table = self.table(name)
        table.sd.cols += fields(columns)
        self.alter_table(name, table, cascade)

    def make_transactional(self, name: str) -> None:
        table = self.table(name)
        table.tableType = "MANAGED_TABLE"
        table.parameters = {"transactional": "true", "transactional_properties": "insert_only"}
        self.alter_table(name, table)

    def rename_table(self, name: str, new_name: str) -> None:
        table = self.table(name)
        table.dbName, table.tableName = new_name.split(".")
        self.alter_table(name, table)

    def drop_table(self, name: str) -> None:
        self.thrift.drop_table(*name.split("."), True)

    def add_partitions(self, name: str, partitions: Iterable[tuple[Sequence[str], str | None]]) -> list[str]:
        """Takes each one's values and location, and returns their folders."""
        table = self.table(name)
        added = []
        for values, location in partitions:
            storage = copy.copy(table.sd)
            storage.location = location_of(location)
            added.append(ttypes.Partition(list(values), table.dbName, table.tableName, 0, 0, storage, {}))
        request = ttypes.AddPartitionsRequest(table.dbName, table.tableName, added, False, True)
        folders = {tuple(each.values): each.sd.location for each in self.thrift.add_partitions_req(request).partitions}
        return [path_of(folders[tuple(each.values)]) for each in added]

    def add_partition(self, name: str, values: Sequence[str], location: str | None = None) -> str:
        return self.add_partitions(name, [(values, location)])[0]

    def alter_partition(self, name: str, partition: Any) -> None:
        self.thrift.alter_partition(*name.split("."), partition)

    def rename_partition(self, name: str, values: Sequence[str], new_values: Sequence[str]) -> None:
        partition = self.partition(name, values)
        partition.values = list(new_values)
        self.thrift.rename_partition(*name.split("."), list(values), partition)

    def drop_partition(self, name: str, values: Sequence[str]) -> None:
        self.thrift.drop_partition(*name.split("."), list(values), True)

    def inserted(self, name: str, values: Sequence[str] = ()) -> None:
        """Tells of files that were written to a table or a partition, as Hive does after an INSERT."""
        data = ttypes.FireEventRequestData(insertData=ttypes.InsertEventRequestData(filesAdded=[]))
        self.thrift.fire_listener_event(ttypes.FireEventRequest(True, data, *name.split("."), list(values) or None))

    def databases(self) -> list[str]:
        return sorted(self.thrift.get_all_databases())

    def tables(self, database: str) -> list[str]:
        return sorted(self.thrift.get_all_tables(database))

    def table(self, name: str) -> Any:
        capabilities = ttypes.ClientCapabilities([ttypes.ClientCapability.INSERT_ONLY_TABLES])
        return self.thrift.get_table_req(ttypes.GetTableRequest(*name.split("."), capabilities)).table

    def partition(self, name: str, values: Sequence[str]) -> Any:
        return self.thrift.get_partition(*name.split("."), list(values))

    def partitions(self, name: str) -> list[Any]:
        return list(self.thrift.get_partitions(*name.split("."), -1))

    def folder(self, name: str, values: Sequence[str] = ()) -> str:
        return path_of((self.partition(name, values) if values else self.table(name)).sd.location)

    @staticmethod
    def _definition(name: str, columns: Columns, kind: str) -> Any:
        database, table = name.split(".")
        storage = ttypes.StorageDescriptor(fields(columns), numBuckets=-1, serdeInfo=ttypes.SerDeInfo(parameters={}))
        return ttypes.Table(table, database, "ann", sd=storage, partitionKeys=[], parameters={}, tableType=kind)
