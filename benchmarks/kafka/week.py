"""One worker's memory, CPU time and checkpoint over a simulated week of one junction. About 10 minutes."""

import time

import click
from redis import Redis

from benchmarks.kafka.common import check_hour, cpu_seconds, deployed, megabytes, producer, rules, servers
from streams.messages import encode_tracks
from streams.rules_store import RulesStore
from streams.topics import Topic
from tests.streams.long_run import later, with_clutter

HOUR = 3600


@click.command(help=__doc__)
@click.option("--days", default=7, show_default=True)
@click.option("--batch-seconds", default=5.0, show_default=True)
def main(days, batch_seconds):
    hour = check_hour().between(0, HOUR)
    batches = list(with_clutter(hour).batches(batch_seconds))
    ids = {name for batch in batches for name in batch.ids}
    print("| Day | Tracks so far | Memory, MB | Checkpoint, kB | CPU seconds |\n|---|---|---|---|---|")
    with servers() as (kafka, redis), deployed(kafka, redis, kafka__partitions=1) as deployment:
        RulesStore(deployment.settings).publish("a", rules())
        worker, sender, sent = deployment.start("worker"), producer(kafka), 0
        names, store = deployment.settings.kafka, Redis(port=redis.port)
        worker.wait_for_log("working on partitions")
        for day in range(days):
            before, memory, checkpoint = cpu_seconds(worker), 0, 0
            for number in range(24 * day, 24 * day + 24):
                for batch in batches:
                    value = encode_tracks(later(batch, number * HOUR), "a", sequence=sent)
                    sender.produce(Topic.TRACKS.on(names), value, b"a")
                    sent += 1
                sender.flush()
                while worker.metric("oddlane_records_total") < sent:
                    memory = max(memory, megabytes(worker))
                    time.sleep(0.3)
                checkpoint = max(
                    checkpoint, store.hstrlen(f"{names.prefix}:checkpoint:traffic:0", "checkpoint")
                )
            used = cpu_seconds(worker) - before
            tracks = (day + 1) * 24 * (len(ids) - 1) + 1
            print(
                f"| {day + 1} | {tracks:,} | {memory:.1f} | {checkpoint / 1000:.0f} | {used:.0f} |",
                flush=True,
            )
        assert deployment.count(Topic.DEAD_LETTERS) == 0


if __name__ == "__main__":
    main()
