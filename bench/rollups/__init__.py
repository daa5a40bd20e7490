"""Benchmarks of materialized views, over the table of events."""
