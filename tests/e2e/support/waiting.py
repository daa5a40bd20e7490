"""Waits for work that a server does by itself."""

import time

WAIT_SECONDS = 60


def wait_for(ask, expected):
    deadline = time.monotonic() + WAIT_SECONDS
    while (answer := ask()) != expected and time.monotonic() < deadline:
        time.sleep(0.01)
    assert answer == expected


def wait_until(condition):
    wait_for(condition, True)


def wait_for_rows(connection, query, expected):
    wait_for(lambda: connection.execute(query).fetchall(), expected)
