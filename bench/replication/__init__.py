"""Benchmarks of replication. docs/benchmarks.md gives their method."""
