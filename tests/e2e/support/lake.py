"""Files as other systems write them, for external tables."""

import io
import re
import struct

import pyarrow
import pyarrow.parquet


def parquet(columns, **options):
    """The bytes of a file with these columns: lists or Arrow arrays, by name."""
    sink = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table(columns), sink, store_schema=False, **options)
    return sink.getvalue()


def with_footer_changed(file, old, new):
    (length,) = struct.unpack("<I", file[-8:-4])
    footer = file[-8 - length : -8]
    assert footer.count(old) == 1
    footer = footer.replace(old, new)
    return file[: -8 - length] + footer + struct.pack("<I", len(footer)) + b"PAR1"


def write(folder, tree):
    for name, content in tree.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def files_read_and_pruned(connection, query):
    plan = "\n".join(line for (line,) in connection.execute(f"EXPLAIN ANALYZE {query}"))
    return tuple(int(re.search(rf"Files {word}: (\d+)", plan)[1]) for word in ["Read", "Pruned"])
