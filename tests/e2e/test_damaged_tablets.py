"""Bad bytes give an error that names the file, never a wrong answer, and the server goes on."""

from random import Random

import psycopg
import pytest

from support import ENCODINGS

ROWS = """
    SELECT i AS id, i // 50 AS run, 'k' || i % 7 AS kind, 'note ' || hash(i) AS note, nullif(i % 900, 3) / 4 AS price,
           range(i % 3) AS list
    FROM range(5000) t(i)
"""
# Between them they read every column through the scan, the native aggregate and the native top-N.
QUERIES = [
    "SELECT sum(hash(id, run, kind, note, price, list)) FROM {}",
    "SELECT kind, sum(run), max(note), sum(price) FROM {} WHERE id % 2 = 0 GROUP BY kind ORDER BY kind",
    "SELECT * FROM {} WHERE kind <> 'k3' ORDER BY price DESC, id LIMIT 5",
]


def create_table(server, connection, name, encoding="auto", rows=ROWS):
    """Returns the path of its one tablet."""
    before = set(server.data.rglob("*.tablet"))
    connection.execute(f"CREATE TABLE {name} WITH (encoding = '{encoding}') AS {rows}")
    [tablet] = set(server.data.rglob("*.tablet")) - before
    return tablet


def answers(connection, table):
    return [connection.execute(query.format(table)).fetchall() for query in QUERIES]


def assert_refused(connection, table, tablet):
    for native in ("on", "off"):
        connection.execute(f"SET native = {native}")
        for query in QUERIES:
            with pytest.raises(psycopg.DatabaseError, match=tablet.name) as failure:
                connection.execute(query.format(table))
            assert failure.value.sqlstate == ("XX001" if tablet.exists() else "58P01")


DAMAGES = {
    "emptied": lambda content: b"",
    "cut to a few bytes": lambda content: content[:5],
    "cut in half": lambda content: content[: len(content) // 2],
    "last byte lost": lambda content: content[:-1],
    "first bytes lost": lambda content: content[64:],
    "grown": lambda content: content + bytes(64),
    "zeroed": lambda content: bytes(len(content)),
    "zeroed but for its ends": lambda content: content[:64] + bytes(len(content) - 4160) + content[-4096:],
    "noise": lambda content: Random(1).randbytes(len(content)),
}


@pytest.mark.parametrize("damage", [*DAMAGES, "deleted"])
def test_damage_is_named_and_other_work_goes_on(server, connection, damage):
    tablet = create_table(server, connection, "harmed")
    create_table(server, connection, "sound")
    right = answers(connection, "sound")
    content = tablet.read_bytes()
    server.stop()
    tablet.unlink()
    if damage in DAMAGES:
        tablet.write_bytes(DAMAGES[damage](content))
    server.start()

    connection = server.connect()
    assert_refused(connection, "harmed", tablet)
    assert answers(connection, "sound") == right
    connection.execute("INSERT INTO sound FROM sound")
    assert connection.execute("SELECT count(*) FROM sound").fetchall() == [(10_000,)]

    server.stop()
    tablet.write_bytes(content)
    server.start()
    assert answers(server.connect(), "harmed") == right


@pytest.mark.parametrize("damage", ["cut in half", "zeroed but for its ends"])
def test_damage_to_a_tablet_that_is_open_is_named(server, connection, damage):
    tablet = create_table(server, connection, "harmed")
    right = answers(connection, "harmed")
    content = tablet.read_bytes()
    tablet.write_bytes(DAMAGES[damage](content))
    assert_refused(connection, "harmed", tablet)
    tablet.write_bytes(content)
    assert answers(connection, "harmed") == right


def test_another_tablet_in_its_place_is_refused(server, connection):
    tablet = create_table(server, connection, "harmed")
    other = create_table(server, connection, "other", rows=f"{ROWS} LIMIT 3000")
    server.stop()
    other.replace(tablet)
    server.start()
    assert_refused(server.connect(), "harmed", tablet)


def test_a_table_with_a_damaged_tablet_can_be_dropped(server, connection):
    tablet = create_table(server, connection, "harmed")
    server.stop()
    tablet.write_bytes(b"")
    server.start()
    connection = server.connect()
    connection.execute("DROP TABLE harmed")
    with pytest.raises(psycopg.errors.UndefinedTable):
        connection.execute("FROM harmed")


@pytest.mark.parametrize("encoding", ["auto", *ENCODINGS])
def test_one_wrong_bit_never_changes_an_answer(server, connection, encoding):
    tablets = {f"t{i}": create_table(server, connection, f"t{i}", encoding) for i in range(20)}
    right = answers(connection, "t0")
    server.stop()
    random = Random(encoding)
    for tablet in tablets.values():
        content = bytearray(tablet.read_bytes())
        # The footer is a small part of the file, and gets half of the blows.
        content[-random.randint(1, random.choice([300, len(content)]))] ^= 1 << random.randrange(8)
        tablet.write_bytes(content)
    server.start()

    connection = server.connect()
    noticed = set()
    for table, tablet in tablets.items():
        for query, rows in zip(QUERIES, right, strict=True):
            try:
                assert connection.execute(query.format(table)).fetchall() == rows
            except psycopg.DatabaseError as error:
                assert tablet.name in str(error)
                noticed.add(table)
    # The rest fell on pages that these queries have no need to read.
    assert len(noticed) >= len(tablets) * 0.7
