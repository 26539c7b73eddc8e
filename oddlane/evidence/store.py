"""The folder of snapshots and clips. Cameras write to it, and the dashboard reads it."""

import hashlib
import os
import re
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from oddlane.evidence.cut import Evidence
from oddlane.evidence.pictures import Picture
from oddlane.settings import Settings

RESERVE_BYTES = 500 * 10**6
"""Evidence stops while the disk has less than this free, which leaves room for the history."""
# Nothing else in the folder is ever served or deleted.
OUR_FILE = re.compile(r"[0-9a-f]{16}\.(jpg|mp4)(\.part)?")


@dataclass(frozen=True)
class EvidenceStore:
    folder: Path
    keep_seconds: float
    most_bytes: float

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        storage = settings.storage
        folder = storage.evidence_folder or storage.folder / "evidence"
        folder.mkdir(parents=True, exist_ok=True)
        return cls(folder, storage.keep_days * 86400, storage.evidence_gigabytes * 10**9)

    def has_room(self) -> bool:
        try:
            return shutil.disk_usage(self.folder).free > RESERVE_BYTES
        except OSError:
            return False

    def find(self, name: str) -> Path | None:
        """The file called ID.jpg or ID.mp4, if it is there."""
        return self.folder / name if OUR_FILE.fullmatch(name) and (self.folder / name).exists() else None

    def save(self, anomaly_id: str, evidence: Evidence) -> None:
        if OUR_FILE.fullmatch(f"{anomaly_id}.jpg"):
            _write(self.folder / f"{anomaly_id}.jpg", evidence.snapshot)
            _write(self.folder / f"{anomaly_id}.mp4", evidence.clip)

    def prune(self) -> None:
        """Delete what is too old, and then the oldest until the rest fits."""
        files = []
        for entry in os.scandir(self.folder):
            if OUR_FILE.fullmatch(entry.name):
                with suppress(FileNotFoundError):  # another camera's process prunes too
                    files.append((entry.stat().st_mtime, entry.stat().st_size, entry.name))
        total, oldest = 0, time.time() - self.keep_seconds
        for written, size, name in sorted(files, reverse=True):
            total += size
            if total > self.most_bytes or written < oldest:
                (self.folder / name).unlink(missing_ok=True)

    def share_picture(self, camera: str, picture: Picture) -> None:
        """Leave a camera's newest picture for a dashboard in another process. Its time is the file's."""
        _write(self._picture_path(camera), picture.jpeg, picture.time)

    def shared_picture(self, camera: str) -> Picture | None:
        with suppress(OSError), self._picture_path(camera).open("rb") as file:
            return Picture(os.fstat(file.fileno()).st_mtime, file.read())
        return None

    def _picture_path(self, camera: str) -> Path:
        return self.folder / f"live-{hashlib.blake2b(camera.encode(), digest_size=8).hexdigest()}.jpg"


def _write(path: Path, content: bytes, moment: float | None = None) -> None:
    """Whole or not at all."""
    draft = path.with_name(f"{path.name}.part")
    try:
        draft.write_bytes(content)
        if moment is not None:
            os.utime(draft, (moment, moment))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
