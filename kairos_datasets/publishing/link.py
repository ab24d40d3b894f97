"""Making the bare name ``kairos`` stand for a corpus that lies elsewhere, for stock `datasets` too."""

import contextlib
import shutil
from pathlib import Path
from urllib.parse import quote

from kairos_datasets.atomic import replacing
from kairos_datasets.corpus.card import render_card
from kairos_datasets.corpus.naming import LINK_NAME
from kairos_datasets.corpus.read.reader import CARD_NAME, CorpusReader
from kairos_datasets.corpus.remote.reader import RemoteReader
from kairos_datasets.errors import InvalidInput


def link(reader: CorpusReader, path: Path) -> None:
    """A local corpus gets a symbolic link, and a published one a folder with its address and a card."""
    is_link = path.is_symlink() or (path / LINK_NAME).is_file()
    if path.exists() and not is_link:
        raise InvalidInput(
            f"{path} exists and is not a link, so it was left alone. Move it, or set $KAIROS_CORPUS instead."
        )
    if isinstance(reader, RemoteReader):
        _link_to_published(reader, path)
    else:
        _link_to_folder(Path(reader.location), path)


def renew_link(reader: CorpusReader, path: Path) -> None:
    """List the present version's files in the link's card, as stock `datasets` sees only those."""
    if not isinstance(reader, RemoteReader):
        return
    with contextlib.suppress(OSError):
        linked_address = (path / LINK_NAME).read_text("utf-8").strip()
        if linked_address == _address(reader) and not CorpusReader(path).card_names(reader.manifest()):
            _write_card(reader, path)


def _link_to_published(reader: RemoteReader, path: Path) -> None:
    if reader.remote.url.rstrip("/") != reader.location:
        raise InvalidInput("A link would store the credentials in this address. Give them in the environment instead.")
    if path.is_symlink():
        path.unlink()
    with replacing(path / LINK_NAME) as temporary:
        temporary.write_text(_address(reader) + "\n", "utf-8")
    _write_card(reader, path)


def _link_to_folder(folder: Path, path: Path) -> None:
    if path.is_symlink():
        path.unlink()
    elif path.exists():
        foreign = {entry.name for entry in path.iterdir()} - {LINK_NAME, CARD_NAME}
        if foreign:
            raise InvalidInput(f"{path} also holds {min(foreign)!r}, so it was left alone.")
        shutil.rmtree(path)
    path.symlink_to(folder, target_is_directory=True)


def _address(reader: RemoteReader) -> str:
    revision = reader.remote.revision
    if not revision:
        return reader.location
    return f"{reader.location}@{quote(revision, safe='')}"


def _write_card(reader: RemoteReader, path: Path) -> None:
    with replacing(path / CARD_NAME) as temporary:
        temporary.write_text(render_card(reader.manifest(), prefix=_address(reader) + "/"), "utf-8")
