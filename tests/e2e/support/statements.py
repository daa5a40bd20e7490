"""Short ways to run one statement on a connection."""

import psycopg


def rows(connection, query):
    return connection.execute(query).fetchall()


def refusal(connection, statement):
    """The SQLSTATE with which the statement fails, or None."""
    try:
        connection.execute(statement)
    except psycopg.Error as error:
        return error.sqlstate
    return None
