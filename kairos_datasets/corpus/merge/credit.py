"""Keeping a video's ``layers`` true to who made the rows that it ends up with."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from kairos_datasets.corpus.merge.layer import Makers
from kairos_datasets.schema.records import Provenance, VideoRecord


@dataclass(slots=True)
class Credit:
    """Whom a write names as the makers of one video's incoming rows."""

    entries: list[Provenance] = field(default_factory=list)
    corrects: frozenset[str] = frozenset()
    """The layers whose credit it overwrites even if their rows turn out to be the stored ones."""


def add_credit(earlier: Sequence[Provenance], later: Sequence[Provenance]) -> list[Provenance]:
    """``earlier``, and the entries for layers that it lacks. Labels have no rows to follow, so their makers add up."""
    credited = {entry.part for entry in earlier} - {"labels"}
    return [*earlier, *(entry for entry in later if entry.part not in credited and entry not in earlier)]


def united(entries: Iterable[Provenance]) -> list[Provenance]:
    """Each maker of a layer once, with the latest settings that are known."""
    by_maker: dict[tuple[str, str], Provenance] = {}
    for entry in entries:
        key = entry.part, entry.made_by
        if key not in by_maker or entry.settings:
            by_maker[key] = entry
    return list(by_maker.values())


def credited(video: VideoRecord, credit: Credit, makers: Mapping[str, Makers]) -> VideoRecord:
    """``makers`` has the layers for which rows arrived. The others keep their credit, as they keep their rows."""
    if video.layers == credit.entries:
        return video
    entries = []
    for layer in dict.fromkeys(entry.part for entry in video.layers):
        stored = [entry for entry in video.layers if entry.part == layer]
        given = [entry for entry in credit.entries if entry.part == layer]
        whose = makers.get(layer)
        if whose == "stored" and layer in credit.corrects:
            # The video may have other questions than those that were given.
            whose = "both" if layer == "qa" else "incoming"
        if whose == "both":
            entries += united([*stored, *given])
        elif whose == "incoming" and given:
            entries += given
        else:
            entries += stored
    return video.model_copy(update={"layers": entries})
