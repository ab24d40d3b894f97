"""Working out when each scanned packet is shown, where its own timestamp is missing or misleading."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from kairos_datasets.corpus.arrays import Ints
from kairos_datasets.errors import UnreadableVideo
from kairos_datasets.media.frames.container import MOST_REORDERED, MPEG_FORMATS, Demuxer
from kairos_datasets.media.frames.losses import has_blank_bytes
from kairos_datasets.media.frames.scan import UNKNOWN, Role, Rows

# FFmpeg's own limit: a longer step forward is a break in the clock.
LONGEST_STEP_S = 10
_LONGEST_STEP_BACK_S = 0.5
_LONGEST_LOSS_S = 3600
# Damage takes a few timestamps away. A stream that lacks more never had them.
_LEAST_STAMPED_SHARE = 0.9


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


def time_packets(demuxer: Demuxer, rows: Rows) -> Timing:
    if demuxer.format in MPEG_FORMATS:
        return _time_mpeg_stream(demuxer, rows)
    is_counted = demuxer.stream.cctx.codec.canonical_name != "mpeg4"
    slots = _slots(demuxer, rows, is_counted=is_counted)
    ticks = slots if is_counted else _in_mpeg4_order(slots, rows["role"])
    end_tick = int(slots[-1]) + (int(rows["duration"][-1]) or demuxer.frame_ticks)
    # The picture that stays on screen after a loss is the one that the last packet before it brought out.
    brought_out = np.maximum(np.flatnonzero(rows["is_corrupt"]) - demuxer.stream.cctx.reorder_depth, 0)
    is_corrupt = rows["is_corrupt"] | np.isin(ticks, slots[brought_out])
    return Timing(_without_cut_off(ticks, rows), end_tick, is_corrupt, is_counted)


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


def _in_mpeg4_order(slots: Ints, roles: Rows) -> Ints:
    """A B-frame is shown at once, and any other frame just before the next such frame is decoded."""
    anchors = np.flatnonzero(roles != Role.EARLY)
    places = np.maximum(np.arange(len(roles)) - 1, 0)
    places[anchors] = np.append(anchors[1:], len(roles)) - 1
    return _shared_with_previous(slots[places], roles == Role.EMPTY)


def _shared_with_previous(ticks: Ints, is_sharing: npt.NDArray[np.bool_]) -> Ints:
    """A packet without a picture of its own still has to be decoded, so it gets the tick of the one before."""
    return ticks[np.maximum.accumulate(np.where(is_sharing, 0, np.arange(len(ticks))))]


def _without_cut_off(ticks: Ints, rows: Rows) -> Ints:
    """What comes before the first keyframe, or is due before it, cannot be decoded."""
    if not rows["is_keyframe"].any():
        return np.full(len(rows), UNKNOWN)
    first = rows["is_keyframe"].argmax()
    is_kept = (np.arange(len(rows)) >= first) & (ticks >= ticks[first])
    return np.where(is_kept, ticks, UNKNOWN)


def _time_mpeg_stream(demuxer: Demuxer, rows: Rows) -> Timing:
    durations = np.where(rows["duration"] > 0, rows["duration"], demuxer.frame_ticks)
    decoded_at = _filled(rows["dts"], durations)
    is_second_field = rows["role"] == Role.SECOND_FIELD
    is_unstamped = (rows["pts"] == UNKNOWN) & ~is_second_field
    is_reordered = demuxer.stream.cctx.has_b_frames
    is_counted = bool(is_reordered and 1 - is_unstamped.mean() < _LEAST_STAMPED_SHARE)
    is_corrupt = rows["is_corrupt"].copy()
    if is_counted:
        delay = demuxer.stream.cctx.reorder_depth
        shown_at = decoded_at + delay * demuxer.frame_ticks
    else:
        shown_at = np.where(rows["pts"] == UNKNOWN, decoded_at, rows["pts"])
    shown_at = _shared_with_previous(shown_at, is_second_field)
    durations[is_second_field] *= 2

    ticks = np.full(len(rows), UNKNOWN)
    pieces: list[Piece] = []
    end_tick = 0
    for first, stop in itertools.pairwise([0, *_joins(demuxer, rows, decoded_at), len(rows)]):
        own_ticks = _without_cut_off(shown_at[first:stop], rows[first:stop])
        kept = first + np.flatnonzero(own_ticks != UNKNOWN)
        if not len(kept):
            continue
        shift_ticks = end_tick - int(shown_at[kept].min()) if pieces else 0
        ticks[kept] = shown_at[kept] + shift_ticks
        end_tick = int((ticks[kept] + durations[kept]).max())
        pieces.append(Piece(_position_near(rows, first), int(ticks[kept[0]]), shift_ticks))
        if stop < len(rows):
            # A join looks like a loss. If there is damage as well, the decoder finds it.
            is_corrupt[max(first, stop - MOST_REORDERED) : stop] = False
        elif is_reordered and not is_counted:
            end_tick = _first_lost_tick(ticks[kept], int(decoded_at[-1]) + shift_ticks, demuxer.tick_s) or end_tick
    return Timing(ticks, end_tick, is_corrupt, is_counted, tuple(pieces))


def _first_lost_tick(ticks: Ints, last_decoded_tick: int, tick_s: float) -> int | None:
    """A recording that just stops may have a frame, but not the B-frames that were due before it."""
    starts = np.unique(ticks)
    steps = np.diff(starts)
    if not len(steps) or has_variable_rate(steps * tick_s):
        return None
    usual = int(np.median(steps))
    is_gap = (steps >= 2 * usual) & (steps < MOST_REORDERED * usual) & (starts[:-1] >= last_decoded_tick)
    return int(starts[is_gap.argmax()]) + usual if is_gap.any() else None


def _filled(stamps: Ints, durations: Ints) -> Ints:
    """Missing timestamps, counted on from the last that is there, or back from the first."""
    elapsed = np.cumsum(durations) - durations
    is_known = stamps != UNKNOWN
    if not is_known.any():
        return elapsed
    sources = np.maximum.accumulate(np.where(is_known, np.arange(len(stamps)), is_known.argmax()))
    return np.asarray(stamps[sources] + elapsed - elapsed[sources])


def _joins(demuxer: Demuxer, rows: Rows, decoded_at: Ints) -> list[int]:
    """The packets at which another recording starts."""
    steps_s = np.diff(decoded_at) * demuxer.tick_s
    goes_back = steps_s < np.where(rows["is_keyframe"][1:], 0, -_LONGEST_STEP_BACK_S)
    leaps = np.flatnonzero(steps_s > LONGEST_STEP_S) + 1
    is_regular = not len(steps_s) or not has_variable_rate(steps_s)
    forward = [int(row) for row in leaps if _is_break(demuxer, rows, decoded_at, int(row), is_regular=is_regular)]
    return sorted([*(np.flatnonzero(goes_back) + 1).tolist(), *forward])


def has_variable_rate(steps_s: npt.NDArray[np.float64]) -> bool:
    usual_s = np.median(steps_s)
    gaps_s = steps_s - usual_s
    return bool(((gaps_s > usual_s / 2) & (gaps_s < 1)).sum() > 2)


def _is_break(demuxer: Demuxer, rows: Rows, decoded_at: Ints, row: int, *, is_regular: bool) -> bool:
    """Whether a leap forward to this packet is a new clock, rather than a still picture or lost time."""
    from_s, to_s = (decoded_at[row - 1 : row + 1] * demuxer.tick_s).tolist()
    if not rows["is_keyframe"][row] and to_s - from_s < _LONGEST_LOSS_S:
        return False
    start = _position_near(rows, max(0, row - MOST_REORDERED))
    end = _position_near(rows, row)
    if has_blank_bytes(demuxer.path, start, end) or _has_sound_at(demuxer, start, end, (from_s + to_s) / 2):
        return False
    return is_regular or bool(rows["is_corrupt"][row - 1])


def _has_sound_at(demuxer: Demuxer, start: int, end: int, time_s: float) -> bool:
    """Whether the sound between two positions covers this time."""
    if not demuxer.container.streams.audio:
        return False
    with Demuxer(demuxer.path, "audio") as sound:
        for packet in sound.from_byte(start):
            if packet.pts is not None and abs(packet.pts * sound.tick_s - time_s) < 1:
                return True
            if (packet.pos or 0) > end:
                break
    return False


def _position_near(rows: Rows, row: int) -> int:
    """In program streams, only some packets have a position."""
    return max(0, int(rows["position"][: row + 1].max()))
