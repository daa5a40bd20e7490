"""The archive and the installed tree, made from the binary under test and run far from where it was built."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from driver.binary import ROOT
from driver.cache import CACHE


def run(*command, cwd=None, env=None):
    result = subprocess.run(
        command, capture_output=True, text=True, cwd=cwd, env={"PATH": os.defpath} | (env or {}), timeout=300
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def package(action, folder):
    return Path(run(sys.executable, ROOT / "tools/package.py", action, folder, env=dict(os.environ)).strip())


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    archive = package("archive", tmp_path_factory.mktemp("archive"))
    assert re.fullmatch(r"fulmar-[\d.]+-linux-\w+\.tar\.gz", archive.name)
    folder = tmp_path_factory.mktemp("unpacked") / "with a space"
    folder.mkdir()
    run("tar", "-xf", archive, "-C", folder)
    return folder / archive.name.removesuffix(".tar.gz")


@pytest.mark.parametrize("program", ["fulmar", "sasl2/libgssapiv2.so"])
def test_only_the_c_library_comes_from_outside(tree, program):
    # Not even a search path that has them all may draw the libraries away.
    listing = run("ldd", tree / "lib/fulmar" / program, env={"LD_LIBRARY_PATH": str(CACHE / "envs/build/lib")})
    assert "not found" not in listing
    places = [Path(place).resolve() for place in re.findall(r"=> (.*) \(0x", listing)]
    outside = [place for place in places if not place.is_relative_to(tree)]
    assert len(outside) < len(places)
    for place in outside:
        assert re.match(r"ld-|lib(c|dl|m|pthread|resolv|rt|util)[.-]", place.name)
        assert not place.is_relative_to(CACHE.resolve()) and not place.is_relative_to(ROOT)


def test_no_file_names_the_build_environment(tree):
    build = os.fsencode(CACHE / "envs/build")
    assert [file for file in files_in(tree) if build in (tree / file).read_bytes()] == []


def test_it_loads_queries_and_copies(tree, tmp_path, minio):
    fulmar = tmp_path / "link"
    fulmar.symlink_to(tree / "bin/fulmar")
    (tmp_path / "in").mkdir()
    cities = "city,people\n東京,14\n大阪,3\n".encode("shift_jis")
    (tmp_path / "in/cities.csv").write_bytes(cities)

    run(fulmar, "load", "--encoding", "SHIFT_JIS", "cities", "in/cities.csv", cwd=tmp_path)
    answer = run(fulmar, "sql", "--format", "json", "-c", "FROM cities ORDER BY people", cwd=tmp_path)
    assert json.loads(answer) == [{"city": "大阪", "people": 3}, {"city": "東京", "people": 14}]

    url = minio.fresh_url()
    run(fulmar, "copy", "in", url, cwd=tmp_path, env=minio.environment())
    assert minio.read_tree(url) == {"cities.csv": cities}


def test_the_shell_knows_the_terminal(tree, tmp_path):
    keyboard, terminal = os.openpty()
    command = [tree / "bin/fulmar", "sql"]
    env = {"PATH": os.defpath, "HOME": str(tmp_path), "TERM": "xterm-256color"}
    with subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal, cwd=tmp_path, env=env) as shell:
        os.close(terminal)
        shown = b""
        while b"fulmar> " not in shown:
            shown += os.read(keyboard, 4096)
        shell.kill()
    os.close(keyboard)
    assert b"dumb terminal" not in shown


def test_it_has_authorities_and_licences(tree):
    assert "BEGIN CERTIFICATE" in (tree / "share/fulmar/cacert.pem").read_text()
    licences = tree / "share/fulmar/licenses"
    listed = {line.split()[0] for line in (licences / "INDEX").read_text().splitlines()}
    for name in ("duckdb", "libarrow", "openssl", "libstdcxx", "libboost-headers", "ca-certificates"):
        assert name in listed and files_in(licences / name)


def test_installing_replaces_an_earlier_installation_and_nothing_else(tree, tmp_path):
    (tmp_path / "lib/fulmar").mkdir(parents=True)
    (tmp_path / "lib/fulmar/libstale.so").touch()
    (tmp_path / "lib/libother.so").touch()
    fulmar = package("install", tmp_path)
    assert files_in(tmp_path) == files_in(tree) | {Path("lib/libother.so")}
    assert run(fulmar, "--version").startswith("fulmar ")
