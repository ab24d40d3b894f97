"""Copying videos between corpora, with what this machine knows of them."""

from collections.abc import Sequence
from pathlib import Path

from kairos_datasets.corpus.naming import CorpusName
from kairos_datasets.corpus.read.reader import CorpusReader
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.corpus.read.shard_slice import filed_under
from kairos_datasets.corpus.results import WriteSummary
from kairos_datasets.media.local.imported import remember_paths, remembered_paths
from kairos_datasets.media.resolver import VideoResolver


def copy_corpora(
    sources: Sequence[tuple[Selection, VideoResolver]],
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
        [selection.held() for selection, _ in sources],
        destination,
        into_existing=into_existing,
        replace=replace,
        keep=keep,
        discard_verdicts=discard_verdicts,
    )
    copy = CorpusReader(Path(summary.corpus))
    for selection, resolver in sources:
        # What is fetched through the copy stays subject to the original's takedowns.
        resolver.listing.add(filed_under(selection.shard_slices()))
        remember_paths(copy, remembered_paths(resolver.reader))
    return summary
