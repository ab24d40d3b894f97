"""Running generators in threads, ahead of whoever reads them, in a process that may fork meanwhile."""

import contextlib
import ctypes
import functools
import os
import queue
import sys
import threading
import time
import weakref
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import Any

JOBS_AHEAD_A_THREAD = 4
_MOST_THREADS = 8
_LONGEST_WAIT_BEFORE_FORK_S = 10
_END = object()

# The threads that are inside a step of a generator, and so may hold some library's lock.
_busy_threads: set[int] = set()
_resources_by_owner: weakref.WeakKeyDictionary[object, list[object]] = weakref.WeakKeyDictionary()
# By the id of the thread that is forking.
_held_while_forking: dict[int, list[object]] = {}


def default_threads() -> int:
    """The cores that this process may use. A DataLoader worker gets one, as its siblings use the rest."""
    torch_data = sys.modules.get("torch.utils.data")
    if torch_data and torch_data.get_worker_info():
        return 1
    return min(os.process_cpu_count() or 1, _MOST_THREADS)


def in_order[T](
    jobs: Iterable[Generator[T]],
    *,
    threads: int,
    depth: int,
    jobs_ahead: int = JOBS_AHEAD_A_THREAD,
    join: bool = True,
) -> Generator[T]:
    """The items of each job in turn, made on other threads. A job's error is raised where its next item was due.

    Args:
        jobs: The generators to run.
        threads: How many of them run at once.
        depth: How many items a job may make before they are read.
        jobs_ahead: How many jobs each thread may start before they are read.
        join: Whether closing the result waits until no job runs any more.
    """
    _watch_forks()
    pipeline = _Pipeline[T](jobs, jobs_ahead * threads, depth)
    workers = [threading.Thread(target=pipeline.work, name="kairos-ahead") for _ in range(threads)]
    try:
        for worker in workers:
            worker.start()
        for channel in iter(pipeline.channels.get, None):
            for item, error in iter(channel.get, None):
                if error:
                    raise error
                pipeline.consumer = threading.current_thread()
                yield item
    finally:
        pipeline.stop()
        for worker in workers:
            if join and worker.is_alive() and worker is not threading.current_thread():
                worker.join()


def mapped[T](function: Callable[[Any], T], items: Sequence[Any], *, threads: int | None = None) -> Iterator[T]:
    """Like ``map``, but on all cores and a few items ahead."""

    def job(item: Any) -> Generator[T]:
        yield function(item)

    threads = min(threads or default_threads(), len(items))
    if threads < 2:
        return map(function, items)
    return in_order(map(job, items), threads=threads, depth=2, jobs_ahead=1)


class _Abandoned(BaseException):
    """Nobody will read any more, so the worker should end."""


class _Pipeline[T]:
    """What the workers of ``in_order`` share.

    Each job gets a channel, a queue of (item, error) pairs. ``channels`` holds those in order. None ends either queue.
    """

    def __init__(self, jobs: Iterable[Generator[T]], jobs_ahead: int, depth: int) -> None:
        self.channels: queue.Queue[Any] = queue.Queue(jobs_ahead)
        self.consumer = threading.current_thread()
        self._jobs = iter(jobs)
        self._depth = depth
        self._lock = threading.Lock()
        self._is_stopped = False
        self._is_exhausted = False

    def stop(self) -> None:
        self._is_stopped = True

    def work(self) -> None:
        with contextlib.suppress(_Abandoned):
            while not self._is_stopped:
                channel: queue.Queue[Any] = queue.Queue(self._depth)
                try:
                    job = self._take_job(channel)
                    if job is None:
                        return
                    with contextlib.closing(job):
                        while (item := _step(job)) is not _END:
                            self._put(channel, (item, None))
                except Exception as error:
                    self._put(channel, (None, error))
                    return
                self._put(channel, None)

    def _take_job(self, channel: queue.Queue[Any]) -> Generator[T] | None:
        """The next job, if there is one. The lock keeps the channels in the order of their jobs."""
        with self._lock:
            if self._is_exhausted:
                return None
            self._put(self.channels, channel)
            job: Generator[T] = _step(self._jobs)
            if job is not _END:
                return job
            channel.put(None)
            self._is_exhausted = True
            self._put(self.channels, None)
            return None

    def _put(self, channel: queue.Queue[Any], item: object) -> None:
        while not self._is_stopped and self._may_still_be_read():
            with contextlib.suppress(queue.Full):
                channel.put(item, timeout=0.05)
                return
        raise _Abandoned

    def _may_still_be_read(self) -> bool:
        """A program may end with the iterator half read, and must not then wait for the workers for ever."""
        return threading.main_thread().is_alive() or (self.consumer.is_alive() and not self.consumer.daemon)


def _step(items: Iterator[Any]) -> Any:
    _busy_threads.add(threading.get_ident())
    try:
        return next(items, _END)
    finally:
        _busy_threads.discard(threading.get_ident())


def keep_in_forks(resource: object, *, owner: object) -> None:
    """Never free ``resource`` in a child that is forked while ``owner`` exists, even as garbage.

    Freeing a codec waits for its threads, which a child does not inherit. PyAV's objects allow no weak references,
    hence the owner, to which the resource must not refer.
    """
    _watch_forks()
    _resources_by_owner.setdefault(owner, []).append(resource)


@functools.cache
def _watch_forks() -> None:
    """Hooks cannot be removed, so there are none until there is a thread or a codec to look after."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=_before_fork, after_in_parent=_after_fork_in_parent, after_in_child=_after_fork_in_child
        )


def _before_fork() -> None:
    # A child that is forked while a thread holds a lock waits for it for ever. Workers rest once their queues fill.
    deadline = time.monotonic() + _LONGEST_WAIT_BEFORE_FORK_S
    while _busy_threads - {threading.get_ident()} and time.monotonic() < deadline:
        time.sleep(0.01)
    # The child drops what other threads own before its hook runs.
    _held_while_forking[threading.get_ident()] = list(_resources_by_owner.copy().values())


def _after_fork_in_parent() -> None:
    _held_while_forking.pop(threading.get_ident(), None)


def _after_fork_in_child() -> None:
    _busy_threads.clear()
    for resources in _held_while_forking.values():
        # A reference that nobody owns outlasts even the interpreter's shutdown.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(resources))
    _held_while_forking.clear()
