"""Exactly once: through transactions, changes to the topic, and the death of the broker or the server."""

import collections
import os
import random
import resource
import signal

from driver.polling import eventually
from support.statements import rows
from support.streams import WAIT_SECONDS, Topic, fails_with, reaches, status


def numbered(*ids):
    return [{"id": id_} for id_ in ids]


def stored_ids(connection, table="t"):
    return [id_ for (id_,) in rows(connection, f"SELECT id FROM {table} ORDER BY id")]


def create_stream(connection, topic, more="", name="s", table="t"):
    connection.execute(f"CREATE TABLE {table} (id BIGINT); CREATE STREAM {name} INTO {table} {topic.options(more)}")


def test_only_committed_transactions_are_read_and_markers_leave_no_lag(connection, broker):
    topic = Topic(broker)
    producer = topic.new_producer(**{"transactional.id": topic.name})
    producer.init_transactions(WAIT_SECONDS)
    for ids, end in [((1, 2), producer.commit_transaction), ((3, 4), producer.abort_transaction)]:
        producer.begin_transaction()
        topic.send(numbered(*ids), producer=producer)
        end(WAIT_SECONDS)
    producer.begin_transaction()
    topic.send(numbered(5), producer=producer)

    create_stream(connection, topic)
    reaches(connection, lag=0, offsets={"0": 6})
    assert stored_ids(connection) == [1, 2]
    producer.commit_transaction(WAIT_SECONDS)
    reaches(connection, lag=0, offsets={"0": 8}, end_offsets={"0": 8}, messages=3)
    assert stored_ids(connection) == [1, 2, 5]


def test_a_late_topic_and_new_partitions_are_read_from_their_start(connection, broker):
    topic = Topic(broker)
    topic.delete()
    create_stream(connection, topic, "start = latest")
    fails_with(connection, "Unknown topic")
    topic.create()
    reaches(connection, state="running", lag=0)
    topic.grow(3)
    for partition in range(3):
        topic.send(numbered(partition), partition)
    reaches(connection, messages=3, lag=0)
    assert stored_ids(connection) == [0, 1, 2]


def test_a_recreated_topic_gives_an_error_or_the_configured_reset(server, connection, broker):
    topic = Topic(broker)
    topic.send(numbered(1, 2))
    create_stream(connection, topic)
    create_stream(connection, topic, "auto.offset.reset = earliest", name="resets", table="u")
    reaches(connection, messages=2)
    reaches(connection, "resets", messages=2)
    topic.delete()
    topic.create()
    # More than before, so that the old offset is one that the new topic has.
    topic.send(numbered(3, 4, 5))

    reaches(connection, "resets", messages=5)
    assert stored_ids(connection, "u") == [1, 2, 3, 4, 5]
    eventually(lambda: server.log, lambda log: "on another cluster; went on from the earliest offset" in log)
    assert fails_with(connection, "recreated")["lag"] is None
    server.restart()
    connection = server.connect()
    fails_with(connection, "recreated")
    assert stored_ids(connection) == [1, 2]
    connection.execute("ALTER STREAM s RESET OFFSETS TO EARLIEST")
    reaches(connection, messages=5, lag=0)
    assert stored_ids(connection) == [1, 2, 3, 4, 5]


def test_an_expired_offset_gives_an_error_or_the_configured_reset(connection, broker):
    topic = Topic(broker)
    topic.send(numbered(0))
    create_stream(connection, topic)
    reaches(connection, messages=1)
    connection.execute("ALTER STREAM s PAUSE")
    topic.send(numbered(1, 2, 3))
    topic.expire(before_offset=3)
    connection.execute("ALTER STREAM s RESUME")
    assert fails_with(connection, "offset 1 of partition 0")["lag"] == 3
    connection.execute("ALTER STREAM s SET (auto.offset.reset = 'earliest')")
    reaches(connection, messages=2, lag=0)
    assert "has expired" in status(connection)["last_error"]
    assert stored_ids(connection) == [0, 3]


