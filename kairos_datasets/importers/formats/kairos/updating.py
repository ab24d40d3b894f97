"""Reading the authors' files as an update. What is derived from a whole file cannot be derived from a few lines."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from kairos_datasets.corpus.merge.video import TOLERANCE_S

Row = dict[str, Any]


def keep_shot_bounds(shots: Sequence[tuple[Row, str]], stored: Sequence[Row]) -> None:
    """Give shots the stored start and end, where the lines state no others."""
    stored_by_id = {shot["shot_id"]: shot for shot in stored}
    for shot, _ in shots:
        known = stored_by_id.get(shot["shot_id"])
        if known is None:
            continue
        if shot.get("start_is_inferred"):
            shot["start"] = known["start"]
        # The files give the time of a shot's last frame, which was extended to the start of the next.
        if shot["end"] is None or 0 <= known["end"] - shot["end"] <= TOLERANCE_S:
            shot["end"] = known["end"]


def number_by_label(entities: Sequence[tuple[Row, str]], stored: Sequence[Row]) -> None:
    """The files have no ids, so an entity takes that of the stored one with its label, or else a new one."""
    ids_of_label = defaultdict(list)
    for entity in stored:
        ids_of_label[entity["label"]].append(entity["entity_id"])
    new_ids = itertools.count(max((entity["entity_id"] for entity in stored), default=-1) + 1)
    for entity, _ in entities:
        ids = ids_of_label[entity["label"]]
        entity["entity_id"] = ids.pop(0) if ids else next(new_ids)
