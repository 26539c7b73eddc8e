"""The Kafka topics. Every message is JSON, keyed by its camera or sensor network."""

from enum import StrEnum

from streams.settings import KafkaSettings

MAXIMUM_INPUT_BYTES = 1_000_000
MAXIMUM_OUTPUT_BYTES = 8_000_000


class Topic(StrEnum):
    TRACKS = "tracks"
    ATOMIC_EVENTS = "atomic-events"
    SEQUENCE_WINDOWS = "sequence-windows"
    TRANSACTIONS = "transactions"
    SIGNAL_STATES = "signal-states"
    JOURNEYS = "journeys"
    ANOMALIES = "anomalies"
    ELLIPSOIDS = "ellipsoids"
    CLUSTERS = "clusters"
    DEAD_LETTERS = "dead-letters"

    def on(self, kafka: KafkaSettings) -> str:
        """Its full name in a deployment."""
        return f"{kafka.prefix}.{self}"

    def configuration(self, kafka: KafkaSettings) -> dict[str, str]:
        is_input = self in (Topic.TRACKS, Topic.ELLIPSOIDS)
        framing = 48_000
        return {
            "retention.ms": str(round(kafka.retention_days * 86_400_000)),
            "segment.ms": str(86_400_000),  # Kafka deletes whole segments only
            # One clock for retention and for changes of rules, however wrong a camera's is.
            "message.timestamp.type": "LogAppendTime",
            "max.message.bytes": str((MAXIMUM_INPUT_BYTES if is_input else MAXIMUM_OUTPUT_BYTES) + framing),
            # The broker unpacks input, so no worker meets a codec that it lacks or a batch that unpacks huge.
            "compression.type": "uncompressed" if is_input else "producer",
        }
