"""What the tests of writing and loading share: a data folder that is loaded and queried through the binary."""

from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from driver import binary


class Folder:
    """A data folder, beside a folder of input files that commands run in."""

    def __init__(self, data: Path, files: Path) -> None:
        self.data = data
        self.files = files

    def write(self, name: str, content: str | bytes) -> str:
        path = self.files / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def load(self, *arguments: binary.Argument, status: int = 0, stdin: str = "") -> str:
        """Runs `fulmar load`, and returns its messages."""
        result = binary.run("load", "--data", self.data, *arguments, status=status, stdin=stdin, cwd=self.files)
        assert result.stdout == ""
        return result.stderr

    def sql(self, script: str, *arguments: binary.Argument, status: int = 0) -> str:
        """Runs a script, and returns its messages."""
        return binary.run("sql", "--data", self.data, *arguments, "-c", script, status=status, cwd=self.files).stderr

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        result = self.data.with_name("result.parquet")
        self.sql(f"COPY ({query}) TO '{result}'")
        return list(zip(*(column.to_pylist() for column in pq.read_table(result).columns), strict=True))

    def values(self, query: str) -> list[Any]:
        return [value for (value,) in self.rows(query)]

    def types(self, table: str) -> dict[str, str]:
        return dict(self.rows(f"SELECT column_name, column_type FROM (DESCRIBE {table})"))

    def tables(self) -> list[str]:
        return self.values("SELECT table_name FROM system.tables ORDER BY 1")

    def stored_files(self) -> list[str]:
        """The tablets and scratch files that are on disk. Call it before any command that would tidy them up."""
        return sorted(path.name for path in self.data.glob("*/**/*") if path.is_file())
