"""Opening a corpus, and merging several."""

from collections.abc import Mapping

from kairos_datasets.api.copying import copy_corpora
from kairos_datasets.api.corpus import Corpus
from kairos_datasets.api.opening import open_named_reader
from kairos_datasets.corpus.naming import DEFAULT_NAME, CorpusName
from kairos_datasets.corpus.read.selection import Labels, Names, Selection
from kairos_datasets.corpus.results import WriteSummary
from kairos_datasets.media.fetch.options import FetchOptions
from kairos_datasets.media.local.own_videos import VideoFolders
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.sample.builtin import drawn_video


def open_corpus(
    name: CorpusName = DEFAULT_NAME,
    *,
    revision: str | None = None,
    token: str | bool | None = None,
    storage_options: Mapping[str, object] | None = None,
    offline: bool = False,
    videos: VideoFolders = None,
    fetch_options: FetchOptions | None = None,
    benchmark: Names = None,
    labels: Labels = None,
) -> Corpus:
    """Open a corpus, to read, measure or change it.

    Args:
        name: A folder, ``ORG/NAME[@revision]`` on the Hub, an fsspec URL, or a name from the catalogue such as
            ``"kairos-videomme"``. ``"kairos"`` means ``$KAIROS_CORPUS``, or else ``./kairos``. ``"kairos-sample"`` is
            the built-in synthetic sample.
        revision: A branch, tag or commit of a corpus on the Hub.
        token: A token for the Hub. The default is the one that you logged in with.
        storage_options: Options for the fsspec filesystem of a corpus at a URL.
        offline: Read a published corpus from what was downloaded before.
        videos: Folders of videos that you already have. The default is ``$KAIROS_VIDEOS``.
        fetch_options: The resolution, pace, cookies and proxy with which to download videos.
        benchmark: Keep the questions of this benchmark, or of these, and their videos.
        labels: Keep the videos or questions with these labels, as in ``{"duration": "long"}``.

    Returns:
        The corpus, which ``select`` can narrow further.

    Raises:
        CorpusNotFound: There is no corpus of this name.
        CorpusUnreachable: A published corpus cannot be reached.
    """
    reader = open_named_reader(name, revision=revision, token=token, storage_options=storage_options, offline=offline)
    resolver = VideoResolver(reader, videos, fetch_options, drawn_video)
    resolver.apply_takedowns()
    return Corpus(Selection(reader), resolver).select(benchmark=benchmark, labels=labels)


def merge_corpora(
    *sources: Corpus | CorpusName,
    into: CorpusName = DEFAULT_NAME,
    replace: bool = False,
    keep: bool = False,
    discard_verdicts: bool = False,
) -> WriteSummary:
    """Add corpora, or selections of them, to the corpus ``into``, which is created if need be.

    Args:
        sources: Corpora, selections of them, or their names.
        into: The folder to add them to.
        replace: Where they differ from ``into``, take their version.
        keep: Where they differ from ``into``, keep its version.
        discard_verdicts: Accept the loss of verdicts on the other wording of a question.

    Returns:
        What was added, changed and left as it was.

    Raises:
        ContentConflict: They differ from ``into``, and neither ``replace`` nor ``keep`` is given.
    """
    corpora = [_opened(source) for source in sources]
    selections = [(corpus._selection, corpus._resolver) for corpus in corpora]
    return copy_corpora(
        selections, into, into_existing=True, replace=replace, keep=keep, discard_verdicts=discard_verdicts
    )


def _opened(corpus: Corpus | CorpusName) -> Corpus:
    return corpus if isinstance(corpus, Corpus) else open_corpus(corpus)
