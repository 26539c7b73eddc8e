"""The peer: a Faust agent that forwards each message's bytes, and does nothing else."""

import faust

from oddlane.settings import load_settings
from streams.topics import Topic

kafka = load_settings().kafka
app = faust.App(
    f"{kafka.prefix}.bare",
    broker=f"kafka://{kafka.addresses[0]}",
    key_serializer="raw",
    value_serializer="raw",
    topic_allow_declare=False,
    topic_disable_leader=True,
    table_standby_replicas=0,
    web_enabled=False,
)
output = app.topic(Topic.ATOMIC_EVENTS.on(kafka))


@app.agent(app.topic(Topic.TRACKS.on(kafka)))
async def forward(stream):
    async for key, value in stream.items():
        await output.send(key=key, value=value)


if __name__ == "__main__":
    app.main()
