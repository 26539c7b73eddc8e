"""Simulated junctions with known violations: `python -m benchmarks.scenes FOLDER [NAME...]`."""
