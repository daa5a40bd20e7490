"""CREATE, ALTER and DROP STREAM: what they refuse, what they keep, and what they hide."""

import shutil

import psycopg
import pytest

from driver.kafka import KEY_PASSWORD, PASSWORD, USER
from support.statements import rows
from support.streams import Topic, fails_with, reaches, status


@pytest.fixture
def topic(broker):
    return Topic(broker)


def complaint(connection, statement):
    with pytest.raises(psycopg.Error) as caught:
        connection.execute(statement)
    return f"{caught.value.sqlstate} {caught.value.diag.message_primary}"


def test_bad_definitions_are_refused(connection, topic):
    connection.execute("CREATE TABLE t (id BIGINT NOT NULL, name TEXT); CREATE VIEW v AS FROM t")
    connection.execute("CREATE TEMP TABLE scratch (id BIGINT); CREATE TABLE narrow (stream TEXT)")
    source = topic.options()
    servers = f"brokers = '{topic.broker.address()}'"
    for statement, expected in {
        f"s INTO missing {source}": "42P01",
        f"s INTO v {source}": "not a stored table",
        f"s INTO scratch {source}": "not a stored table",
        f"s INTO t FROM KAFKA ({servers})": 'needs the option "topic"',
        "s INTO t FROM KAFKA (topic = 'a')": 'needs the option "bootstrap.servers"',
        f"s INTO t FROM KAFKA (topic = '^a.*', {servers})": "the name of a topic",
        f"s INTO t {topic.options('format = avro')}": "must be 'json' or 'csv'",
        f"s INTO t {topic.options('formt = csv')}": 'no option "formt"',
        f"s INTO t {topic.options(servers)}": "given twice",
        f"s INTO t {topic.options('batch_bytes = 10')}": "from 1024 to",
        f"s INTO t {topic.options("delimiter = ';'")}": "needs format = 'csv'",
        f"s INTO t {topic.options("date_format = '%Q'")}": "%Q",
        f"s INTO t {topic.options('fetch.max.bytes = -5')}": 'the option "fetch.max.bytes" is wrong',
        f"s INTO t {topic.options('security.protocol = sasl_ssl, sasl.mechanism = PLAIN')}": "sasl.username",
        f"s INTO t {topic.options('tombstones = delete')}": "needs a table with a primary key",
        f"s INTO t {topic.options('error_table = t')}": "errors can't go to the table",
        f"s INTO t {topic.options('error_table = narrow')}": 'error table "narrow"',
        f"s (id BIGINT, other INT) INTO t {source}": 'no column "other"',
        f"s (name TEXT) INTO t {source}": 'no value for column "id"',
        f"s (id BIGINT PRIMARY KEY) INTO t {source}": "at most NOT NULL and DEFAULT",
        f"s (id NO_SUCH_TYPE) INTO t {source}": "NO_SUCH_TYPE",
        f"s (id BIGINT, _offset INT) INTO t {source}": "42701",
        f"s () INTO t {source}": "42601",
        f"s INTO t {source} AS SELECT 1 AS id": "reads FROM messages",
        f"s INTO t {source} AS DELETE FROM messages": "must be a SELECT",
        f"s INTO t {source} AS SELECT idd FROM messages": "42703",
        f"s INTO t {source} AS SELECT id, upper(name) FROM messages": "matches columns by name",
        f"s INTO t {source} AS SELECT id FROM messages JOIN scratch USING (id)": "temporary",
        f"s INTO t {source} AS SELECT $1 AS id FROM messages": "42P02",
    }.items():
        assert expected in complaint(connection, f"CREATE STREAM {statement}"), statement
    assert rows(connection, "FROM system.streams") == []
    assert rows(connection, "FROM system.tables WHERE table_name = 's_errors'") == []


