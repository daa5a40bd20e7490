"""Writers whose every transaction is known in advance, so that a database can be compared with what it must hold."""

import collections
import random

import psycopg

SCHEMA = """
CREATE TABLE done (writer INT, step INT);
CREATE TABLE events (writer INT, step INT, n INT, note TEXT) PARTITIONED BY (n % 3) SORTED BY (writer, step);
CREATE TABLE counters (id BIGINT PRIMARY KEY, total BIGINT) WITH (merge = 'sum(total)', tablet_rows = 500);
CREATE TABLE states (writer INT, name TEXT, state INT, PRIMARY KEY (writer, name));
"""
COUNTERS = 2000


class Holdings:
    """What the tables hold of one writer's."""

    def __init__(self):
        self.steps = []
        self.events = {}
        self.counters = collections.Counter()
        self.states = {}


class Writer:
    """Each step is one transaction, which adds its number to `done`."""

    def __init__(self, number, seed):
        self.number = number
        self.holdings = Holdings()
        self._chance = random.Random(f"{seed} {number}")
        self._step = 0
        self._unanswered = None

    def take_step(self, connection):
        """Raises what the connection does. Whether the step happened is then open until `settle`."""
        self._step += 1
        kinds = [self._add_events, self._count, self._count, self._set_states, self._update, self._delete, self._define]
        parts = [kind() for kind in self._chance.sample(kinds, self._chance.randint(0, 3))]
        statements = [f"INSERT INTO done VALUES ({self.number}, {self._step})"] + [sql for sql, _ in parts]
        self._unanswered = [apply for _, apply in parts]
        try:
            connection.execute("; ".join(statements))
        except psycopg.errors.SerializationFailure:
            self._unanswered = None
        else:
            self._apply()

    def settle(self, connection):
        if self._unanswered is None:
            return
        if connection.execute(f"FROM done WHERE writer = {self.number} AND step = {self._step}").fetchall():
            self._apply()
        self._unanswered = None

    def _apply(self):
        self.holdings.steps.append(self._step)
        for apply in self._unanswered:
            apply(self.holdings)
        self._unanswered = None

    def _add_events(self):
        # The largest go straight to tablets.
        step, count = self._step, self._chance.choices([1, 40, 3000, 70000], [10, 10, 4, 0.3])[0]
        sql = f"INSERT INTO events SELECT {self.number}, {step}, range, 'note ' || range FROM range({count})"
        return sql, lambda held: held.events.update({step: count})

    def _count(self):
        ids = self._chance.choices(range(COUNTERS), k=self._chance.choice([1, 10, 300]))
        values = ", ".join(f"({each}, 1)" for each in ids)
        return f"INSERT INTO counters VALUES {values}", lambda held: held.counters.update(ids)

    def _set_states(self):
        states = {f"name {self._chance.randrange(50)}": self._chance.randrange(100) for _ in range(8)}
        values = ", ".join(f"({self.number}, '{name}', {state})" for name, state in states.items())
        return f"INSERT INTO states VALUES {values}", lambda held: held.states.update(states)

    def _update(self):
        sql = f"UPDATE states SET state = state + 1 WHERE writer = {self.number} AND state % 2 = 0"
        return sql, lambda held: held.states.update({name: state | 1 for name, state in held.states.items()})

    def _delete(self):
        remainder = self._chance.randrange(3)

        def apply(held):
            held.events = {step: count for step, count in held.events.items() if step % 3 != remainder}

        return f"DELETE FROM events WHERE writer = {self.number} AND step % 3 = {remainder}", apply

    def _define(self):
        """Makes the transaction commit through the catalog, now and then."""
        is_real = self._chance.random() < 0.3
        return f"CREATE OR REPLACE VIEW view_{self.number} AS SELECT 1" if is_real else "SELECT 1", lambda held: None


def check(connection, writers):
    """Every acknowledged step is there once, and an unanswered one wholly or not at all."""
    for writer in writers:
        writer.settle(connection)
        held, own = writer.holdings, f"WHERE writer = {writer.number}"
        assert [step for (step,) in connection.execute(f"SELECT step FROM done {own} ORDER BY 1")] == held.steps
        assert sorted(connection.execute(f"SELECT name, state FROM states {own}")) == sorted(held.states.items())
        intact = "count(DISTINCT n) FILTER (note = 'note ' || n)"
        events = connection.execute(f"SELECT step, count(*), {intact} FROM events {own} GROUP BY 1")
        assert sorted(events) == [(step, count, count) for step, count in sorted(held.events.items())]
    totals = sum((writer.holdings.counters for writer in writers), collections.Counter())
    assert sorted(connection.execute("FROM counters")) == sorted(totals.items())
