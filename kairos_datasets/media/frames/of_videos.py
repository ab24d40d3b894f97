"""The frames of a corpus's videos, from their files or from the cache."""

from collections.abc import Sequence
from pathlib import Path

from kairos_datasets.errors import UnreadableVideo, VideoUnavailable
from kairos_datasets.media.frames.cache import CachedFrameReader, CacheFile
from kairos_datasets.media.frames.reading import FileFrameReader, FrameReader
from kairos_datasets.media.frames.sampling import FrameRequest
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.media.results import CachedFrames
from kairos_datasets.progress import track
from kairos_datasets.schema.records import VideoRecord


def open_video(
    resolver: VideoResolver, video: VideoRecord, request: FrameRequest, *, cache: bool, fetch: bool
) -> FrameReader:
    """A reader whose times count from the start of the video, wherever that lies in its source."""
    reader: FrameReader
    if cache:
        cache_file = _cache_file(resolver, video, request, fetch=fetch)
        reader = CachedFrameReader(cache_file, name=video.video_id, duration_s=video.duration, threads=request.threads)
        # It may have been taken down while its frames were being cached.
        resolver.check(video)
    else:
        served = resolver.serve(video, fetch=fetch)
        reader = FileFrameReader(served.path, request, served.offset_s, video.duration)
        reader.name = video.video_id
    return reader


def fill_cache(
    resolver: VideoResolver, videos: Sequence[VideoRecord], request: FrameRequest, *, fetch: bool
) -> CachedFrames:
    """Cache the frames of all videos that can be read."""
    cached = []
    failed = {}
    # The parts and clips of a source share a file, which counts once.
    bytes_by_path = {}
    for video in track(videos, "Caching frames"):
        try:
            path = _cache_video(resolver, video, request, fetch=fetch)
        except (VideoUnavailable, UnreadableVideo) as error:
            failed[video.video_id] = str(error)
        else:
            cached.append(video.video_id)
            bytes_by_path[path] = path.stat().st_size
    return CachedFrames(cached=cached, failed=failed, bytes=sum(bytes_by_path.values()))


def _cache_video(resolver: VideoResolver, video: VideoRecord, request: FrameRequest, *, fetch: bool) -> Path:
    cache_file = _cache_file(resolver, video, request, fetch=fetch)
    if not cache_file.open():
        try:
            cache_file.build()
        finally:
            resolver.check(video)
    return cache_file.path


def _cache_file(resolver: VideoResolver, video: VideoRecord, request: FrameRequest, *, fetch: bool) -> CacheFile:
    served = resolver.serve(video, fetch=fetch)
    return CacheFile(resolver.derived(video), served.path, request, served.offset_s)
