"""What every part of a ``Corpus`` stands on: its selection, and the library that serves its videos."""

from pathlib import Path
from typing import Self, Unpack

from kairos_datasets.corpus.naming import SAMPLE_NAME, CorpusName
from kairos_datasets.corpus.read.selection import Filters, Selection
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.sample.builtin import sample_corpus


class Base:
    def __init__(self, selection: Selection, resolver: VideoResolver) -> None:
        self._selection, self._resolver = selection, resolver

    @property
    def path(self) -> Path | str:
        """The folder, or the address of a published corpus."""
        reader = self._selection.reader
        return reader.name if reader.is_remote else reader.path

    @property
    def name(self) -> str:
        """What to call it in front of others: without the rest of a local path."""
        return self.path.name if isinstance(self.path, Path) else self.path.removeprefix("hf://datasets/")

    @property
    def video_ids(self) -> list[str]:
        return self._selection.video_ids()

    def select(self, **filters: Unpack[Filters]) -> Self:
        """Narrow by ``domain``, ``category``, ``scenario``, ``platform``, ``split`` or ``video_ids``, each one name or
        several, and by ``min_duration`` or ``max_duration`` in seconds."""
        return type(self)(self._selection.narrow(**filters), self._resolver)

    @property
    def _name_to_write(self) -> CorpusName:
        return SAMPLE_NAME if Path(self.path).name == SAMPLE_NAME and self.path == sample_corpus() else self.path
