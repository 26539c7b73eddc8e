"""Snapshots and clips of anomalies, cut from a live camera or from a recording."""
