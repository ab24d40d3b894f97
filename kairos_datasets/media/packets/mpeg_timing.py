"""One clock for an MPEG stream, whose own timestamps may be sparse, misplaced, or start again at a join."""

import itertools

import numpy as np

from kairos_datasets.corpus.arrays import Ints
from kairos_datasets.media.packets.chains import mpeg
from kairos_datasets.media.packets.container import MOST_REORDERED, Demuxer
from kairos_datasets.media.packets.scan import UNKNOWN, PacketRole, PacketRows
from kairos_datasets.media.packets.timing import (
    Recording,
    Timing,
    display_positions,
    has_variable_rate,
    shared_with_previous,
    without_cut_off,
)

# FFmpeg's own limit: a longer step forward is a break in the clock.
LONGEST_STEP_S = 10
_LONGEST_LOSS_S = 3600
# A timestamp that has gone to a neighbouring frame is off by less than this.
_LARGEST_SLIP_S = 0.5
_CONFIRMING_STAMPS = 4
_LOOK_BACK_PACKETS = 8
# Damage takes a few timestamps away. A stream that lacks more never had them.
_LEAST_STAMPED_SHARE = 0.9


def time_mpeg_stream(demuxer: Demuxer, rows: PacketRows) -> Timing:
    """Time each recording by its own clock, and shift it to follow the one before."""
    durations = np.where(rows["duration"] > 0, rows["duration"], demuxer.frame_ticks)
    is_second_field = rows["role"] == PacketRole.SECOND_FIELD
    is_reordered = demuxer.stream.cctx.has_b_frames
    stamped_share = ((rows["pts"] != UNKNOWN) | is_second_field).mean()
    is_counted = bool(is_reordered and stamped_share < _LEAST_STAMPED_SHARE)
    decoded_at, shown_at = _own_clock(demuxer, rows, durations, is_counted=is_counted)
    shown_at = shared_with_previous(shown_at, is_second_field)
    durations[is_second_field] *= 2

    ticks = np.full(len(rows), UNKNOWN)
    is_corrupt = rows["is_corrupt"].copy()
    recordings: list[Recording] = []
    end_tick = 0
    boundaries = [0, *_find_joins(demuxer, rows, decoded_at), len(rows)]
    for first, stop in itertools.pairwise(boundaries):
        own_ticks = without_cut_off(shown_at[first:stop], rows[first:stop])
        kept = first + np.flatnonzero(own_ticks != UNKNOWN)
        if not len(kept):
            continue
        shift_ticks = end_tick - int(shown_at[kept].min()) if recordings else 0
        ticks[kept] = shown_at[kept] + shift_ticks
        end_tick = int((ticks[kept] + durations[kept]).max())
        first_tick = int(ticks[kept[0]])
        recordings.append(Recording(_position_near(rows, first), first_tick, shift_ticks))
        if stop < len(rows):
            # A join looks like a loss. If there is damage as well, the decoder finds it.
            is_corrupt[max(first, stop - MOST_REORDERED) : stop] = False
        elif is_reordered and not is_counted:
            last_decoded_tick = int(decoded_at[-1]) + shift_ticks
            end_tick = _first_lost_tick(ticks[kept], last_decoded_tick, demuxer.tick_s) or end_tick
    return Timing(ticks, end_tick, is_corrupt, is_counted, tuple(recordings))


def _first_lost_tick(ticks: Ints, last_decoded_tick: int, tick_s: float) -> int | None:
    """A recording that just stops may have a frame, but not the B-frames that were due before it."""
    starts = np.unique(ticks)
    steps = np.diff(starts)
    if not len(steps) or has_variable_rate(steps * tick_s):
        return None
    usual_step = int(np.median(steps))
    is_gap = (steps >= 2 * usual_step) & (steps < MOST_REORDERED * usual_step)
    is_gap &= starts[:-1] >= last_decoded_tick
    if not is_gap.any():
        return None
    return int(starts[is_gap.argmax()]) + usual_step


