"""Working out when each scanned packet is shown, where its own timestamp is missing or misleading."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from kairos_datasets.corpus.arrays import Floats, Ints
from kairos_datasets.errors import UnreadableVideo
from kairos_datasets.media.packets.container import Demuxer
from kairos_datasets.media.packets.scan import UNKNOWN, Role, Rows


class Piece(NamedTuple):
    """One of the recordings that were joined into a file."""

    position: int
    """In bytes."""
    first_tick: int
    shift_ticks: int
    """Added to its timestamps, so that it follows the piece before."""


@dataclass(frozen=True)
class Timing:
    ticks: Ints
    """For each packet; ``UNKNOWN`` for one that rests on pictures that were cut off."""
    end_tick: int
    is_corrupt: npt.NDArray[np.bool_]
    is_counted: bool
    """Which picture has which of the ticks shows only in decoding: the n-th picture has the n-th."""
    pieces: tuple[Piece, ...] = ()


def time_by_order(demuxer: Demuxer, rows: Rows) -> Timing:
    """For a file with one clock, whose timestamps may be in the order of decoding."""
    is_counted = demuxer.stream.cctx.codec.canonical_name != "mpeg4"
    slots = _slots(demuxer, rows, is_counted=is_counted)
    ticks = slots
    if not is_counted:
        ticks = shared_with_previous(slots[display_places(rows["role"])], rows["role"] == Role.EMPTY)
    end_tick = int(slots[-1]) + (int(rows["duration"][-1]) or demuxer.frame_ticks)
    # The picture that stays on screen after a loss is the one that the last packet before it brought out.
    brought_out = np.maximum(np.flatnonzero(rows["is_corrupt"]) - demuxer.stream.cctx.reorder_depth, 0)
    is_corrupt = rows["is_corrupt"] | np.isin(ticks, slots[brought_out])
    return Timing(without_cut_off(ticks, rows), end_tick, is_corrupt, is_counted)


def _slots(demuxer: Demuxer, rows: Rows, *, is_counted: bool) -> Ints:
    """The ascending ticks at which one picture after another appears."""
    stamps = rows["dts" if demuxer.format in ("avi", "asf") else "pts"]
    if (stamps == UNKNOWN).any():
        raise UnreadableVideo(f"{demuxer.path} has frames without timestamps")
    is_reordered = is_counted or demuxer.format == "avi" or (rows["role"] == Role.EARLY).any()
    if not is_reordered or (np.diff(stamps) < 0).any():
        return np.sort(stamps)
    # These are times of decoding, and a picture comes out so many packets after it went in.
    delay = demuxer.stream.cctx.reorder_depth
    beyond = stamps[-1] + demuxer.frame_ticks * np.arange(1, delay + 1)
    slots = np.concatenate([stamps, beyond])[delay:]
    # The sound was stored without that delay.
    return np.asarray(slots - slots[0] + stamps[0])


def display_places(roles: Rows) -> Ints:
    """A B-frame is shown at once, and any other frame just before the next such frame is decoded."""
    anchors = np.flatnonzero(roles != Role.EARLY)
    places = np.arange(len(roles)) - 1
    places[anchors] = np.append(anchors[1:], len(roles)) - 1
    return np.maximum(places, 0)


def shared_with_previous(ticks: Ints, is_sharing: npt.NDArray[np.bool_]) -> Ints:
    """A packet without a picture of its own still has to be decoded, so it gets the tick of the one before."""
    return ticks[np.maximum.accumulate(np.where(is_sharing, 0, np.arange(len(ticks))))]


def without_cut_off(ticks: Ints, rows: Rows) -> Ints:
    """What comes before the first keyframe, or is due before it, cannot be decoded."""
    if not rows["is_keyframe"].any():
        return np.full(len(rows), UNKNOWN)
    first = rows["is_keyframe"].argmax()
    is_kept = (np.arange(len(rows)) >= first) & (ticks >= ticks[first])
    return np.where(is_kept, ticks, UNKNOWN)


def has_variable_rate(steps_s: Floats) -> bool:
    """By the steps from each frame to the next."""
    usual_s = np.median(steps_s)
    gaps_s = steps_s - usual_s
    return bool(((gaps_s > usual_s / 2) & (gaps_s < 1)).sum() > 2)
