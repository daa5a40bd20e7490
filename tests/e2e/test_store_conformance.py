"""Runs tests/conformance, which checks the promises of src/store/file_system.h, on each store."""

import subprocess

import pytest

from driver import binary


@pytest.mark.parametrize("kind", ["disk", "gcs", "hdfs", "webhdfs", "minio"])
def test_store_keeps_the_contract(kind, request):
    store = request.getfixturevalue(kind.removeprefix("web"))
    url = store.fresh_url().replace("hdfs:", f"{kind}:")
    result = subprocess.run(
        [binary.BINARY.with_name("store_conformance"), "--gtest_brief=1", url],
        env=binary.environment(store.environment()),
        capture_output=True,
        text=True,
        errors="replace",
        timeout=900,
    )
    assert result.returncode == 0, result.stdout + result.stderr
