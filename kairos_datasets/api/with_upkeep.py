"""The methods of ``Corpus`` that measure, change and publish it."""

from collections.abc import Mapping
from pathlib import Path

from kairos_datasets.api.copying import copy_corpora
from kairos_datasets.api.reporting import report_on
from kairos_datasets.api.with_questions import WithQuestions
from kairos_datasets.bench.leakage.results import Leakage
from kairos_datasets.corpus.manifest import Takedown
from kairos_datasets.corpus.naming import DEFAULT_NAME, CorpusName
from kairos_datasets.corpus.options import DEFAULT_STRATIFY, Stratify
from kairos_datasets.corpus.results import Validation, WriteSummary
from kairos_datasets.defaults import DEFAULT_SEED
from kairos_datasets.publishing.results import Publication
from kairos_datasets.stats.compute import compute_stats
from kairos_datasets.stats.results import Stats


class WithUpkeep(WithQuestions):
    def stats(self) -> Stats:
        """Count the selection's videos, hours, shots, words, entities and questions.

        Returns:
            The figures that ``kairos stats --json`` prints. What is unknown or not annotated is None.
        """
        return compute_stats(self._selection)

    def report(
        self, page: CorpusName | None, *, charts: CorpusName | None = None, leakage: Leakage | None = None
    ) -> Stats:
        """Draw the statistics, as one web page that works offline, as picture files, or both.

        Args:
            page: The ``.html`` file to write, or None for no page.
            charts: A folder that gets each chart as SVG and PNG.
            leakage: A result of ``Corpus.leakage`` to show. Without one, the solvers that need no model are run.

        Returns:
            The statistics, as from ``stats``.
        """
        return report_on(self.name, self.stats(), page=page, charts=charts, leakage=leakage, probe=self.leakage)

    def validate(self) -> Validation:
        """Check the checksums of the selection's files, and the format's rules on their rows.

        Returns:
            Every fault that was found. Its ``ok`` is true if there is none.
        """
        from kairos_datasets.corpus.validate import validate

        return validate(self._selection)

    def split(
        self,
        shares: Mapping[str, float],
        *,
        seed: int = DEFAULT_SEED,
        stratify: Stratify = DEFAULT_STRATIFY,
    ) -> dict[str, int]:
        """Deal the selected videos' sources into splits, in place. Parts and clips of one source stay together.

        Args:
            shares: The fraction that each split gets, as in ``{"train": 0.9, "test": 0.1}``. They must add up to 1.
            seed: With the selected sources, it decides the result.
            stratify: Each group of this kind gets the shares, to within one source.

        Returns:
            How many videos each split got.
        """
        from kairos_datasets.corpus.write.splitting import assign_splits

        return assign_splits(self._selection, self._name_to_write, shares, seed=seed, stratify=stratify)

    def subset(self, destination: CorpusName) -> WriteSummary:
        """Write the selected videos as a corpus of their own.

        Args:
            destination: A new or empty folder.

        Returns:
            How many videos and rows were written.
        """
        return copy_corpora([self], destination, into_existing=False)

    def publish(
        self,
        destination: CorpusName,
        *,
        license: str | None = None,
        public: bool = False,
        squash_history: bool = False,
        keep_history: bool = False,
        replace: bool = False,
        token: str | None = None,
        storage_options: Mapping[str, object] | None = None,
    ) -> Publication:
        """Validate this whole corpus, and upload what the destination lacks. Readers never see a mix of versions.

        Args:
            destination: ``ORG/NAME`` on the Hugging Face Hub, an fsspec URL or a folder.
            license: An identifier such as ``"cc-by-4.0"``. The destination remembers it.
            public: Make a new Hub repository public, not private.
            squash_history: Erase the Hub's earlier commits, with the rows of videos that were taken down.
            keep_history: Leave such rows readable in the earlier commits. A takedown needs one of these two choices.
            replace: Overwrite the destination even if this corpus does not build on what it holds.
            token: For the Hub; by default that of ``hf auth login`` or ``$HF_TOKEN``.
            storage_options: For the file system of a URL, such as its credentials.

        Returns:
            What was uploaded and deleted, and what the destination lost.

        Raises:
            ContentConflict: The destination has changes that this copy lacks. Merge it in, and publish again.
            CorpusDamaged: The corpus is not valid.
            CorpusUnreachable: The destination does not answer. Publishing again resumes.
        """
        from kairos_datasets.publishing.publish import publish

        return publish(
            self._selection,
            destination,
            license=license,
            public=public,
            squash_history=squash_history,
            keep_history=keep_history,
            replace=replace,
            token=token,
            storage_options=storage_options,
        )

    def link(self, path: CorpusName = DEFAULT_NAME) -> None:
        """Make a local path stand for this whole corpus, for stock `datasets` too.

        Args:
            path: Where to make the link; by default ``./kairos``. Only an earlier link is replaced.
        """
        from kairos_datasets.publishing.link import link

        link(self._selection.reader, Path(path).absolute())

    def takedown(self, *names: str, reason: str | None = None) -> list[Takedown]:
        """Remove sources from the whole corpus for good, and delete what this machine holds of them.

        Args:
            *names: Video ids, source ids or URLs. Every part and clip of such a source goes.
            reason: A note to keep in the corpus's list of takedowns.

        Returns:
            The entries that are new in that list.
        """
        from kairos_datasets.api.takedown import take_down_and_purge

        return take_down_and_purge(self._name_to_write, names, reason)
