"""decord's pixels under our time rule, for reproducing papers that used it."""

import contextlib
from collections import deque
from collections.abc import Generator, Sequence

import numpy as np

from kairos_datasets.ahead import keep_in_forks
from kairos_datasets.corpus.arrays import Ints
from kairos_datasets.errors import UnreadableVideo, import_extra
from kairos_datasets.media.frames.colour import assumed_matrix, needs_mapping
from kairos_datasets.media.frames.decoders import pyav
from kairos_datasets.media.frames.decoders.pyav import Frame, every_picture, picture_of_keyframe
from kairos_datasets.media.packets.container import MPEG_FORMATS, Demuxer, tick_of
from kairos_datasets.media.packets.track import VideoTrack


def decode(
    track: VideoTrack, ticks: Sequence[int], shape: tuple[int, int], *, threads: int, depth: int
) -> Generator[Frame]:
    decord = import_extra("decord", "decord")

    def refusal(cause: object) -> UnreadableVideo:
        time = track.seconds(ticks[0])
        return UnreadableVideo(f"decord cannot read {track.path} at {time:g} s: {cause}. Try the default decoder.")

    if cause := _known_fault(track):
        raise refusal(cause)
    # decord counts frames, and spins for ever when it is asked for one that is not there.
    track.check_intact(track.duration)
    packets = np.array([(tick_of(packet), packet.is_keyframe, track.is_shown(packet)) for packet in track.packets()])
    stamps = np.sort(packets[:, 0])
    if stamps[0] != track.origin or track.seconds(stamps[-1]) >= track.duration:
        raise refusal("it miscounts the frames of files that were cut without re-encoding")
    if len(np.unique(stamps)) < len(stamps) or not packets[:, 2].all():
        raise refusal("it counts frames that are never shown")
    can_seek = _seeks_exactly(track, packets[:, 0], np.flatnonzero(packets[:, 1]))
    numbers = np.searchsorted(stamps, ticks, side="right") - 1
    # decord passes over damage and miscounts after it, so our decoder first goes through all that decord will.
    keys = np.sort(packets[packets[:, 1] > 0, 0]) if can_seek else stamps[:1]
    firsts = np.searchsorted(stamps, keys[np.searchsorted(keys, stamps[numbers], side="right") - 1])
    ends = dict(zip(firsts.tolist(), numbers.tolist(), strict=True))
    passed = np.concatenate([stamps[first : last + 1] for first, last in ends.items()]).tolist()
    with VideoTrack(track.path) as afresh:
        deque(pyav.decode(afresh, passed, (2, 2), threads=threads, depth=len(passed) + 1), 0)
    try:
        reader = decord.VideoReader(str(track.path.absolute()), width=shape[0], height=shape[1], num_threads=threads)
        keep_in_forks(reader, owner=afresh)
        if len(reader) != len(stamps):
            raise refusal(f"it counts {len(reader)} frames instead of {len(stamps)}")
        position = 0
        for number, repeats in zip(*(part.tolist() for part in np.unique(numbers, return_counts=True)), strict=True):
            if can_seek:
                reader.seek_accurate(number)
            else:
                for _ in range(number - position):
                    reader.next()
            picture, position = reader.next(), number + 1
            # Someone else may have set decord's bridge to torch.
            pixels = picture.asnumpy() if hasattr(picture, "asnumpy") else np.asarray(picture)
            yield from [Frame(pixels, track.seconds(int(stamps[number])))] * repeats
    except (decord.DECORDError, RuntimeError) as error:
        raise refusal(str(error).strip().splitlines()[0][:200]) from None


def _known_fault(track: VideoTrack) -> str | None:
    """Why decord would not give what a player shows, if so."""
    if track.format in MPEG_FORMATS:
        return "it loses its place in MPEG streams"
    if track.format == "asf" and track.stream.cctx.has_b_frames:
        return "it misses the first frames of ASF files with B-frames"
    if track.geometry.is_mirrored:
        return "it does not mirror pictures as the file asks"
    if track.geometry.is_cropped:
        return "it does not crop pictures as the file asks"
    with contextlib.closing(every_picture(track, track.origin, threads=0)) as pictures:
        picture, _ = next(pictures)
    if needs_mapping(picture):
        return "it does not map HDR and wide-gamut colours"
    if assumed_matrix(picture):
        return "it takes the colours of untagged HD video for BT.601, where players take BT.709"
    return None


def _seeks_exactly(track: VideoTrack, ticks: Ints, keyframes: Ints) -> bool:
    """decord lands on the wrong frame in open groups, with gradual refresh and in containers without an index."""
    is_closed = (np.minimum.reduceat(ticks, keyframes) == ticks[keyframes]).all()
    if track.format not in ("mov", "matroska") or not is_closed or not track.has_true_timestamps:
        return False
    keyframe = next(track.packets(int(ticks[keyframes[-1]])), None)
    with Demuxer(track.path) as spare:
        return keyframe is not None and picture_of_keyframe(spare.stream.cctx, keyframe) is not None
