"""What all formats share: the export in progress, and a destination that appears whole or not at all."""

import contextlib
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from kairos_datasets.checks import skips_missing
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.corpus.views.view import View
from kairos_datasets.errors import InvalidInput
from kairos_datasets.export.options import ExportOptions
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.progress import track
from kairos_datasets.schema.records import VideoRecord

Row = dict[str, Any]
_RECIPES = Path(__file__).parent / "recipes"


@dataclass
class ExportRun:
    """One export in progress. A format writes to ``path`` and adds to the three counts."""

    selection: Selection
    resolver: VideoResolver
    options: ExportOptions
    path: Path
    """An empty folder, or the name of the one file to write."""
    final_path: Path
    """Where ``path`` will be once it is complete."""
    rows: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)
    left_out: Counter[str] = field(default_factory=Counter)

    def skip_or_raise(self, error: Exception, video_id: str, rows: int) -> None:
        """Deal with a video that gives no pictures, as ``on_missing`` says."""
        if not skips_missing(self.options.on_missing):
            raise error
        self.skipped[video_id] += rows

    def batches(self, view: View) -> Iterator[pa.Table]:
        for shard_slice in track(self.selection.shard_slices(), f"Exporting {view.name}"):
            yield from view.batches(self.selection.reader, shard_slice.video_ids)

    def each_video(self, tables: Sequence[str]) -> Iterator[tuple[VideoRecord, dict[str, list[Row]]]]:
        """Each video with its rows of these tables, less the two columns that only repeat it."""
        for shard_slice in track(self.selection.shard_slices(), "Exporting"):
            for video, by_name in shard_slice.by_video(tables):
                rows = {name: table.drop_columns(["video_id", "domain"]).to_pylist() for name, table in by_name.items()}
                yield video, rows

    def copy_recipes(self, *names: str) -> None:
        for name in names:
            shutil.copyfile(_RECIPES / name, self.path / name)


@contextlib.contextmanager
def staged(destination: Path) -> Iterator[Path]:
    """A path beside the destination, which takes its place if the block succeeds."""
    is_empty_folder = destination.is_dir() and not any(destination.iterdir())
    if destination.exists() and not is_empty_folder:
        raise InvalidInput(f"{destination} already exists. Choose a new name, or delete it first.")
    parent = destination.absolute().parent
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".kairos-export-", dir=parent, ignore_cleanup_errors=True) as work:
        path = Path(work, "out")
        yield path
        if destination.is_dir() and path.is_dir():
            # The empty folder may be a mount point or somebody's working directory, so it stays.
            for entry in path.iterdir():
                shutil.move(entry, destination)
        else:
            path.replace(destination)
