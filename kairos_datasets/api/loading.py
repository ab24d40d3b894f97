"""The steps of ``load_dataset`` that join a corpus, its videos and `datasets`."""

import warnings
from dataclasses import dataclass
from numbers import Integral

import datasets

from kairos_datasets.api.corpus import Corpus
from kairos_datasets.corpus.views.view import View
from kairos_datasets.errors import InvalidInput
from kairos_datasets.hf.loading import CacheOptions, load_indexed, load_stream
from kairos_datasets.hf.media_columns import MediaColumns
from kairos_datasets.hf.splits import EVERYTHING, split_names
from kairos_datasets.media.rows.references import RowMedia


@dataclass
class Loading:
    """What one call of ``load_dataset`` asks of each of its splits."""

    corpus: Corpus
    view: View
    media: RowMedia | None
    skips_missing: bool
    seed: int | None
    cache: CacheOptions

    def __post_init__(self) -> None:
        if self.skips_missing and self.media is None:
            raise InvalidInput("on_missing= applies to pictures and sound; add frames=, fps= or sound=.")
        if self.seed is None:
            return
        # False would otherwise shuffle, with the seed 0.
        if isinstance(self.seed, bool) or not isinstance(self.seed, Integral) or self.seed < 0:
            raise InvalidInput(f"shuffle= takes a seed from 0 up, as in shuffle=0, not {self.seed!r}.")
        self.seed = int(self.seed)

    def stream(self, split: object) -> datasets.IterableDataset | datasets.IterableDatasetDict:
        selection = self.corpus._selection
        return load_stream(selection, self.view, _split_text(split), seed=self.seed, media=self._media_columns())

    def indexed(self, split: object) -> datasets.Dataset | datasets.DatasetDict:
        split = _split_text(split)
        media_columns = self._media_columns()
        if media_columns is None:
            loaded = load_indexed(self.corpus._selection, self.view, split, self.cache)
        else:
            loaded = self._indexed_with_media(split, media_columns)
        return loaded if self.seed is None else loaded.shuffle(seed=self.seed)

    def _media_columns(self) -> MediaColumns | None:
        if self.media is None:
            return None
        return MediaColumns(self.media, self.corpus._resolver, self.corpus._selection, self.skips_missing)

    def _indexed_with_media(
        self, split: str | None, media_columns: MediaColumns
    ) -> datasets.Dataset | datasets.DatasetDict:
        corpus = self.corpus
        if self.skips_missing:
            corpus = self._without_missing(corpus.select(split=split_names(split)), media_columns)
        view = media_columns.media.with_span_columns(self.view)
        loaded = load_indexed(corpus._selection, view, split, self.cache)
        columns = self.view.schema.names
        if split is not None:
            return media_columns.added_to_dataset(loaded, columns)
        return datasets.DatasetDict({name: media_columns.added_to_dataset(loaded[name], columns) for name in loaded})

    def _without_missing(self, corpus: Corpus, media_columns: MediaColumns) -> Corpus:
        """A dataset's length must be settled before any row is read, so its videos are fetched now."""
        media = media_columns.media
        with_rows = [each[self.view.weights(each) > 0] for each in corpus._selection.shard_slices()]
        needed = corpus.select(video_ids=[video_id for each in with_rows for video_id in each.video_ids])
        coverage = needed.fetch(audio=media.has_sound) if media.fetch else needed.status()
        media_columns.skip(sorted(coverage.videos.keys() - coverage.usable))
        skipped = media_columns.skipped
        if skipped:
            warnings.warn(
                f"Left out {len(skipped):,} of {len(coverage.videos):,} videos, with {skipped.total():,} rows, as "
                "unavailable. `kairos status` gives the reasons.",
                stacklevel=5,
            )
        return corpus.select(video_ids=[video_id for video_id in corpus.video_ids if video_id not in skipped])


def _split_text(split: object) -> str | None:
    if split is None:
        return None
    text = str(split).lower()
    return EVERYTHING if text == "all" else text
