"""Streams that drop the taken-down rows which `datasets` had already taken, for a shuffle or a batch."""

import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

import datasets
import pyarrow as pa
from datasets.iterable_dataset import _BaseExamplesIterable

from kairos_datasets.corpus.read.snapshot import Snapshot

_STEPS = (
    *("map", "select_columns"),
    *("filter", "shuffle", "batch", "take", "skip", "repeat", "shard", "reshard", "with_format"),
    *("remove_columns", "rename_column", "rename_columns", "add_column", "cast", "cast_column"),
)


class _Guard(_BaseExamplesIterable):  # type: ignore[misc]
    """Passes on what another iterable gives, less the taken-down rows. It has no position of its own."""

    def __init__(self, ex_iterable: _BaseExamplesIterable, snapshot: Snapshot) -> None:
        super().__init__()
        self.ex_iterable, self._snapshot = ex_iterable, snapshot

    is_typed = property(lambda self: self.ex_iterable.is_typed)
    features = property(lambda self: self.ex_iterable.features)
    num_shards = property(lambda self: self.ex_iterable.num_shards)
    iter_arrow = property(lambda self: self.ex_iterable.iter_arrow and self._iter_arrow)
    _state_dict = property(lambda self: self.ex_iterable._state_dict, lambda self, unset: None)

    def _init_state_dict(self) -> Any:
        return self.ex_iterable._init_state_dict()

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return self._guarded(iter(self.ex_iterable))

    def _iter_arrow(self) -> Iterator[tuple[Any, pa.Table]]:
        return self._guarded(self.ex_iterable.iter_arrow())

    def _guarded(self, items: Iterator[tuple[Any, Any]]) -> Iterator[tuple[Any, Any]]:
        for key, item in items:
            if (kept := _without(self._snapshot.withheld(), item)) is not None:
                yield key, kept

    def shuffle_data_sources(self, *arguments: Any, **options: Any) -> Self:
        return type(self)(self.ex_iterable.shuffle_data_sources(*arguments, **options), self._snapshot)

    def shard_data_sources(self, *arguments: Any, **options: Any) -> Self:
        return type(self)(self.ex_iterable.shard_data_sources(*arguments, **options), self._snapshot)

    def reshard_data_sources(self) -> Self:
        return type(self)(self.ex_iterable.reshard_data_sources(), self._snapshot)


def _keeping_guard(method: Callable[..., datasets.IterableDataset]) -> Callable[..., Stream]:
    @functools.wraps(method)
    def derive(self: Stream, *arguments: Any, **options: Any) -> Stream:
        derived = method(self, *arguments, **options)
        # After a map, a row may no longer say which video it is of.
        if method.__name__ == "map":
            step = derived._ex_iterable
            step.ex_iterable = _Guard(step.ex_iterable, self._snapshot)
        return Stream.guarding(derived, self._snapshot)

    return derive


class Stream(datasets.IterableDataset):  # type: ignore[misc]
    """Its rows are judged once more on their way out, and so are those of the streams that its methods give."""

    _snapshot: Snapshot

    @classmethod
    def guarding(cls, rows: datasets.IterableDataset, snapshot: Snapshot) -> Stream:
        stream = Stream.__new__(Stream)
        stream.__dict__ = vars(rows) | {"_snapshot": snapshot}
        return stream

    def __iter__(self) -> Iterator[Any]:
        return self._guarded(super().__iter__())

    def iter(self, batch_size: int, drop_last_batch: bool = False) -> Iterator[Any]:
        return self._guarded(super().iter(batch_size, drop_last_batch))

    def _guarded(self, items: Iterator[Any]) -> Iterator[Any]:
        for item in items:
            if (kept := _without(self._snapshot.withheld(), item)) is not None:
                yield kept


for _name in _STEPS:
    setattr(Stream, _name, _keeping_guard(getattr(datasets.IterableDataset, _name)))


def _without(withheld: frozenset[str], item: Any) -> Any:
    """A row or a batch in any format, less these videos. None if nothing is left."""
    if not withheld:
        return item
    names = item.column_names if isinstance(item, pa.Table) else item
    video_ids: Any = item["video_id"] if "video_id" in names else None
    if isinstance(video_ids, str) or not hasattr(video_ids, "__len__") or getattr(video_ids, "ndim", 1) == 0:
        return None if str(video_ids) in withheld else item
    is_kept = [str(video_id) not in withheld for video_id in video_ids]
    if all(is_kept) or not any(is_kept):
        return item if all(is_kept) else None
    if isinstance(item, Mapping):
        return {name: _masked(values, is_kept) for name, values in item.items()}
    return _masked(item, is_kept)


def _masked(values: Any, is_kept: list[bool]) -> Any:
    if isinstance(values, list):
        return [value for value, keeps in zip(values, is_kept, strict=True) if keeps]
    # Arrow and Polars filter. NumPy, pandas and torch index.
    return values.filter(is_kept) if hasattr(values, "to_pandas") else values[is_kept]
