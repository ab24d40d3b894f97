"""decord's pixels under our time rule, for reproducing papers that used it."""

import contextlib
from collections import deque
from collections.abc import Generator, Sequence

import av
import numpy as np

from kairos_datasets.corpus.arrays import Ints
from kairos_datasets.errors import UnreadableVideo, import_extra
from kairos_datasets.media.frames import with_pyav
from kairos_datasets.media.frames.track import Track
from kairos_datasets.media.frames.with_pyav import Frame, stands_alone


def decode(track: Track, ticks: Sequence[int], shape: tuple[int, int], *, threads: int, depth: int) -> Generator[Frame]:
    decord = import_extra("decord", "decord")

    def refusal(cause: object) -> UnreadableVideo:
        time = track.seconds(ticks[0])
        return UnreadableVideo(f"decord cannot read {track.path} at {time:g} s: {cause}. Try the default decoder.")

    # decord counts frames, and spins for ever when it is asked for one that is not there.
    track.check_intact(track.duration)
    packets = np.array([(track.tick_of(packet), packet.is_keyframe) for packet in track.packets()])
    stamps = np.sort(packets[:, 0])
    if stamps[0] != track.origin or track.seconds(stamps[-1]) >= track.duration:
        raise refusal("it miscounts the frames of files that were cut without re-encoding")
    if track.format in ("mpegts", "mpeg"):
        raise refusal("it loses its place in MPEG streams")
    if track.is_mirrored:
        raise refusal("it does not mirror pictures as the file asks")
    can_seek = _seeks_exactly(track, packets[:, 0], np.flatnonzero(packets[:, 1]))
    numbers = np.searchsorted(stamps, ticks, side="right") - 1
    # decord passes over damage and miscounts after it, so our decoder first goes through all that decord will.
    keys = np.sort(packets[packets[:, 1] > 0, 0]) if can_seek else stamps[:1]
    firsts = np.searchsorted(stamps, keys[np.searchsorted(keys, stamps[numbers], side="right") - 1])
    ends = dict(zip(firsts.tolist(), numbers.tolist(), strict=True))
    passed = np.concatenate([stamps[first : last + 1] for first, last in ends.items()]).tolist()
    with Track(track.path) as afresh:
        deque(with_pyav.decode(afresh, passed, (2, 2), threads=threads, depth=len(passed) + 1), 0)
    try:
        reader = decord.VideoReader(str(track.path.absolute()), width=shape[0], height=shape[1], num_threads=threads)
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


def _seeks_exactly(track: Track, ticks: Ints, keyframes: Ints) -> bool:
    """decord lands on the wrong frame in open groups, with gradual refresh and in containers without an index."""
    is_closed = (np.minimum.reduceat(ticks, keyframes) == ticks[keyframes]).all()
    if track.format not in ("mov", "matroska") or not is_closed:
        return False
    with contextlib.suppress(av.FFmpegError, StopIteration):
        packet, codec = next(track.packets(int(ticks[keyframes[-1]]))), track.stream.cctx
        pictures = [*codec.decode(packet), *codec.decode(None)]
        codec.flush_buffers()
        return any(map(stands_alone, pictures))
    return False
