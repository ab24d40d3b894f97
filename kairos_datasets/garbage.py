"""Keeping Python's garbage collector from slowing work that holds a record for each of very many videos."""

import contextlib
import gc
from collections.abc import Iterator

# Young objects are still searched, which finds most garbage. Those that survive wait, mostly until the work ends.
_THRESHOLDS = (50_000, 1000, 10)


@contextlib.contextmanager
def collecting_rarely() -> Iterator[None]:
    """At Python's own pace, searching the records for cycles takes a third of a large import."""
    usual = gc.get_threshold()
    # The program has chosen a pace itself, or another such block is running and will set it back.
    if not 0 < usual[0] < _THRESHOLDS[0]:
        yield
        return
    gc.set_threshold(*_THRESHOLDS)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
