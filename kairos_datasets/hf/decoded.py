"""Remembering which reference each decoded array came from, so that `datasets` can store the reference again."""

import weakref
from typing import Any, NamedTuple

import numpy as np
import xxhash


class Reference(str):
    """A reference that stands in for its decoded array."""

    feature: Any


class _Origin(NamedTuple):
    reference: Reference
    checksum: int


# By the id of the array, for as long as it lives.
_origins: dict[int, _Origin] = {}


def remember_origin(array: np.ndarray, text: str, feature: object) -> None:
    reference = Reference(text)
    reference.feature = feature
    _origins[id(array)] = _Origin(reference, _checksum(array))
    weakref.finalize(array, _origins.pop, id(array))


def as_reference(value: Any) -> Any:
    """The reference of a decoded array that has not been changed since. Any other value is given back."""
    origin = _origins.get(id(value))
    if origin is None or origin.checksum != _checksum(value):
        return value
    return origin.reference


def _checksum(array: np.ndarray) -> int:
    return xxhash.xxh3_64_intdigest(np.ascontiguousarray(array).data)
