"""Benchmarks of the copy engine. docs/copy-benchmarks.md gives their method."""
