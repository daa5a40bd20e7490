"""`fulmar sql`, and the settings that every command shares."""

import json
import os
import pty
import re
import select
import signal
import subprocess
from pathlib import Path

import pytest

from driver import binary

ENDLESS = "SELECT count(*) FROM range(1000000000000000) WHERE hash(range) = 1"


@pytest.fixture(params=["data", "server"])
def target(request, data):
    """The flags for a data folder, and then for a server. Both must behave alike."""
    return ["--data", data] if request.param == "data" else ["--server", request.getfixturevalue("server").url]


@pytest.fixture
def sql(fulmar, target):
    return lambda *arguments, **options: fulmar("sql", *target, *arguments, **options)


def test_version_and_help(fulmar):
    assert re.fullmatch(r"fulmar \d+\.\d+\.\d+\n", fulmar("--version").stdout)
    assert "--allow-dir" in fulmar("serve", "--help").stdout


def test_table_format(sql):
    rows = "(VALUES (5, '日本'), (100, E'a\\nb\\x1b'), (NULL, NULL))"
    result = sql("-c", f"CREATE TABLE t AS FROM {rows} v(n, s); SELECT s, n FROM t ORDER BY n")
    assert result.stderr == "SELECT 3\n"
    assert result.stdout.splitlines() == [
        " s        |    n",
        "----------+------",
        " 日本     |    5",
        " a\\nb\\x1b |  100",
        " NULL     | NULL",
        "(3 rows)",
    ]


def test_csv_and_json_formats(sql):
    query = """SELECT 1.50 AS "a,b", '' AS e, NULL AS n, 'x"y' AS q, true AS t, ['a', NULL] AS l, {k: [1]} AS s,
               'nan'::DOUBLE AS f, DATE '2024-01-02' AS d"""
    assert sql("--format", "csv", "-c", query).stdout.splitlines() == [
        '"a,b",e,n,q,t,l,s,f,d',
        '1.50,"",,"x""y",true,"[""a"",null]","{""k"":[1]}",NaN,2024-01-02',
    ]
    row = {"a,b": 1.5, "e": "", "n": None, "q": 'x"y', "t": True, "l": ["a", None], "s": {"k": [1]}, "f": "NaN"}
    assert json.loads(sql("--format", "json", "-c", query).stdout) == [row | {"d": "2024-01-02"}]
    for count in (0, 5000):
        printed = sql("--format", "json", "-c", f"FROM range({count})").stdout
        assert json.loads(printed) == [{"range": n} for n in range(count)]


def test_a_script_stops_at_its_first_error_and_says_where(sql, tmp_path):
    script = tmp_path / "script.sql"
    script.write_text(
        "CREATE TABLE t (s TEXT); -- a comment;\n"
        "INSERT INTO t VALUES ('a;\nb');\n"
        "COPY t FROM STDIN;\nc\n\\.\n"
        "SELECT 'é',\n  'é', oops FROM t;\n"
        "DROP TABLE t;\n"
    )
    assert "line 8:   'é', oops FROM t;\n               ^" in sql("-f", script, status=1).stderr
    assert sql("--format", "csv", stdin="FROM t ORDER BY s").stdout == 's\n"a;\nb"\nc\n'


def test_copy_through_standard_input_and_output(sql):
    sql("-c", "CREATE TABLE t (n INT, s TEXT); COPY t FROM STDIN CSV", stdin="1,a\n2,\n")
    assert "line 2" in sql("-c", "COPY t FROM STDIN CSV", stdin="3,b\nx,c\n", status=1).stderr
    assert sql("-c", "COPY (FROM t ORDER BY n) TO STDOUT").stdout == "1\ta\n2\t\\N\n"


def test_copy_from_standard_input_shows_its_warnings(sql):
    script = "CREATE TABLE t (a TEXT, b TEXT); COPY t FROM STDIN CSV"
    assert "HEADER skips it" in sql("-c", script, stdin="a,b\n").stderr


def test_a_transaction_left_open_is_a_failure(sql):
    assert "rolled back" in sql("-c", "BEGIN; CREATE TABLE t (x INT)", status=1).stderr
    assert "does not exist" in sql("-c", "FROM t", status=1).stderr


def test_output_that_cannot_be_written_is_a_failure(target):
    with Path("/dev/full").open("w") as full:
        command = binary.command("sql", *target, "-c", "SELECT 1")
        assert subprocess.run(command, stdout=full, stderr=subprocess.DEVNULL, env=binary.environment()).returncode == 1


def interrupt_until(process, has_stopped, how=signal.SIGINT):
    """A signal that comes just before the wait that it should end does nothing, so it may be needed again."""
    for _ in range(20):
        process.send_signal(how)
        if has_stopped(3):
            return
    raise AssertionError("the statement was not cancelled")


def test_ctrl_c_stops_a_script(sql, target):
    command = binary.command("sql", *target, "-c", f"SELECT 1; {ENDLESS}; CREATE TABLE late (x INT)")
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=binary.environment()) as process:
        process.stdout.readline()
        interrupt_until(process, lambda seconds: select.select([process.stderr], [], [], seconds)[0])
        assert process.wait(60) == 1
    sql("-c", "FROM late", status=1)


class Terminal:
    def __init__(self, arguments, state):
        self.screen, keyboard = pty.openpty()
        environment = binary.environment({"XDG_STATE_HOME": str(state), "TERM": "xterm", "LC_ALL": "C.UTF-8"})
        command = binary.command("sql", "--format", "csv", *arguments)
        self.process = subprocess.Popen(command, stdin=keyboard, stdout=keyboard, stderr=keyboard, env=environment)
        os.close(keyboard)
        self.seen = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.screen)

    def shows(self, text, seconds):
        while text.encode() not in self.seen:
            if not select.select([self.screen], [], [], seconds)[0]:
                return False
            self.seen += os.read(self.screen, 4096)
        self.seen = self.seen.partition(text.encode())[2]
        return True

    def expect(self, text):
        assert self.shows(text, 60), self.seen

    def type(self, keys, at="fulmar> "):
        self.expect(at)
        os.write(self.screen, keys.encode())


