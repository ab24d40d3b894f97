"""Making the bare name ``kairos`` stand for a corpus that lies elsewhere, for stock `datasets` too."""

import contextlib
from pathlib import Path
from urllib.parse import quote

from kairos_datasets.atomic import replacing
from kairos_datasets.corpus.card import render_card
from kairos_datasets.corpus.folder import CARD_NAME, Folder
from kairos_datasets.corpus.naming import LINK_NAME
from kairos_datasets.corpus.remote import RemoteFolder
from kairos_datasets.errors import InvalidInput


def link(folder: Folder, path: Path) -> None:
    is_link = path.is_symlink() or (path / LINK_NAME).is_file()
    if path.exists() and not is_link:
        raise InvalidInput(
            f"{path} exists and is not a link, so it was left alone. Move it, or set $KAIROS_CORPUS instead."
        )
    if isinstance(folder, RemoteFolder) and folder.place.url.rstrip("/") != folder.location:
        raise InvalidInput("A link would store the credentials in this address. Give them in the environment instead.")
    target = Path(folder.location)
    if path.is_symlink():
        path.unlink()
    elif is_link and not folder.is_remote:
        if others := {entry.name for entry in path.iterdir()} - {LINK_NAME, CARD_NAME}:
            raise InvalidInput(f"{path} also holds {min(others)!r}, so it was left alone.")
        for entry in path.iterdir():
            entry.unlink()
        path.rmdir()
    if not isinstance(folder, RemoteFolder):
        path.symlink_to(target, target_is_directory=True)
        return
    with replacing(path / LINK_NAME) as temporary:
        temporary.write_text(_address(folder) + "\n", "utf-8")
    _write_card(folder, path)


def renew_link(folder: Folder, path: Path) -> None:
    """Stock `datasets` sees only the files that the link's card lists."""
    with contextlib.suppress(OSError):
        is_same = isinstance(folder, RemoteFolder) and (path / LINK_NAME).read_text("utf-8").strip() == _address(folder)
        if isinstance(folder, RemoteFolder) and is_same and not Folder(path).card_names(folder.manifest()):
            _write_card(folder, path)


def _address(folder: RemoteFolder) -> str:
    revision = folder.place.revision
    return folder.location + (f"@{quote(revision, safe='')}" if revision else "")


def _write_card(folder: RemoteFolder, path: Path) -> None:
    with replacing(path / CARD_NAME) as temporary:
        temporary.write_text(render_card(folder.manifest(), prefix=_address(folder) + "/"), "utf-8")
