"""Combining two descriptions of the same video."""

from typing import Any

from kairos_datasets.corpus.merge.credit import add_credit
from kairos_datasets.corpus.merge.labels import differing_names, grouped, overlaid, ungrouped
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
    merger = _RecordMerger(old, new, replace=replace, keep=keep)
    merger.merge_source()
    merger.merge_fingerprint()
    merger.merge_durations()
    merger.merge_taxonomy()
    merger.merge_labels()
    merger.update["synthetic"] = old.synthetic or new.synthetic
    merger.update["layers"] = add_credit(old.layers, new.layers)
    return old.model_copy(update=merger.update)


def _is_stated(value: object) -> bool:
    return value not in (None, UNLABELED)


class _RecordMerger:
    """Collects in ``update`` the fields of the old record that the new one changes."""

    def __init__(self, old: VideoRecord, new: VideoRecord, *, replace: bool, keep: bool) -> None:
        self._old = old
        self._new = new
        self._replace = replace
        self._keep = keep
        self.update: dict[str, Any] = {}

    def merge_source(self) -> None:
        old, new = self._old, self._new
        if not names_its_source(new):
            return
        was_unknown = not names_its_source(old)
        if was_unknown or self._overrules("source", old.source.key, new.source.key):
            self.update |= new.source.columns()
        for name in ("part", "is_clip", "source_start"):
            if name in new.model_fields_set:
                self._merge_field(name, was_unknown=was_unknown)

    def merge_fingerprint(self) -> None:
        before = self._old.fingerprint
        after = self._new.fingerprint
        # Any file of an upload shows the same video, whereas a local video is its file.
        if before is None or (self._old.platform == "local" and self._overrules("file", before, after)):
            self.update["fingerprint"] = after

    def merge_durations(self) -> None:
        old, new = self._old, self._new
        if self._supersedes("duration", stated_duration(old), stated_duration(new)) or self._has_better_guess():
            self.update["duration"] = new.duration
            self.update["duration_is_inferred"] = new.duration_is_inferred
        if self._supersedes("source duration", old.source_duration, new.source_duration):
            self.update["source_duration"] = new.source_duration

    def merge_taxonomy(self) -> None:
        old, new = self._old, self._new
        if any(self._overrules(level, getattr(old, level), getattr(new, level)) for level in _TAXONOMY):
            self.update |= {level: getattr(new, level) for level in _TAXONOMY}
            return
        for level in _TAXONOMY:
            self._merge_field(level)
            given = getattr(new, level)
            merged = self.update.get(level, getattr(old, level))
            # Under another domain or category, the levels below do not fit.
            if _is_stated(given) and given != merged:
                return

    def merge_labels(self) -> None:
        if not self._new.labels:
            return
        stored = grouped(label.model_dump() for label in self._old.labels)
        incoming = grouped(label.model_dump() for label in self._new.labels)
        overwritten = []
        for name in differing_names(stored, incoming):
            before = _one_or_all(stored[name])
            after = _one_or_all(incoming[name])
            if not _is_stated(before) or self._overrules(f"label {name} =", before, after):
                overwritten.append(name)
        united = overlaid(stored, incoming, overwritten)
        # Grouping may reorder labels, which must not count as a change.
        if united != stored:
            self.update["labels"] = [Label(**label) for label in ungrouped(united)]

    def _merge_field(self, name: str, *, was_unknown: bool = False) -> None:
        before = getattr(self._old, name)
        after = getattr(self._new, name)
        if not _is_stated(after):
            return
        if was_unknown or not _is_stated(before) or self._overrules(name, before, after):
            self.update[name] = after

    def _has_better_guess(self) -> bool:
        """Where no duration is stated, the longer inferred one is nearer the truth."""
        if stated_duration(self._old) is not None or not self._new.duration:
            return False
        return self._replace or self._new.duration > (self._old.duration or 0)

    def _supersedes(self, what: str, before_s: float | None, after_s: float | None) -> bool:
        if before_s is None or after_s is None:
            return after_s is not None
        if abs(before_s - after_s) <= TOLERANCE_S and not self._replace:
            return False
        return self._overrules(what, before_s, after_s)

    def _overrules(self, what: str, before: object, after: object) -> bool:
        """Whether the new value contradicts the old one and wins. It raises if no option says which wins."""
        if not _is_stated(before) or not _is_stated(after) or before == after:
            return False
        if not self._replace and not self._keep:
            raise ContentConflict(f"video {self._old.video_id} already has the {what} {before!r}, not {after!r}.")
        return self._replace


def _one_or_all(values: list[str]) -> str | list[str]:
    return values[0] if len(values) == 1 else values
