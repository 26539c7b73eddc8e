"""Prints each incident when it is found, and again whenever it changes.

pip install aiokafka
python consumer.py 127.0.0.1:9092 oddlane.anomalies
"""

import asyncio
import json
import sys
from contextlib import suppress

from aiokafka import AIOKafkaConsumer


async def main(brokers: str, topic: str) -> None:
    revisions: dict[str, int] = {}  # a real consumer keeps these in its database, and sets group_id
    async with AIOKafkaConsumer(topic, bootstrap_servers=brokers, auto_offset_reset="earliest") as consumer:
        async for record in consumer:
            anomaly = json.loads(record.value)
            if anomaly["version"] != 1:
                sys.exit(f"this consumer cannot read version {anomaly['version']}")
            if anomaly["revision"] > revisions.get(anomaly["id"], -1):
                revisions[anomaly["id"]] = anomaly["revision"]
                state = "open" if anomaly["open"] else "closed"
                print(anomaly["id"], state, anomaly["source"], anomaly["explanation"], flush=True)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        asyncio.run(main(*sys.argv[1:]))
