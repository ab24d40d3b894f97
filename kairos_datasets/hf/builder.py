"""Writing a view to disk. Creating a builder patches file access in its module, so this one holds nothing else."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import datasets
import pyarrow as pa

from kairos_datasets.corpus.read.snapshot import Snapshot
from kairos_datasets.corpus.views.view import View
from kairos_datasets.hf.shards import Shard, video_ids_of


class KairosBuilder(datasets.ArrowBasedBuilder):  # type: ignore[misc]
    """Its three methods are those that `datasets` documents for a builder to define."""

    def __init__(self, snapshot: Snapshot, view: View, splits: Mapping[str, Sequence[Shard]], **options: Any) -> None:
        self._snapshot = snapshot
        self._view = view
        self._splits = splits
        super().__init__(**options)

    def _info(self) -> datasets.DatasetInfo:
        return datasets.DatasetInfo(features=datasets.Features.from_arrow_schema(self._view.schema))

    def _split_generators(self, dl_manager: object) -> list[datasets.SplitGenerator]:
        # `datasets` deals out a list to its processes, and leaves tuples whole.
        return [datasets.SplitGenerator(name, {"shards": list(shards)}) for name, shards in self._splits.items()]

    def _generate_tables(self, shards: list[Shard]) -> Iterator[tuple[str, pa.Table]]:
        for shard in shards:
            for number, table in enumerate(self._view.batches(self._snapshot, video_ids_of(shard))):
                yield f"{shard[0].video_id}_{number}", table
