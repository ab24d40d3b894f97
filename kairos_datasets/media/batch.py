"""Fetching or checking many sources. Each platform has a queue of its own, and the queues are worked at once."""

import contextlib
import functools
import re
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from concurrent import futures
from typing import Literal, NamedTuple

import filelock

from kairos_datasets import progress
from kairos_datasets.errors import InvalidInput
from kairos_datasets.hashing import text_hash
from kairos_datasets.media.fetch.client import Cancelled, PlatformClient
from kairos_datasets.media.fetch.fetcher import Fetcher, PlatformSession
from kairos_datasets.media.fetch.pace import Paused
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.media.store.source_folder import SourceFolder
from kairos_datasets.media.store.status import Finding
from kairos_datasets.schema.records import VideoRecord
from kairos_datasets.schema.sources import Source

Goal = Literal["fetch", "check", "check all"]
# A second thread keeps the pace filled while the first is in a long transfer.
_THREADS_PER_PLATFORM = 2
_POLLING_S = 0.2


class Visit(NamedTuple):
    """A source that its platform is to be asked about."""

    source: Source
    videos_to_fetch: list[VideoRecord]
    """Empty if the source is only to be checked."""
    last_finding: Finding | None
    """At the time of planning."""


def in_shard(videos: Sequence[VideoRecord], shard: str | None) -> list[VideoRecord]:
    """The videos whose sources fall to ``I/N``. I may count from 0 or from 1, as N/N is 0/N."""
    if shard is None:
        return list(videos)
    match = re.fullmatch(r"(?P<index>\d+)/(?P<count>[1-9]\d*)", shard.strip())
    if not match or int(match["index"]) > int(match["count"]):
        raise InvalidInput(f"The shard {shard!r} must be I/N with I from 0 to N, as in 2/8.")
    count = int(match["count"])
    index = int(match["index"]) % count
    return [video for video in videos if _hash_of(video.source) % count == index]


def group_by_source(videos: Iterable[VideoRecord]) -> dict[Source, list[VideoRecord]]:
    groups = defaultdict(list)
    for video in videos:
        groups[video.source].append(video)
    return groups


def plan_visits(resolver: VideoResolver, videos: Sequence[VideoRecord], goal: Goal, *, audio: bool) -> list[Visit]:
    """What is left to do, in the order in which to do it."""
    visits = []
    remote_videos = (video for video in videos if video.platform != "local")
    for source, its_videos in group_by_source(remote_videos).items():
        source_folder = resolver.source_folder(source)
        status = source_folder.read()
        if status.withdrawn:
            continue
        is_held = bool(source_folder.held(status))
        needs_check = status.is_due(held=is_held) or goal == "check all"
        if goal == "check" and status.is_gone and is_held:
            needs_check = True

        may_fetch = goal == "fetch" and (needs_check or not status.is_gone)
        if may_fetch and source_folder.lacks_files(status, audio=audio):
            user_has_them = all(resolver.availability(video, status).is_own for video in its_videos)
            if not user_has_them:
                visits.append(Visit(source, its_videos, status.latest))
                continue
        if needs_check:
            visits.append(Visit(source, [], status.latest))
    return sorted(visits, key=_visiting_order)


def _visiting_order(visit: Visit) -> tuple[float, bool, int]:
    """Untried sources come first and blocked ones last, so that one which always fails cannot starve the rest."""
    finding = visit.last_finding
    blocked_at = finding.time.timestamp() if finding and finding.state == "blocked" else 0
    # In the order of a hash, neighbours are unrelated, so a run of failures is no coincidence.
    return blocked_at, finding is not None, _hash_of(visit.source)


def _hash_of(source: Source) -> int:
    return int(text_hash(source.key, 16), 16)


