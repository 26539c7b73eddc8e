"""What the commands of the Kafka deployment share, and how `ingest` joins its parts."""
