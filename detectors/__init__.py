"""Tracks and readings to anomalies. Pure: no I/O and no clock."""
