"""Waits for work that a server does by itself."""

from driver.polling import eventually


def wait_for(ask, expected):
    eventually(ask, lambda answer: answer == expected)


def wait_until(condition):
    wait_for(condition, True)


def wait_for_rows(connection, query, expected):
    wait_for(lambda: connection.execute(query).fetchall(), expected)
