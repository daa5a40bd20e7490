"""Loads on a real YARN cluster, against the same loads on this machine."""

import re

import psycopg
import pytest

IN_WORKERS = ("--engine", "yarn", "--workers", 2, "-D", "fulmar.yarn.small-job.files=0")


def sales(first, count, amount):
    rows = (f"{n % 150},2024-01-0{n % 3 + 1},{amount(n)},note {n}\n" for n in range(first, first + count))
    return "id,day,amount,note\n" + "".join(rows)


@pytest.fixture
def inputs(files):
    """Only the second half shows that the amounts are not integers. Ids recur in each file and across them."""
    for index in range(4):
        (files / f"sales{index}.csv").write_text(sales(index * 200, 200, str if index < 2 else lambda n: n + 0.5))
    return files


def state(fulmar, data):
    script = "DESCRIBE t; SELECT partitioned_by, sorted_by, primary_key FROM system.tables; FROM t ORDER BY ALL"
    fulmar("check", "--data", data)
    return fulmar("sql", "--data", data, "--format", "csv", "-c", script).stdout


def test_new_table_from_hdfs_has_the_types_and_layout_of_a_local_load(fulmar, yarn, hdfs, inputs, data, tmp_path):
    folder = hdfs.fresh_url()
    hdfs.write_tree(folder, {file.name: file.read_bytes() for file in inputs.iterdir()})
    flags = ("--sort-by", "id", "--partition-by", "day", "--types", "id=SMALLINT", "t")

    result = fulmar("load", "--data", data, *IN_WORKERS, *flags, f"{folder}/*.csv", env=yarn.environment)

    assert "loaded 800 rows from 4 files into the new table t" in result.stderr
    assert len(yarn.container_logs(re.search(r"application_\w+", result.stderr)[0])) > 1
    fulmar("load", "--data", tmp_path / "local", *flags, inputs / "*.csv")
    assert state(fulmar, data) == state(fulmar, tmp_path / "local")


def test_keyed_table_on_a_server_merges_as_in_a_local_load(fulmar, yarn, server, connection, inputs):
    for name in ("here", "there"):
        connection.execute(
            f"""CREATE TABLE {name} (id INT PRIMARY KEY, gone INT, day DATE, amount DECIMAL(9, 1), note TEXT)
                WITH (merge = 'sum(amount)')"""
        )
        connection.execute(f"ALTER TABLE {name} DROP COLUMN gone")
        connection.execute(f"ALTER TABLE {name} ADD COLUMN origin TEXT DEFAULT 'file'")
        connection.execute(f"INSERT INTO {name} (id, amount, note) VALUES (1, 1000, 'old'), (999, 1, 'kept')")

    fulmar("load", "--server", server.url, *IN_WORKERS, "there", inputs / "*.csv", env=yarn.environment)

    fulmar("load", "--server", server.url, "here", inputs / "*.csv")
    rows = connection.execute("FROM there ORDER BY id").fetchall()
    assert len(rows) == 151
    assert rows == connection.execute("FROM here ORDER BY id").fetchall()


def test_small_load_with_a_query_and_a_key_runs_in_the_master(fulmar, yarn, inputs, data, tmp_path):
    flags = ("--primary-key", "id", "--select", "id, amount * 2 AS twice", "t", inputs / "*.csv")
    result = fulmar("load", "--data", data, "--engine", "yarn", *flags, env=yarn.environment)
    assert len(yarn.container_logs(re.search(r"application_\w+", result.stderr)[0])) == 1
    fulmar("load", "--data", tmp_path / "local", *flags)
    assert state(fulmar, data) == state(fulmar, tmp_path / "local")


def test_bad_row_in_one_share_registers_nothing(fulmar, yarn, hdfs, server, connection):
    folder = hdfs.fresh_url()
    hdfs.write_tree(folder, {"a.csv": b"n\n1\n2\n", "b.csv": b"n\n3\nx\n"})
    connection.execute("CREATE TABLE t (n INT)")
    result = fulmar("load", "--server", server.url, *IN_WORKERS, "t", f"{folder}/?.csv", env=yarn.environment, status=1)
    assert f'error: {folder}/b.csv line 3, column "n"' in result.stderr
    assert connection.execute("FROM t").fetchall() == []


def test_standard_input_and_a_missing_schema_are_refused_before_submission(fulmar, yarn, data, inputs):
    call = ("load", "--data", data, "--engine", "yarn")
    count = len(yarn.applications())
    assert "standard input" in fulmar(*call, "t", "-", env=yarn.environment, status=2).stderr
    assert "no schema shop" in fulmar(*call, "shop.t", inputs / "*.csv", env=yarn.environment, status=1).stderr
    assert len(yarn.applications()) == count


def test_server_refuses_what_is_not_a_whole_tablet(connection):
    connection.execute("CREATE TABLE t (n INT)")
    for arguments, message in {
        "'t', 'not a tablet', 0, 12": "damaged",
        "'t', 'late', 4, 8": "in order",
        "'t', 'huge', 0, 1000000000": "over 256 MiB",
        "'missing', '', 0, 0": "no table missing",
    }.items():
        with pytest.raises(psycopg.Error, match=message):
            connection.execute(f"SELECT register_tablet('public', {arguments})")
    connection.execute("BEGIN READ ONLY")
    with pytest.raises(psycopg.Error, match="read-only"):
        connection.execute("SELECT register_tablet('public', 't', 'piece', 0, 8)")
