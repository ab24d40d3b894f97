"""Combining two descriptions of the same video."""

from typing import Any

from kairos_datasets.corpus.merge.credit import add_credit
from kairos_datasets.errors import ContentConflict
from kairos_datasets.schema.records import Label, VideoRecord
from kairos_datasets.schema.taxonomy import UNLABELED

# Lists and platforms round durations to whole seconds.
TOLERANCE_S = 1.0
_TAXONOMY = ("domain", "category", "scenario")


def names_its_source(video: VideoRecord) -> bool:
    """False for a video known by its id alone, as from a subtitle file; a later import may say where it comes from."""
    return video.platform != "local" or video.source_id != video.video_id or not video.is_whole


def stated_duration(video: VideoRecord) -> float | None:
    return None if video.duration_is_inferred else video.duration


def merge_videos(old: VideoRecord, new: VideoRecord, *, replace: bool, keep: bool = False) -> VideoRecord:
    """Add to ``old`` what ``new`` states. Fields that were not set, or are null, state nothing. The split stays.

    A difference is a conflict, unless ``replace`` settles it for ``new`` or ``keep`` for ``old``. A layer that both
    have keeps its credit, which follows its rows.
    """
    update: dict[str, Any] = {"synthetic": old.synthetic or new.synthetic}

    def differs(name: str, before: object, after: object) -> bool:
        if before in (None, UNLABELED) or after in (None, UNLABELED) or before == after:
            return False
        if not replace and not keep:
            raise ContentConflict(f"video {old.video_id} already has the {name} {before!r}, not {after!r}.")
        return replace

    def take(name: str, *, unstated: bool = False) -> None:
        before, after = getattr(old, name), getattr(new, name)
        if after not in (None, UNLABELED) and (unstated or before in (None, UNLABELED) or differs(name, before, after)):
            update[name] = after

    if names_its_source(new):
        if not names_its_source(old) or differs("source", old.source.key, new.source.key):
            update |= new.source.columns()
        for name in ("part", "is_clip", "source_start"):
            if name in new.model_fields_set:
                take(name, unstated=not names_its_source(old))

    # Any file of an upload shows the same video, whereas a local video is its file.
    if old.fingerprint is None or (old.platform == "local" and differs("file", old.fingerprint, new.fingerprint)):
        update["fingerprint"] = new.fingerprint

    def supersedes(name: str, before: float | None, after: float | None) -> bool:
        if before is None or after is None:
            return after is not None
        return (replace or abs(before - after) > TOLERANCE_S) and differs(name, before, after)

    is_better_guess = stated_duration(old) is None and new.duration and (replace or new.duration > (old.duration or 0))
    if supersedes("duration", stated_duration(old), stated_duration(new)) or is_better_guess:
        update |= {"duration": new.duration, "duration_is_inferred": new.duration_is_inferred}
    if supersedes("source duration", old.source_duration, new.source_duration):
        update["source_duration"] = new.source_duration

    if any(differs(name, getattr(old, name), getattr(new, name)) for name in _TAXONOMY):
        update |= {name: getattr(new, name) for name in _TAXONOMY}
    else:
        for name in _TAXONOMY:
            take(name)
            # Under another domain or category, the levels below do not fit.
            if getattr(new, name) not in (None, UNLABELED, update.get(name, getattr(old, name))):
                break

    labels = {label.name: label.value for label in old.labels}
    for label in new.labels:
        before = labels.get(label.name, UNLABELED)
        if before == UNLABELED or differs(f"label {label.name} =", before, label.value):
            labels[label.name] = label.value
    update["labels"] = [Label(name=name, value=value) for name, value in labels.items()]

    update["layers"] = add_credit(old.layers, new.layers)
    return old.model_copy(update=update)
