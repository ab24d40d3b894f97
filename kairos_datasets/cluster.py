"""Running one function over many items, on threads or on a Ray cluster. Results come back to the caller alone."""

import contextlib
import itertools
import os
import socket
import tempfile
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from kairos_datasets.errors import InvalidInput, KairosError, StoreError, import_extra
from kairos_datasets.home import kairos_home

# Ray shows a job's variables on its dashboard, so keys are not among these.
_VARIABLES_PASSED_ON = ("KAIROS_PACE", "KAIROS_FRAME_CACHE_GB", "KAIROS_OFFLINE")
_TRIES_AFTER_A_CRASH = 3
_CONNECT_TIMEOUT_S = 10
# Enough that a worker need not wait for its next item.
_ITEMS_IN_FLIGHT_A_WORKER = 2


def on_threads[T](function: Callable[[Any], T], items: Iterable[Any], threads: int) -> Generator[list[T]]:
    """The results in the order in which they finish; all that are ready come together."""
    pool = ThreadPoolExecutor(threads)
    try:
        yield from _as_finished(lambda item: pool.submit(function, item), items, count_workers=lambda: threads)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def on_ray[T](
    address: str, function: Callable[[Any], T], items: Iterable[Any], *, gpus: float = 0
) -> Generator[list[T]]:
    """Like ``on_threads``. An item whose worker dies is run again on another.

    Each item takes this share of a GPU if the cluster has any free, and otherwise sees none.
    """
    ray = import_extra("ray", "ray")
    references: dict[Future[Any], Any] = {}
    with _connected(ray, address), _store_marker() as marker:
        if ray.available_resources().get("GPU", 0) < gpus:
            gpus = 0
        variables = _worker_variables(uses_gpu=gpus > 0)
        task = ray.remote(max_retries=_TRIES_AFTER_A_CRASH, num_gpus=gpus)(_on_worker)

        def submit(item: Any) -> Any:
            reference = task.remote(variables, marker, function, item)
            future = reference.future()
            # The cluster keeps a result for as long as its reference lives.
            references[future] = reference
            future.add_done_callback(references.pop)
            return future

        def count_workers() -> int:
            return max(1, int(ray.cluster_resources().get("CPU", 1)))

        try:
            for outcomes in _as_finished(submit, items, count_workers):
                yield [value for value, failure in outcomes if not failure]
                failures = [failure for _, failure in outcomes if failure]
                if failures:
                    raise failures[0]
        except ray.exceptions.RayError as error:
            raise StoreError(f"Ray gave up on a task: {error}") from None
        finally:
            for reference in list(references.values()):
                ray.cancel(reference)


def _worker_variables(*, uses_gpu: bool) -> dict[str, str]:
    variables = {name: os.environ[name] for name in _VARIABLES_PASSED_ON if name in os.environ}
    variables["KAIROS_HOME"] = str(kairos_home().absolute())
    if not uses_gpu:
        # Ray shows every GPU to a task that asks for none, so that all would crowd onto the first.
        variables["CUDA_VISIBLE_DEVICES"] = ""
    return variables


@contextlib.contextmanager
def _connected(ray: Any, address: str) -> Iterator[None]:
    was_connected = ray.is_initialized()
    try:
        if not was_connected:
            _check_listening(address)
        ray.init(address, ignore_reinit_error=True, logging_level="ERROR", log_to_driver=False)
    except (OSError, ValueError, ray.exceptions.RayError) as error:
        raise InvalidInput(f"The Ray cluster at {address} cannot be joined: {error}") from None
    try:
        yield
    finally:
        if not was_connected:
            ray.shutdown()


def _check_listening(address: str) -> None:
    """At an address where nothing listens, Ray would keep trying for many minutes."""
    url = urlsplit(address if "://" in address else f"//{address}")
    if url.port:
        socket.create_connection((url.hostname, url.port), _CONNECT_TIMEOUT_S).close()


@contextlib.contextmanager
def _store_marker() -> Iterator[Path]:
    """A file by which workers can tell that they share this store."""
    store = kairos_home().absolute() / "store"
    store.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(prefix=".ray-", dir=store) as file:
        yield Path(file.name)


def _on_worker[T](
    variables: dict[str, str], marker: Path, function: Callable[[Any], T], item: Any
) -> tuple[T | None, Exception | None]:
    """The result, or else the error. Ray would wrap an error that was raised in one of its own."""
    if not marker.exists():
        return None, StoreError(
            f"A Ray worker does not see {variables['KAIROS_HOME']}. Put $KAIROS_HOME on a disk that all nodes share."
        )
    os.environ.update(variables)
    try:
        return function(item), None
    except (KairosError, OSError) as error:
        return None, error


def _as_finished[T](
    submit: Callable[[Any], Future[T]], items: Iterable[Any], count_workers: Callable[[], int]
) -> Generator[list[T]]:
    remaining = iter(items)
    running: set[Future[T]] = set()
    while True:
        # A cluster may grow or shrink meanwhile.
        room = max(0, _ITEMS_IN_FLIGHT_A_WORKER * count_workers() - len(running))
        running.update(submit(item) for item in itertools.islice(remaining, room))
        if not running:
            return
        # A short timeout lets Ctrl-C through on Windows too.
        done, running = wait(running, timeout=0.5, return_when=FIRST_COMPLETED)
        results = [future.result() for future in done if not future.exception()]
        if results:
            yield results
        # Errors are raised only now, so that finished work is not lost with them.
        for future in done:
            future.result()
