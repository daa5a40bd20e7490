"""Topics on the test broker, and streams that read them."""

import itertools
import json

from confluent_kafka import KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic, OffsetSpec
from psycopg.rows import dict_row

from driver.polling import eventually

WAIT_SECONDS = 90
topic_numbers = itertools.count()


def client_settings(broker):
    return {"bootstrap.servers": broker.address(), "enable.metrics.push": False, "log_level": 0}


class Topic:
    """A new topic. A value that is not text, bytes or None is sent as JSON."""

    def __init__(self, broker, partitions=1):
        self.name = f"topic-{next(topic_numbers)}"
        self.broker = broker
        self.admin = AdminClient(client_settings(broker))
        self.create(partitions)

    def options(self, more="", listener="PLAINTEXT"):
        """The FROM clause of a stream that reads it."""
        own = f"topic = '{self.name}', bootstrap.servers = '{self.broker.address(listener)}'"
        return f"FROM KAFKA ({own}{more and ', '}{more})"

    def create(self, partitions=1):
        self.admin.create_topics([NewTopic(self.name, partitions)])[self.name].result(WAIT_SECONDS)
        self._await_leaders(partitions)

    def delete(self):
        self.admin.delete_topics([self.name])[self.name].result(WAIT_SECONDS)
        eventually(lambda: self.name not in self.admin.list_topics(timeout=WAIT_SECONDS).topics)

    def grow(self, partitions):
        self.admin.create_partitions([NewPartitions(self.name, partitions)])[self.name].result(WAIT_SECONDS)
        self._await_leaders(partitions)

    def expire(self, before_offset):
        (deletion,) = self.admin.delete_records([TopicPartition(self.name, 0, before_offset)]).values()
        deletion.result(WAIT_SECONDS)

    def new_producer(self, **settings):
        defaults = {"enable.idempotence": True, "allow.auto.create.topics": False, "queue.buffering.max.messages": 0}
        return Producer(client_settings(self.broker) | defaults | settings)

    def send(self, values, partition=0, keys=None, producer=None, **fields):
        """Returns once the broker has them all."""
        producer = self.producer if producer is None else producer
        failures = []

        def note_failure(error, _):
            if error:
                failures.append(error)

        for value, key in zip(values, keys or itertools.repeat(None), strict=False):
            encoded = value if value is None or isinstance(value, str | bytes) else json.dumps(value)
            producer.produce(self.name, encoded, key, partition=partition, on_delivery=note_failure, **fields)
        assert producer.flush(WAIT_SECONDS) == 0
        assert not failures

    def _await_leaders(self, partitions):
        def is_led():
            admin = AdminClient(client_settings(self.broker))
            wanted = {TopicPartition(self.name, number): OffsetSpec.latest() for number in range(partitions)}
            try:
                return all(answer.result() for answer in admin.list_offsets(wanted, request_timeout=2).values())
            except KafkaException:
                return False

        eventually(is_led)
        self.producer = self.new_producer()
        self.producer.list_topics(self.name, WAIT_SECONDS)


def status(connection, name="s"):
    """The stream's row of system.streams."""
    with connection.cursor(row_factory=dict_row) as cursor:
        return cursor.execute("SELECT * FROM system.streams WHERE name = %s", [name]).fetchone()


def reaches(connection, name="s", **expected):
    """Waits until the stream's status has these values, and returns it."""
    return eventually(lambda: status(connection, name), lambda row: expected.items() <= row.items())


def fails_with(connection, text, name="s"):
    """Waits until the stream is retrying after an error that holds `text`, and returns its status."""
    return eventually(
        lambda: status(connection, name), lambda row: row["state"] == "retrying" and text in row["last_error"]
    )
