"""Reads and runs the sqllogictest files of tests/sql. docs/development.md describes their format."""

import re
from dataclasses import dataclass
from itertools import takewhile

import duckdb
import psycopg
import pytest

from driver.reference import connect_duckdb, literal

WRITE = re.compile(r"(?:INSERT (?:OR \w+ )?INTO|UPDATE|DELETE FROM|MERGE INTO|TRUNCATE) (\S+)")


@dataclass(frozen=True)
class Record:
    place: str
    header: list[str]
    sql: str
    expected: list[str]


@dataclass
class Script:
    records: list[Record]
    tiny_tablet_rows: int = 2


def parse(path):
    script = Script([])
    numbered = [(number, line) for number, line in enumerate(path.read_text().split("\n"), 1) if line[:1] != "#"]
    _parse_lines(iter(numbered), path.name, script)
    return script


def _parse_lines(lines, place, script):
    for number, line in lines:
        match line.split():
            case []:
                pass
            case ["tiny_tablet_rows", rows]:
                script.tiny_tablet_rows = int(rows)
            case ["foreach", name, *values]:
                body = list(takewhile(lambda numbered: numbered[1] != "endloop", lines))
                for value in values:
                    filled = ((number, line.replace(f"${{{name}}}", value)) for number, line in body)
                    _parse_lines(filled, f"{place}[{value}]", script)
            case ["statement", "ok" | "error"] | ["query", _] | ["query", _, "rowsort"] as header:
                text = "\n".join(line for _, line in takewhile(lambda numbered: numbered[1], lines))
                sql, _, expected = text.partition("\n----")
                script.records.append(Record(f"{place}:{number}", header, sql, expected.split("\n")[1:]))
            case _:
                raise ValueError(f"{place}:{number}: can't read {line!r}")


class StockDuckDB:
    """Runs a script on plain DuckDB tables, which checks the script's own expected values."""

    def __init__(self):
        self._connection = connect_duckdb()

    def execute(self, sql):
        self._connection.execute(re.sub(r"\$\{with\}|^\s*(PARTITIONED|SORTED) BY .*$", "", sql, flags=re.MULTILINE))

    def answers(self, sql):
        yield "DuckDB", self._connection.execute(sql).fetchall()


class Fulmar:
    """Runs a script on a server, and asks each query with the native engine on and off.

    `upkeep` is "flush" or "compact", to call on a table after each write. Without it, small writes stay in the buffer.
    """

    def __init__(self, server, table_options="", upkeep=None, restarts=False):
        self._server = server
        self._connection = server.connect()
        self._with_clause = f"WITH ({table_options})" if table_options else ""
        self._upkeep = upkeep
        self._restarts = restarts
        self._changed = False
        self._session_statements = []

    def execute(self, sql):
        self._connection.execute(sql.replace("${with}", self._with_clause))
        if sql.startswith(("SET", "PREPARE")):
            self._session_statements.append(sql)
        self._changed = True
        if self._upkeep and self._is_idle() and (write := WRITE.match(sql)):
            self._connection.execute(f"CALL {self._upkeep}({literal(write[1])})")

    def answers(self, sql):
        if self._restarts and self._changed and self._is_idle():
            self._restart()
        for native in ("on", "off"):
            self._connection.execute(f"SET native = {native}")
            yield f"native {native}", self._connection.execute(sql).fetchall()
        self._connection.execute("SET native = on")

    def _is_idle(self):
        return self._connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE

    def _restart(self):
        self._server.restart()
        self._connection = self._server.connect()
        for sql in self._session_statements:
            self._connection.execute(sql)
        self._changed = False


def as_text(sql):
    """Has the database itself spell the values, since Python has no infinite dates or 128-bit decimals."""
    return sql if sql.startswith("EXECUTE") else f"SELECT COLUMNS(*)::VARCHAR FROM ({sql}\n)"


def lines_of(rows):
    return ["\t".join({None: "NULL", "": "(empty)"}.get(value, str(value)) for value in row) for row in rows]


def run(script, database):
    for record in script.records:
        try:
            _run_record(record, database)
        except Exception as error:
            error.add_note(f"at {record.place}:\n{record.sql}")
            raise


def _run_record(record, database):
    match record.header:
        case ["statement", "ok"]:
            database.execute(record.sql)
        case ["statement", "error"]:
            with pytest.raises((psycopg.DatabaseError, duckdb.Error), match=record.expected[0]):
                database.execute(record.sql)
        case ["query", columns, *order]:
            for who, rows in database.answers(as_text(record.sql)):
                assert all(len(row) == len(columns) for row in rows), f"{who} gives {len(rows[0])} columns"
                lines = sorted(lines_of(rows)) if order == ["rowsort"] else lines_of(rows)
                assert lines == record.expected, "\n".join(["expected", *record.expected, f"but {who} gives", *lines])
