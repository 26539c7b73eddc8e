"""Output that appears whole or not at all, and never silently replaces earlier results."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from detectors.anomaly import Anomaly, last_revisions
from tracking.errors import InputError


@contextmanager
def new_file(path: Path, force: bool, inputs: Iterable[Path | None]) -> Iterator[Path]:
    """Yield a draft to write, which becomes `path` if the block succeeds."""
    if any(given and given.resolve() == path.resolve() for given in inputs):
        raise InputError(f"--out would replace the input {path}")
    if path.is_dir():
        raise InputError(f"{path} is a folder; --out needs a file name")
    if path.exists() and path.stat().st_size and not force:
        raise InputError(f"{path} already exists; choose another --out, or add --force to replace it")
    with _drafts_near(path.parent) as drafts:
        yield drafts / path.name
        path.parent.mkdir(parents=True, exist_ok=True)
        (drafts / path.name).replace(path)


@contextmanager
def new_folder(path: Path, force: bool) -> Iterator[Path]:
    """Yield a draft folder, whose entries move into `path` if the block succeeds. Other files there stay."""
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file; --out needs a folder")
    if path.exists() and any(path.iterdir()) and not force:
        raise InputError(f"{path} is not empty; choose another --out, or add --force to replace its results")
    with _drafts_near(path) as drafts, _drafts_near(path) as replaced:
        yield drafts
        path.mkdir(parents=True, exist_ok=True)
        for draft in drafts.iterdir():
            if (path / draft.name).exists():
                (path / draft.name).rename(replaced / draft.name)
            draft.rename(path / draft.name)


@contextmanager
def _drafts_near(folder: Path) -> Iterator[Path]:
    # On the target's own file system, so that the final move is a rename.
    existing = next(parent for parent in (folder, *folder.absolute().parents) if parent.exists())
    try:
        drafts = tempfile.TemporaryDirectory(prefix=".oddlane-", dir=existing)
    except OSError as error:
        raise InputError(f"cannot write in {existing}: {error.strerror}") from error
    with drafts:
        yield Path(drafts.name)


def write_anomalies(folder: Path, anomalies: Iterable[Anomaly]) -> None:
    (folder / "anomalies.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(last_revisions(anomalies)))
