"""What every part of a ``Corpus`` stands on: its selection, and the resolver that serves its videos."""

from pathlib import Path
from typing import Self

from kairos_datasets.corpus.naming import SAMPLE_NAME, CorpusName
from kairos_datasets.corpus.read.selection import Labels, Names, Selection
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.sample.builtin import sample_corpus


class Base:
    def __init__(self, selection: Selection, resolver: VideoResolver) -> None:
        self._selection = selection
        self._resolver = resolver

    @property
    def path(self) -> Path | str:
        """The folder, or the address of a published corpus."""
        reader = self._selection.reader
        return reader.name if reader.is_remote else reader.path

    @property
    def name(self) -> str:
        """What to call it in front of others: without the rest of a local path."""
        if isinstance(self.path, Path):
            return self.path.name
        return self.path.removeprefix("hf://datasets/")

    @property
    def video_ids(self) -> list[str]:
        """The ids of the selected videos, in the order in which they are stored."""
        return self._selection.video_ids()

    def select(
        self,
        *,
        domain: Names = None,
        category: Names = None,
        scenario: Names = None,
        platform: Names = None,
        split: Names = None,
        video_ids: Names = None,
        benchmark: Names = None,
        labels: Labels = None,
        min_duration: float | None = None,
        max_duration: float | None = None,
    ) -> Self:
        """Narrow the corpus to the videos that meet every condition given.

        Where a condition takes several names, any one of them will do. Names match in any letter case, except ids.
        ``benchmark`` and ``labels`` also narrow the questions: the result has only the matching rows of ``qa``.

        Args:
            domain: A domain's letter, slug or name, or several.
            category: A category's code or name, or several.
            scenario: A scenario's name, or several.
            platform: ``"youtube"``, ``"bilibili"`` or ``"local"``, or several.
            split: A split's name, such as ``"test"``, or several.
            video_ids: A video's id, or several. A source's id or URL stands for all of its parts and clips.
            benchmark: A benchmark's name, or several. It selects their questions, and the videos that have any.
            labels: For each label's name, one value or several, as in ``{"duration": "long"}``. A label may be on a
                video or on a question. A question has its video's labels, unless it has one of the same name, and its
                ``capability``, ``tier`` and ``source_type`` count as labels too.
            min_duration: Leave out videos shorter than this many seconds, and those of unknown duration.
            max_duration: Leave out videos longer than this many seconds, and those of unknown duration.

        Returns:
            The selection, which works like a whole corpus and can be narrowed further.

        Raises:
            InvalidInput: A name or a label's value is unknown. The message lists the choices.
            VideoNotFound: The corpus has no video with one of the ids.
        """
        selection = self._selection.narrow(
            domain=domain,
            category=category,
            scenario=scenario,
            platform=platform,
            split=split,
            video_ids=video_ids,
            benchmark=benchmark,
            labels=labels,
            min_duration=min_duration,
            max_duration=max_duration,
        )
        return type(self)(selection, self._resolver)

    @property
    def _name_to_write(self) -> CorpusName:
        """The built-in sample goes by its name, under which writers refuse it."""
        # The name is compared first, as asking for the sample's path may write the sample.
        is_sample = Path(self.path).name == SAMPLE_NAME and self.path == sample_corpus()
        return SAMPLE_NAME if is_sample else self.path
