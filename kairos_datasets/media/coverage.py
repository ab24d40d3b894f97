"""How much of a selection can be served, and what fetching the rest would take."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, get_args

from kairos_datasets.media.fetch.pace import Paused
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.media.store.source_folder import free_bytes
from kairos_datasets.media.store.status import State
from kairos_datasets.schema.records import VideoRecord

if TYPE_CHECKING:
    from kairos_datasets.media.batch import Task

# Rough figures for H.264 at 720p and for AAC, and the mean length of the paper's videos.
_VIDEO_BYTES_A_SECOND = 1_500_000 / 8
_AUDIO_BYTES_A_SECOND = 130_000 / 8
USUAL_DURATION_S = 1027


@dataclass(frozen=True, repr=False)
class Coverage:
    videos: dict[str, State]
    usable: list[str]
    """The ids of the videos that can be read right now."""
    counts: dict[str, int]
    domains: dict[str, dict[str, int]]
    splits: dict[str, dict[str, int]]
    reasons: list[dict[str, Any]]
    """Why videos are not usable: ``status``, ``reason``, ``next_step`` and ``video_ids``, most common first."""
    sources: dict[str, dict[str, Any]]
    """For each source: ``status``, ``reason``, ``time`` and ``next_step``."""
    paused: dict[str, dict[str, str]]
    """By platform: ``reason`` and ``until``."""

    def __repr__(self) -> str:
        states = ", ".join(f"{count:,} {state}" for state, count in self.counts.items() if count)
        return f"Coverage({len(self.usable):,} of {len(self.videos):,} videos usable; {states})"


def coverage(
    resolver: VideoResolver, videos: Sequence[VideoRecord], pauses: Mapping[str, Paused] | None = None
) -> Coverage:
    if pauses is None:
        platforms = {video.platform for video in videos} - {"local"}
        pauses = {name: pause for name in sorted(platforms) if (pause := resolver.pacer(name).current_pause())}
    standings = [resolver.availability(video) for video in videos]
    groups: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    unusable, sources = defaultdict(list), {}
    for video, availability in zip(videos, standings, strict=True):
        for group in (("all", ""), ("domain", video.domain), ("split", video.split)):
            groups[group].update([availability.state, *(["usable"] if availability.served else [])])
        if not availability.served:
            unusable[availability.state, availability.reason, availability.next_step].append(video.video_id)
        time = availability.time and availability.time.isoformat(timespec="seconds")
        sources[video.source.key] = {
            "status": availability.state,
            "reason": availability.reason,
            "time": time,
            "next_step": availability.next_step,
        }

    def by(axis: str) -> dict[str, dict[str, int]]:
        names = ("usable", *get_args(State))
        return {key: {name: counts[name] for name in names} for (kind, key), counts in groups.items() if kind == axis}

    return Coverage(
        videos={video.video_id: availability.state for video, availability in zip(videos, standings, strict=True)},
        usable=[video.video_id for video, availability in zip(videos, standings, strict=True) if availability.served],
        counts={state: groups["all", ""][state] for state in get_args(State)},
        domains=by("domain"),
        splits=by("split"),
        reasons=[
            {"status": state, "reason": reason, "next_step": step, "video_ids": ids}
            for (state, reason, step), ids in sorted(unusable.items(), key=lambda item: -len(item[1]))
        ],
        sources=sources,
        paused={
            name: {
                "reason": pause.reason,
                "until": datetime.fromtimestamp(pause.until, UTC).isoformat(timespec="seconds"),
            }
            for name, pause in pauses.items()
        },
    )


def estimate(resolver: VideoResolver, tasks: Sequence[Task], *, audio: bool) -> dict[str, Any]:
    """What the tasks would cost, without asking any platform."""
    lengths, total_bytes = [], 0.0
    for task in (task for task in tasks if task.videos):
        known = max(video.source_duration or (video.source_start + (video.duration or 0)) for video in task.videos)
        lengths.append(known)
        source_folder = resolver.source_folder(task.source)
        rate = (
            0
            if source_folder.held(source_folder.read())
            else _VIDEO_BYTES_A_SECOND * (resolver.options.resolution / 720) ** 1.5
        )
        total_bytes += (known or USUAL_DURATION_S) * (rate + audio * _AUDIO_BYTES_A_SECOND)
    turns = Counter(task.source.platform for task in tasks)
    return {
        "sources": len(lengths),
        "checks": len(tasks) - len(lengths),
        "video_hours": sum(lengths) / 3600,
        "unknown_duration": lengths.count(0),
        "bytes": round(total_bytes),
        "free_bytes": free_bytes(),
        # The platforms run at once, so the slower one sets the time.
        "hours": max((count * resolver.options.pace_s(name) for name, count in turns.items()), default=0) / 3600,
    }
