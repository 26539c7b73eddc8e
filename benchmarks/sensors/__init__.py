"""Benchmarks of the sensor method."""
