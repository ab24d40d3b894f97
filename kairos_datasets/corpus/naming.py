"""What the name of a corpus stands for: a folder, a published corpus, or a link to one."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kairos_datasets.corpus.read.reader import CorpusReader
from kairos_datasets.corpus.remote.locations import HUB_NAME, remote_of
from kairos_datasets.errors import InvalidInput, without_secrets

DEFAULT_NAME = "kairos"
SAMPLE_NAME = "kairos-sample"
LINK_NAME = "kairos-link.txt"
CorpusName = str | os.PathLike[str]


def _expanded(name: CorpusName) -> CorpusName:
    """Only the text ``kairos`` is special, never ``./kairos`` or a Path."""
    return os.environ.get("KAIROS_CORPUS") or name if name == DEFAULT_NAME else name


def link_at(name: CorpusName) -> Path | None:
    path = Path(_expanded(name)).expanduser().absolute()
    return path if (path / LINK_NAME).is_file() else None


def remote_address(name: CorpusName) -> str | None:
    """``a/b`` is a Hub repository unless there is a folder ``a``."""
    if isinstance(name := _expanded(name), str) and (
        "://" in name or (HUB_NAME.fullmatch(name) and not Path(name.partition("/")[0]).is_dir())
    ):
        return name
    return (link / LINK_NAME).read_text("utf-8").strip() if (link := link_at(name)) else None


def corpus_path(name: CorpusName) -> Path:
    """The folder to write a corpus to."""
    if "://" in str(name := _expanded(name)) or link_at(name):
        raise InvalidInput(
            f"{without_secrets(remote_address(name) or str(name))} is published, and changes only through "
            "`kairos publish`. Work on a local copy, which `kairos subset DEST` makes."
        )
    return Path(name).expanduser().absolute()


def open_reader(
    name: CorpusName,
    revision: str | None = None,
    token: str | bool | None = None,
    storage_options: Mapping[str, Any] | None = None,
    offline: bool = False,
) -> CorpusReader:
    if address := remote_address(name):
        from kairos_datasets.corpus.remote.reader import RemoteReader

        return RemoteReader(remote_of(address, revision, token, storage_options), offline=offline)
    if revision is not None:
        raise InvalidInput(f"revision={revision!r} applies to a Hub repository; a folder has only its present state.")
    return CorpusReader(corpus_path(name))
