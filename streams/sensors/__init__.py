"""Sensor readings and ellipsoids on the move: files, streams, MQTT and Kafka."""
