"""Runs the statements of each worked guide, and compares their output with what the guide shows."""

import re

import pytest

from driver.binary import ROOT

GUIDES = sorted((ROOT / "docs/guides").glob("*.md"))
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def trimmed(text):
    return "".join(f"{line.strip()}\n" for line in text.strip().splitlines())


@pytest.mark.parametrize("guide", GUIDES, ids=lambda path: path.stem)
def test_a_guide_shows_what_its_statements_give(guide, server, fulmar):
    output = None
    compared = 0
    for language, text in FENCED.findall(guide.read_text()):
        if language == "text":
            shown = trimmed(text)
            if shown.startswith("...\n"):
                assert shown.removeprefix("...\n") in output
            else:
                assert output == shown
            compared += 1
        output = trimmed(fulmar("sql", "--server", server.url, "-c", text).stdout) if language == "sql" else None
    assert compared > 0
