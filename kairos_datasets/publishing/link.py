"""Making the bare name ``kairos`` stand for a corpus that lies elsewhere, for stock `datasets` too."""

import contextlib
from pathlib import Path
from urllib.parse import quote

from kairos_datasets.atomic import replacing
from kairos_datasets.corpus.card import render_card
from kairos_datasets.corpus.naming import LINK_NAME
from kairos_datasets.corpus.read.reader import CARD_NAME, CorpusReader
from kairos_datasets.corpus.remote.reader import RemoteReader
from kairos_datasets.errors import InvalidInput


def link(reader: CorpusReader, path: Path) -> None:
    is_link = path.is_symlink() or (path / LINK_NAME).is_file()
    if path.exists() and not is_link:
        raise InvalidInput(
            f"{path} exists and is not a link, so it was left alone. Move it, or set $KAIROS_CORPUS instead."
        )
    if isinstance(reader, RemoteReader) and reader.remote.url.rstrip("/") != reader.location:
        raise InvalidInput("A link would store the credentials in this address. Give them in the environment instead.")
    target = Path(reader.location)
    if path.is_symlink():
        path.unlink()
    elif is_link and not reader.is_remote:
        if others := {entry.name for entry in path.iterdir()} - {LINK_NAME, CARD_NAME}:
            raise InvalidInput(f"{path} also holds {min(others)!r}, so it was left alone.")
        for entry in path.iterdir():
            entry.unlink()
        path.rmdir()
    if not isinstance(reader, RemoteReader):
        path.symlink_to(target, target_is_directory=True)
        return
    with replacing(path / LINK_NAME) as temporary:
        temporary.write_text(_address(reader) + "\n", "utf-8")
    _write_card(reader, path)


def renew_link(reader: CorpusReader, path: Path) -> None:
    """Stock `datasets` sees only the files that the link's card lists."""
    with contextlib.suppress(OSError):
        is_same = isinstance(reader, RemoteReader) and (path / LINK_NAME).read_text("utf-8").strip() == _address(reader)
        if isinstance(reader, RemoteReader) and is_same and not CorpusReader(path).card_names(reader.manifest()):
            _write_card(reader, path)


def _address(reader: RemoteReader) -> str:
    revision = reader.remote.revision
    return reader.location + (f"@{quote(revision, safe='')}" if revision else "")


def _write_card(reader: RemoteReader, path: Path) -> None:
    with replacing(path / CARD_NAME) as temporary:
        temporary.write_text(render_card(reader.manifest(), prefix=_address(reader) + "/"), "utf-8")
