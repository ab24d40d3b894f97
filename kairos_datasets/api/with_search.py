"""The methods of ``Corpus`` that search."""

from typing import TYPE_CHECKING, Any

from kairos_datasets.api.base import Base
from kairos_datasets.checks import whole_number

if TYPE_CHECKING:
    pass


class WithSearch(Base):
    def search(self, text: str, k: int = 10) -> list[dict[str, Any]]:
        """The moments whose annotations best match a text: ``video_id``, ``time``, ``table``, ``text``, ``score``."""
        from kairos_datasets.search.moments import find_moments

        selection, k = self._selection, whole_number("k", k, 1_000_000)
        return selection.reader.consistently(lambda now: find_moments(selection.shard_slices(now), text, k))

    def search_questions(self, method: str | None = None, **options: Any) -> dict[str, Any]:
        """Find ``k`` frames for each question and score them. The options are those of ``kairos search``."""
        from kairos_datasets.search.benchmark import search_questions

        return search_questions(self._selection, self._resolver, method, **options)