def test_an_offset_that_expires_under_a_running_stream_is_not_skipped(server, connection, broker):
    topic = Topic(broker)
    # The one fetch that can be under way then brings only the first message.
    create_stream(connection, topic, "max.partition.fetch.bytes = 1")
    topic.send(numbered(0))
    reaches(connection, messages=1)
    server.process.send_signal(signal.SIGSTOP)
    try:
        os.waitpid(server.process.pid, os.WUNTRACED)
        for id_ in (1, 2, 3):
            topic.send(numbered(id_))
        topic.expire(before_offset=3)
    finally:
        server.process.send_signal(signal.SIGCONT)
    fails_with(connection, "has expired")
    assert stored_ids(connection) in ([0], [0, 1])


def test_a_stream_outlives_its_broker(server, connection, broker):
    topic = Topic(broker)
    topic.send(numbered(1))
    create_stream(connection, topic)
    reaches(connection, messages=1)
    broker.stop()
    try:
        fails_with(connection, "can't")
        server.restart()
        connection = server.connect()
        fails_with(connection, "Connection refused")
    finally:
        broker.start()
    topic.send(numbered(2), producer=topic.new_producer())
    reaches(connection, messages=2, state="running")
    assert stored_ids(connection) == [1, 2]


def test_no_batch_commits_after_a_pause(connection, broker):
    topic = Topic(broker)
    topic.send(numbered(*range(20_000)))
    create_stream(connection, topic, "batch_bytes = 8192")
    eventually(lambda: status(connection)["messages"])
    connection.execute("ALTER STREAM s PAUSE")
    stored = stored_ids(connection)
    # A later stream's progress shows that the server has had time to act on the pause.
    create_stream(connection, topic, name="later", table="u")
    reaches(connection, "later", messages=20_000)
    assert stored_ids(connection) == stored == list(range(status(connection)["messages"]))


def test_a_write_that_the_disk_refuses_is_retried(server, connection, broker):
    topic = Topic(broker)
    create_stream(connection, topic)
    reaches(connection, state="running")
    limits = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (0, limits[1]))
    topic.send(numbered(1, 2))
    assert fails_with(connection, "")["messages"] == 0
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, limits)
    assert reaches(connection, messages=2, state="running")["errors"] == 0
    assert stored_ids(connection) == [1, 2]


def test_every_message_is_stored_once_though_the_server_is_killed(server, connection, broker):
    """`SEED=N` takes other moments. Each kill comes when a stream has passed a random count."""
    generator = random.Random(int(os.environ.get("SEED", "1")))
    topic = Topic(broker, partitions=3)
    total = 24_000
    bad = set(generator.sample(range(total), 240))
    good = [id_ for id_ in range(total) if id_ not in bad]
    for partition in range(3):
        topic.send([f"broken {id_}" if id_ in bad else {"id": id_} for id_ in range(partition, total, 3)], partition)
    options = topic.options("batch_bytes = 16000")
    connection.execute(f"""
        CREATE TABLE events (id BIGINT, _partition INT) PARTITIONED BY (_partition) SORTED BY (id);
        CREATE TABLE counters (id INT PRIMARY KEY, n BIGINT) WITH (merge = 'sum(n)');
        CREATE STREAM s INTO events {options};
        CREATE STREAM counts (id BIGINT) INTO counters {options} AS SELECT id % 100 AS id, 1 AS n FROM messages""")
    for moment in sorted(generator.sample(range(total), 10)):
        name = generator.choice(["s", "counts"])
        eventually(lambda c=connection, n=name: status(c, n)["messages"], lambda count, m=moment: count > m)
        if generator.random() < 0.3:
            connection.execute("CALL flush()")
        server.kill()
        server.start()
        connection = server.connect()

    for name in ("s", "counts"):
        assert reaches(connection, name, messages=total, lag=0)["errors"] == len(bad)
        assert sorted(rows(connection, f"SELECT substr(decode(_value), 8)::INT FROM {name}_errors")) == [
            (id_,) for id_ in sorted(bad)
        ]
    assert stored_ids(connection, "events") == good
    assert dict(rows(connection, "FROM counters")) == collections.Counter(id_ % 100 for id_ in good)
