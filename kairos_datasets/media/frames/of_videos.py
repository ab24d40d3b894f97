"""The frames of a corpus's videos, from their files or from the cache."""

from collections.abc import Sequence
from typing import Any

from kairos_datasets.errors import UnreadableVideo, VideoUnavailable
from kairos_datasets.media.frames.cache import CachedFrameReader, Pack
from kairos_datasets.media.frames.reading import FileFrameReader, FrameReader
from kairos_datasets.media.frames.sampling import Request
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.progress import track
from kairos_datasets.schema.records import VideoRecord


def open_video(
    resolver: VideoResolver, video: VideoRecord, request: Request, *, cache: bool, fetch: bool
) -> FrameReader:
    if cache:
        pack = _pack(resolver, video, request, fetch)
        cached = CachedFrameReader(pack, video.video_id, video.duration, request.threads)
        resolver.check(video)
        return cached
    served = resolver.serve(video, fetch=fetch)
    reader = FileFrameReader(served.path, request, served.offset_s, video.duration)
    reader.name = video.video_id
    return reader


def fill_cache(
    resolver: VideoResolver, videos: Sequence[VideoRecord], request: Request, *, fetch: bool
) -> dict[str, Any]:
    cached, failed, sizes = [], {}, {}
    for video in track(videos, "Caching frames"):
        try:
            if not (pack := _pack(resolver, video, request, fetch)).open():
                try:
                    pack.build()
                finally:
                    resolver.check(video)
        except (VideoUnavailable, UnreadableVideo) as error:
            failed[video.video_id] = str(error)
        else:
            cached.append(video.video_id)
            sizes[pack.path] = pack.path.stat().st_size
    return {"cached": cached, "failed": failed, "bytes": sum(sizes.values())}


def _pack(resolver: VideoResolver, video: VideoRecord, request: Request, fetch: bool) -> Pack:
    served = resolver.serve(video, fetch=fetch)
    return Pack(resolver.derived(video), served.path, request, served.offset_s)
