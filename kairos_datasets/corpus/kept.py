"""Where this machine keeps the corpora of the catalogue, which go by names such as ``kairos-nextgqa``."""

import os
import re
from pathlib import Path

import platformdirs

from kairos_datasets.corpus.manifest import MANIFEST_NAME
from kairos_datasets.home import kairos_home

CATALOGUE_PREFIX = "kairos-"
_CATALOGUE_NAME = re.compile(rf"{CATALOGUE_PREFIX}([a-z0-9][a-z0-9-]*)")


def kept_root() -> Path:
    """People add their own work to these corpora, so by default they lie outside the cache, which may be emptied."""
    if os.environ.get("KAIROS_HOME"):
        return kairos_home().absolute() / "catalogue"
    return platformdirs.user_data_path("kairos", appauthor=False) / "catalogue"


def catalogue_name(name: object) -> str | None:
    """What follows ``kairos-`` in a text, unless a corpus in the current folder goes by that text."""
    match = _CATALOGUE_NAME.fullmatch(name) if isinstance(name, str) else None
    if match is None:
        return None
    # A folder of videos that happens to have the name does not hide the catalogue's corpus.
    local = Path(match[0])
    if local.is_symlink() or (local / MANIFEST_NAME).exists():
        return None
    return match[1]


def kept_corpus(name: object) -> Path | None:
    """The folder that a name of the catalogue stands for, if this machine has it."""
    entry_name = catalogue_name(name)
    if entry_name is None:
        return None
    folder = kept_root() / entry_name
    return folder if (folder / MANIFEST_NAME).exists() else None
