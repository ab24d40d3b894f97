"""Opening a media file, and reading one stream's packets as FFmpeg gives them."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import av

from kairos_datasets.errors import UnreadableVideo

Packet = av.Packet[Any]
StreamType = Literal["video", "audio"]
# No codec lets more packets than this overtake one that is shown before them: H.264 allows 16 frames of two fields.
MOST_REORDERED = 32
# These have no table of contents, may leave out timestamps, and can be joined by appending one file to another.
MPEG_FORMATS = ("mpegts", "mpeg", "mpegvideo", "h264", "hevc")

_ASSUMED_FPS = 25
# A playlist can be named .mp4 too, and would have FFmpeg open other files or the network.
_VIDEO_FORMATS = ("mov", "matroska", "avi", "flv", "asf", "ogg", "mxf", "dv", "gif", *MPEG_FORMATS)
_SOUND_FORMATS = ("wav", "mp3", "flac", "aac")
_SAFE_OPTIONS = {"protocol_whitelist": "file", "format_whitelist": ",".join(_VIDEO_FORMATS + _SOUND_FORMATS)}
# By default a transport stream ends at the first 64 KiB of damage. Other demuxers would warn of the option.
_TRANSPORT_OPTIONS = {"protocol_whitelist": "file", "format_whitelist": "mpegts", "resync_size": str(2**31 - 1)}


def open_media(path: Path) -> av.container.InputContainer:
    container = _open(path, _SAFE_OPTIONS)
    if container.format.name != "mpegts":
        return container
    container.close()
    return _open(path, _TRANSPORT_OPTIONS)


def _open(path: Path, options: dict[str, str]) -> av.container.InputContainer:
    try:
        return av.open(f"file:{path.absolute()}", container_options=options)
    except av.FFmpegError as error:
        if isinstance(error, OSError) and not path.is_file():
            raise UnreadableVideo(f"{path} does not exist") from None
        with path.open("rb") as file:
            is_html = file.read(512).lstrip().startswith(b"<")
        cause = "it is an HTML page" if is_html else f"it is truncated or in an unknown format ({error.strerror})"
        raise UnreadableVideo(f"{path} is not a video: {cause}") from None


def is_cover_art(stream: av.stream.Stream) -> bool:
    """Sound files store their cover as a video stream of one picture."""
    return bool(stream.disposition & av.stream.Disposition.attached_pic)


def _select_stream(container: av.container.InputContainer, stream_type: StreamType, path: Path) -> Any:
    """The stream that a player would choose. The others are no longer read."""
    best = container.streams.best(stream_type)
    if best is None or not best.time_base or best.cctx is None or is_cover_art(best):
        raise UnreadableVideo(f"{path} has no {stream_type} stream that can be decoded")
    for stream in container.streams:
        if stream.index != best.index:
            stream.discard = av.stream.Discard.all
    return best


def tick_of(packet: Packet) -> int:
    """When a packet's picture is shown, in the stream's own units."""
    tick = packet.dts if packet.pts is None else packet.pts
    assert tick is not None, "VideoTrack.packets gives only packets with timestamps"
    return tick


class Demuxer(contextlib.AbstractContextManager["Demuxer"]):
    """The ``video`` or ``audio`` stream of a file. Of the iterators over its packets, only the latest works."""

    def __init__(self, path: Path, stream_type: StreamType = "video") -> None:
        self.path = path
        self.stream_type = stream_type
        self._stack = contextlib.ExitStack()
        try:
            self._open()
        except UnreadableVideo:
            self._stack.close()
            raise
        # FFmpeg names a family of formats by a list, such as "mov,mp4,m4a".
        self.format, _, _ = self.container.format.name.partition(",")
        self.codec_name: str = self.stream.cctx.codec.canonical_name
        self.tick_s = float(self.stream.time_base)

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _open(self) -> None:
        self.container = self._stack.enter_context(open_media(self.path))
        self.stream = _select_stream(self.container, self.stream_type, self.path)
        self._is_at_start = True

    @property
    def frame_ticks(self) -> int:
        """How long a frame lasts at the video's nominal rate."""
        frame_s = 1 / float(self.stream.guessed_rate or _ASSUMED_FPS)
        return max(1, round(frame_s / self.tick_s))

    def from_start(self) -> Iterator[Packet]:
        if not self._is_at_start:
            # Not every demuxer can seek to its very first packet.
            self._open()
        yield from self._read()

    def from_tick(self, tick: int) -> Iterator[Packet]:
        """From a keyframe that is roughly at this tick. Nothing, if the seek fails."""
        try:
            self.container.seek(tick, stream=self.stream)
        except av.FFmpegError:
            self._is_at_start = False
            return
        yield from self._read()

    def from_byte(self, position: int) -> Iterator[Packet]:
        """For ``MPEG_FORMATS``. The first packets may be fragments, with another's timestamp."""
        self.container.seek(position, unsupported_byte_offset=True)
        yield from self._read()

    def _read(self) -> Iterator[Packet]:
        self._is_at_start = False
        stream = self.stream
        previous = None
        try:
            for packet in self.container.demux(stream):
                if packet.size:
                    previous = packet
                    yield packet
                elif previous and packet.duration:
                    # Theora repeats a picture with an empty packet.
                    previous.duration = (previous.duration or 0) + packet.duration
        except av.FFmpegError as error:
            last_tick = previous.dts if previous and previous.dts else 0
            read_s = max(0, last_tick - (stream.start_time or 0)) * self.tick_s
            message = f"{self.path} is truncated or corrupt after {read_s:g} s ({error.strerror})"
            raise UnreadableVideo(message) from None
