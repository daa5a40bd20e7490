"""Power cuts, failed syncs and a full disk for a server, through the library in tests/faults."""

import contextlib
import shutil

from driver import binary

LIBRARY = binary.BINARY.parents[1] / "libfaulty_disk.so"
SECTOR_BYTES = 512


class FaultyDisk:
    def __init__(self, data):
        assert LIBRARY.exists(), f"{LIBRARY} has not been built"
        data.mkdir()
        self._data = data.resolve()
        self._control = self._data.with_name("disk")
        self._control.mkdir()
        self.environment = {
            "LD_PRELOAD": str(LIBRARY),
            "FAULTY_DISK": str(self._control),
            "FAULTY_DISK_DATA": str(self._data),
            "ASAN_OPTIONS": "verify_asan_link_order=0",
        }

    def full(self):
        return self._fault("full", "")

    def failing_syncs(self, part_of_path):
        return self._fault("failing-syncs", part_of_path)

    def kill_at(self, operations, part_of_path):
        """Kills the server in the middle of a write, or just before a sync."""
        return self._fault("kill", f"{operations} {part_of_path}")

    def cut_power(self, chance):
        """For a server that has ended: keeps all that was synced, and a random part of what was not."""
        share = chance.choice([0, 0, 0.5, 0.9])
        survivors = dict(self._survivors(self._data, lambda: chance.random() < share))
        survivors.pop(self._data / "catalog.db-shm", None)
        for folder in (self._data, self._control):
            shutil.rmtree(folder)
            folder.mkdir()
        for path, content in survivors.items():
            for copy in (path, self._beside("files", path)):
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(content)
        for folder in {self._data} | {path.parent for path in survivors}:
            self._beside("folders", folder).mkdir(parents=True, exist_ok=True)
            (self._beside("folders", folder) / ".list").write_text("\n".join(each.name for each in folder.iterdir()))

    def _survivors(self, folder, reached_disk):
        synced_names = set(_read(self._beside("folders", folder) / ".list").decode().split("\n")) - {""}
        names = {path.name for path in folder.iterdir()}
        for name in sorted(names | synced_names):
            if name not in (names if reached_disk() else synced_names):
                continue
            path = folder / name
            if path.is_dir():
                yield from self._survivors(path, reached_disk)
            else:
                synced = _read(self._beside("files", path))
                yield path, _mix(synced, path.read_bytes(), reached_disk) if path.exists() else synced

    def _beside(self, kind, path):
        return self._control / kind / path.relative_to(self._data)

    @contextlib.contextmanager
    def _fault(self, name, text):
        (self._control / "next").write_text(text)
        (self._control / "next").rename(self._control / name)
        try:
            yield
        finally:
            (self._control / name).unlink()


def _read(path):
    return path.read_bytes() if path.exists() else b""


def _mix(synced, written, reached_disk):
    """Sectors reach the disk in any order, and so does the size."""
    size = len(written if reached_disk() else synced)
    synced, written = (content[:size].ljust(size, b"\0") for content in (synced, written))
    sectors = (slice(start, start + SECTOR_BYTES) for start in range(0, size, SECTOR_BYTES))
    return b"".join((written if reached_disk() else synced)[sector] for sector in sectors)
