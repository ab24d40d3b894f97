"""Adding the columns of frames and sound to a dataset's rows."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import datasets
import numpy as np
import pyarrow as pa

from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.corpus.views.cache import note_pictures
from kairos_datasets.errors import NO_PICTURES, VideoTakenDown
from kairos_datasets.hashing import text_hash
from kairos_datasets.hf.features import media_features
from kairos_datasets.hf.internals import fingerprint_of
from kairos_datasets.hf.row_decoder import RowDecoder
from kairos_datasets.media.frames.of_videos import open_video
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.media.rows.references import LAST_INSTANT_S, RowMedia
from kairos_datasets.schema.records import VideoRecord

# Raise this whenever a file's pictures change, so that what `map` has cached is made again.
_PICTURES_VERSION = 2


@dataclass(eq=False)
class MediaColumns:
    """The frames and sound that one call of ``load_dataset`` asks for."""

    media: RowMedia
    resolver: VideoResolver
    selection: Selection
    skips_missing: bool
    skipped: Counter[str] = field(default_factory=Counter)
    """The rows that are left out, by video."""
    _readable: dict[str, VideoRecord] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.features = media_features(self.media)
        RowDecoder.shared().register(self.media, self.resolver)

    def added_to(self, rows: pa.Table, columns: Sequence[str]) -> pa.Table:
        """These columns of the rows, and their references."""
        references = self.media.references(rows)
        rows = rows.select(columns)
        for name in self.features:
            rows = rows.append_column(name, references)
        return rows

    def added_to_dataset(self, dataset: datasets.Dataset, columns: Sequence[str]) -> datasets.Dataset:
        """Like ``added_to``. The dataset's own columns stay where they are, in memory or on disk."""
        fingerprint = self._fingerprint(dataset, columns)
        references = self.media.references(dataset.with_format("arrow")[:])
        span_columns = [name for name in dataset.column_names if name not in columns]
        for name, feature in self.features.items():
            dataset = dataset.add_column(name, references, new_fingerprint=fingerprint, feature=feature)
        dataset = dataset.remove_columns(span_columns)
        dataset.skipped = self.skipped
        return dataset

    def admits(self, video_id: str) -> bool:
        """Whether a stream should give this video's next row."""
        if not self.skips_missing:
            return True
        if video_id in self.skipped:
            return False
        try:
            self._check_readable(video_id)
        except VideoTakenDown:
            return False
        except NO_PICTURES as error:
            self.skip([video_id])
            warnings.warn(f"Videos left out so far: {len(self.skipped):,}. The latest: {error}", stacklevel=1)
            return False
        return True

    def skip(self, video_ids: Sequence[str]) -> None:
        """Count these videos' rows as left out."""
        for rows in self.media.span_view.batches(self.selection.held().reader, video_ids):
            self.skipped.update(rows["video_id"].to_pylist())

    def _check_readable(self, video_id: str) -> None:
        media = self.media
        video = self._readable.get(video_id) or self.resolver.record(video_id)
        self.resolver.serve(video, fetch=media.fetch, audio=media.has_sound)
        if media.has_frames and video_id not in self._readable:
            # A file gives its last frame only if it is whole.
            with open_video(self.resolver, video, media.request, cache=False, fetch=False) as reader:
                reader.array(np.array([reader.duration - LAST_INSTANT_S]))
        self._readable[video_id] = video

    def _fingerprint(self, dataset: datasets.Dataset, columns: Sequence[str]) -> str:
        """`map` caches its results by this, and they depend on the pictures."""
        settings = _PICTURES_VERSION, fingerprint_of(dataset), self.media, columns
        if not dataset.cache_files:
            return text_hash(repr(settings), 32)
        videos = self.selection.narrow(video_ids=dataset.unique("video_id")).records()
        identities = [video.identity for video in videos]
        self.resolver.listing.add(identities)
        note_pictures(Path(dataset.cache_files[0]["filename"]), identities)
        signatures = [self.resolver.signature(video) for video in videos]
        return text_hash(repr((settings, signatures)), 32)
