"""Made-up networks, and the ways to run them."""

from dataclasses import replace

import numpy as np

from detectors.anomaly import Anomaly, last_revisions
from detectors.sensors.clustering import Method
from detectors.sensors.messages import Summary
from detectors.sensors.node import Gateway
from oddlane.sensors.demo import START, healthy_readings
from streams.sensors.replay import replay

DAY = 86400


class Scene:
    """Healthy readings, with columns that a test may change in place."""

    def __init__(self, nodes=12, days=8, seed=0):
        self.readings = healthy_readings(nodes, days, seed)
        self.node, self.day = self.readings.node + 1, (self.readings.time - START) / DAY
        self.temperature, self.humidity = self.readings.values.T
        self.channels = ["temperature", "humidity"]

    def at(self, *nodes, since=0, until=np.inf):
        return np.isin(self.node, nodes) & (self.day >= since) & (self.day < until)

    def with_values(self, values):
        self.readings = replace(self.readings, values=values)
        self.channels = [*self.channels, *"abcdefghijklmn"][: values.shape[1]]
        return self

    def published(self, window=DAY, **method):
        return list(replay(self.readings, Gateway("lab", self.channels, window), Method(**method)))

    def anomalies(self, *levels, window=DAY, **method):
        found = last_revisions(each for each in self.published(window, **method) if isinstance(each, Anomaly))
        return [anomaly for anomaly in found if not levels or anomaly.level in levels]

    def faults(self, **options):
        """(node, kind, channel, first day, day after the last) of each node or group anomaly."""
        return sorted(
            (int(a.node), a.kind, a.channel, (a.start - START) / DAY, (a.end - START) / DAY)
            for a in self.anomalies("node", "group", **options)
        )

    def summaries(self):
        gateway = Gateway("lab", self.channels, DAY)
        sent = gateway.add(self.readings) + gateway.close(np.inf)
        return sorted((each for each in sent if isinstance(each, Summary)), key=lambda each: each.end)

    def rows(self):
        return zip(self.readings.time.astype(int), self.node, *self.readings.values.T, strict=True)

    def csv(self):
        lines = [["time", "node", *self.channels], *self.rows()]
        return "".join(",".join(map(str, line)) + "\n" for line in lines)


def troubled(nodes=8, days=6):
    """One anomaly of each level."""
    scene = Scene(nodes, days)
    scene.temperature[scene.at(2, since=2, until=4)] += 8
    scene.humidity[scene.at(3, 4, since=4)] = 5
    scene.temperature[scene.at(5) & (scene.day == 2.5)] = 200
    scene.temperature[scene.at(6, since=3, until=5)] = np.nan
    return scene
