"""Messages, topics and the runners that feed the detectors."""
