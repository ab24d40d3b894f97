"""Copying videos between corpora, with what this machine knows of them."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from kairos_datasets.api.base import Base
from kairos_datasets.corpus.naming import CorpusName
from kairos_datasets.corpus.read.reader import CorpusReader
from kairos_datasets.corpus.read.shard_slice import filed_under
from kairos_datasets.media.local.imported import remember_paths, remembered_paths

if TYPE_CHECKING:
    from kairos_datasets.corpus.write.writer import WriteSummary


def copy_corpora(corpora: Sequence[Base], destination: CorpusName, **options: bool) -> WriteSummary:
    from kairos_datasets.corpus.write.copying import copy_videos

    summary = copy_videos([corpus._selection.held() for corpus in corpora], destination, **options)
    for corpus in corpora:
        # What is fetched through the copy stays subject to the original's takedowns.
        corpus._resolver.listing.add(filed_under(corpus._selection.shard_slices()))
        remember_paths(CorpusReader(Path(summary.corpus)), remembered_paths(corpus._resolver.reader))
    return summary
