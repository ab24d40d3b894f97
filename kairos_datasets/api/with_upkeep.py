"""The methods of ``Corpus`` that measure, change and publish it."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kairos_datasets.api.copying import copy_corpora
from kairos_datasets.api.with_questions import WithQuestions
from kairos_datasets.corpus.manifest import Takedown
from kairos_datasets.corpus.naming import DEFAULT_NAME, CorpusName
from kairos_datasets.defaults import DEFAULT_SEED
from kairos_datasets.errors import InvalidInput
from kairos_datasets.stats.compute import compute_stats

if TYPE_CHECKING:
    from kairos_datasets.corpus.validate import Validation
    from kairos_datasets.corpus.write.writer import WriteSummary
    from kairos_datasets.publishing.publish import Publication


class WithUpkeep(WithQuestions):
    def stats(self) -> dict[str, Any]:
        """The figures that ``kairos stats --json`` prints. What is unknown is None."""
        return compute_stats(self._selection)

    def report(
        self, page: CorpusName | None, *, charts: CorpusName | None = None, leakage: Mapping[str, Any] | None = None
    ) -> dict[str, Any]:
        """Write the statistics as a web page, and their ``charts`` to a folder. Returns the statistics.

        Without a ``leakage`` result, the solvers that need no model are run.
        """
        from kairos_datasets.report.page import write_report

        stats = self.stats()
        if leakage is None and stats["questions"]["chance"]:
            # There may be options, but no answers.
            with contextlib.suppress(InvalidInput):
                leakage = self.leakage()
        write_report(self.name, stats, leakage, Path(page) if page else None, Path(charts) if charts else None)
        return stats

    def validate(self) -> Validation:
        """Check checksums and rules. The result lists all ``faults``, and is ``ok`` if there are none."""
        from kairos_datasets.corpus.validate import validate

        return validate(self._selection)

    def split(
        self, shares: Mapping[str, float], *, seed: int = DEFAULT_SEED, stratify: str = "domain"
    ) -> dict[str, int]:
        """Deal the selected sources into splits, as in ``{"train": 0.9, "test": 0.1}``. Returns videos by split."""
        from kairos_datasets.corpus.write.splitting import assign_splits

        return assign_splits(self._selection, self._name_to_write, shares, seed=seed, stratify=stratify)

    def subset(self, destination: CorpusName) -> WriteSummary:
        """Write the selected videos as a corpus of their own."""
        return copy_corpora([self], destination, into_existing=False)

    def publish(self, destination: CorpusName, **options: Any) -> Publication:
        """Make ``ORG/NAME`` on the Hub, an fsspec URL or a folder hold this corpus.

        The options are ``license``, ``public``, ``squash_history``, ``keep_history``, ``replace``, ``token`` and
        ``storage_options``.
        """
        from kairos_datasets.publishing.publish import publish

        reader = self._selection.reader
        if reader.is_remote or len(self.video_ids) != len(reader.manifest().positions):
            raise InvalidInput("Only a whole, local corpus can be published. Make one with `kairos subset DEST`.")
        return publish(reader, destination, **options)

    def link(self, path: CorpusName = DEFAULT_NAME) -> None:
        """Make ``./kairos``, or another path, stand for this whole corpus."""
        from kairos_datasets.publishing.link import link

        link(self._selection.reader, Path(path).absolute())

    def takedown(self, *names: str, reason: str | None = None) -> list[Takedown]:
        """Remove the sources that these ids or URLs name from the whole corpus, for good. Returns the new entries."""
        from kairos_datasets.api.takedown import take_down_and_purge

        return take_down_and_purge(self._name_to_write, names, reason)
