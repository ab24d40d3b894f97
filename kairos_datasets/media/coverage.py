"""How much of a selection can be served, and why the rest cannot."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import get_args

from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.media.fetch.pace import Paused
from kairos_datasets.media.resolver import Availability, VideoResolver
from kairos_datasets.media.results import Coverage, PlatformPause, SourceReport, State, UnusableVideos
from kairos_datasets.schema.records import VideoRecord

# The mean length of the paper's videos, which stands in for an unknown one in estimates.
USUAL_DURATION_S = 1027


def selection_coverage(selection: Selection, resolver: VideoResolver) -> Coverage:
    """With the pauses that are under way on the selection's platforms."""
    videos = selection.records()
    pauses: dict[str, Paused] = {}
    for platform in sorted({video.platform for video in videos} - {"local"}):
        if pause := resolver.pacer(platform).current_pause():
            pauses[platform] = pause
    return measure_coverage(resolver, videos, pauses)


def measure_coverage(resolver: VideoResolver, videos: Sequence[VideoRecord], pauses: Mapping[str, Paused]) -> Coverage:
    by_video = {}
    by_source = {}
    by_domain = defaultdict(list)
    by_split = defaultdict(list)
    for video in videos:
        availability = resolver.availability(video)
        by_video[video.video_id] = availability
        by_source[video.source.key] = availability
        by_domain[video.domain].append(availability)
        by_split[video.split].append(availability)

    return Coverage(
        videos={video_id: availability.state for video_id, availability in by_video.items()},
        usable=[video_id for video_id, availability in by_video.items() if availability.file],
        counts=_count_states(by_video.values()),
        domains={domain: _count_group(group) for domain, group in by_domain.items()},
        splits={split: _count_group(group) for split, group in by_split.items()},
        reasons=_group_unusable(by_video),
        sources={key: _report_source(availability) for key, availability in by_source.items()},
        paused={platform: _report_pause(pause) for platform, pause in pauses.items()},
    )


def _count_states(group: Iterable[Availability]) -> dict[str, int]:
    counts = dict.fromkeys(get_args(State), 0)
    for availability in group:
        counts[availability.state] += 1
    return counts


def _count_group(group: Sequence[Availability]) -> dict[str, int]:
    usable_count = sum(1 for availability in group if availability.file)
    return {"usable": usable_count, **_count_states(group)}


def _group_unusable(by_video: Mapping[str, Availability]) -> list[UnusableVideos]:
    """The most common reason comes first."""
    ids_by_cause = defaultdict(list)
    for video_id, availability in by_video.items():
        if not availability.file:
            ids_by_cause[availability.state, availability.reason, availability.next_step].append(video_id)
    groups = [
        UnusableVideos(status=state, reason=reason, next_step=next_step, video_ids=video_ids)
        for (state, reason, next_step), video_ids in ids_by_cause.items()
    ]
    return sorted(groups, key=lambda group: len(group["video_ids"]), reverse=True)


def _report_source(availability: Availability) -> SourceReport:
    time = availability.time.isoformat(timespec="seconds") if availability.time else None
    return SourceReport(
        status=availability.state, reason=availability.reason, time=time, next_step=availability.next_step
    )


def _report_pause(pause: Paused) -> PlatformPause:
    until = datetime.fromtimestamp(pause.until, UTC)
    return PlatformPause(reason=pause.reason, until=until.isoformat(timespec="seconds"))
