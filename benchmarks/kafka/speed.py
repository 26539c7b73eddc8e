"""A worker's CPU time against a bare Faust agent's, and its delay at 100 live junctions. About 4 minutes."""

import json
import signal
import threading
import time

import click
import confluent_kafka
import msgspec
import numpy as np

from benchmarks.kafka.common import check_hour, cpu_seconds, deployed, megabytes, producer, rules, servers
from detectors.traffic.junction import Junction
from streams.messages import encode_tracks
from streams.rules_store import RulesStore
from streams.topics import Topic
from tests.servers import wait_for

BATCH_SECONDS = 0.5


def cameras(count, seconds):
    """Each camera's batches, from its own stretch of the hour."""
    starts = np.linspace(60, 3500 - seconds, count).round()
    spans = np.arange(0, seconds, BATCH_SECONDS)
    return {
        f"camera {number}": [
            check_hour().between(start + span, start + span + BATCH_SECONDS) for span in spans
        ]
        for number, start in enumerate(starts)
    }


def interleaved(batches):
    return [
        (name, encode_tracks(batch, name, sequence=sequence))
        for sequence, moment in enumerate(zip(*batches.values(), strict=True))
        for name, batch in zip(batches, moment, strict=True)
    ]


def backlog_cpu(kafka, deployment, command, records, count_done):
    """CPU seconds for the last nine tenths of the records. The first tenth is to warm up."""
    sender, topic, done = producer(kafka), Topic.TRACKS.on(deployment.settings.kafka), 0
    for part in (records[: len(records) // 10], records[len(records) // 10 :]):
        before, done = cpu_seconds(command), done + len(part)
        command.send_signal(signal.SIGSTOP)
        for key, value in part:
            sender.produce(topic, value, key)
        sender.flush()
        command.send_signal(signal.SIGCONT)
        while count_done() < done:
            time.sleep(0.5)
    return cpu_seconds(command) - before


def bare_agent(kafka, redis):
    hour, rows = check_hour(), 100_000
    fields = zip(hour.time[:rows].tolist(), hour.track.tolist(), hour.xy[:rows].tolist(), strict=False)
    records = [
        (f"camera {row % 100}", msgspec.json.encode({"time": t, "id": track, "x": x, "y": y, "class": "car"}))
        for row, (t, track, (x, y)) in enumerate(fields)
    ]
    with deployed(kafka, redis) as deployment:
        agent = deployment.start("worker", module="benchmarks.kafka.bare_agent")
        seconds = backlog_cpu(
            kafka, deployment, agent, records, lambda: deployment.count(Topic.ATOMIC_EVENTS)
        )
    return 0.9 * rows / seconds


def start_worker(deployment, names):
    for name in names:
        RulesStore(deployment.settings).publish(name, rules())
    worker = deployment.start("worker")
    worker.wait_for_log("working on partitions")
    return worker


def worker_on_backlog(kafka, redis):
    batches = cameras(100, 100)
    records = interleaved(batches)
    with deployed(kafka, redis) as deployment:
        worker = start_worker(deployment, batches)
        seconds = backlog_cpu(
            kafka, deployment, worker, records, lambda: worker.metric("oddlane_records_total")
        )
    return sum(len(batch) for own in batches.values() for batch in own[len(own) // 10 :]) / seconds


def causes(batches):
    """For each revision of an anomaly, the place in `interleaved` of the batch that gives it."""
    places = {}
    for column, (name, own) in enumerate(batches.items()):
        junction = Junction(name, rules())
        for row, batch in enumerate(own):
            for anomaly in junction.process(batch).anomalies:
                places[anomaly.id, anomaly.revision] = row * len(batches) + column
    return places


def worker_live(kafka, redis, junctions, seconds):
    """Observations per CPU-second, delays in seconds, and megabytes. The first 5 s are to warm up."""
    batches = cameras(junctions, seconds)
    records, places, warm = interleaved(batches), causes(batches), round(5 / BATCH_SECONDS)
    with deployed(kafka, redis) as deployment:
        worker, names = start_worker(deployment, batches), deployment.settings.kafka
        options = {
            "bootstrap.servers": kafka.address,
            "group.id": names.prefix,
            "auto.offset.reset": "earliest",
        }
        consumer, arrivals = confluent_kafka.Consumer(options), {}
        consumer.subscribe([Topic.ANOMALIES.on(names)])

        def listen():
            while len(arrivals) < len(places):
                if message := consumer.poll(1):
                    anomaly = json.loads(message.value())
                    arrivals.setdefault((anomaly["id"], anomaly["revision"]), time.monotonic())
            consumer.close()

        threading.Thread(target=listen, daemon=True).start()
        sender, sent, start, memory = producer(kafka, **{"linger.ms": 0}), [], time.monotonic(), 0
        for place, (key, value) in enumerate(records):
            time.sleep(max(0, start + place * BATCH_SECONDS / junctions - time.monotonic()))
            if place == warm * junctions:
                before = cpu_seconds(worker)
            if place % junctions == 0:
                memory = max(memory, megabytes(worker))
                sender.poll(0)
            sent.append(time.monotonic())
            sender.produce(Topic.TRACKS.on(names), value, key)
        sender.flush()
        wait_for(
            lambda: worker.metric("oddlane_records_total") == len(records) and len(arrivals) == len(places)
        )
        used = cpu_seconds(worker) - before
    delays = [arrivals[key] - sent[place] for key, place in places.items() if place >= warm * junctions]
    return sum(len(batch) for own in batches.values() for batch in own[warm:]) / used, delays, memory


@click.command(help=__doc__)
@click.option("--junctions", default=100, show_default=True)
@click.option("--seconds", default=150, show_default=True, help="Length of the live run.")
def main(junctions, seconds):
    each = len(check_hour()) / (check_hour().end - check_hour().start)
    with servers() as (kafka, redis):
        bare, backlog = bare_agent(kafka, redis), worker_on_backlog(kafka, redis)
        live, delays, memory = worker_live(kafka, redis, junctions, seconds)
    print("| | Observations per CPU-second | Times the bare agent | Junctions a core |\n|---|---|---|---|")
    rows = {
        "Bare Faust agent": bare,
        "Worker, on a backlog": backlog,
        f"Worker, {junctions} live junctions": live,
    }
    for name, rate in rows.items():
        print(f"| {name} | {rate:,.0f} | {rate / bare:.1f} | {rate / each:.0f} |")
    median, p99, worst = np.percentile(delays, [50, 99, 100]) * 1000
    print(f"\n{len(delays)} anomaly messages: median {median:.0f} ms, p99 {p99:.0f} ms, worst {worst:.0f} ms")
    print(f"Worker's memory: at most {memory:.0f} MB")


if __name__ == "__main__":
    main()
