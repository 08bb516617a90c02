"""Helpers that tests, the fault suite and the benchmarks share."""
