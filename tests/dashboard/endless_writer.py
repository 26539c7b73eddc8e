"""Writes to a history until it is killed, and prints how many records it has been promised are stored."""

import sys
from pathlib import Path

from detectors.anomaly import Anomaly
from detectors.traffic.events import Findings, Journey
from oddlane.dashboard.database import open_database
from oddlane.dashboard.history import Entry, bookmarks, record

SAME = {"version": 1, "revision": 0, "open": False, "source": "gate", "level": "point", "kind": "stopped"}

print(0, flush=True)
with open_database(Path(sys.argv[1])) as database:
    written = bookmarks(database, "gate").get("written", 0)
    while True:
        found = Findings()
        for n in range(written, written := written + 20):
            times = {"start": n, "end": n, "detected_at": n}
            found.anomalies.append(Anomaly(id=str(n), score=1, explanation="x" * 3000, **times, **SAME))
            found.journeys.append(Journey(str(n), n, n, "car", "a>b", None))
        record(database, [Entry("gate", found, bookmarks={"written": written})])
        print(written, flush=True)
