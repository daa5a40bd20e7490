"""Compares a server's answers with those of DuckDB over its own tables."""

import json

from driver.reference import connect_duckdb


class Twins:
    """The same tables in Fulmar and in DuckDB."""

    def __init__(self, connection):
        self.connection = connection
        self.reference = connect_duckdb()

    def create(self, name, query, layout=""):
        print(f"CREATE TABLE {name} {layout} AS {query};")
        self.connection.execute(f"CREATE TABLE {name} {layout} AS {query}")
        self.reference.execute(f"CREATE TABLE {name} AS {query}")

    def check(self, query):
        """Compares the rows in any order, by their count and the sum of their hashes."""
        digest = f"SELECT count(*), sum(hash(q::VARCHAR)) FROM ({query}) q"
        assert self.connection.execute(digest).fetchall() == self.reference.execute(digest).fetchall(), query

    def plan(self, query, explain="EXPLAIN"):
        lines = "\n".join(line for (line,) in self.connection.execute(f"{explain} {query}"))
        return lines.upper().replace("_", " ")

    def scans(self, query):
        """For each table, the rows that its scan read and the number of tablets that it pruned."""
        lines = self.connection.execute(f"EXPLAIN (ANALYZE, FORMAT json) {query}").fetchall()
        scans = {}

        def note(part):
            if "Table" in part:
                scans[part["Table"].removeprefix("public.")] = int(part["Rows Read"]), int(part["Tablets Pruned"])
            return part

        json.loads("\n".join(line for (line,) in lines), object_hook=note)
        return scans
