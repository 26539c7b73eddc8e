"""The Kafka deployment on real servers: its speed, its recovery and its memory."""
