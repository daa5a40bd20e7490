"""Benchmarks of the copy engine. docs/benchmarks.md gives their method."""
