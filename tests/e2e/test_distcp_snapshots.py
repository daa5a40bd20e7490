"""-diff and -rdiff give the tree of the snapshot, as Hadoop's DistCp does.

For a longer run, name the seeds: `SEEDS=1000-1100 ./dev test tests/e2e/test_distcp_snapshots.py -k random`.
"""

from random import Random

import pytest

from support.distcp_twins import SEEDS

TREE = {"a/x": b"ax", "a/in/y": b"ay", "b/x": b"bx", "c/z": b"cz", "f": b"f", "g": b"g"}


def start(place, tree=TREE, folders=("s", "t")):
    for folder in folders:
        place.write({f"{folder}/{name}": content for name, content in tree.items()})
        place.snapshot(folder, "old")


def rotate(place, top):
    for old, new in [("a", "spare"), ("b", "a"), ("c", "b"), ("spare", "c"), ("f", "a/f"), ("g", "f")]:
        place.rename(f"{top}/{old}", f"{top}/{new}")
    place.append(f"{top}/c/x", b" and more")
    place.write({f"{top}/c/in/new": b"new"})


def nest(place, top):
    """Renames under a renamed folder, out of a deleted one, and into a new one."""
    place.rename(f"{top}/a", f"{top}/renamed")
    place.rename(f"{top}/renamed/in/y", f"{top}/renamed/y")
    place.remove(f"{top}/renamed/x")
    place.rename(f"{top}/b/x", f"{top}/saved")
    place.remove(f"{top}/b")
    place.write({f"{top}/new/deep/n": b"n"})
    place.rename(f"{top}/c", f"{top}/new/deep/c")
    place.remove(f"{top}/f")
    place.write({f"{top}/f/now-a-folder": b"f"})


@pytest.mark.parametrize("change", [rotate, nest])
def test_diff(twins, change):
    for place in twins.places:
        start(place)
        change(place, "s")
        place.snapshot("s", "new")
        place.write({"s/too-late": b"late"})
    twins.agree("-update -diff old new @/s @/t", under="t")
    assert twins.ours.files("t") == twins.ours.files("s/.snapshot/new")


@pytest.mark.parametrize("source", ["s", "t"])
def test_rdiff(twins, source):
    for place in twins.places:
        start(place, folders={source, "t"})
        rotate(place, "t")
        place.snapshot("t", "new")
    twins.agree(f"-update -rdiff new old @/{source} @/t", under="t")
    assert twins.ours.files("t") == TREE


def test_diff_to_the_live_tree_with_filters_and_append(twins, tmp_path):
    (tmp_path / "filters").write_text(".*/trash.*\n")
    for place in twins.places:
        start(place)
        place.write({"s/trash/made": b"m", "s/a/new": b"n"})
        place.rename("s/a", "s/trash/a")
        place.append("s/f", b" grown")
    twins.agree(f"-update -append -filters {tmp_path}/filters -diff old . @/s @/t", under="t")
    assert set(twins.ours.files("t")) == {"b/x", "c/z", "f", "g"}


def test_refusals(twins):
    for place in twins.places:
        start(place, {"f": b"f"})
        place.remove("s/f")
        place.snapshot("s", "new")
        place.snapshot("t", "new")
    twins.agree("-update -diff old absent @/s @/t", 255)
    twins.agree("-update -diff absent new @/s @/t", 25)
    twins.agree("-update -diff new old @/s @/t", 25)
    twins.agree("-update -diff old new @/s @/t/f @/t", 25)
    twins.write({"t/changed": b"c"})
    twins.agree("-update -diff old new @/s @/t", 25)
    assert "has changed since its snapshot old" in twins.messages
    twins.agree("-update -rdiff new old @/s @/t", 25)


def change_at_random(place, random):
    entries = {path: status["type"] == "FILE" for path, status in place.cluster.walk(f"{place.url}/s")}
    folder = random.choice(["", *(f"{path}/" for path, is_file in entries.items() if not is_file)])
    new, old = folder + random.choice("abcfgx"), random.choice([*entries] or [""])
    action = random.choice(["rename"] * 4 + ["file", "folder", "folder", "remove", "append"])
    if action in ("file", "folder") and new not in entries:
        place.write({f"s/{new}": random.randbytes(2) if action == "file" else None})
    elif action == "rename" and old and new not in entries and not new.startswith(f"{old}/"):
        place.rename(f"s/{old}", f"s/{new}")
    elif action == "remove" and old:
        place.remove(f"s/{old}")
    elif action == "append" and entries.get(old):
        place.append(f"s/{old}", random.randbytes(2))


@pytest.mark.parametrize("seed", SEEDS)
def test_random_histories(twins, seed):
    """The snapshots are the reference here, since DistCp gets some histories wrong."""
    place, random = twins.ours, Random(seed)
    start(place)
    for _ in range(25):
        change_at_random(place, random)
    place.snapshot("s", "new")

    def contents(folder):
        return {path: entry.get("bytes") for path, entry in place.describe(folder).items()}

    assert twins.run_ours("-update -diff old new @/s @/t").exit_code == 0, twins.messages
    assert contents("t") == contents("s/.snapshot/new")
    place.snapshot("t", "new")
    assert twins.run_ours("-update -rdiff new old @/s @/t").exit_code == 0, twins.messages
    assert contents("t") == contents("s/.snapshot/old")
    assert twins.run_ours("-update -rdiff . old @/s @/s").exit_code == 0, twins.messages
    assert contents("s") == contents("s/.snapshot/old")
