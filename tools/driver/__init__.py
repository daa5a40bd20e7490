"""Drives the built binary as a user would. Shared by the end-to-end tests and the benchmarks."""
