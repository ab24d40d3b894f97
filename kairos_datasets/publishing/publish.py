"""Publishing: making a destination hold exactly what a local corpus holds."""

from collections.abc import Mapping
from pathlib import Path

from kairos_datasets.corpus.card import OWN_TEXT_MARK, render_card
from kairos_datasets.corpus.manifest import Manifest
from kairos_datasets.corpus.merge.losses import Losses, announce
from kairos_datasets.corpus.naming import CorpusName, remote_address
from kairos_datasets.corpus.read.reader import CARD_NAME, CorpusReader
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.corpus.remote.locations import HUB_NAME, HubRemote, Remote, UrlRemote, remote_of
from kairos_datasets.corpus.validate import validate
from kairos_datasets.corpus.write.transaction import writer_lock
from kairos_datasets.errors import CorpusDamaged, InvalidInput
from kairos_datasets.publishing.destinations import Change, Destination, DestinationState, is_data_file
from kairos_datasets.publishing.full_card import full_card, kept_header
from kairos_datasets.publishing.results import Publication
from kairos_datasets.publishing.succession import in_videos_and_rows, losses_of, successor
from kairos_datasets.publishing.to_folder import FolderDestination
from kairos_datasets.publishing.to_hub import HistoryChoice, HubDestination
from kairos_datasets.publishing.to_url import UrlDestination


def publish(
    selection: Selection,
    address: CorpusName,
    *,
    license: str | None,
    public: bool,
    squash_history: bool,
    keep_history: bool,
    replace: bool,
    token: str | None,
    storage_options: Mapping[str, object] | None,
) -> Publication:
    reader = selection.reader
    if reader.is_remote or not _is_whole(selection):
        raise InvalidInput("Only a whole, local corpus can be published. Make one with `kairos subset DEST`.")
    remote = _remote_at(address, token, storage_options)
    folder = _local_folder(remote)
    if folder and folder.resolve().is_relative_to(reader.location):
        raise InvalidInput(f"{address} is the corpus itself, or lies inside it. Choose another place.")
    if not isinstance(remote, HubRemote) and (public or squash_history or keep_history):
        raise InvalidInput(
            "--public, --squash-history and --keep-history apply to the Hub. Elsewhere the storage decides."
        )
    history_choice = _history_choice(squash=squash_history, keep=keep_history)

    # No writer may delete files while they are being sent.
    with writer_lock(reader.path):
        _check_corpus(reader)
        destination = _destination(remote, public=public, history_choice=history_choice)
        before = destination.state()
        _refuse_foreign(destination, before)
        manifest = successor(reader.manifest(), before.manifest, destination.location, replace=replace)
        header = kept_header(before.card, remote, license)
        card = full_card(reader, manifest, before.card, remote, header)
        change = _plan_change(reader.path, manifest, card, header, before)
        losses = _announce_losses(destination, before.manifest, manifest, replace=replace)
        files_deleted = destination.apply(change, before)

    return Publication(
        destination=remote.location,
        changed=change.is_new_version(before) or bool(change.uploads or files_deleted),
        files_uploaded=len(change.uploads),
        bytes_uploaded=sum(file.size_bytes for file in manifest.files if file.path in change.uploads),
        files_deleted=files_deleted,
        videos=len(manifest.positions),
        private=destination.is_private,
        license=header.get("license"),
        history_keeps_takedowns=destination.history_keeps_takedowns,
        rows_removed=dict(losses.rows),
    )


def _is_whole(selection: Selection) -> bool:
    has_all_videos = len(selection.video_ids()) == len(selection.reader.manifest().positions)
    return has_all_videos and all(shard_slice.has_all_rows for shard_slice in selection.shard_slices())


def _remote_at(address: CorpusName, token: str | None, storage_options: Mapping[str, object] | None) -> Remote:
    if not isinstance(address, str) or not ("://" in address or HUB_NAME.fullmatch(address)):
        return UrlRemote(str(Path(address).expanduser().absolute()))
    if not remote_address(address):
        raise InvalidInput(
            f"{address} could be a folder or a Hub dataset. Write ./{address} or hf://datasets/{address}."
        )
    return remote_of(address, revision=None, token=token, storage_options=storage_options)


def _local_folder(remote: Remote) -> Path | None:
    """The folder that a path or a ``file://`` URL names."""
    if not isinstance(remote, UrlRemote):
        return None
    file_system, root = remote.connect()
    return Path(root) if "file" in file_system.protocol else None


def _destination(remote: Remote, *, public: bool, history_choice: HistoryChoice) -> Destination:
    if isinstance(remote, HubRemote):
        return HubDestination(remote, public=public, history_choice=history_choice)
    assert isinstance(remote, UrlRemote)
    folder = _local_folder(remote)
    return FolderDestination(folder) if folder else UrlDestination(remote)


def _history_choice(*, squash: bool, keep: bool) -> HistoryChoice:
    if squash and keep:
        raise InvalidInput("Pass either --squash-history or --keep-history, not both.")
    if squash:
        return "squash"
    return "keep" if keep else None


def _check_corpus(reader: CorpusReader) -> None:
    faults = validate(Selection(reader), trust_earlier_checks=True).faults
    if faults:
        raise CorpusDamaged(f"Nothing was published, as the corpus is not valid: {faults[0]}. See `kairos validate`.")
    manifest = reader.manifest()
    if not manifest.shards and not manifest.takedowns:
        raise InvalidInput("The corpus has no videos to publish.")


def _refuse_foreign(destination: Destination, state: DestinationState) -> None:
    # A first publication that was interrupted has left no manifest, but its card.
    if state.manifest or OWN_TEXT_MARK in state.card:
        return
    foreign = [name for name in state.sizes if name != CARD_NAME and not name.startswith((".", "LICENSE"))]
    if foreign:
        raise InvalidInput(
            f"{destination.location} is not a corpus and is not empty (it holds {min(foreign)!r}). "
            "Choose another place."
        )


def _plan_change(
    corpus_folder: Path, manifest: Manifest, card: str, header: Mapping[str, object], before: DestinationState
) -> Change:
    # A data file is named for its content, so one of the right size need not be sent again.
    sizes = {file.path: file.size_bytes for file in manifest.files}
    missing = [name for name, size_bytes in sizes.items() if before.sizes.get(name) != size_bytes]
    return Change(
        placeholder_card=None if before.manifest else render_card(Manifest(), before.card, header=header),
        uploads={name: corpus_folder / name for name in missing},
        manifest=manifest,
        card=card,
        outdated=[name for name in before.sizes if name not in sizes and is_data_file(name)],
    )


def _announce_losses(
    destination: Destination, published: Manifest | None, manifest: Manifest, *, replace: bool
) -> Losses:
    if published is None:
        return Losses()
    losses = losses_of(published, manifest)
    overwrites_changes = replace and not manifest.builds_on(published)
    if losses or overwrites_changes:
        announce(f"Overwriting {destination.location}, which removes {in_videos_and_rows(losses)}.")
    return losses
