"""What all exports share: a destination that appears whole or not at all."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.errors import InvalidInput
from kairos_datasets.progress import track
from kairos_datasets.schema.records import VideoRecord


@dataclass(frozen=True)
class Export:
    destination: str
    files: int
    bytes: int
    rows: dict[str, int]
    """By table or view."""
    skipped: dict[str, int]
    """The rows left out for lack of frames, by video."""
    left_out: dict[str, int]
    """What does not belong in this format, by reason."""


@contextlib.contextmanager
def staged(destination: Path) -> Iterator[Path]:
    """A path beside the destination, which takes its place if the block succeeds."""
    if destination.exists() and (not destination.is_dir() or any(destination.iterdir())):
        raise InvalidInput(f"{destination} already exists. Choose a new name, or delete it first.")
    destination.absolute().parent.mkdir(parents=True, exist_ok=True)
    work = Path(tempfile.mkdtemp(prefix=".kairos-export-", dir=destination.absolute().parent))
    try:
        yield work / "out"
        if destination.is_dir() and (work / "out").is_dir():
            for entry in (work / "out").iterdir():
                shutil.move(entry, destination)
        else:
            (work / "out").replace(destination)
    finally:
        shutil.rmtree(work, ignore_errors=True)


def each_video(
    selection: Selection, tables: Sequence[str]
) -> Iterator[tuple[VideoRecord, dict[str, list[dict[str, Any]]]]]:
    """Each video with its rows of these tables, less the two columns that only repeat it."""
    for shard_slice in track(selection.shard_slices(), "Exporting"):
        for video, rows in shard_slice.by_video(tables):
            yield video, {name: table.drop_columns(["video_id", "domain"]).to_pylist() for name, table in rows.items()}
