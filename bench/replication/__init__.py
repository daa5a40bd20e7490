"""Benchmarks of replication. docs/copy-benchmarks.md gives their method."""
