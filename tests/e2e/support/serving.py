"""Asks one statement of the served path and of DuckDB's, and compares all that a client sees."""

import contextlib
import datetime
import decimal
import re
import uuid

import psycopg

from support.http import Web


def metric(server, name):
    web = Web(server)
    with contextlib.closing(web.connection):
        return web.metrics()[f"fulmar_{name}"]


def hits(server):
    return metric(server, 'statements_total{path="served_read"}')


def misses(server):
    return metric(server, "plan_misses_total")


def as_literal(value):
    match value:
        case None:
            return "NULL"
        case list():
            return f"ARRAY[{', '.join(map(as_literal, value))}]"
        case datetime.datetime():
            return f"{'TIMESTAMPTZ' if value.tzinfo else 'TIMESTAMP'} '{value}'"
        case datetime.date():
            return f"DATE '{value}'"
        case str() | uuid.UUID():
            return "'" + str(value).replace("'", "''") + "'"
        case int() | float() | decimal.Decimal():
            return str(value)
    raise TypeError(value)


def outcome(connection, query, values=(), prepared=False):
    """The columns and the rows as they were sent, or else the error. `query` has $1, $2 and so on for the values."""
    try:
        if prepared:
            result = psycopg.RawCursor(connection).execute(query, values, prepare=True).pgresult
        else:
            text = re.sub(r"\$(\d+)", lambda found: as_literal(values[int(found[1]) - 1]), query)
            result = connection.execute(text, prepare=False).pgresult
    except psycopg.Error as error:
        return error.sqlstate, str(error)
    width = range(result.nfields)
    rows = [[result.get_value(row, column) for column in width] for row in range(result.ntuples)]
    is_ordered = re.search(r"ORDER BY [^()]*(\([^()]*\)[^()]*)*$", query)
    columns = [(result.fname(column), result.ftype(column), result.fmod(column)) for column in width]
    return columns, rows if is_ordered else sorted(rows, key=repr)


class Pair:
    """Two connections to one server, of which only the first is served."""

    def __init__(self, server):
        self.server = server
        self.served = server.connect()
        self.general = server.connect()
        self.general.execute("SET native = off")

    def run_on_both(self, sql):
        self.served.execute(sql)
        self.general.execute(sql)

    def ask(self, query, values=(), prepared=False):
        """The outcome, which must be the same on both."""
        ours = outcome(self.served, query, values, prepared)
        assert ours == outcome(self.general, query, values, prepared), (query, values)
        return ours

    def ask_served(self, query, values=(), prepared=False):
        """The rows as text, which must have been served."""
        before = hits(self.server)
        _, rows = self.ask(query, values, prepared)
        assert hits(self.server) == before + 1, (query, values, rows)
        return [tuple(None if value is None else value.decode() for value in row) for row in rows]