def make_visits(
    resolver: VideoResolver, visits: Sequence[Visit], *, audio: bool, wait: bool, now: bool
) -> dict[str, Paused]:
    """Returns, by platform, the pauses that left some visits undone.

    With ``wait`` pauses are sat out, and with ``now`` one that is under way is ended first.
    """
    stop = threading.Event()
    queues = []
    for platform in sorted({visit.source.platform for visit in visits}):
        pacer = resolver.pacer(platform)
        if now:
            pacer.end_pause()
        session = PlatformSession(pacer, functools.partial(resolver.likely_controls, platform), stop)
        queues.append(_PlatformQueue(resolver, platform, session, visits, audio=audio, wait=wait))

    workers = []
    for queue in queues:
        for number in range(1, _THREADS_PER_PLATFORM + 1):
            workers.append(functools.partial(queue.work, number))
    _run_until_first_error(workers, stop)
    return {queue.platform: queue.pause for queue in queues if queue.pause}


def _run_until_first_error(workers: Sequence[Callable[[], None]], stop: threading.Event) -> None:
    """Run each on a thread. An error or Ctrl-C sets ``stop``, and is raised once all have ended."""
    with futures.ThreadPoolExecutor(max(1, len(workers))) as pool:
        try:
            running = {pool.submit(worker) for worker in workers}
            while running:
                # A short timeout lets Ctrl-C through on Windows too.
                done, running = futures.wait(running, _POLLING_S, futures.FIRST_EXCEPTION)
                for future in done:
                    future.result()
        finally:
            stop.set()


class _PlatformQueue:
    """The visits to one platform, which several threads take in turn."""

    def __init__(
        self,
        resolver: VideoResolver,
        platform: str,
        session: PlatformSession,
        all_visits: Sequence[Visit],
        *,
        audio: bool,
        wait: bool,
    ) -> None:
        self.platform = platform
        self.pause: Paused | None = None
        """The pause that ended the work, if any."""
        self._resolver = resolver
        self._session = session
        self._audio = audio
        self._waits_out_pauses = wait
        self._visits = deque(visit for visit in all_visits if visit.source.platform == platform)
        self._total = len(self._visits)
        self._done = 0
        # Other threads do not inherit the listener.
        self._report = progress.listener.get()

    def work(self, thread_number: int) -> None:
        """Make visits until none is left, the platform pauses or the run is stopped."""

        def report_transfer(done_bytes: int, total_bytes: int) -> None:
            self._report(f"  {self.platform} transfer {thread_number}, MB", done_bytes >> 20, total_bytes >> 20)

        stop = self._session.stop
        client = PlatformClient(self.platform, self._resolver.options, stop, hurried=False)
        client.on_progress = report_transfer
        fetcher = Fetcher(self._session, client, hurried=False)
        with client, contextlib.suppress(Cancelled):
            while not stop.is_set() and not self.pause:
                self._report(self.platform, self._done, self._total)
                try:
                    visit = self._visits.popleft()
                except IndexError:
                    return
                self._visit_or_requeue(fetcher, visit)

    def _visit_or_requeue(self, fetcher: Fetcher, visit: Visit) -> None:
        source_folder = self._resolver.source_folder(visit.source)
        self._resolver.apply_takedowns()
        try:
            with source_folder.work_lock().acquire(blocking=False):
                if self._is_still_needed(visit, source_folder):
                    fetcher.visit(source_folder, visit.videos_to_fetch, audio=self._audio)
        except filelock.Timeout:
            # Another process is working on it. Come back to it, in case that one fails.
            self._visits.append(visit)
            self._session.stop.wait(_POLLING_S / max(1, len(self._visits)))
        except Paused as paused:
            self._visits.append(visit)
            if self._waits_out_pauses:
                self._wait_out(paused)
            else:
                self.pause = paused
        else:
            self._done += 1

    def _is_still_needed(self, visit: Visit, source_folder: SourceFolder) -> bool:
        """Another process may have been there since the plan was made."""
        status = source_folder.read()
        if status.withdrawn:
            return False
        finding = status.latest
        if finding is None or finding == visit.last_finding or finding.state == "blocked":
            return True
        # The other process may only have checked it, or have fetched it without the sound.
        is_up = finding == status.verdict and not status.is_gone
        return is_up and bool(visit.videos_to_fetch) and source_folder.lacks_files(status, audio=self._audio)

    def _wait_out(self, paused: Paused) -> None:
        until = time.strftime("%H:%M", time.localtime(paused.until))
        self._report(f"{self.platform} is paused until {until}", 0, 1)
        self._session.stop.wait(max(0.1, paused.until - time.time()))
        self._session.pacer.resume()
