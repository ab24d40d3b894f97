"""decord's pixels for the same frames as the default decoder gives, for reproducing papers that used decord."""

import contextlib
import itertools
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from typing import Any

import numpy as np

from kairos_datasets.ahead import keep_in_forks
from kairos_datasets.corpus.arrays import Ints
from kairos_datasets.errors import UnreadableVideo, import_extra
from kairos_datasets.media.frames.colour import assumed_matrix, needs_mapping
from kairos_datasets.media.frames.decoders import pyav
from kairos_datasets.media.packets.container import MPEG_FORMATS, Demuxer, tick_of
from kairos_datasets.media.packets.track import VideoTrack
from kairos_datasets.media.results import Frame


class _Unsupported(Exception):
    """Why decord would not give the right frames."""


class _PacketTable:
    """All packets of a track. decord knows a frame only by its number, so they have to be counted."""

    def __init__(self, track: VideoTrack) -> None:
        rows = [(tick_of(packet), packet.is_keyframe, track.is_shown(packet)) for packet in track.packets()]
        ticks, is_keyframe, is_shown = np.array(rows).T
        self.ticks: Ints = ticks
        """In the order of decoding."""
        self.keyframe_rows = np.flatnonzero(is_keyframe)
        self.frame_ticks = np.sort(ticks)
        """By frame number."""
        self.shows_all = bool(is_shown.all())


def decode(
    track: VideoTrack, ticks: Sequence[int], shape: tuple[int, int], *, threads: int, frames_ahead: int
) -> Generator[Frame]:
    """The frames on screen at these ascending ticks. decord does not read ahead, so ``frames_ahead`` has no effect."""
    decord = import_extra("decord", "decord")
    try:
        yield from _decode(decord, track, ticks, shape, threads)
    except (_Unsupported, decord.DECORDError, RuntimeError) as error:
        cause = str(error).strip().splitlines()[0][:200]
        second = track.seconds(ticks[0])
        raise UnreadableVideo(
            f"decord cannot read {track.path} at {second:g} s: {cause}. Try the default decoder."
        ) from None


def _decode(
    decord: Any, track: VideoTrack, ticks: Sequence[int], shape: tuple[int, int], threads: int
) -> Iterator[Frame]:
    _check_format(track)
    # decord spins for ever when it is asked for a frame that is not there.
    track.check_intact(track.duration)
    table = _PacketTable(track)
    _check_countable(track, table)
    can_seek = _seeks_exactly(track, table)
    numbers = np.searchsorted(table.frame_ticks, ticks, side="right") - 1

    # decord passes over damage and miscounts after it, so our decoder first goes through all that decord will.
    passed_ticks = _ticks_on_the_way(table, numbers, can_seek=can_seek)
    with VideoTrack(track.path) as checked_track:
        for _ in pyav.decode(checked_track, passed_ticks, (2, 2), threads=threads, frames_ahead=len(passed_ticks) + 1):
            pass

    width, height = shape
    reader = decord.VideoReader(str(track.path.absolute()), width=width, height=height, num_threads=threads)
    # Of the objects at hand, only this one lives exactly as long as the reader.
    keep_in_forks(reader, owner=checked_track)
    if len(reader) != len(table.frame_ticks):
        raise _Unsupported(f"it counts {len(reader)} frames instead of {len(table.frame_ticks)}")

    next_number = 0
    for number, repeats in Counter(numbers.tolist()).items():
        if can_seek:
            reader.seek_accurate(number)
        else:
            for _ in range(number - next_number):
                reader.next()
        picture = reader.next()
        next_number = number + 1
        # Someone else may have set decord's bridge to torch.
        pixels = picture.asnumpy() if hasattr(picture, "asnumpy") else np.asarray(picture)
        second = track.seconds(int(table.frame_ticks[number]))
        yield from itertools.repeat(Frame(pixels, second), repeats)


def _check_format(track: VideoTrack) -> None:
    """Raise if decord would not give what a player shows."""
    if track.format in MPEG_FORMATS:
        raise _Unsupported("it loses its place in MPEG streams")
    if track.format == "asf" and track.stream.cctx.has_b_frames:
        raise _Unsupported("it misses the first frames of ASF files with B-frames")
    if track.geometry.is_mirrored:
        raise _Unsupported("it does not mirror pictures as the file asks")
    if track.geometry.is_cropped:
        raise _Unsupported("it does not crop pictures as the file asks")
    with contextlib.closing(pyav.every_picture(track, track.origin, threads=0)) as pictures:
        first_picture = next(pictures).picture
    if needs_mapping(first_picture):
        raise _Unsupported("it does not map HDR and wide-gamut colours")
    if assumed_matrix(first_picture):
        raise _Unsupported("it takes the colours of untagged HD video for BT.601, where players take BT.709")


def _check_countable(track: VideoTrack, table: _PacketTable) -> None:
    """Raise unless each packet is one frame that is shown."""
    ticks = table.frame_ticks
    if ticks[0] != track.origin or track.seconds(ticks[-1]) >= track.duration:
        raise _Unsupported("it miscounts the frames of files that were cut without re-encoding")
    if len(np.unique(ticks)) < len(ticks) or not table.shows_all:
        raise _Unsupported("it counts frames that are never shown")


def _seeks_exactly(track: VideoTrack, table: _PacketTable) -> bool:
    """decord lands on the wrong frame in open groups, with gradual refresh and in containers without an index."""
    keyframe_ticks = table.ticks[table.keyframe_rows]
    earliest_of_each_group = np.minimum.reduceat(table.ticks, table.keyframe_rows)
    has_open_groups = (earliest_of_each_group != keyframe_ticks).any()
    if has_open_groups or track.format not in ("mov", "matroska") or not track.has_true_timestamps:
        return False
    last_keyframe = next(track.packets(int(keyframe_ticks[-1])), None)
    if last_keyframe is None:
        return False
    with Demuxer(track.path) as demuxer:
        return pyav.picture_of_keyframe(demuxer.stream.cctx, last_keyframe) is not None


def _ticks_on_the_way(table: _PacketTable, numbers: Ints, *, can_seek: bool) -> list[int]:
    """The ticks of all frames that decord decodes to reach the frames with these ascending numbers."""
    frame_ticks = table.frame_ticks
    entry_ticks = np.sort(table.ticks[table.keyframe_rows]) if can_seek else frame_ticks[:1]
    entry_of_each = np.searchsorted(entry_ticks, frame_ticks[numbers], side="right") - 1
    first_numbers = np.searchsorted(frame_ticks, entry_ticks[entry_of_each])
    # Of the frames that start from the same one, the last is kept.
    last_by_first = dict(zip(first_numbers.tolist(), numbers.tolist(), strict=True))
    stretches = [frame_ticks[first : last + 1] for first, last in last_by_first.items()]
    return list(np.concatenate(stretches).tolist())
