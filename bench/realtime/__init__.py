"""Benchmarks of small queries and small writes from many clients at once, beside PostgreSQL."""
