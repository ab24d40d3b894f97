"""Fetching or checking many sources: a queue for each platform, both worked at once."""

import contextlib
import functools
import re
import threading
import time
from collections import defaultdict, deque
from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Literal, NamedTuple

import filelock

from kairos_datasets import progress
from kairos_datasets.errors import InvalidInput
from kairos_datasets.hashing import text_hash
from kairos_datasets.media.fetch.client import Cancelled, Client
from kairos_datasets.media.fetch.fetcher import Fetcher, Run
from kairos_datasets.media.fetch.pace import Paused
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.media.store.source_folder import store_root
from kairos_datasets.media.store.status import Finding
from kairos_datasets.schema.records import VideoRecord
from kairos_datasets.schema.sources import Source

Mode = Literal["fetch", "check", "check all"]
# A second thread keeps the pace filled while the first is in a long transfer.
_THREADS_A_PLATFORM = 2


class Task(NamedTuple):
    source: Source
    videos: list[VideoRecord]
    """Empty if the source is only to be checked."""
    latest: Finding | None


def in_shard(videos: Sequence[VideoRecord], shard: str | None) -> list[VideoRecord]:
    """The videos whose sources fall to ``I/N``. I may count from 0 or from 1, as N/N is 0/N."""
    if shard is None:
        return list(videos)
    match = re.fullmatch(r"(\d+)/([1-9]\d*)", shard.strip())
    if not match or int(match[1]) > int(match[2]):
        raise InvalidInput(f"The shard {shard!r} must be I/N with I from 0 to N, as in 2/8.")
    index, count = map(int, match.groups())
    return [video for video in videos if _rank(video.source) % count == index % count]


def _rank(source: Source) -> int:
    return int(text_hash(source.key, 16), 16)


def plan(resolver: VideoResolver, videos: Sequence[VideoRecord], mode: Mode, *, audio: bool = False) -> list[Task]:
    """What is left to do. Untried sources come first, so that one which always fails cannot starve the rest."""
    by_source = defaultdict(list)
    for video in videos:
        if video.platform != "local":
            by_source[video.source].append(video)
    tasks = []
    for source, members in by_source.items():
        status = (source_folder := resolver.source_folder(source)).read()
        held = bool(source_folder.held(status))
        to_check = mode == "check all" or status.is_due(held=held) or (mode == "check" and status.is_gone and held)
        to_fetch = (
            mode == "fetch"
            and (to_check or not status.is_gone)
            and resolver.lacks_files(source_folder, status, audio=audio)
            and not all(resolver.availability(video, status).is_own for video in members)
        )
        if (to_check or to_fetch) and not status.withdrawn:
            tasks.append(Task(source, members if to_fetch else [], status.latest))
    # In the order of a hash, neighbours are unrelated, so a run of failures is no coincidence.
    return sorted(
        tasks,
        key=lambda task: (
            task.latest.time.timestamp() if task.latest and task.latest.state == "blocked" else 0,
            bool(task.latest),
            _rank(task.source),
        ),
    )


@dataclass
class _Queue:
    platform: str
    run: Run
    tasks: deque[Task]
    total: int
    done: int = 0
    pause: Paused | None = None


def work(
    resolver: VideoResolver, tasks: Sequence[Task], *, audio: bool, wait_out: bool, now: bool
) -> dict[str, Paused]:
    """Do the tasks, and return the pauses that left some undone, by platform."""
    stop, report = threading.Event(), progress.listener.get()
    queues = []
    for platform in sorted({task.source.platform for task in tasks}):
        own = deque(task for task in tasks if task.source.platform == platform)
        pacer = resolver.pacer(platform, forget_pause=now)
        queues.append(
            _Queue(platform, Run(store_root(), pacer, functools.partial(resolver.peers, platform), stop), own, len(own))
        )

    def drain(queue: _Queue, number: int) -> None:
        with (
            contextlib.closing(Client(queue.platform, resolver.options, stop)) as client,
            contextlib.suppress(Cancelled),
        ):
            client.on_progress = lambda done, total: report(
                f"  {queue.platform} transfer {number}, MB", done >> 20, total >> 20
            )
            fetcher = Fetcher(queue.run, client)
            while not stop.is_set() and not queue.pause:
                report(queue.platform, queue.done, queue.total)
                try:
                    task = queue.tasks.popleft()
                except IndexError:
                    return
                try:
                    _do(resolver, fetcher, queue, task, audio)
                except Paused as paused:
                    queue.tasks.append(task)
                    if wait_out:
                        report(
                            f"{queue.platform} is paused until {time.strftime('%H:%M', time.localtime(paused.until))}",
                            0,
                            1,
                        )
                        stop.wait(max(0.1, paused.until - time.time()))
                        queue.run.pacer.resume()
                    else:
                        queue.pause = paused

    with ThreadPoolExecutor(max(1, len(queues) * _THREADS_A_PLATFORM)) as pool:
        try:
            futures = [pool.submit(drain, queue, n + 1) for queue in queues for n in range(_THREADS_A_PLATFORM)]
            # A short timeout lets Ctrl-C through on Windows too.
            while (state := wait(futures, 0.2, FIRST_EXCEPTION)).not_done and not any(
                f.exception() for f in state.done
            ):
                pass
            for future in state.done:
                future.result()
        finally:
            stop.set()
    return {queue.platform: queue.pause for queue in queues if queue.pause}


def _do(resolver: VideoResolver, fetcher: Fetcher, queue: _Queue, task: Task, audio: bool) -> None:
    source_folder = resolver.source_folder(task.source)
    resolver.apply_takedowns()
    try:
        with source_folder.work_lock().acquire(blocking=False):
            status = source_folder.read()
            # Another process may have settled it since the plan was made.
            is_settled = status.latest != task.latest and status.latest and status.latest.state != "blocked"
            is_only_up = task.videos and status.latest == status.verdict and not status.is_gone
            if not status.withdrawn and (
                not is_settled or (is_only_up and resolver.lacks_files(source_folder, status, audio=audio))
            ):
                fetcher.visit(task.source, task.videos, audio=audio)
        queue.done += 1
    except filelock.Timeout:
        # It is in other hands. Come back to it, in case they fail.
        queue.tasks.append(task)
        queue.run.stop.wait(0.2 / len(queue.tasks or [task]))
