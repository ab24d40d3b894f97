"""A maintainer's takedown: in the corpus, and then on this machine."""

from collections.abc import Sequence

from kairos_datasets.corpus.manifest import Takedown
from kairos_datasets.corpus.naming import CorpusName, corpus_path
from kairos_datasets.corpus.read.reader import CorpusReader
from kairos_datasets.corpus.write.takedown import take_down
from kairos_datasets.corpus.write.transaction import check_writable
from kairos_datasets.corpus.write.waiting import manifest_or_empty, waiting_corpora
from kairos_datasets.media.store.purging import purge_everywhere, purge_listed


def take_down_and_purge(corpus: CorpusName, names: Sequence[str], reason: str | None) -> list[Takedown]:
    """Returns the new entries. Naming an earlier one again deletes whatever is left of it."""
    check_writable(corpus)
    reader = CorpusReader(corpus_path(corpus))
    pending = [manifest_or_empty(waiting) for waiting in waiting_corpora(reader)]
    if not pending:
        # Unless its first videos are still being annotated, a missing corpus is a mistyped one.
        reader.manifest()
    entries, new = take_down(corpus, names, reason, pending)
    purge_everywhere(reader, entries)
    purge_listed(reader)
    return new
