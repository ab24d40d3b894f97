"""Whether one version may be published over another, what that removes, and the manifest that results."""

from collections import Counter

from kairos_datasets.corpus.manifest import Manifest
from kairos_datasets.corpus.merge.losses import Losses
from kairos_datasets.errors import ContentConflict, InvalidInput
from kairos_datasets.schema.records import TABLES

_IDS_SHOWN = 5


def successor(local: Manifest, published: Manifest | None, location: str, *, replace: bool) -> Manifest:
    """The manifest to publish. Readers trust a takedown list by the corpus's id, so the destination keeps both."""
    if published is None:
        return local
    follows = _follows(local, published)
    if not follows and not replace:
        raise _not_built_on(local, published, location)
    obeying = local.obeying(published)
    if obeying.withheld:
        raise InvalidInput(
            f"{location} has taken down videos that this copy still holds. "
            f"First run `kairos takedown` on: {', '.join(sorted(obeying.withheld))}."
        )
    lineage = _lineage(local)
    if follows:
        lineage = _lineage(published) + lineage
    ancestors = [digest for digest in dict.fromkeys(lineage) if digest != obeying.digest]
    return obeying.model_copy(update={"corpus_id": published.corpus_id, "ancestors": ancestors})


def losses_of(published: Manifest, local: Manifest) -> Losses:
    """The rows that the videos have fewer of, by the manifests. Takedowns do not count."""
    lost = _row_counts(published.obeying(local)) - _row_counts(local)
    losses = Losses()
    for (_, table), count in lost.items():
        losses.rows[table] += count
    return losses


def in_videos_and_rows(losses: Losses) -> str:
    videos = losses.rows["videos"]
    rows = losses.rows.total() - videos
    return f"{_counted(videos, 'video')} and {_counted(rows, 'row')} of annotations"


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def _lineage(manifest: Manifest) -> list[str]:
    """The digests of a version and of those that it builds on."""
    return [*manifest.ancestors, manifest.digest]


def _follows(local: Manifest, published: Manifest) -> bool:
    if local.builds_on(published) or not published.positions:
        return True
    # Publishing appends the destination's takedowns to the local ones. They stay in force, so they are no loss.
    for count in reversed(range(len(published.takedowns))):
        with_fewer_takedowns = Manifest(shards=published.shards, takedowns=published.takedowns[:count])
        if local.builds_on(with_fewer_takedowns):
            return True
    return False


def _not_built_on(local: Manifest, published: Manifest, location: str) -> InvalidInput:
    shared_versions = set(_lineage(local)) & set(_lineage(published))
    if shared_versions or local.corpus_id == published.corpus_id:
        cause = f"{location} has changes that this copy does not build on"
    else:
        cause = f"{location} holds another corpus"
    losses = losses_of(published, local)
    removal = ""
    if losses:
        removal = f"remove {in_videos_and_rows(losses)}{_some_lost_ids(published, local)}, and "
    lines = [
        f"Nothing was published, as {cause}. Publishing would {removal}undo any edits and verdicts made there.",
        f"Run `kairos merge {location}` with this copy as --corpus, then publish again. If that merge leaves something "
        "out, settle it with --keep or --replace. Or pass --replace (replace=True) here to overwrite the destination.",
    ]
    withheld = local.obeying(published).withheld
    if withheld:
        lines.append(f"Either way, first run `kairos takedown` on: {', '.join(sorted(withheld))}.")
    return ContentConflict("\n".join(lines))


def _some_lost_ids(published: Manifest, local: Manifest) -> str:
    """In brackets, or nothing if no whole video would go."""
    lost_ids = sorted(published.obeying(local).positions.keys() - local.positions.keys())
    if not lost_ids:
        return ""
    shown = lost_ids[:_IDS_SHOWN]
    if len(lost_ids) > _IDS_SHOWN:
        shown.append("...")
    return f" ({', '.join(shown)})"


def _row_counts(manifest: Manifest) -> Counter[tuple[str, str]]:
    """By video id and table."""
    counts: Counter[tuple[str, str]] = Counter()
    for shard in manifest.shards:
        for table, file in shard.files.items():
            for video_id, count in zip(shard.video_ids, file.rows, strict=True):
                if table in TABLES and video_id in manifest.positions:
                    counts[video_id, table] = count
    return counts
