"""The bridge to `datasets`. Creating a builder patches file access in its module, so this one holds nothing else."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import datasets
import pyarrow as pa

from kairos_datasets.corpus.read.snapshot import Snapshot
from kairos_datasets.corpus.views.view import View
from kairos_datasets.hf.stream_rows import StreamSource


class KairosBuilder(datasets.ArrowBasedBuilder):  # type: ignore[misc]
    def __init__(
        self, snapshot: Snapshot, view: View, shards: Mapping[str, Sequence[tuple[str, ...]]], **options: Any
    ) -> None:
        self._snapshot, self._view, self._shards = snapshot, view, shards
        super().__init__(**options)

    def _info(self) -> datasets.DatasetInfo:
        return datasets.DatasetInfo(features=datasets.Features.from_arrow_schema(self._view.schema))

    def _split_generators(self, dl_manager: object) -> list[datasets.SplitGenerator]:
        # `datasets` shards lists and leaves tuples whole.
        return [datasets.SplitGenerator(name, {"shards": list(shards)}) for name, shards in self._shards.items()]

    def _get_examples_iterable_for_split(self, split_generator: datasets.SplitGenerator) -> StreamSource:
        return StreamSource(self._snapshot, self._view, self.info.features, split_generator.gen_kwargs["shards"])

    def _generate_tables(self, shards: list[tuple[str, ...]]) -> Iterator[tuple[str, pa.Table]]:
        for video_ids in shards:
            for number, table in enumerate(self._view.batches(self._snapshot, video_ids)):
                yield f"{video_ids[0]}_{number}", table
