"""Random tables, as statements that build the same rows in Fulmar and in plain DuckDB."""

from dataclasses import dataclass, field
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq

from driver.reference import literal
from support import ENCODINGS
from support.random_values import ValueType, random_type, random_values

# Blocks hold 2048 rows.
ROW_COUNTS = [0, 1, 7, 100, 1023, 2047, 2048, 2049, 4096, 4097, 5000, 6500, 9000, 9000, 14_000, 14_000, 25_000, 70_000]
SMALL_ROW_COUNTS = [1, 3, 20, 20, 60, 300]
MOST_TABLETS = 12


@dataclass(frozen=True)
class Column:
    name: str
    kind: ValueType
    values: list
    constants: list

    def cast(self, text):
        return f"{'NULL' if text is None else literal(text)}::{self.kind.sql}"


@dataclass
class Table:
    """Besides `columns`, it has a unique `id`."""

    name: str
    rows: int
    columns: list[Column]
    # Each is a statement, and the clauses that only Fulmar gets after it. An empty statement leaves all to them.
    statements: list[tuple[str, str]] = field(default_factory=list)


def random_table(random, name, folder):
    rows = random.choice(ROW_COUNTS)
    is_everyday = random.random() < 0.5
    kinds = [random_type(random, is_everyday) for _ in range(4 if rows > 30_000 else random.randint(4, 10))]
    columns = [Column(f"{name}{i}", kind, *random_values(random, kind, rows)) for i, kind in enumerate(kinds)]
    return _build(random, Table(name, rows, columns), folder)


def random_partner(random, name, table, folder):
    """A small table whose columns mostly hold values of the same column of `table`, so that joins find matches."""
    rows = random.choice(SMALL_ROW_COUNTS)
    columns = []
    for i, other in enumerate(table.columns):
        start = random.randint(0, table.rows)
        pool = random.choice([other.values[start : start + 200], other.values[:: table.rows // 50 + 1], []])
        pool = pool or [*other.constants, None]
        columns.append(Column(f"{name}{i}", other.kind, random.choices(pool, k=rows), other.constants))
    return _build(random, Table(name, rows, columns), folder)


def _build(random, table, folder):
    file = folder / f"{table.name}.parquet"
    texts = {column.name: pa.array(column.values, pa.string()) for column in table.columns}
    pq.write_table(pa.table({"id": pa.array(range(table.rows), pa.int32()), **texts}), file)

    added_later = random.choice([0, 0, 1, 2])
    present, absent = (
        table.columns[: len(table.columns) - added_later],
        table.columns[len(table.columns) - added_later :],
    )
    definitions = "".join(f", {column.name} {column.kind.sql}" for column in present)
    table.statements.append((f"CREATE TABLE {table.name} (id INTEGER{definitions})", _layout(random, table, present)))

    inserts = max(random.choice([1, 1, 2, 3]), added_later + 1)
    bounds = [0, *sorted(random.randint(0, table.rows) for _ in range(inserts - 1)), table.rows]
    storage = Random(f"{table.name} {bounds} {definitions}")
    for insert in range(inserts):
        if insert > 0 and absent:
            present.append(column := absent.pop(0))
            default = random.choice(["", f" DEFAULT {column.cast(random.choice(column.constants))}"])
            table.statements.append(
                (f"ALTER TABLE {table.name} ADD COLUMN {column.name} {column.kind.sql}{default}", "")
            )
        casts = "".join(f", {column.name}::{column.kind.sql}" for column in present)
        source = f"SELECT id{casts} FROM {literal(file)} WHERE id >= {bounds[insert]} AND id < {bounds[insert + 1]}"
        table.statements.append((f"INSERT INTO {table.name} {source}", ""))
        if storage.random() < 0.8:
            table.statements.append(("", f"CALL flush('{table.name}')"))
    if storage.random() < 0.5:
        _leave_dead_rows(storage, table)
    return table


def _leave_dead_rows(random, table):
    start = random.randint(0, table.rows)
    conditions = ["id % 7 = 3", "id % 1000 = 0", f"id BETWEEN {start} AND {start + table.rows // 3}"]
    deleted, rewritten = random.sample(conditions, 2)
    table.statements.append((f"DELETE FROM {table.name} WHERE {deleted}", ""))
    if random.random() < 0.5:
        table.statements.append((f"UPDATE {table.name} SET id = id WHERE {rewritten}", ""))


def _layout(random, table, columns):
    ordered = [column for column in columns if column.kind.family not in ("nested", "interval")]
    clauses = []
    if random.random() < 0.35:
        choices = ["id % 3", f"id // {table.rows // 3 + 1}", *(f"{column.name} IS NULL" for column in ordered[:1])]
        choices += [column.name for column in ordered if len(set(column.values)) <= 6] * 2
        clauses.append(f"PARTITIONED BY ({', '.join(random.sample(sorted(set(choices)), random.choice([1, 1, 2])))})")
    if ordered and random.random() < 0.6:
        keys = random.sample(ordered, min(len(ordered), random.randint(1, 3)))
        clauses.append(f"SORTED BY ({', '.join(column.name for column in keys)})")
    options = []
    if random.random() < 0.4:
        options.append(f"tablet_rows = {max(random.choice([1, 50, 2048, 3000, 4100]), table.rows // MOST_TABLETS)}")
    if random.random() < 0.4:
        options.append(f"encoding = '{random.choice(ENCODINGS)}'")
    if ordered and random.random() < 0.3:
        options.append(f"bloom = '{', '.join(column.name for column in ordered)}'")
    if options:
        clauses.append(f"WITH ({', '.join(options)})")
    return " ".join(clauses)
