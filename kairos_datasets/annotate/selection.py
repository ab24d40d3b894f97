"""Annotating videos that a corpus has already."""

from collections.abc import Sequence

from kairos_datasets.annotate.estimate import estimate
from kairos_datasets.annotate.results import AnnotationEstimate, AnnotationSummary
from kairos_datasets.annotate.run import annotate_all
from kairos_datasets.annotate.settings import AnnotationSettings
from kairos_datasets.corpus.naming import CorpusName
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.corpus.write.transaction import check_writable
from kairos_datasets.importers.importing import import_corpus
from kairos_datasets.media.batch import in_shard
from kairos_datasets.media.resolver import VideoResolver


def estimate_selection(
    selection: Selection, resolver: VideoResolver, settings: AnnotationSettings, *, shard: str | None
) -> AnnotationEstimate:
    return estimate(in_shard(selection.records(), shard), resolver, settings)


def annotate_selection(
    selection: Selection,
    resolver: VideoResolver,
    name_to_write: CorpusName,
    settings: AnnotationSettings,
    *,
    subtitles: Sequence[CorpusName],
    shard: str | None,
    ray: str | None,
) -> AnnotationSummary:
    check_writable(name_to_write)
    corpus = selection.reader.path
    if subtitles:
        # Importing them may add videos, which were not selected.
        selection = selection.narrow(video_ids=selection.video_ids())
        import_corpus("subtitles", subtitles, corpus=corpus)
    return annotate_all(in_shard(selection.records(), shard), resolver, corpus, settings, ray)
