"""Fetching, checking and caching the videos of a selection, on this machine or on a Ray cluster."""

import dataclasses
import functools
import operator
from collections.abc import Callable

from kairos_datasets.cluster import on_ray
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.media.batch import group_by_source, in_shard, make_visits, plan_visits
from kairos_datasets.media.coverage import measure_coverage
from kairos_datasets.media.estimate import estimate_visits
from kairos_datasets.media.frames.of_videos import fill_cache
from kairos_datasets.media.frames.sampling import Decoder, FrameRequest, Size
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.media.results import CachedFrames, Coverage, FetchEstimate
from kairos_datasets.progress import track
from kairos_datasets.sample.builtin import drawn_video
from kairos_datasets.schema.records import VideoRecord

_MOST_RAY_TASKS = 512


def fetch_videos(
    selection: Selection,
    resolver: VideoResolver,
    *,
    audio: bool,
    shard: str | None,
    wait: bool,
    now: bool,
    ray: str | None,
) -> Coverage:
    videos = in_shard(selection.records(), shard)
    if not ray:
        return _fetch_here(resolver, videos, audio=audio, wait=wait, now=now)

    fetch_share = functools.partial(fetch_videos, audio=audio, shard=None, wait=wait, now=now, ray=None)
    paused = {}
    for coverage in _on_ray(ray, fetch_share, selection, resolver, videos):
        paused.update(coverage.paused)
    return dataclasses.replace(measure_coverage(resolver, videos, {}), paused=paused)


def check_videos(
    selection: Selection, resolver: VideoResolver, *, all: bool, shard: str | None, wait: bool, now: bool
) -> Coverage:
    videos = in_shard(selection.records(), shard)
    resolver.apply_takedowns()
    visits = plan_visits(resolver, videos, "check all" if all else "check", audio=False)
    pauses = make_visits(resolver, visits, audio=False, wait=wait, now=now)
    return measure_coverage(resolver, videos, pauses)


def estimate_fetch(selection: Selection, resolver: VideoResolver, *, audio: bool, shard: str | None) -> FetchEstimate:
    videos = in_shard(selection.records(), shard)
    visits = plan_visits(resolver, videos, "fetch", audio=audio)
    return estimate_visits(resolver, visits, audio=audio)


def cache_frames(
    selection: Selection,
    resolver: VideoResolver,
    *,
    size: Size,
    decoder: Decoder,
    fetch: bool,
    shard: str | None,
    ray: str | None,
) -> CachedFrames:
    request = FrameRequest.parse(fps=1, size=size, decoder=decoder)
    videos = in_shard(selection.records(), shard)
    if not ray:
        return fill_cache(resolver, videos, request, fetch=fetch)

    cache_share = functools.partial(cache_frames, size=size, decoder=decoder, fetch=fetch, shard=None, ray=None)
    total = CachedFrames(cached=[], failed={}, bytes=0)
    for result in _on_ray(ray, cache_share, selection, resolver, videos):
        total["cached"] += result["cached"]
        total["failed"] |= result["failed"]
        total["bytes"] += result["bytes"]
    total["cached"].sort()
    return total


def _fetch_here(resolver: VideoResolver, videos: list[VideoRecord], *, audio: bool, wait: bool, now: bool) -> Coverage:
    resolver.apply_takedowns()
    resolver.listing.add(video.identity for video in videos)
    synthetic_videos = [video for video in videos if video.synthetic]
    for video in track(synthetic_videos, "Drawing"):
        drawn_video(video, True)
    visits = plan_visits(resolver, videos, "fetch", audio=audio)
    pauses = make_visits(resolver, visits, audio=audio, wait=wait, now=now)
    return measure_coverage(resolver, videos, pauses)


def _on_ray[T](
    address: str,
    function: Callable[[Selection, VideoResolver], T],
    selection: Selection,
    resolver: VideoResolver,
    videos: list[VideoRecord],
) -> list[T]:
    """Call the function on shares of these videos of the selection. A source's videos stay in one share."""
    sources = list(group_by_source(videos).values())
    share_count = min(len(sources), _MOST_RAY_TASKS)
    calls = []
    for number in range(share_count):
        video_ids = [video.video_id for its_videos in sources[number::share_count] for video in its_videos]
        calls.append(functools.partial(function, selection.narrow(video_ids=video_ids), resolver))

    results = []
    for finished in on_ray(address, operator.call, calls):
        results += finished
    return results
