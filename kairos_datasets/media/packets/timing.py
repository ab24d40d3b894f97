"""Working out when each scanned packet is shown, where its own timestamp is missing or misleading."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kairos_datasets.corpus.arrays import Bools, Floats, Ints
from kairos_datasets.errors import UnreadableVideo
from kairos_datasets.media.packets.container import Demuxer
from kairos_datasets.media.packets.scan import UNKNOWN, PacketRole, PacketRows


class Recording(NamedTuple):
    """One of the recordings that were joined into a file."""

    position: int
    """Where it starts in the file, in bytes."""
    first_tick: int
    shift_ticks: int
    """Added to its timestamps, so that it follows the recording before."""


@dataclass(frozen=True)
class Timing:
    """When the packets of a file are shown."""

    ticks: Ints
    """For each packet; ``UNKNOWN`` for one that rests on pictures that were cut off."""
    end_tick: int
    """When the last frame ends."""
    is_corrupt: Bools
    is_counted: bool
    """Which picture has which of the ticks shows only in decoding: the n-th picture has the n-th."""
    recordings: tuple[Recording, ...] = ()


def time_by_order(demuxer: Demuxer, rows: PacketRows) -> Timing:
    """For a file with one clock, whose timestamps may be in the order of decoding."""
    is_counted = demuxer.codec_name != "mpeg4"
    display_ticks = _display_ticks(demuxer, rows, is_counted=is_counted)
    if is_counted:
        ticks = display_ticks
    else:
        ticks = display_ticks[display_positions(rows["role"])]
        ticks = shared_with_previous(ticks, rows["role"] == PacketRole.EMPTY)
    last_frame_ticks = int(rows["duration"][-1]) or demuxer.frame_ticks
    end_tick = int(display_ticks[-1]) + last_frame_ticks
    # The picture that stays on screen after a loss is the one that the last packet before it brought out.
    brought_out = np.maximum(np.flatnonzero(rows["is_corrupt"]) - demuxer.stream.cctx.reorder_depth, 0)
    is_corrupt = rows["is_corrupt"] | np.isin(ticks, display_ticks[brought_out])
    return Timing(without_cut_off(ticks, rows), end_tick, is_corrupt, is_counted)


def _display_ticks(demuxer: Demuxer, rows: PacketRows, *, is_counted: bool) -> Ints:
    """The ascending ticks at which one picture after another appears."""
    timestamps = rows["dts" if demuxer.format in ("avi", "asf") else "pts"]
    if (timestamps == UNKNOWN).any():
        raise UnreadableVideo(f"{demuxer.path} has frames without timestamps")
    is_reordered = is_counted or demuxer.format == "avi" or (rows["role"] == PacketRole.EARLY).any()
    are_display_times = not is_reordered or (np.diff(timestamps) < 0).any()
    if are_display_times:
        return np.sort(timestamps)
    # These are times of decoding, and a picture comes out so many packets after it went in.
    delay = demuxer.stream.cctx.reorder_depth
    beyond = timestamps[-1] + demuxer.frame_ticks * np.arange(1, delay + 1)
    display_ticks = np.concatenate([timestamps, beyond])[delay:]
    # The sound was stored without that delay.
    return np.asarray(display_ticks - display_ticks[0] + timestamps[0])


def display_positions(roles: PacketRows) -> Ints:
    """Where each packet comes in the order of display.

    A B-frame is shown at once, and any other frame just before the next such frame is decoded.
    """
    anchors = np.flatnonzero(roles != PacketRole.EARLY)
    positions = np.arange(len(roles)) - 1
    positions[anchors] = np.append(anchors[1:], len(roles)) - 1
    return np.maximum(positions, 0)


def shared_with_previous(ticks: Ints, is_sharing: Bools) -> Ints:
    """A packet without a picture of its own still has to be decoded, so it gets the tick of the one before."""
    own_rows = np.where(is_sharing, 0, np.arange(len(ticks)))
    return ticks[np.maximum.accumulate(own_rows)]


def without_cut_off(ticks: Ints, rows: PacketRows) -> Ints:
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
    # Longer gaps are losses, joins or still pictures, which files of a constant rate have too.
    is_short_gap = (gaps_s > usual_s / 2) & (gaps_s < 1)
    return bool(is_short_gap.sum() > 2)
