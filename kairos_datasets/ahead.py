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

_MOST_THREADS = 8
JOBS_AHEAD_A_THREAD = 4
_LONGEST_SETTLING_S = 10
_END = object()
_busy: set[int] = set()
_threaded: weakref.WeakKeyDictionary[object, list[object]] = weakref.WeakKeyDictionary()
_held_while_forking: dict[int, list[object]] = {}


def default_threads() -> int:
    """The cores that this process may use, shared out among DataLoader workers."""
    cores = os.process_cpu_count() or 1
    worker = (data := sys.modules.get("torch.utils.data")) and data.get_worker_info()
    return 1 if worker else min(cores, _MOST_THREADS)


def in_order[T](
    jobs: Iterable[Generator[T]],
    *,
    threads: int,
    depth: int,
    jobs_ahead: int = JOBS_AHEAD_A_THREAD,
    join: bool = True,
) -> Generator[T]:
    """The items of each job in turn. A job runs at most ``depth`` items ahead, and its error arrives in its place.

    With ``join``, closing the result waits until no job runs any more.
    """
    _watch_forks()
    crew = _Crew[T](jobs, jobs_ahead * threads, depth)
    workers = [threading.Thread(target=crew.work, name="kairos-ahead") for _ in range(threads)]
    try:
        for worker in workers:
            worker.start()
        for channel in iter(crew.channels.get, None):
            for item, error in iter(channel.get, None):
                if error:
                    raise error
                crew.reader = threading.current_thread()
                yield item
    finally:
        crew.stop()
        for worker in workers:
            if join and worker.is_alive() and worker is not threading.current_thread():
                worker.join()


def mapped[T](function: Callable[[Any], T], items: Sequence[Any], *, threads: int | None = None) -> Iterator[T]:
    """Like ``map``, but on all cores and a few items ahead."""

    def job(item: Any) -> Generator[T]:
        yield function(item)

    if (threads := min(threads or default_threads(), len(items))) < 2:
        return map(function, items)
    return in_order(map(job, items), threads=threads, depth=2, jobs_ahead=1)


def _step(items: Iterator[Any]) -> Any:
    _busy.add(threading.get_ident())
    try:
        return next(items, _END)
    finally:
        _busy.discard(threading.get_ident())


def _settle() -> None:
    """A child that is forked while a thread holds some library's lock waits for it for ever. Queues soon fill."""
    deadline = time.monotonic() + _LONGEST_SETTLING_S
    while _busy - {threading.get_ident()} and time.monotonic() < deadline:
        time.sleep(0.01)


def keep_in_forks(resource: object, *, owner: object) -> None:
    """Never free ``resource`` in a child that is forked while ``owner`` exists, even as garbage.

    Freeing a codec waits for its threads, which a child does not inherit. PyAV's objects allow no weak references,
    hence the owner, to which the resource must not refer.
    """
    _watch_forks()
    _threaded.setdefault(owner, []).append(resource)


@functools.cache
def _watch_forks() -> None:
    """Hooks cannot be removed, so there are none until there is a thread or a codec to look after."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=_before_fork, after_in_parent=_after_fork_in_parent, after_in_child=_after_fork_in_child
        )


def _before_fork() -> None:
    _settle()
    # The child drops what other threads own before its hook runs.
    _held_while_forking[threading.get_ident()] = list(_threaded.copy().values())


def _after_fork_in_parent() -> None:
    _held_while_forking.pop(threading.get_ident(), None)


def _after_fork_in_child() -> None:
    _busy.clear()
    for resources in _held_while_forking.values():
        # A reference that nobody owns outlasts even the interpreter's shutdown.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(resources))
    _held_while_forking.clear()


class _Abandoned(BaseException):
    pass


class _Crew[T]:
    def __init__(self, jobs: Iterable[Generator[T]], jobs_ahead: int, depth: int) -> None:
        self.channels: queue.Queue[Any] = queue.Queue(jobs_ahead)
        self.reader = threading.current_thread()
        self._jobs, self._depth = iter(jobs), depth
        self._lock, self._stopped, self._is_done = threading.Lock(), False, False

    def stop(self) -> None:
        self._stopped = True

    def work(self) -> None:
        with contextlib.suppress(_Abandoned):
            while not self._stopped:
                channel: queue.Queue[Any] = queue.Queue(self._depth)
                try:
                    with self._lock:
                        if self._is_done:
                            return
                        self._put(self.channels, channel)
                        if (job := _step(self._jobs)) is _END:
                            channel.put(None)
                            self._is_done = True
                            self._put(self.channels, None)
                            return
                    with contextlib.closing(job):
                        while (item := _step(job)) is not _END:
                            self._put(channel, (item, None))
                except Exception as error:
                    self._put(channel, (None, error))
                    return
                self._put(channel, None)

    def _put(self, channel: queue.Queue[Any], item: object) -> None:
        # A program may end with the iterator half read, and must not then wait for these threads for ever.
        while not self._stopped and (
            threading.main_thread().is_alive() or (self.reader.is_alive() and not self.reader.daemon)
        ):
            with contextlib.suppress(queue.Full):
                return channel.put(item, timeout=0.05)
        raise _Abandoned