def test_unsafe_settings_are_refused(connection, topic, tmp_path, data, files):
    outside = shutil.copy(topic.broker.keys / "certificate.pem", tmp_path)
    (files / "link").symlink_to(outside)
    connection.execute(f"CREATE TABLE t (id BIGINT); CREATE STREAM s INTO t {topic.options()}")
    for setting, expected in {
        f"plugin.library.paths = '{tmp_path}/plugin'": "load a library",
        f"\"SSL.Engine.Location\" = '{files}'": "load a library",
        "ssl.providers = 'legacy'": "load a library",
        "sasl.kerberos.kinit.cmd = 'true'": "run a command",
        "sasl.kerberos.min.time.before.relogin = 1000": "always 0",
        "sasl.oauthbearer.metadata.authentication.type = none": "machine's own credentials",
        f"sasl.oauthbearer.token.endpoint.url = 'file://{outside}'": "must start with https://",
        f"ssl.ca.location = '{outside}'": "--allow-dir",
        f"ssl.crl.location = '{files}/link'": "--allow-dir",
        f"ssl.key.location = '{data}/catalog.db'": "--allow-dir",
        f"sasl.oauthbearer.assertion.file = '{outside}'": "--allow-dir",
        f"offset.store.path = '{tmp_path}'": "keeps its offsets",
        "group.id = 'readers'": "no consumer group",
        "enable.auto.commit = true": "always false",
        "isolation.level = read_uncommitted": "always read_committed",
        "topic.auto.offset.reset = latest": "no option",
        "enable.metrics.push = true": "always false",
        "debug = 'all'": "no option",
    }.items():
        assert expected in complaint(connection, f"CREATE STREAM other INTO t {topic.options(setting)}"), setting
        assert expected in complaint(connection, f"ALTER STREAM s SET ({setting})"), setting


def test_definitions_are_transactional_and_follow_their_table(server, connection, topic):
    create = f"CREATE STREAM S INTO t {topic.options()}"
    topic.send([{"id": 1}])
    connection.execute(f"BEGIN; CREATE TABLE t (id BIGINT); {create}; ALTER STREAM s PAUSE")
    assert status(connection, "S")["state"] == "paused"
    assert status(server.connect(), "S") is None
    connection.execute("ROLLBACK")
    assert rows(connection, "FROM system.tables") == []

    connection.execute(f"CREATE TABLE t (id BIGINT); {create}")
    assert complaint(connection, create).startswith("42710")
    assert connection.execute(create.replace("STREAM", "STREAM IF NOT EXISTS")).statusmessage == "CREATE STREAM"
    assert complaint(connection, "BEGIN READ ONLY; DROP STREAM s").startswith("25006")
    connection.execute("ROLLBACK")
    reaches(connection, "S", messages=1)

    connection.execute("ALTER TABLE t RENAME TO renamed")
    server.restart()
    connection = server.connect()
    topic.send([{"id": 2}])
    assert reaches(connection, "S", messages=2)["table_name"] == "renamed"
    assert rows(connection, "FROM renamed ORDER BY id") == [(1,), (2,)]

    connection.execute("DROP TABLE renamed; DROP STREAM IF EXISTS s; ALTER STREAM IF EXISTS s PAUSE")
    assert rows(connection, "FROM system.streams") == []
    assert complaint(connection, "DROP STREAM s") == '42704 stream "s" does not exist'


def test_pausing_resetting_replacing_and_dropping(connection, topic):
    connection.execute(f"CREATE TABLE t (id BIGINT); CREATE STREAM s INTO t {topic.options()}")
    topic.send([{"id": 1}])
    reaches(connection, messages=1, state="running")
    connection.execute("ALTER STREAM s PAUSE")
    topic.send([{"id": 2}, {"id": 3}])
    assert reaches(connection, lag=2, state="paused")["messages"] == 1
    connection.execute("ALTER STREAM s SET (batch_ms = 5, client.id = 'x'); ALTER STREAM s RESET (client.id)")
    connection.execute("ALTER STREAM s RESUME")
    reaches(connection, messages=3, lag=0)
    assert rows(connection, "SELECT options['batch_ms'], options['client.id'] FROM system.streams") == [("5", None)]

    connection.execute(f"CREATE OR REPLACE STREAM s INTO t {topic.options()} AS SELECT -id AS id FROM messages")
    topic.send([{"id": 4}])
    reaches(connection, messages=4)
    assert rows(connection, "SELECT list(id ORDER BY id) FROM t") == [([-4, 1, 2, 3],)]

    connection.execute("BEGIN; TRUNCATE t; ALTER STREAM s RESET OFFSETS TO EARLIEST; COMMIT")
    reaches(connection, messages=8)
    assert rows(connection, "SELECT list(id ORDER BY id) FROM t") == [([-4, -3, -2, -1],)]

    connection.execute("DROP STREAM s; TRUNCATE t")
    topic.send([{"id": 5}])
    connection.execute(f"CREATE STREAM s INTO t {topic.options('start = latest')}")
    assert reaches(connection, lag=0, state="running")["messages"] == 0
    topic.send([{"id": 6}])
    reaches(connection, messages=1)
    assert rows(connection, "FROM t") == [(6,)]


