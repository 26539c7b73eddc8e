"""Tracks into Kafka, by way of a spool on disk."""
