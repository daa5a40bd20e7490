"""How PostgreSQL is tuned for the benchmarks."""

import os

MEMORY_MB = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20

SETTINGS = {
    "fsync": "on",
    "synchronous_commit": "on",
    "shared_buffers": f"{MEMORY_MB // 3}MB",
    "effective_cache_size": f"{MEMORY_MB * 3 // 4}MB",
    "maintenance_work_mem": f"{MEMORY_MB // 12}MB",
    "work_mem": "64MB",
    "random_page_cost": "1.1",
    "jit": "off",
    # No replica is fed, so the log holds only what recovery needs, and no checkpoint falls inside a measurement.
    "wal_level": "minimal",
    "max_wal_senders": "0",
    "max_wal_size": "16GB",
    "checkpoint_timeout": "1h",
}
