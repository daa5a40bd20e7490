"""Benchmarks of Fulmar beside its peers. docs/benchmarks.md gives the method."""
