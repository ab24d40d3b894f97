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
_PASSED_ON = ("KAIROS_PACE", "KAIROS_FRAME_CACHE_GB", "KAIROS_OFFLINE")
_TRIES_AFTER_A_CRASH = 3
_CONNECTING_S = 10


def on_threads[T](function: Callable[[Any], T], items: Iterable[Any], threads: int) -> Generator[list[T]]:
    """The results in the order in which they finish; all that are ready come together."""
    pool = ThreadPoolExecutor(threads)
    try:
        yield from _as_finished(lambda item: pool.submit(function, item), items, lambda: 2 * threads)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def on_ray[T](
    address: str, function: Callable[[Any], T], items: Iterable[Any], *, gpus: float = 0
) -> Generator[list[T]]:
    """Like ``on_threads``. An item whose worker dies is run again on another.

    Each item takes this share of a GPU if the cluster has any free, and otherwise sees none.
    """
    ray, running = import_extra("ray", "ray"), dict[Future[Any], Any]()
    with _connected(ray, address), _witness() as witness:
        variables = {"KAIROS_HOME": str(kairos_home().absolute())}
        variables |= {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
        if not (gpus := gpus if ray.available_resources().get("GPU", 0) >= gpus else 0):
            # Ray shows every GPU to a task that asks for none, so that all would crowd onto the first.
            variables["CUDA_VISIBLE_DEVICES"] = ""
        remote = ray.remote(max_retries=_TRIES_AFTER_A_CRASH, num_gpus=gpus)(_on_worker)

        def submit(item: Any) -> Any:
            reference = remote.remote(variables, witness, function, item)
            running[future := reference.future()] = reference
            # The cluster keeps a result for as long as its reference lives.
            future.add_done_callback(running.pop)
            return future

        try:
            for results in _as_finished(submit, items, lambda: 2 * max(1, int(ray.cluster_resources().get("CPU", 1)))):
                yield [value for value, failure in results if not failure]
                for failure in filter(None, (failure for _, failure in results)):
                    raise failure
        except ray.exceptions.RayError as error:
            raise StoreError(f"Ray gave up on a task: {error}") from None
        finally:
            for reference in list(running.values()):
                ray.cancel(reference)


@contextlib.contextmanager
def _connected(ray: Any, address: str) -> Iterator[None]:
    is_ours = not ray.is_initialized()
    try:
        # At an address where nothing listens, Ray keeps trying for many minutes.
        if is_ours and (parts := urlsplit(address if "://" in address else f"//{address}")).port:
            socket.create_connection((parts.hostname, parts.port), _CONNECTING_S).close()
        ray.init(address, ignore_reinit_error=True, logging_level="ERROR", log_to_driver=False)
    except (OSError, ValueError, ray.exceptions.RayError) as error:
        raise InvalidInput(f"The Ray cluster at {address} cannot be joined: {error}") from None
    try:
        yield
    finally:
        if is_ours:
            ray.shutdown()


@contextlib.contextmanager
def _witness() -> Iterator[Path]:
    """A file by which workers can tell that they share this store."""
    (store := kairos_home().absolute() / "store").mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(prefix=".ray-", dir=store) as file:
        yield Path(file.name)


def _on_worker[T](
    variables: dict[str, str], witness: Path, function: Callable[[Any], T], item: Any
) -> tuple[T | None, Exception | None]:
    if not witness.exists():
        return None, StoreError(
            f"A Ray worker does not see {variables['KAIROS_HOME']}. Put $KAIROS_HOME on a disk that all nodes share."
        )
    os.environ.update(variables)
    try:
        return function(item), None
    except (KairosError, OSError) as error:
        return None, error


def _as_finished[T](
    submit: Callable[[Any], Future[T]], items: Iterable[Any], most: Callable[[], int]
) -> Generator[list[T]]:
    remaining, running = iter(items), set[Future[T]]()
    while running := running | set(map(submit, itertools.islice(remaining, max(0, most() - len(running))))):
        # A short timeout lets Ctrl-C through on Windows too.
        done, running = wait(running, 0.5, FIRST_COMPLETED)
        if finished := [future.result() for future in done if not future.exception()]:
            yield finished
        for future in done:
            future.result()
