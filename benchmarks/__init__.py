"""Measurements, run as `python -m benchmarks.NAME`. They write to benchmarks/results.json."""