def test_the_shell_goes_on_after_errors_and_keeps_a_history(target, tmp_path):
    with Terminal(target, tmp_path) as terminal:
        terminal.type("SELEC;\n")
        terminal.expect("syntax error")
        terminal.type(f"SELECT 5 * 5; {ENDLESS};\n")
        terminal.expect("25")
        interrupt_until(terminal.process, lambda seconds: terminal.shows("error: ", seconds))
        terminal.type("SELECT upper('é') ||\n")
        terminal.type("6 * 7;\n", at="-> ")
        terminal.expect("É42")
        terminal.type("\\q\n")
        assert terminal.process.wait(60) == 0
    with Terminal(target, tmp_path) as terminal:
        terminal.type("\x10\n")  # Ctrl-P recalls the last statement.
        terminal.expect("É42")
        terminal.expect("fulmar> ")
        interrupt_until(terminal.process, lambda seconds: terminal.shows("error: ", seconds), signal.SIGTERM)
        assert terminal.process.wait(60) == 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "command is required"),
        (["nonsense"], "nonsense"),
        (["sql", "--format", "xml"], "xml"),
        (["sql", "--memory", "lots"], "--memory"),
        (["sql", "--threads", "-1"], "--threads"),
        (["sql", "-c", "SELECT 1", "-f", "a.sql"], "can't be used with"),
        (["sql", "--data", "d", "--server", "postgresql://127.0.0.1"], "can't be used with"),
        (["sql", "--server", "fulmar://127.0.0.1:70000"], "fulmar://"),
        (["sql", "--server", "postgresql://a:classified@[oops"], "not a valid"),
        (["sql", "--config", "missing.toml"], "missing.toml"),
        (["serve", "--pg-port", "70000"], "--pg-port"),
    ],
)
def test_a_wrong_call_exits_with_2_and_does_nothing(fulmar, tmp_path, arguments, words):
    result = fulmar(*arguments, status=2, cwd=tmp_path)
    assert words in result.stderr
    assert "classified" not in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_flag_outranks_a_variable_which_outranks_the_file(fulmar, tmp_path):
    config = tmp_path / "fulmar.toml"
    config.write_text('data = "here"\nthreads = 3\npg_port = 1\n[sql]\nformat = "csv"\nmemory = "1280MiB"\n')

    def shown(*flags, **env):
        arguments = ["sql", *flags, "-c", "SELECT current_setting('threads') t, current_setting('memory_limit') m"]
        return fulmar(*arguments, env={"FULMAR_CONFIG": str(config)} | env, cwd=tmp_path).stdout.splitlines()[1]

    # Queries get four fifths of the limit.
    assert shown() == "3,1.0 GiB"
    assert shown(FULMAR_THREADS="4", FULMAR_MEMORY="2560MiB") == "4,2.0 GiB"
    assert shown("--threads", 5, "--data", "here", FULMAR_THREADS="4", FULMAR_SERVER="unused") == "5,1.0 GiB"
    assert (tmp_path / "here").is_dir()
    config.write_text("thraeds = 3\n")
    assert "thraeds" in fulmar("sql", "--config", config, status=2, cwd=tmp_path).stderr


def test_a_list_setting_in_a_variable_and_in_the_file(start_server, tmp_path):
    folders = [tmp_path / "a b", tmp_path / "c"]
    for folder in folders:
        folder.mkdir()
    config = tmp_path / "fulmar.toml"
    config.write_text(f"allow-dir = {json.dumps(list(map(str, folders)))}\n")
    for number, env in enumerate([{"FULMAR_CONFIG": str(config)}, {"FULMAR_ALLOW_DIR": ":".join(map(str, folders))}]):
        connection = start_server(data=tmp_path / f"data{number}", env=env).connect()
        for folder in folders:
            assert connection.execute(f"COPY (SELECT 1) TO '{folder}/out.csv'").rowcount == 1


def test_local_sql_has_the_users_files_and_leaves_the_home_folder_alone(fulmar, data, tmp_path):
    home = tmp_path / "home"
    home.mkdir()

    def run(text, status=0):
        return fulmar("sql", "--data", data, "--format", "csv", "-c", text, status=status, env={"HOME": str(home)})

    assert run(f"COPY (SELECT 7 AS n) TO '{tmp_path}/a.parquet'; FROM '{tmp_path}/a.parquet'").stdout == "n\n7\n"
    run("FROM duckdb_extensions(); FROM duckdb_secrets()")
    assert run("SHOW autoinstall_known_extensions; SHOW autoload_known_extensions").stdout.split()[1::2] == ["off"] * 2
    run("CREATE PERSISTENT SECRET (TYPE http)", status=1)
    run(f"INSTALL '{tmp_path}/none.duckdb_extension'", status=1)
    assert list(home.iterdir()) == []


@pytest.mark.parametrize(
    "text",
    [
        "CREATE TABLE memory.main.t (x INT)",
        "CREATE TABLE system.main.t (x INT)",
        "ATTACH ':memory:' AS m",
        "ATTACH '' AS m",
        "DETACH fulmar",
        "SET search_path = 'temp.main'; CREATE TABLE t (x INT)",
    ],
)
def test_no_table_can_land_in_memory(fulmar, data, text):
    assert "error: " in fulmar("sql", "--data", data, "-c", text, status=1).stderr