def _own_clock(demuxer: Demuxer, rows: PacketRows, durations: Ints, *, is_counted: bool) -> tuple[Ints, Ints]:
    """When each packet is decoded and shown, by the clock of its own recording."""
    codec = demuxer.stream.cctx
    elapsed = np.cumsum(durations) - durations
    decoded_at = _with_gaps_filled(rows["dts"], elapsed)
    # Where frames share a piece of a program stream, its one timestamp now and then goes to the wrong one.
    may_slip = demuxer.format == "mpeg" and (rows["position"] == UNKNOWN).any()
    if may_slip:
        decoded_at = _without_slips(demuxer, rows, decoded_at, elapsed)
    if is_counted or (may_slip and not codec.has_b_frames):
        return decoded_at, decoded_at + codec.reorder_depth * demuxer.frame_ticks
    shown_at = np.where(rows["pts"] == UNKNOWN, decoded_at, rows["pts"])
    if may_slip and demuxer.codec_name in ("mpeg1video", "mpeg2video"):
        order = np.argsort(display_positions(rows["role"]), kind="stable")
        counted = np.empty_like(elapsed)
        counted[order] = np.cumsum(durations[order]) - durations[order]
        steady = _without_slips(demuxer, rows, shown_at, counted)
        # Counting cannot know of B-frames that were cut off before the last frame.
        last = order[-1]
        steady[last] = max(steady[last], shown_at[last])
        return decoded_at, steady
    return decoded_at, shown_at


def _without_slips(demuxer: Demuxer, rows: PacketRows, timestamps: Ints, counted: Ints) -> Ints:
    """Times by counting frames, which follow the timestamps only where those leap or go on disagreeing."""
    offsets = timestamps - counted
    stamped = np.flatnonzero(rows["position"] != UNKNOWN)
    tolerance = demuxer.frame_ticks / 4
    corrections = np.zeros_like(offsets)
    current_offset = offsets[rows["is_keyframe"].argmax()]
    corrections[0] = current_offset
    for row in np.flatnonzero(np.diff(offsets)) + 1:
        change = offsets[row] - current_offset
        if abs(change) <= tolerance:
            continue
        next_stamped = np.searchsorted(stamped, row)
        later = stamped[next_stamped : next_stamped + _CONFIRMING_STAMPS]
        is_lasting = len(later) == _CONFIRMING_STAMPS and np.ptp(offsets[row : later[-1] + 1]) <= tolerance
        if is_lasting or abs(change) * demuxer.tick_s > _LARGEST_SLIP_S:
            corrections[row] = change
            current_offset = offsets[row]
    return np.asarray(counted + np.cumsum(corrections))


def _with_gaps_filled(timestamps: Ints, elapsed: Ints) -> Ints:
    """Missing timestamps, counted on from the last that is there, or back from the first."""
    is_known = timestamps != UNKNOWN
    if not is_known.any():
        return elapsed
    known_rows = np.where(is_known, np.arange(len(timestamps)), is_known.argmax())
    last_known = np.maximum.accumulate(known_rows)
    return np.asarray(timestamps[last_known] + elapsed - elapsed[last_known])


def _find_joins(demuxer: Demuxer, rows: PacketRows, decoded_at: Ints) -> list[int]:
    """The packets at which another recording starts."""
    steps_s = np.diff(decoded_at) * demuxer.tick_s
    # Between keyframes, a small step back is only a timestamp that has slipped.
    goes_back = steps_s < np.where(rows["is_keyframe"][1:], 0, -_LARGEST_SLIP_S)
    joins = (np.flatnonzero(goes_back) + 1).tolist()

    is_regular = not len(steps_s) or not has_variable_rate(steps_s)
    leaps = np.flatnonzero(steps_s > LONGEST_STEP_S) + 1
    for row in leaps.tolist():
        if _is_new_clock(demuxer, rows, decoded_at, row, is_regular=is_regular):
            joins.append(row)
    return sorted(joins)


def _is_new_clock(demuxer: Demuxer, rows: PacketRows, decoded_at: Ints, row: int, *, is_regular: bool) -> bool:
    """Whether a leap forward to this packet is a new clock, rather than a still picture or lost time."""
    from_s = float(decoded_at[row - 1] * demuxer.tick_s)
    to_s = float(decoded_at[row] * demuxer.tick_s)
    if not rows["is_keyframe"][row] and to_s - from_s < _LONGEST_LOSS_S:
        return False
    start = _position_near(rows, max(0, row - _LOOK_BACK_PACKETS))
    end = _position_near(rows, row)
    if mpeg.is_broken_between(demuxer.path, demuxer.format, start, end):
        return False
    if _has_sound_at(demuxer, start, end, (from_s + to_s) / 2):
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


def _position_near(rows: PacketRows, row: int) -> int:
    """In program streams, only some packets have a position."""
    return max(0, int(rows["position"][: row + 1].max()))
