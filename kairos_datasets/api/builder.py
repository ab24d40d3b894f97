"""The bridge to `datasets`. Creating a builder patches file access in its module, so this one holds nothing else."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import datasets
import pyarrow as pa
from datasets.iterable_dataset import ArrowExamplesIterable

from kairos_datasets.corpus.folder import Folder
from kairos_datasets.corpus.view import View


class _Tables(ArrowExamplesIterable):  # type: ignore[misc]
    """Tables that say which features they have. Otherwise `datasets` slices, checks and converts each row alone."""

    def __init__(self, generate: Any, kwargs: dict[str, Any], features: datasets.Features) -> None:
        super().__init__(generate, kwargs)
        self._features = features

    @property
    def features(self) -> datasets.Features:
        return self._features

    def shuffle_data_sources(self, *arguments: Any, **options: Any) -> _Tables:
        # A shuffle reads ten shards side by side, and reading ahead in each would multiply its memory.
        return self._with(super().shuffle_data_sources(*arguments, **options).kwargs | {"ahead": False})

    def shard_data_sources(self, *arguments: Any, **options: Any) -> _Tables:
        return self._with(super().shard_data_sources(*arguments, **options).kwargs)

    def reshard_data_sources(self) -> _Tables:
        single = [(video_id,) for shard in self.kwargs["shards"] for video_id in shard]
        return self._with(self.kwargs | {"shards": single or [()]})

    def _with(self, kwargs: dict[str, Any]) -> _Tables:
        return _Tables(self.generate_tables_fn, kwargs, self._features)


class KairosBuilder(datasets.ArrowBasedBuilder):  # type: ignore[misc]
    def __init__(
        self, folder: Folder, view: View, shards: Mapping[str, Sequence[tuple[str, ...]]], **options: Any
    ) -> None:
        self._folder, self._view, self._shards = folder, view, shards
        super().__init__(**options)

    def _info(self) -> datasets.DatasetInfo:
        return datasets.DatasetInfo(features=datasets.Features.from_arrow_schema(self._view.schema))

    def _split_generators(self, dl_manager: object) -> list[datasets.SplitGenerator]:
        # `datasets` shards lists and leaves tuples whole.
        return [datasets.SplitGenerator(name, {"shards": list(shards)}) for name, shards in self._shards.items()]

    def _get_examples_iterable_for_split(self, split_generator: datasets.SplitGenerator) -> _Tables:
        return _Tables(self._generate_tables, split_generator.gen_kwargs, self.info.features)

    def _generate_tables(self, shards: list[tuple[str, ...]], ahead: bool = True) -> Iterator[tuple[str, pa.Table]]:
        for video_ids in shards:
            for number, table in enumerate(self._view.batches(self._folder, video_ids, ahead=ahead)):
                yield f"{video_ids[0]}_{number}", table
