"""Publishing: making a destination hold exactly what a local corpus holds."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kairos_datasets.corpus.card import OWN_TEXT_MARK, render_card
from kairos_datasets.corpus.manifest import Manifest
from kairos_datasets.corpus.merge.losses import Losses, announce
from kairos_datasets.corpus.naming import CorpusName, remote_address
from kairos_datasets.corpus.read.reader import CARD_NAME, CorpusReader
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.corpus.remote.locations import HUB_NAME, HubRemote, UrlRemote, remote_of
from kairos_datasets.corpus.validate import validate
from kairos_datasets.corpus.write.transaction import writer_lock
from kairos_datasets.errors import CorpusDamaged, InvalidInput
from kairos_datasets.publishing.destinations import Change, Destination, DestinationState, is_data_file, is_same_version
from kairos_datasets.publishing.full_card import full_card, kept_header
from kairos_datasets.publishing.succession import in_videos_and_rows, losses_of, successor
from kairos_datasets.publishing.to_folder import FolderDestination
from kairos_datasets.publishing.to_hub import HistoryChoice, HubDestination
from kairos_datasets.publishing.to_url import UrlDestination


@dataclass(frozen=True)
class Publication:
    destination: str
    changed: bool
    files_uploaded: int
    bytes_uploaded: int
    files_deleted: int
    videos: int
    private: bool | None
    """None outside the Hub, where the storage decides."""
    license: str | None
    history_keeps_takedowns: bool
    """Earlier commits on the Hub still hold rows that this publication withdrew."""
    rows_removed: dict[str, int]
    """What the destination lost other than by takedowns, by table."""


def publish(
    reader: CorpusReader,
    destination: CorpusName,
    *,
    license: str | None = None,
    public: bool = False,
    squash_history: bool = False,
    keep_history: bool = False,
    replace: bool = False,
    token: str | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> Publication:
    place = _place(destination, reader, token, storage_options)
    if not isinstance(place, HubRemote) and (public or squash_history or keep_history):
        raise InvalidInput(
            "--public, --squash-history and --keep-history apply to the Hub. Elsewhere the storage decides."
        )
    history_choice = _history_choice(squash=squash_history, keep=keep_history)
    # No writer may delete files while they are being sent.
    with writer_lock(reader.path):
        _check_corpus(reader)
        target = _destination(place, public=public, history_choice=history_choice)
        found = target.snapshot()
        _refuse_foreign(target, found)
        manifest = successor(reader.manifest(), found.manifest, target.location, replace=replace)
        header = kept_header(found.card, place, license)
        sizes = {file.path: file.size_bytes for file in manifest.files}
        change = Change(
            placeholder=None if found.manifest else render_card(Manifest(), found.card, header=header),
            uploads={name: reader.path / name for name, size in sizes.items() if found.sizes.get(name) != size},
            manifest=manifest,
            card=full_card(reader, manifest, found.card, place, header),
            outdated=[name for name in found.sizes if name not in sizes and is_data_file(name)],
        )
        losses = losses_of(found.manifest, manifest) if found.manifest else Losses()
        if losses or (found.manifest and replace and not manifest.builds_on(found.manifest)):
            announce(f"Overwriting {target.location}, which removes {in_videos_and_rows(losses)}.")
        files_deleted = target.apply(change, found)
    is_new_version = not is_same_version(manifest, found.manifest) or change.card != found.card
    return Publication(
        destination=place.location,
        changed=is_new_version or bool(change.uploads or files_deleted),
        files_uploaded=len(change.uploads),
        bytes_uploaded=sum(sizes[name] for name in change.uploads),
        files_deleted=files_deleted,
        videos=len(manifest.positions),
        private=target.is_private,
        license=header.get("license"),
        history_keeps_takedowns=isinstance(target, HubDestination) and target.keeps_takedowns,
        rows_removed=dict(losses.rows),
    )


def _history_choice(*, squash: bool, keep: bool) -> HistoryChoice:
    if squash and keep:
        raise InvalidInput("Pass either --squash-history or --keep-history, not both.")
    if squash:
        return "squash"
    return "keep" if keep else None


def _check_corpus(reader: CorpusReader) -> None:
    if faults := validate(Selection(reader)).faults:
        raise CorpusDamaged(f"Nothing was published, as the corpus is not valid: {faults[0]}. See `kairos validate`.")
    if not reader.manifest().shards and not reader.manifest().takedowns:
        raise InvalidInput("The corpus has no videos to publish.")


def _destination(remote: HubRemote | UrlRemote, *, public: bool, history_choice: HistoryChoice) -> Destination:
    if isinstance(remote, HubRemote):
        return HubDestination(remote, public=public, history_choice=history_choice)
    system, root = remote.connect()
    return FolderDestination(Path(root)) if "file" in system.protocol else UrlDestination(remote)


def _place(destination: CorpusName, reader: CorpusReader, token: str | None, options: Mapping[str, Any] | None) -> Any:
    name = str(destination)
    if isinstance(destination, str) and ("://" in name or HUB_NAME.fullmatch(name)):
        if not remote_address(name):
            raise InvalidInput(f"{name} could be a folder or a Hub dataset. Write ./{name} or hf://datasets/{name}.")
        remote = remote_of(name, None, token, options)
    else:
        remote = UrlRemote(str(Path(destination).expanduser().absolute()))
    if isinstance(remote, UrlRemote):
        system, root = remote.connect()
        if "file" in system.protocol and Path(root).resolve().is_relative_to(reader.location):
            raise InvalidInput(f"{name} is the corpus itself, or lies inside it. Choose another place.")
    return remote


def _refuse_foreign(target: Destination, found: DestinationState) -> None:
    others = [name for name in found.sizes if name != CARD_NAME and not name.startswith((".", "LICENSE"))]
    # A first publication that was interrupted has left its card.
    if not found.manifest and others and OWN_TEXT_MARK not in found.card:
        raise InvalidInput(
            f"{target.location} is not a corpus and is not empty (it holds {min(others)!r}). Choose another place."
        )
