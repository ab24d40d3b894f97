"""What the name of a corpus stands for: a folder, a published corpus, or a link to one."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kairos_datasets.corpus.kept import kept_corpus
from kairos_datasets.corpus.read.reader import CorpusReader
from kairos_datasets.corpus.remote.locations import HUB_NAME, remote_of
from kairos_datasets.errors import InvalidInput, without_secrets

DEFAULT_NAME = "kairos"
SAMPLE_NAME = "kairos-sample"
LINK_NAME = "kairos-link.txt"
CorpusName = str | os.PathLike[str]


def expanded_name(name: CorpusName) -> CorpusName:
    """Put ``$KAIROS_CORPUS`` in place of the text ``kairos``, but never of ``./kairos`` or a Path."""
    if name == DEFAULT_NAME:
        return os.environ.get("KAIROS_CORPUS") or name
    return name


def link_at(name: CorpusName) -> Path | None:
    """The folder of this name, if it is a link to a published corpus."""
    path = Path(expanded_name(name)).expanduser().absolute()
    return path if (path / LINK_NAME).is_file() else None


def remote_address(name: CorpusName) -> str | None:
    """The address of the published corpus that a name stands for, or None for a local one."""
    name = expanded_name(name)
    if isinstance(name, str) and ("://" in name or _is_hub_name(name)):
        return name
    link = link_at(name)
    return (link / LINK_NAME).read_text("utf-8").strip() if link else None


def _is_hub_name(name: str) -> bool:
    """``a/b`` is a Hub repository unless there is a folder ``a``."""
    owner, _, _ = name.partition("/")
    return bool(HUB_NAME.fullmatch(name)) and not Path(owner).is_dir()


def corpus_path(name: CorpusName) -> Path:
    """The folder to write a corpus to."""
    name = expanded_name(name)
    if "://" in str(name) or link_at(name):
        address = without_secrets(remote_address(name) or str(name))
        raise InvalidInput(
            f"{address} is published, and changes only through `kairos publish`. "
            "Work on a local copy, which `kairos subset DEST` makes."
        )
    return kept_corpus(name) or Path(name).expanduser().absolute()


def open_reader(
    name: CorpusName,
    revision: str | None = None,
    token: str | bool | None = None,
    storage_options: Mapping[str, Any] | None = None,
    offline: bool = False,
) -> CorpusReader:
    address = remote_address(name)
    if address:
        from kairos_datasets.corpus.remote.reader import RemoteReader

        return RemoteReader(remote_of(address, revision, token, storage_options), offline=offline)
    if revision is not None:
        raise InvalidInput(f"revision={revision!r} applies to a Hub repository; a folder has only its present state.")
    return CorpusReader(corpus_path(name))
