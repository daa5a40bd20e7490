"""What each store's driver gives to tests, and the simplest of them: a local disk."""

import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol


class Store(Protocol):
    def fresh_url(self) -> str:
        """A folder that doesn't exist yet."""

    def environment(self, address: str | None = None) -> dict[str, str]:
        """What the binary needs to reach the store: directly, or through a proxy at `address`."""

    def write_tree(self, url: str, files: Mapping[str, bytes]) -> None: ...

    def read_tree(self, url: str) -> dict[str, bytes]:
        """All files under `url`, temporary ones too, read without Fulmar."""


class Disk:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._numbers = itertools.count()

    def fresh_url(self) -> str:
        return str(self._folder / f"tree-{next(self._numbers)}")

    def environment(self, address: str | None = None) -> dict[str, str]:
        return {}

    def write_tree(self, url: str, files: Mapping[str, bytes]) -> None:
        for name, content in files.items():
            path = Path(url, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)

    def read_tree(self, url: str) -> dict[str, bytes]:
        return {str(path.relative_to(url)): path.read_bytes() for path in Path(url).rglob("*") if path.is_file()}
