"""From any name of a corpus to its reader."""

from collections.abc import Mapping

from kairos_datasets.corpus.kept import catalogue_name
from kairos_datasets.corpus.naming import SAMPLE_NAME, CorpusName, expanded_name, link_at, open_reader
from kairos_datasets.corpus.read.reader import CorpusReader
from kairos_datasets.sample.builtin import sample_corpus


def open_named_reader(
    name: CorpusName,
    *,
    revision: str | None = None,
    token: str | bool | None = None,
    storage_options: Mapping[str, object] | None = None,
    offline: bool = False,
) -> CorpusReader:
    """The reader of a folder, a link, a published corpus, the sample or a dataset of the catalogue."""
    if name == SAMPLE_NAME:
        name = sample_corpus()
    elif catalogue_name(expanded_name(name)):
        from kairos_datasets.importers.catalogue.getting import corpus_of_name

        name = corpus_of_name(expanded_name(name), token=token, offline=offline) or name
    reader = open_reader(name, revision=revision, token=token, storage_options=storage_options, offline=offline)
    link = link_at(name)
    if link is not None:
        from kairos_datasets.publishing.link import renew_link

        renew_link(reader, link)
    return reader
