"""Waits for what another process does by itself."""

import time
from collections.abc import Callable

WAIT_SECONDS = 300


def eventually[T](read: Callable[[], T], holds: Callable[[T], object] = bool) -> T:
    """Polls `read` until its result `holds`, and returns that."""
    start = time.monotonic()
    while not holds(value := read()):
        if (waited := time.monotonic() - start) > WAIT_SECONDS:
            raise TimeoutError(f"still {value!r} after {WAIT_SECONDS} s")
        time.sleep(min(0.01 + waited / 20, 0.1))
    return value
