"""What every part of a ``Corpus`` stands on: its selection, and the library that serves its videos."""

from pathlib import Path
from typing import Self, Unpack

from kairos_datasets.corpus.naming import SAMPLE_NAME, CorpusName
from kairos_datasets.corpus.selection import Filters, Selection
from kairos_datasets.media.library import Library
from kairos_datasets.sample.builtin import sample_corpus


class Base:
    def __init__(self, selection: Selection, library: Library) -> None:
        self._selection, self._library = selection, library

    @property
    def path(self) -> Path | str:
        """The folder, or the address of a published corpus."""
        folder = self._selection.folder
        return folder.name if folder.is_remote else folder.path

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
        return type(self)(self._selection.narrow(**filters), self._library)

    @property
    def _name_to_write(self) -> CorpusName:
        return SAMPLE_NAME if Path(self.path).name == SAMPLE_NAME and self.path == sample_corpus() else self.path
