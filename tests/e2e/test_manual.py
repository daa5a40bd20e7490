"""The manual's links lead somewhere, it names every flag, and its first examples run."""

import os
import re
import shlex
import subprocess
import sys

import psycopg
import pytest

from driver import binary
from driver.binary import ROOT
from driver.certificates import Certificates
from driver.server import HOST
from support.access import ask, denied

README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").rglob("*.md"))
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def prose(page):
    return FENCED.sub("", page.read_text())


def links(page):
    """The file and the anchor of each link that stays in the repository."""
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def example(page, heading, language):
    """The first block in that language below that heading."""
    text = (ROOT / page).read_text().split(f"# {heading}\n")[1]
    return next(code for found, code in FENCED.findall(text) if found == language)


def run(command, folder, stdin="", **variables):
    path = f"{binary.BINARY.parent}:{os.environ['PATH']}"
    environment = binary.environment({"PATH": path, "no_proxy": "*", **variables})
    result = subprocess.run(
        command, cwd=folder, env=environment, input=stdin, capture_output=True, text=True, timeout=120
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def shell(script, folder, **options):
    return run(["bash", "-e", "-c", script], folder, **options)


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{page.relative_to(ROOT)}: {target}#{anchor}"
        for page in [README, *PAGES]
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    assert set(PAGES) - {target for target, _ in links(README)} == set()


def test_the_manual_names_every_command_and_flag(fulmar):
    manual = "".join(page.read_text() for page in PAGES if page.stem != "benchmarks")
    commands = set(re.findall(r"^  (\w[\w-]*)  ", fulmar("--help").stdout, re.MULTILINE)) - {"yarn-container"}
    assert {"serve", "distcp"} <= commands
    missing = []
    for command in sorted(commands):
        flags = re.findall(r"^ {2,10}(?:-\w, +)?(--?\w[\w-]*)", fulmar(command, "--help").stdout, re.MULTILINE)
        assert len(flags) > 3
        names = [f"fulmar {command}", *flags]
        missing += [(command, name) for name in names if not re.search(rf"(?<![\w-]){name}(?![\w-])", manual)]
    assert missing == []


def test_the_quick_start(start_server, tmp_path):
    *commands, last = example("README.md", "Quick start", "sh").splitlines()
    assert re.findall(r"(2026\S+) \| +(\S+)", shell("\n".join(commands), tmp_path)) == [
        ("2026-03-01", "7.75"),
        ("2026-03-02", "9"),
    ]

    assert last == "fulmar serve"
    server = start_server(data=tmp_path / "fulmar-data")
    statements = example("README.md", "Quick start", "sql") + "SELECT count(*) FROM sales;"
    assert shell(f"psql -XqAt -h {HOST} -p {server.port}", tmp_path, stdin=statements) == "2\n3\n"


def test_the_users_of_the_page_on_access(server, psql):
    token = psql("--quiet", stdin=example("docs/access.md", "Users, grants and TLS", "sql")).stdout.strip()

    with pytest.raises(psycopg.OperationalError, match="password"):
        server.connect()
    server.connect(user="ops", password="a long random password").execute("CREATE TABLE shop.sales (n INT)")
    assert ask(server, f"Bearer {token}", "INSERT INTO shop.sales VALUES (1)").status == 200
    ada = server.connect(user="ada", password="another one")
    assert ada.execute("FROM shop.sales").fetchall() == [(1,)]
    denied(ada, "DELETE FROM shop.sales")


def test_the_commands_for_tls(start_server, fulmar, data, tmp_path):
    folder = tmp_path / "certificates"
    Certificates(folder)
    fulmar("sql", "--data", data, "-c", example("docs/access.md", "Users, grants and TLS", "sql"))
    serve, *clients = example("docs/access.md", "TLS", "sh").splitlines()
    flags = shlex.split(serve.replace("0.0.0.0", HOST).replace(" server.", f" {folder}/server."))[2:]
    server = start_server(*flags)

    here = {
        "port=5433": f"port={server.port}",
        "db.example.com:8433": f"{HOST}:{server.http_port}",
        "@db.example.com": f"@{HOST}:{server.http_port}",
        "db.example.com": HOST,
        "-u ada": '-u "ada:$PGPASSWORD"',
    }
    assert len(clients) == 3
    for client in clients:
        command = re.sub("|".join(map(re.escape, here)), lambda found: here[found[0]], client)
        output = shell(command, folder, stdin="SELECT 1;", PGPASSWORD="another one", FULMAR_PASSWORD="another one")
        assert "(1 row)" in output or '"row_count":1' in output


def test_the_program_for_flight_sql(server, tmp_path):
    program = example("docs/flight-sql.md", "Arrow Flight SQL", "python").replace("8434", str(server.flight_port))
    assert 'item: [["tea"]]' in run([sys.executable, "-c", program], tmp_path)
