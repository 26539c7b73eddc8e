"""A running node: takes readings as they come, and closes its windows on time."""

import asyncio
import queue
import threading
import time
from collections.abc import AsyncGenerator, Coroutine
from contextlib import aclosing, suppress
from typing import Any

import numpy as np
from prometheus_client import Counter

from detectors.sensors.node import Gateway, Readings
from streams.monitoring import log, until_one_ends
from streams.sensors.lines import Parser, Reading, read_lines
from streams.sensors.mqtt import Mqtt
from streams.sensors.outbox import MOST_WAITING, POLL_SECONDS, Outbox
from tracking.errors import InputError

CLOCK_SKEW = 300
"""Seconds by which a reading or summary may be ahead of the clock."""
FAREWELL_SECONDS = 10
MOST_FALSE_STARTS = 10
"""So many bad lines before any good one are not damage, but another format."""

READINGS = Counter("oddlane_sensor_readings", "Readings, used or left out for a reason", ["outcome"])

Batch = list[Reading | InputError]
Source = AsyncGenerator[Batch, None]


async def from_file(descriptor: int, parser: Parser) -> Source:
    """Like `from_mqtt`, it yields an empty batch now and then while nothing comes."""
    pieces: queue.Queue[list[bytes] | Exception | None] = queue.Queue(8)

    def read() -> None:
        try:
            # Not `sys.stdin`, whose lock would hold up the exit while this thread waits for input.
            with open(descriptor, "rb", closefd=False) as file:
                for lines in read_lines(file):
                    pieces.put(lines)
            pieces.put(None)
        except Exception as error:
            pieces.put(error)

    threading.Thread(target=read, daemon=True).start()
    has_read = False
    errors: list[InputError] = []
    while True:
        await asyncio.sleep(POLL_SECONDS if pieces.empty() else 0)
        if (lines := [] if pieces.empty() else pieces.get()) is None:
            break
        if isinstance(lines, Exception):
            raise InputError(f"cannot read the input: {lines}")
        batch = [_parse(parser, line) for line in parser.rows(lines)]
        has_read |= not all(isinstance(item, InputError) for item in batch)
        errors = [] if has_read else [*errors, *(item for item in batch if isinstance(item, InputError))]
        if len(errors) >= MOST_FALSE_STARTS:
            break
        yield batch
    if errors:
        raise errors[0]


async def from_mqtt(mqtt: Mqtt, parser: Parser) -> Source:
    with mqtt.connected():
        while True:
            messages = mqtt.take()
            for message in messages:
                mqtt.acknowledge(message)
            yield [_parse(parser, bytes(message.payload), message.topic) for message in messages]
            await asyncio.sleep(POLL_SECONDS)


def _parse(parser: Parser, line: bytes, sender: str | None = None) -> Reading | InputError:
    try:
        reading = parser.parse(line, sender)
    except InputError as error:
        return error
    if reading[1] > time.time() + CLOCK_SKEW:
        return InputError(
            f"node {reading[0][:64]!r} is ahead of this machine's clock; times without a zone are UTC"
        )
    return reading


async def run_node(source: Source, gateway: Gateway, outbox: Outbox, send: Coroutine[Any, Any, None]) -> None:
    """Until the source ends and all is sent, or until cancelled. Unfinished windows are sent too."""
    sending = asyncio.create_task(send)
    try:
        await until_one_ends(_feed(source, gateway, outbox), asyncio.shield(sending))
    finally:
        outbox.add(gateway.close(np.inf))
        with suppress(TimeoutError):
            await asyncio.wait_for(until_one_ends(outbox.down_to(0), sending), FAREWELL_SECONDS)
        if outbox.waiting:
            raise InputError(
                f"stopped with {len(outbox.waiting):,} messages that the broker has not confirmed"
            )
    if not gateway.used:
        raise InputError(f"the input ended with {gateway.account()}")


async def _feed(source: Source, gateway: Gateway, outbox: Outbox) -> None:
    newest, newest_at, ticked_at = gateway.newest, time.monotonic(), time.monotonic()
    busy: set[str] = set()
    async with aclosing(source):
        async for batch in source:
            if batch:
                busy |= _take(batch, gateway, outbox)
            if gateway.newest > newest:
                newest, newest_at = gateway.newest, time.monotonic()
            # A node's next reading closes its window. For quiet nodes, the readings' clock runs on.
            if time.monotonic() - ticked_at >= 1:
                ticked_at = time.monotonic()
                outbox.add(gateway.close(newest + ticked_at - newest_at, spare=busy))
                busy = set()
            await outbox.down_to(MOST_WAITING)
    outbox.add(gateway.close(np.inf))
    await outbox.down_to(0)


def _take(batch: Batch, gateway: Gateway, outbox: Outbox) -> set[str]:
    """Node by node, so that one whose name is refused costs the others nothing. Returns the nodes' names."""
    by_node: dict[str, list[list[float]]] = {}
    errors = []
    for item in batch:
        if isinstance(item, InputError):
            errors.append(item)
        else:
            by_node.setdefault(item[0], []).append([item[1], *item[2]])
    used, skipped = gateway.used, gateway.skipped.copy()
    for name, rows in by_node.items():
        table = np.array(rows)
        try:
            outbox.add(
                gateway.add(Readings([name], np.zeros(len(rows), np.int64), table[:, 0], table[:, 1:]))
            )
        except InputError as error:
            errors += [error] * len(rows)
    gateway.skipped["refused"] += len(errors)
    READINGS.labels("used").inc(gateway.used - used)
    for reason, count in (gateway.skipped - skipped).items():
        READINGS.labels(reason).inc(count)
        # At the first, and then whenever the count doubles.
        if gateway.skipped[reason].bit_length() > skipped[reason].bit_length():
            why = f"{reason}: {errors[0]}" if reason == "refused" else reason
            log.warning("%d readings left out so far as %s", gateway.skipped[reason], why)
    return set(by_node)
