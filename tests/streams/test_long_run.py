"""A camera's state stays the same size, however long it runs. benchmarks/kafka/week.py runs a whole week."""

import asyncio
import gc
import sys
import time

from streams.messages import encode_tracks
from streams.rules_store import RulesStore
from streams.traffic import traffic_job
from streams.worker.job import Record
from tests.streams.long_run import later, with_clutter


def test_memory_and_checkpoint_stay_flat_over_hours_with_a_parked_car(deployment, traffic, rules):
    RulesStore(deployment.settings).publish("a", rules)
    batches = list(with_clutter(traffic).batches(5))

    async def sizes():
        camera = await traffic_job(deployment.settings).open("a", None)
        for lap in range(24):
            for number, batch in enumerate(batches):
                value = encode_tracks(later(batch, 300 * lap), "a", sender=f"lap {lap}", sequence=number)
                await camera.process(Record(value, 0, time.time()))
            gc.collect()
            yield sys.getallocatedblocks(), len(camera.save())

    async def run():
        return [size async for size in sizes()]

    found = asyncio.run(run())
    (early_blocks, early_bytes), (late_blocks, late_bytes) = found[11], found[-1]
    # The second hour has some 6,000 tracks and 7,200 ticks: one object kept for a tenth of them would show.
    assert late_blocks - early_blocks < 500
    assert late_bytes < early_bytes * 1.05