def test_a_stream_defined_without_a_server_keeps_its_session_settings(fulmar, data, start_server, topic):
    script = f"""
        CREATE SCHEMA shop; SET search_path = shop; SET TimeZone = 'Asia/Tokyo';
        CREATE TABLE t (moment TIMESTAMPTZ, factor INT); CREATE TABLE factors AS SELECT 7 AS factor;
        CREATE STREAM s (moment TIMESTAMPTZ) INTO t {topic.options()} AS FROM messages, factors;
        SELECT state FROM system.streams"""
    assert "stopped" in fulmar("sql", "--data", data, "-c", script).stdout
    topic.send([{"moment": "2024-01-01 09:00:00"}])
    connection = start_server().connect()
    connection.execute("ALTER STREAM s SET (batch_ms = 5)")
    assert reaches(connection, messages=1)["error_table"] == "shop.s_errors"
    assert rows(connection, "SELECT moment::TEXT, factor FROM shop.t") == [("2024-01-01 00:00:00+00", 7)]


def test_sasl_and_tls_work_and_their_secrets_never_show(start_server, topic):
    keys = topic.broker.keys
    server = start_server("--allow-dir", keys)
    connection = server.connect()
    login = f"sasl.username = {USER}, sasl.password = '{PASSWORD}'"
    authority = f"ssl.ca.location = '{keys}/certificate.pem'"
    key = (keys / "key.pem").read_text()
    listeners = {
        "SASL_PLAINTEXT": f"sasl.mechanism = 'PLAIN', {login}",
        "SASL_SSL": f"sasl.mechanisms = 'SCRAM-SHA-256', {login}, {authority}",
        "SSL": f"{authority}, ssl.certificate.location = '{keys}/certificate.pem', ssl.key.pem = '{key}', "
        f"ssl.key.password = '{KEY_PASSWORD}'",
    }
    topic.send([{"id": 1}])
    connection.execute("CREATE TABLE t (id BIGINT)")
    for listener, settings in listeners.items():
        source = topic.options(f"security.protocol = {listener}, {settings}", listener)
        connection.execute(f"CREATE STREAM {listener} INTO t {source}")
    for listener in listeners:
        reaches(connection, listener, rows=1)

    connection.execute("ALTER STREAM sasl_plaintext SET (sasl.password = 'a-wrong-guess')")
    connection.execute("ALTER STREAM sasl_ssl RESET (ssl.ca.location)")
    fails_with(connection, "Invalid username or password", "SASL_PLAINTEXT")
    fails_with(connection, "certificate verify failed", "SASL_SSL")
    shown = [
        complaint(connection, "ALTER STREAM ssl SET (ssl.key.password = 'a-wrong-guess')"),
        complaint(connection, f"ALTER STREAM ssl SET (sasl.password '{PASSWORD}')"),
        complaint(connection, f"ALTER STREAM ssl SET (ssl.key.location = '{PASSWORD}')"),
        str(rows(connection, "FROM system.streams")),
        str(rows(connection, "FROM system.commits")),
        str(rows(connection, "FROM system.tables")),
        str(rows(connection, "FROM duckdb_tables()")),
        server.log,
    ]
    assert "Invalid username or password" in server.log
    for secret in (PASSWORD, KEY_PASSWORD, "a-wrong-guess", key.splitlines()[2]):
        assert secret not in "\n".join(shown)
