"""Choosing, near each time, the frame that takes the least decoding."""

import math
from collections.abc import Iterator

import numpy as np

from kairos_datasets.corpus.arrays import Floats
from kairos_datasets.media.frames.sampling import EPSILON_S
from kairos_datasets.media.packets.container import MOST_REORDERED, Packet, tick_of
from kairos_datasets.media.packets.track import VideoTrack


def cheapest_times(track: VideoTrack, times: Floats, tolerance_s: float, start_s: float, end_s: float) -> Floats:
    """For each time, that of a frame within the tolerance and the span: a keyframe, or else the first one in reach.

    Different times get different frames, in the same order. A time with no frame left in reach stays as it is.
    """
    distinct, positions = np.unique(times, return_inverse=True)
    # Each time leaves a frame for each later one.
    room_s = np.arange(len(distinct)) * track.usual_frame_s
    latest_s = np.minimum(distinct + tolerance_s, end_s - 2 * EPSILON_S)
    latest_s = np.minimum.accumulate((latest_s - room_s)[::-1])[::-1] + room_s
    earliest_s = np.maximum(distinct - tolerance_s, start_s)
    first_ticks = track.origin + np.ceil((earliest_s - EPSILON_S) / track.tick_s).astype(np.int64)

    chosen_s = []
    taken_tick = -math.inf
    reaches = zip(distinct.tolist(), track.ticks(distinct), first_ticks.tolist(), track.ticks(latest_s), strict=True)
    for time_s, tick, first_tick, last_tick in reaches:
        cheapest = _cheapest_tick(track, tick, int(max(first_tick, taken_tick + 1)), last_tick)
        taken_tick = max(tick, taken_tick) if cheapest is None else cheapest
        chosen_s.append(time_s if taken_tick == tick and cheapest is None else track.seconds(int(taken_tick)))
    return np.array(chosen_s)[positions]


def _cheapest_tick(track: VideoTrack, tick: int, first_tick: int, last_tick: int) -> int | None:
    if first_tick > last_tick:
        return None
    keyframe_ticks = set()
    for bound in {min(tick, last_tick), last_tick}:
        keyframe = next(_from_keyframe_before(track, bound), None)
        if keyframe and track.is_shown(keyframe) and first_tick <= tick_of(keyframe) <= last_tick:
            keyframe_ticks.add(tick_of(keyframe))
    if keyframe_ticks:
        return min(sorted(keyframe_ticks), key=lambda keyframe_tick: abs(keyframe_tick - tick))
    later_ticks: list[int] = []
    for packet in _from_keyframe_before(track, first_tick):
        if track.is_shown(packet) and tick_of(packet) >= first_tick:
            later_ticks.append(tick_of(packet))
        if len(later_ticks) > MOST_REORDERED:
            break
    return min((later for later in later_ticks if later <= last_tick), default=None)


def _from_keyframe_before(track: VideoTrack, tick: int) -> Iterator[Packet]:
    for packets in track.approaches(tick):
        keyframe = next(packets, None)
        if keyframe and tick_of(keyframe) <= tick:
            yield keyframe
            yield from packets
            return
