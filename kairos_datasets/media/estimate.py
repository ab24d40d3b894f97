"""What a fetch would take, worked out without asking any platform."""

from collections import Counter
from collections.abc import Sequence

from kairos_datasets.media.batch import Visit
from kairos_datasets.media.coverage import USUAL_DURATION_S
from kairos_datasets.media.fetch.options import pace_s
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.media.results import FetchEstimate
from kairos_datasets.media.store.source_folder import free_bytes
from kairos_datasets.schema.records import VideoRecord

# Rough figures for H.264 at 720p and for AAC.
_VIDEO_BYTES_PER_SECOND = 1_500_000 / 8
_AUDIO_BYTES_PER_SECOND = 130_000 / 8


def estimate_visits(resolver: VideoResolver, visits: Sequence[Visit], *, audio: bool) -> FetchEstimate:
    downloads = [visit for visit in visits if visit.videos_to_fetch]
    durations_s = []
    total_bytes = 0.0
    for visit in downloads:
        duration_s = max(_known_source_duration_s(video) for video in visit.videos_to_fetch)
        durations_s.append(duration_s)
        total_bytes += (duration_s or USUAL_DURATION_S) * _bytes_per_second(resolver, visit, audio=audio)

    visit_counts = Counter(visit.source.platform for visit in visits)
    platform_times_s = [count * pace_s(resolver.options, platform) for platform, count in visit_counts.items()]
    return FetchEstimate(
        sources=len(downloads),
        checks=len(visits) - len(downloads),
        video_hours=sum(durations_s) / 3600,
        unknown_duration=durations_s.count(0),
        bytes=round(total_bytes),
        free_bytes=free_bytes(),
        # The platforms run at once, so the slower one sets the time.
        hours=max(platform_times_s, default=0) / 3600,
    )


def _known_source_duration_s(video: VideoRecord) -> float:
    """How long the source is at least; 0 if nothing is known."""
    return video.source_duration or video.source_start + (video.duration or 0)


def _bytes_per_second(resolver: VideoResolver, visit: Visit, *, audio: bool) -> float:
    rate = _AUDIO_BYTES_PER_SECOND if audio else 0
    source_folder = resolver.source_folder(visit.source)
    if not source_folder.held(source_folder.read()):
        # Bit rates grow more slowly than the number of pixels.
        rate += _VIDEO_BYTES_PER_SECOND * (resolver.options.resolution / 720) ** 1.5
    return rate
