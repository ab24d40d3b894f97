"""Streams that drop the taken-down rows which `datasets` had already taken, for a shuffle or a batch."""

import functools
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import datasets

from kairos_datasets.corpus.read.snapshot import Snapshot
from kairos_datasets.hf.internals import guard_input, guard_output, migrated_state
from kairos_datasets.hf.takedown_filter import without_videos

_STEPS = (
    *("map", "filter", "shuffle", "batch", "take", "skip", "repeat", "shard", "reshard", "with_format"),
    *("select_columns", "remove_columns", "rename_column", "rename_columns", "add_column", "cast", "cast_column"),
)


class Stream(datasets.IterableDataset):  # type: ignore[misc]
    """Its rows are judged once more on their way out, and so are those of the streams that its methods give."""

    skipped: Counter[str]
    """With ``on_missing="skip"``, the rows left out so far, by video."""
    _snapshot: Snapshot

    @classmethod
    def of(cls, plain: datasets.IterableDataset, snapshot: Snapshot, skipped: Counter[str]) -> Stream:
        stream = cls.__new__(cls)
        stream.__dict__ = vars(plain) | {"_snapshot": snapshot, "skipped": skipped}
        return stream

    def __iter__(self) -> Iterator[Any]:
        return self._guarded(super().__iter__())

    def iter(self, batch_size: int, drop_last_batch: bool = False) -> Iterator[Any]:
        return self._guarded(super().iter(batch_size, drop_last_batch))

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(migrated_state(self, state_dict))

    def _guarded(self, rows_or_batches: Iterator[Any]) -> Iterator[Any]:
        for rows in rows_or_batches:
            kept = without_videos(rows, self._snapshot.withheld())
            if kept is not None:
                yield kept


def _guarded_step(method: Callable[..., datasets.IterableDataset]) -> Callable[..., Stream]:
    @functools.wraps(method)
    def step(self: Stream, *arguments: Any, **options: Any) -> Stream:
        derived = method(self, *arguments, **options)
        if method.__name__ == "map":
            # After it, a row may no longer say which video it is of.
            guard_input(derived, self._snapshot)
        elif method.__name__ == "shuffle":
            guard_output(derived, self._snapshot)
        return Stream.of(derived, self._snapshot, self.skipped)

    return step


for _name in _STEPS:
    setattr(Stream, _name, _guarded_step(getattr(datasets.IterableDataset, _name)))
