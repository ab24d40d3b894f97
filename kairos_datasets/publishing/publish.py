"""Publishing: making a destination hold exactly what a local corpus holds."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kairos_datasets.corpus.card import OWN_TEXT_MARK, render_card
from kairos_datasets.corpus.folder import CARD_NAME, Folder
from kairos_datasets.corpus.manifest import DATA_PATH_PATTERN, MANIFEST_NAME, Manifest
from kairos_datasets.corpus.naming import CorpusName, remote_address
from kairos_datasets.corpus.places import HUB_NAME, HubPlace, Place, UrlPlace, place_of
from kairos_datasets.corpus.selection import Selection
from kairos_datasets.corpus.transaction import writer_lock
from kairos_datasets.corpus.validate import validate
from kairos_datasets.errors import CorpusDamaged, InvalidInput
from kairos_datasets.publishing.destinations import Change, HubDestination, UrlDestination
from kairos_datasets.publishing.full_card import full_card, kept_header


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


def publish(
    folder: Folder,
    destination: CorpusName,
    *,
    license: str | None = None,
    public: bool = False,
    squash_history: bool = False,
    replace: bool = False,
    token: str | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> Publication:
    place = _place(destination, folder, token, storage_options)
    if not isinstance(place, HubPlace) and (public or squash_history):
        raise InvalidInput("--public and --squash-history apply to the Hub. Elsewhere the storage decides both.")
    # No writer may delete files while they are being sent.
    with writer_lock(folder.path):
        if faults := validate(Selection(folder)).faults:
            raise CorpusDamaged(
                f"Nothing was published, as the corpus is not valid: {faults[0]}. See `kairos validate`."
            )
        if not folder.manifest().shards and not folder.manifest().takedowns:
            raise InvalidInput("The corpus has no videos to publish.")
        target = HubDestination(place, public=public) if isinstance(place, HubPlace) else UrlDestination(place)
        sizes = target.sizes()
        old = {name: target.read(name) for name in (MANIFEST_NAME, CARD_NAME) if name in sizes}
        before = (
            Manifest.parse(old[MANIFEST_NAME], f"{place.location}/{MANIFEST_NAME}") if MANIFEST_NAME in old else None
        )
        _check_target(place, folder.manifest(), before, sizes, old.get(CARD_NAME, b""), replace)
        manifest = _with_takedowns_of(before, folder.manifest(), place)
        header = kept_header(published := old.get(CARD_NAME, b"").decode(errors="replace"), place, license)
        card = full_card(folder, manifest, published, place, header)
        index = {MANIFEST_NAME: manifest.model_dump_json().encode(), CARD_NAME: card.encode()}
        files = {file.path: file.size_bytes for file in manifest.files}
        uploads = {name: folder.path / name for name, size in files.items() if sizes.get(name) != size}
        outdated = [name for name in sizes if name not in files and _is_ours(name)]
        placeholder = {} if before else {CARD_NAME: render_card(Manifest(), published, header=header).encode()}
        if changed := bool(uploads or outdated or index != old):
            target.apply(Change(placeholder, uploads, index, outdated), f"Publish {len(manifest.places):,} videos")
    if isinstance(target, HubDestination) and squash_history:
        target.squash()
    withdrew = before is not None and bool(before.obeying(manifest).withheld)
    return Publication(
        destination=place.location,
        changed=changed,
        files_uploaded=len(uploads),
        bytes_uploaded=sum(map(files.__getitem__, uploads)),
        files_deleted=len(outdated),
        videos=len(manifest.places),
        private=target.is_private,
        license=header.get("license"),
        history_keeps_takedowns=isinstance(target, HubDestination) and withdrew and not squash_history,
    )


def _place(destination: CorpusName, folder: Folder, token: str | None, options: Mapping[str, Any] | None) -> Any:
    name = str(destination)
    if isinstance(destination, str) and ("://" in name or HUB_NAME.fullmatch(name)):
        if not remote_address(name):
            raise InvalidInput(f"{name} could be a folder or a Hub dataset. Write ./{name} or hf://datasets/{name}.")
        place = place_of(name, None, token, options)
    else:
        place = UrlPlace(str(Path(destination).expanduser().absolute()))
    if isinstance(place, UrlPlace):
        system, root = place.connect()
        if "file" in system.protocol and Path(root).resolve().is_relative_to(folder.location):
            raise InvalidInput(f"{name} is the corpus itself, or lies inside it. Choose another place.")
    return place


def _is_ours(name: str) -> bool:
    return bool(re.match(DATA_PATH_PATTERN, name) or re.fullmatch(r"\.kairos-[0-9a-f]{32}\.tmp", name))


def _check_target(
    place: Place, manifest: Manifest, before: Manifest | None, sizes: Mapping[str, int], card: bytes, replace: bool
) -> None:
    if before and before.corpus_id != manifest.corpus_id and not replace:
        raise InvalidInput(
            f"{place.location} holds another corpus, of {len(before.places):,} videos. Pass --replace to overwrite it."
        )
    others = [name for name in sizes if name != CARD_NAME and not name.startswith((".", "LICENSE"))]
    # A first publication that was interrupted has left its card.
    if not before and others and OWN_TEXT_MARK.encode() not in card:
        raise InvalidInput(
            f"{place.location} is not a corpus and is not empty (it holds {min(others)!r}). Choose another place."
        )


def _with_takedowns_of(before: Manifest | None, manifest: Manifest, place: Place) -> Manifest:
    """Publishing from an old copy must not bring back what was withdrawn."""
    merged = manifest.obeying(before) if before else manifest
    if merged.withheld:
        raise InvalidInput(
            f"{place.location} has taken down videos that this copy still holds. "
            f"First run `kairos takedown` on: {', '.join(sorted(merged.withheld))}."
        )
    return merged
