"""Running one function over many items, on threads or on a Ray cluster. Results come back to the caller alone."""

import itertools
import os
import uuid
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, TypeVar

from kairos_datasets.errors import InvalidInput, KairosError, StoreError, import_extra
from kairos_datasets.home import kairos_home

T = TypeVar("T")
# Ray shows a job's variables on its dashboard, so keys are not among these.
_PASSED_ON = ("KAIROS_PACE", "KAIROS_FRAME_CACHE_GB", "KAIROS_OFFLINE")
_TRIES_AFTER_A_CRASH = 3


def on_threads(function: Callable[[Any], T], items: Iterable[Any], threads: int) -> Generator[list[T], None, None]:
    """The results in the order in which they finish; all that are ready come together."""
    pool = ThreadPoolExecutor(threads)
    try:
        yield from _as_finished(lambda item: pool.submit(function, item), items, lambda: 2 * threads)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def on_ray(address: str, function: Callable[[Any], T], items: Iterable[Any]) -> Generator[list[T], None, None]:
    """Like ``on_threads``. An item whose worker dies is run again on another."""
    ray = import_extra("ray", "ray")
    home, is_ours = kairos_home().absolute(), not ray.is_initialized()
    try:
        ray.init(address, ignore_reinit_error=True, logging_level="ERROR", log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        raise InvalidInput(f"No Ray cluster answers at {address}: {error}") from None
    (witness := home / "store" / f".ray-{uuid.uuid4().hex}").parent.mkdir(parents=True, exist_ok=True)
    witness.touch()
    variables = {"KAIROS_HOME": str(home)} | {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
    remote, started = ray.remote(max_retries=_TRIES_AFTER_A_CRASH)(_on_worker), []

    def submit(item: Any) -> Any:
        started.append(reference := remote.remote(variables, witness, function, item))
        return reference.future()

    try:
        for results in _as_finished(submit, items, lambda: 2 * max(1, int(ray.cluster_resources().get("CPU", 1)))):
            yield [value for value, failure in results if not failure]
            for failure in filter(None, (failure for _, failure in results)):
                raise failure
    except ray.exceptions.RayError as error:
        raise StoreError(f"Ray gave up on a task: {error}") from None
    finally:
        for reference in started:
            ray.cancel(reference)
        witness.unlink()
        if is_ours:
            ray.shutdown()


def _on_worker(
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


def _as_finished(
    submit: Callable[[Any], Future[T]], items: Iterable[Any], most: Callable[[], int]
) -> Generator[list[T], None, None]:
    remaining, running = iter(items), set[Future[T]]()
    while running := running | set(map(submit, itertools.islice(remaining, max(0, most() - len(running))))):
        # A short timeout lets Ctrl-C through on Windows too.
        done, running = wait(running, 0.5, FIRST_COMPLETED)
        if finished := [future.result() for future in done if not future.exception()]:
            yield finished
        for future in done:
            future.result()
