"""The frames of a corpus's videos, from their files or from the cache."""

from collections.abc import Sequence
from typing import Any

from kairos_datasets.errors import UnreadableVideo, VideoUnavailable
from kairos_datasets.media.frames.cache import CacheReader, Pack
from kairos_datasets.media.frames.reading import FileReader, Reader
from kairos_datasets.media.frames.sampling import Request
from kairos_datasets.media.library import Library
from kairos_datasets.progress import track
from kairos_datasets.schema.records import VideoRecord


def open_video(library: Library, video: VideoRecord, request: Request, *, cache: bool, fetch: bool) -> Reader:
    if cache:
        pack = _pack(library, video, request, fetch)
        cached = CacheReader(pack, video.video_id, video.duration, request.threads)
        library.check(video)
        return cached
    served = library.serve(video, fetch=fetch)
    reader = FileReader(served.path, request, served.offset_s, video.duration)
    reader.name = video.video_id
    return reader


def fill_cache(library: Library, videos: Sequence[VideoRecord], request: Request, *, fetch: bool) -> dict[str, Any]:
    cached, failed, sizes = [], {}, {}
    for video in track(videos, "Caching frames"):
        try:
            if not (pack := _pack(library, video, request, fetch)).open():
                try:
                    pack.build()
                finally:
                    library.check(video)
        except (VideoUnavailable, UnreadableVideo) as error:
            failed[video.video_id] = str(error)
        else:
            cached.append(video.video_id)
            sizes[pack.path] = pack.path.stat().st_size
    return {"cached": cached, "failed": failed, "bytes": sum(sizes.values())}


def _pack(library: Library, video: VideoRecord, request: Request, fetch: bool) -> Pack:
    served = library.serve(video, fetch=fetch)
    return Pack(library.derived(video), served.path, request, served.offset_s)
