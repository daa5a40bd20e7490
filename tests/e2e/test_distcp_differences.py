"""Where Hadoop's DistCp reports success and loses data, Fulmar's fails or does the safe thing."""

import pytest

from driver import binary
from support.distcp_twins import OLD_MS


def test_a_missing_filter_file(disk_twins):
    disk_twins.write({"s/x": b"x", "t/precious": b"p"})
    call = "-update -delete -filters ~/absent @/s @/t"
    assert disk_twins.run_theirs(call).exit_code == 0
    assert disk_twins.theirs.files("t") == {"x": b"x"}
    assert disk_twins.run_ours(call).exit_code == 255
    assert disk_twins.ours.files("t") == {"precious": b"p"}


@pytest.mark.parametrize("flags", ["-update", "-update -skipcrccheck"])
def test_a_change_of_the_same_size_with_an_older_time(disk_twins, flags):
    disk_twins.write({"t/x": b"AAAA"})
    disk_twins.write({"s/x": b"BBBB"}, time_ms=OLD_MS - 1000)
    assert disk_twins.run_theirs(f"{flags} @/s @/t").exit_code == disk_twins.run_ours(f"{flags} @/s @/t").exit_code == 0
    assert [place.files("t") for place in disk_twins.places] == [{"x": b"AAAA"}, {"x": b"BBBB"}]


def test_delete_spares_what_filters_name_and_what_was_just_copied(disk_twins, tmp_path):
    (tmp_path / "filters").write_text(".*/s/hidden\n.*\\.keep\n")
    disk_twins.write({"s/hidden/x": b"x", "t/gone/a.keep": b"k", "t/gone/b": b"b"})
    call = f"-update -delete -filters {tmp_path}/filters @/s @/t"
    assert disk_twins.run_theirs(call).exit_code == disk_twins.run_ours(call).exit_code == 0
    assert [place.files("t") for place in disk_twins.places] == [{}, {"hidden/x": b"x", "gone/a.keep": b"k"}]


def test_delete_spares_what_filters_name_beside_several_sources(disk_twins, tmp_path):
    (tmp_path / "filters").write_text(".*\\.keep\n")
    disk_twins.write({"a/x": b"x", "b/y": b"y", "t/gone/a.keep": b"k", "t/gone/b": b"b", "t/c": b"c"})
    assert disk_twins.run_ours(f"-update -delete -filters {tmp_path}/filters @/a @/b @/t").exit_code == 0
    assert set(disk_twins.ours.files("t")) == {"x", "y", "gone/a.keep"}


@pytest.mark.parametrize("sources", ["@/t/s", "@/t/s/x @/t/s/y"])
def test_a_source_inside_the_target(disk_twins, sources):
    disk_twins.write({"t/s/x": b"x", "t/s/y": b"y"})
    assert disk_twins.run_ours(f"-update -delete {sources} @/t").exit_code == 255
    assert set(disk_twins.ours.files("t")) == {"s/x", "s/y"}


def test_a_flag_after_the_paths(disk_twins):
    disk_twins.write({"s/x": b"x", "t": None})
    assert disk_twins.run_ours("@/s @/t -update").exit_code == 255
    assert "-update must come before the paths" in disk_twins.messages


def test_a_folder_that_cannot_be_listed(twins):
    twins.write({"s/open/closed/x": b"x", "t/open/closed/x": b"x", "t/extra": b"e"})
    twins.ours.call("PUT", "s/open/closed", "SETPERMISSION", permission="700")
    for name in ("t", "t/open", "t/open/closed"):
        twins.ours.call("PUT", name, "SETOWNER", owner="ann")
    assert twins.run_ours("-update -delete -i @/s @/t", user="ann").exit_code == 25
    assert set(twins.ours.files("t")) == {"open/closed/x", "extra"}


def test_checksum_files_on_disk(disk_twins):
    disk_twins.write({"s/x": b"old", "s/.orphan.crc": b"data"})
    theirs = disk_twins.theirs
    assert disk_twins.run_theirs("@/s @/t").exit_code == 0
    assert {path.name for path in (theirs.path / "t").iterdir()} == {"x", ".x.crc"}
    theirs.write({"s/x": b"longer"})
    binary.run("distcp", "-update", f"{theirs.url}/s", f"{theirs.url}/t")
    assert {path.name for path in (theirs.path / "t").iterdir()} == {"x", ".orphan.crc"}


def test_block_sizes_are_kept_unasked(twins):
    twins.ours.write({"s/x": b"x" * 3000}, blocksize=1024)
    assert twins.run_ours("@/s @/t").exit_code == 0
    assert twins.ours.describe("t")["x"]["blockSize"] == 1024


def test_a_rename_of_what_the_filters_kept_out(twins, tmp_path):
    (tmp_path / "filters").write_text("hdfs:.*\\.tmp\n")
    for place in twins.places:
        place.write({"s/a.tmp": b"a", "t": None})
        place.snapshot("s", "old")
        place.snapshot("t", "old")
        place.rename("s/a.tmp", "s/a")
    call = f"-update -filters {tmp_path}/filters -diff old . @/s @/t"
    assert twins.run_theirs(call).exit_code == twins.run_ours(call).exit_code == 0
    assert [place.files("t") for place in twins.places] == [{}, {"a": b"a"}]


def test_a_failed_atomic_copy_leaves_nothing(twins):
    twins.ours.write({"s/a": b"a", "out": None})
    twins.ours.write({"s/secret": b"s"}, permission="600")
    twins.ours.call("PUT", "out", "SETOWNER", owner="ann")
    assert twins.run_ours("-atomic @/s @/out/t", user="ann").exit_code == 25
    assert twins.ours.describe("out") == {}


def test_java_classes_are_refused(disk_twins):
    assert disk_twins.run_ours("-Ddistcp.filters.class=com.example.Filter @/s @/t").exit_code == 255
    assert "com.example.Filter" in disk_twins.messages


def test_async_in_process_waits_for_the_copy(disk_twins):
    disk_twins.write({"s/x": b"x"})
    assert disk_twins.run_ours("-async @/s @/t").exit_code == 0
    assert disk_twins.ours.files("t") == {"x": b"x"}


def test_a_bucket_as_target_and_source(fulmar, minio, tmp_path):
    url, tree = minio.fresh_url().replace("s3://", "s3a://"), {"a b": b"1", "d/x": b"22"}
    for name, content in tree.items():
        (tmp_path / "s" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "s" / name).write_bytes(content)
    fulmar("distcp", tmp_path / "s", url, env=minio.environment())
    assert "Files Skipped=2" in fulmar("distcp", "-update", tmp_path / "s", url, env=minio.environment()).stderr
    fulmar("distcp", f"{url}/*", tmp_path / "t", env=minio.environment())
    assert {name: (tmp_path / "t" / name).read_bytes() for name in tree} == tree
    fulmar("distcp", "-atomic", tmp_path / "s", f"{url}/new", env=minio.environment(), status=25)


def test_help(fulmar):
    assert "distcp" in fulmar("--help").stdout
    assert "-diff OLD NEW" in fulmar("distcp", "--help").stdout
