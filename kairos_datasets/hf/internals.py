"""Every use of the private parts of `datasets`. tests/hf/test_internals.py checks what is assumed of them."""

import copy
import functools
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

import datasets
import numpy as np
import pyarrow as pa
from datasets import arrow_writer, iterable_dataset
from datasets.formatting import NumpyFormatter
from datasets.formatting.torch_formatter import TorchFormatter
from datasets.iterable_dataset import _BaseExamplesIterable

from kairos_datasets.corpus.read.snapshot import Snapshot
from kairos_datasets.errors import CorpusChanged, InvalidInput
from kairos_datasets.hf.decoded import Reference, as_reference
from kairos_datasets.hf.stream_source import Position, StreamSource, check_resumable
from kairos_datasets.hf.takedown_filter import without_videos


def fingerprint_of(dataset: datasets.Dataset) -> str:
    """What `datasets` files the results of ``map`` under."""
    return str(dataset._fingerprint)


class SourceIterable(_BaseExamplesIterable):  # type: ignore[misc]
    """A ``StreamSource`` as the first step of a stream."""

    sleep_on_threads_shutdown = False

    def __init__(self, source: StreamSource, features: datasets.Features) -> None:
        super().__init__()
        self._source = source
        self._features = features
        self._state_dict: Position | None = None

    @property
    def features(self) -> datasets.Features | None:
        """Rows that come with their features are passed on as they are, which is quick but decodes nothing."""
        return None if _has_references(self._features) else self._features

    @property
    def num_shards(self) -> int:
        return len(self._source.shards)

    @property
    def iter_arrow(self) -> Callable[[], Iterator[tuple[str, pa.Table]]]:
        return self._iter_arrow

    def __iter__(self) -> Iterator[tuple[str, dict[str, Any]]]:
        yield from self._source.rows(self._position())

    def _iter_arrow(self) -> Iterator[tuple[str, pa.Table]]:
        yield from self._source.tables(self._position())

    def _init_state_dict(self) -> Position:
        self._start = self._source.start()
        self._state_dict = self._start.copy()
        return self._state_dict

    def _position(self) -> Position:
        position = self._state_dict or self._init_state_dict()
        check_resumable(position, self._start)
        position["share"] = self._start["share"]
        return position

    def shuffle_data_sources(self, generator: np.random.Generator) -> Self:
        return type(self)(self._source.reordered(copy.deepcopy(generator)), self._features)

    def shard_data_sources(self, num_shards: int, index: int, contiguous: bool = True) -> Self:
        numbers = self.split_shard_indices_by_worker(num_shards, index, contiguous=contiguous)
        return type(self)(self._source.with_shards(numbers), self._features)

    def reshard_data_sources(self) -> Self:
        return type(self)(self._source.resharded(), self._features)


class _TakedownGuard(_BaseExamplesIterable):  # type: ignore[misc]
    """Passes on what another step gives, less the taken-down rows. It has no position of its own."""

    def __init__(self, ex_iterable: _BaseExamplesIterable, snapshot: Snapshot, *, before_decoding: bool) -> None:
        super().__init__()
        self._before_decoding = before_decoding
        self.ex_iterable = ex_iterable
        self._snapshot = snapshot

    is_typed = property(lambda self: self.ex_iterable.is_typed)
    features = property(lambda self: self.ex_iterable.features)
    num_shards = property(lambda self: self.ex_iterable.num_shards)
    iter_arrow = property(lambda self: self.ex_iterable.iter_arrow and self._iter_arrow)
    _state_dict = property(lambda self: self.ex_iterable._state_dict, lambda self, unset: None)

    def _init_state_dict(self) -> Any:
        return self.ex_iterable._init_state_dict()

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return self._guarded(self.ex_iterable)

    def _iter_arrow(self) -> Iterator[tuple[Any, pa.Table]]:
        tables = self.ex_iterable.iter_arrow()
        if self._before_decoding:
            tables = ((key, table.slice(row, 1)) for key, table in tables for row in range(len(table)))
        return self._guarded(tables)

    def _guarded(self, keyed_rows: Iterable[tuple[Any, Any]]) -> Iterator[tuple[Any, Any]]:
        for key, rows in keyed_rows:
            # Decoding a row that was taken down a moment ago would end the stream.
            withheld = self._snapshot.manifest().withheld if self._before_decoding else self._snapshot.withheld()
            kept = without_videos(rows, withheld)
            if kept is not None:
                yield key, kept

    def shuffle_data_sources(self, *arguments: Any, **options: Any) -> Self:
        return self._around(self.ex_iterable.shuffle_data_sources(*arguments, **options))

    def shard_data_sources(self, *arguments: Any, **options: Any) -> Self:
        return self._around(self.ex_iterable.shard_data_sources(*arguments, **options))

    def reshard_data_sources(self) -> Self:
        return self._around(self.ex_iterable.reshard_data_sources())

    def _around(self, step: _BaseExamplesIterable) -> Self:
        return type(self)(step, self._snapshot, before_decoding=self._before_decoding)


def guard_input(stream: datasets.IterableDataset, snapshot: Snapshot) -> None:
    """Drop taken-down rows just before the stream's last step."""
    last_step = stream._ex_iterable
    last_step.ex_iterable = _TakedownGuard(last_step.ex_iterable, snapshot, before_decoding=False)


def guard_output(stream: datasets.IterableDataset, snapshot: Snapshot) -> None:
    """Drop taken-down rows just after the stream's last step, and before they are decoded."""
    before_decoding = _has_references(stream.features)
    stream._ex_iterable = _TakedownGuard(stream._ex_iterable, snapshot, before_decoding=before_decoding)


