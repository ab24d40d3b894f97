"""Copying videos between corpora, with what this machine knows of them."""

from collections.abc import Sequence
from pathlib import Path

from kairos_datasets.api.base import Base
from kairos_datasets.corpus.naming import CorpusName
from kairos_datasets.corpus.read.reader import CorpusReader
from kairos_datasets.corpus.read.shard_slice import filed_under
from kairos_datasets.corpus.results import WriteSummary
from kairos_datasets.media.local.imported import remember_paths, remembered_paths


def copy_corpora(
    corpora: Sequence[Base],
    destination: CorpusName,
    *,
    into_existing: bool,
    replace: bool = False,
    keep: bool = False,
    discard_verdicts: bool = False,
) -> WriteSummary:
    """Take a subset or, with ``into_existing``, merge. ``merge_corpora`` describes the other options."""
    # Writing needs Polars, which a process that only reads should not have to load.
    from kairos_datasets.corpus.write.copying import copy_videos

    summary = copy_videos(
        [corpus._selection.held() for corpus in corpora],
        destination,
        into_existing=into_existing,
        replace=replace,
        keep=keep,
        discard_verdicts=discard_verdicts,
    )
    copy = CorpusReader(Path(summary.corpus))
    for corpus in corpora:
        # What is fetched through the copy stays subject to the original's takedowns.
        corpus._resolver.listing.add(filed_under(corpus._selection.shard_slices()))
        remember_paths(copy, remembered_paths(corpus._resolver.reader))
    return summary
