"""Putting freshly imported content into the corpus that is kept, without losing what its owner has done there."""

from pathlib import Path

from kairos_datasets.atomic import replacing
from kairos_datasets.corpus.manifest import Manifest
from kairos_datasets.corpus.read.reader import CARD_NAME, CorpusReader
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.corpus.write.copying import copy_videos
from kairos_datasets.corpus.write.shard_writer import copy_shard
from kairos_datasets.corpus.write.transaction import transaction, writer_lock
from kairos_datasets.importers.catalogue.entry import CatalogueEntry


def take_over(imported: CorpusReader, folder: Path, *, replaceable_digest: str | None) -> str | None:
    """Make a new corpus, or one that still has this digest, hold just what was imported. Returns its new digest."""
    with transaction(folder) as change:
        base = change.base
        is_replaceable = base.digest == replaceable_digest and not base.takedowns
        if not change.is_new and not is_replaceable:
            return None
        shards = [copy_shard(change.staging, imported, shard) for shard in imported.manifest().shards]
        manifest = Manifest(corpus_id=base.corpus_id, shards=shards)
        if not change.is_new:
            ancestors = [digest for digest in _lineage(base) if digest != manifest.digest]
            manifest = manifest.model_copy(update={"ancestors": ancestors})
        change.commit(manifest)
    return manifest.digest


def merge_in(
    imported: CorpusReader, folder: Path, *, pristine_digest: str | None, replace: bool, keep: bool
) -> str | None:
    """Returns the corpus's new digest, unless it also holds changes that did not come from the catalogue."""
    before = CorpusReader(folder).manifest()
    copy_videos([Selection(imported)], folder, into_existing=True, replace=replace, keep=keep, discard_verdicts=False)
    after = CorpusReader(folder).manifest()
    # Another process's write, just before or after ours, would have left one more version in the line.
    has_other_writes = not set(after.ancestors) <= {*_lineage(before), *_lineage(imported.manifest())}
    if before.digest != pristine_digest or has_other_writes:
        return None
    return after.digest


def credit_in_card(entry: CatalogueEntry, folder: Path) -> None:
    """Add the dataset's terms to that part of the card which is kept, and goes along when the corpus is published."""
    heading = f"## From {entry.title}"
    lines = [f"- Source: {entry.homepage}", f"- Licence: {entry.license}", f"- Cite: {entry.citation}"]
    if entry.unverified:
        lines.append(f"- Unverified: {entry.unverified}")
    with writer_lock(folder):
        card = (folder / CARD_NAME).read_text("utf-8", "replace")
        if heading not in card.splitlines():
            with replacing(folder / CARD_NAME) as temporary:
                temporary.write_text("\n".join([card.rstrip("\n"), "", heading, "", *lines, ""]), "utf-8")


def _lineage(manifest: Manifest) -> list[str]:
    return [*manifest.ancestors, manifest.digest]