def migrated_state(stream: datasets.IterableDataset, state: dict[str, Any]) -> dict[str, Any]:
    """A saved position as this release has it. In 0.1, two ``map`` steps gave a stream its frames."""
    is_from_first_release = "'type': '_Tables'" in repr(state)
    if not is_from_first_release or not _draws_on_media(stream._ex_iterable):
        return state
    if not isinstance(stream._ex_iterable, SourceIterable):
        raise CorpusChanged(
            "This position was saved by kairos-datasets 0.1, in a stream with frames and further steps, which now "
            "count their rows differently. Finish the epoch with 0.1, or start it again."
        )
    last_step = state["examples_iterable"]
    rows_given = last_step["previous_state_example_idx"] + last_step["num_examples_since_previous_state"]
    return {"examples_iterable": {"examples_iterable": {"shard_example_idx": rows_given}}, "epoch": state["epoch"]}


class ReferenceFeature:
    """A feature that stores references, and decodes them to arrays."""


@functools.cache
def teach_datasets() -> None:
    """Make `datasets` treat decoded frames as it treats decoded images, for which it has no public hook.

    Nothing changes for a dataset that has no video in it.
    """
    _wrap(arrow_writer.TypedSequence, "__init__", _store_references_in_column)
    _wrap(arrow_writer.ArrowWriter, "write", _store_references_in_row)
    _wrap(iterable_dataset, "_convert_to_arrow", _store_references_in_stream)
    _wrap(iterable_dataset, "_infer_features_from_batch", _infer_reference_features)
    _wrap(datasets.IterableDataset, "_push_parquet_shards_to_hub", _refuse_to_upload_media)
    _wrap(NumpyFormatter, "_tensorize", _keep_uint8_in_numpy)
    _wrap(TorchFormatter, "_tensorize", _keep_uint8_in_torch)


def _wrap(owner: object, name: str, wrapper: Callable[..., Any]) -> None:
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapped(*arguments: Any, **options: Any) -> Any:
        return wrapper(original, *arguments, **options)

    setattr(owner, name, wrapped)


def _store_references_in_column(original: Any, column: Any, *arguments: Any, **options: Any) -> None:
    original(column, *arguments, **options)
    # Whoever names another type, such as Array4D, wants the pixels.
    if not isinstance(column.data, list) or not isinstance(column.type, ReferenceFeature | None):
        return
    values, feature = _as_references(column.data)
    if feature is not None:
        column.data = values
        column.type = column._inferred_type = column.type or feature
        column.try_type = None
        column.trying_type = column.trying_int_optimization = False


def _store_references_in_row(original: Any, writer: Any, example: Any, *arguments: Any, **options: Any) -> None:
    """The writer gathers 1,000 rows before it makes columns of them, which must not all hold pictures."""
    features = writer._features or {}
    for name in example:
        if isinstance(features.get(name), ReferenceFeature):
            example = {**example, name: as_reference(example[name])}
    original(writer, example, *arguments, **options)


def _store_references_in_stream(original: Any, keyed_rows: Any, *arguments: Any, **options: Any) -> Any:
    encoded = ((key, {name: as_reference(value) for name, value in row.items()}) for key, row in keyed_rows)
    return original(encoded, *arguments, **options)


def _infer_reference_features(original: Any, batch: Any, *arguments: Any, **options: Any) -> Any:
    columns = {name: _as_references(values) for name, values in batch.items()}
    features = original({name: values for name, (values, _) in columns.items()}, *arguments, **options)
    for name, (_, feature) in columns.items():
        if feature is not None:
            features[name] = feature
    return features


def _as_references(column: Any) -> tuple[Any, Any]:
    """The column with references in place of decoded arrays, and their feature, if it has any such arrays."""
    if not isinstance(column, list):
        return column, None
    values = [as_reference(value) for value in column]
    feature = next((value.feature for value in values if isinstance(value, Reference)), None)
    return values, feature


def _refuse_to_upload_media(original: Any, stream: Any, *arguments: Any, **options: Any) -> Any:
    """Any step may have turned the pictures into something else, so it is the stream's origin that counts."""
    if _has_references(stream.features) or _draws_on_media(stream._ex_iterable):
        raise InvalidInput(
            "Pushing this stream could upload the videos' pictures or sound. Load it without frames=, fps= and sound=."
        )
    return original(stream, *arguments, **options)


def _draws_on_media(step: Any) -> bool:
    if _has_references(getattr(step, "_features", None)):
        return True
    earlier_steps = [step.ex_iterable] if hasattr(step, "ex_iterable") else getattr(step, "ex_iterables", [])
    return any(_draws_on_media(earlier) for earlier in earlier_steps)


def _has_references(features: Any) -> bool:
    """Whether any of these features is a ``ReferenceFeature``, or a list or dict of them."""
    if isinstance(features, dict):
        return any(_has_references(feature) for feature in features.values())
    if hasattr(features, "feature"):
        return _has_references(features.feature)
    return isinstance(features, ReferenceFeature)


def _keep_uint8_in_numpy(original: Any, formatter: Any, value: Any) -> Any:
    if _is_frames(formatter, value):
        return np.asarray(value, **formatter.np_array_kwargs)
    return original(formatter, value)


def _keep_uint8_in_torch(original: Any, formatter: Any, value: Any) -> Any:
    if _is_frames(formatter, value):
        return sys.modules["torch"].tensor(value, **formatter.torch_tensor_kwargs)
    return original(formatter, value)


def _is_frames(formatter: Any, value: Any) -> bool:
    if not isinstance(value, np.ndarray) or value.dtype != np.uint8 or value.ndim < 4 or value.shape[-1] != 3:
        return False
    # After a `map`, a stream no longer knows its features.
    return formatter.features is None or _has_references(formatter.features)
