"""TPC-H and TPC-DS: data from tpcgen-cli, and query texts from the DuckDB source that the build installs."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

import duckdb

from driver.cache import CACHE, generated


@dataclass(frozen=True)
class Suite:
    name: str
    query_count: int
    query_path: str

    @property
    def query_numbers(self) -> range:
        return range(1, self.query_count + 1)

    def query(self, number: int) -> str:
        extensions = CACHE / f"duckdb-{duckdb.__version__}/source/extension"
        return (extensions / self.query_path.format(number)).read_text().strip().removesuffix(";")

    def tables(self, scale: float) -> dict[str, Path]:
        """One Parquet file for each table, generated at the first call."""

        def generate(folder: Path) -> None:
            arguments = [self.name, "parquet", f"--scale-factor={scale:g}", f"--output-dir={folder}"]
            subprocess.run(["tpcgen-cli", *arguments], check=True)

        return {file.stem: file for file in sorted(generated(f"{self.name}-{scale:g}", generate).iterdir())}


TPCH = Suite("tpch", 22, "tpch/dbgen/queries/q{:02}.sql")
TPCDS = Suite("tpcds", 99, "tpcds/dsdgen/queries/{:02}.sql")
