"""The source of a stream: it holds one version of a corpus, and resumes exactly or not at all."""

import copy
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import datasets
import numpy as np
import pyarrow as pa
from datasets.iterable_dataset import _BaseExamplesIterable

from kairos_datasets.corpus.read.snapshot import Snapshot
from kairos_datasets.corpus.views.view import View
from kairos_datasets.errors import CorpusChanged
from kairos_datasets.hashing import text_hash

# `datasets` keeps a table until it has used it up, out of a takedown's reach.
_HANDED_OVER_ROWS = 4000


class StreamSource(_BaseExamplesIterable):  # type: ignore[misc]
    """The source of a stream. Each shard is some whole videos."""

    def __init__(
        self, snapshot: Snapshot, view: View, features: datasets.Features, shards: Sequence[tuple[str, ...]]
    ) -> None:
        super().__init__()
        self._snapshot, self._view, self._features = snapshot, view, features
        self._shards = self._all_shards = tuple(shards)
        self._reads_ahead = True
        self._state_dict: dict[str, Any] | None = None
        self._contents_at_start = ""
        self._described: tuple[str, str] | None = None

    @property
    def features(self) -> datasets.Features:
        """Without them, `datasets` slices, checks and converts each row alone."""
        return self._features

    @property
    def num_shards(self) -> int:
        return len(self._shards)

    @property
    def sleep_on_threads_shutdown(self) -> bool:
        return False

    @property
    def iter_arrow(self) -> Callable[[], Iterator[tuple[str, pa.Table]]]:
        return self._iter_arrow

    def __iter__(self) -> Iterator[tuple[str, dict[str, Any]]]:
        state = self._checked_state()
        for key, table in self._remaining(state):
            for row in self._snapshot.kept_rows(table, self._view.schema.names):
                state["shard_example_idx"] += 1
                yield key, row

    def _iter_arrow(self) -> Iterator[tuple[str, pa.Table]]:
        state = self._checked_state()
        for key, table in self._remaining(state):
            # The sizes of chunks depend on the files, and `datasets` resumes by counting them.
            table = table.combine_chunks()
            for first in range(0, len(table), _HANDED_OVER_ROWS):
                kept = self._snapshot.kept(table.slice(first, _HANDED_OVER_ROWS), self._view.schema.names)
                if len(kept):
                    state["shard_example_idx"] += len(kept)
                    yield key, kept

    def _remaining(self, state: dict[str, Any]) -> Iterator[tuple[str, pa.Table]]:
        for video_ids in self._shards[state["shard_idx"] :]:
            to_skip = state["shard_example_idx"]
            for number, table in enumerate(self._view.unfiltered(self._snapshot, video_ids, ahead=self._reads_ahead)):
                if to_skip < len(table):
                    yield f"{video_ids[0]}_{number}", table.slice(to_skip)
                to_skip = max(0, to_skip - len(table))
            state["shard_idx"] += 1
            state["shard_example_idx"] = 0

    def _init_state_dict(self) -> dict[str, Any]:
        self._contents_at_start = self._contents()
        self._state_dict = {"shard_idx": 0, "shard_example_idx": 0, "type": "Rows", "contents": self._contents_at_start}
        return self._state_dict

    def _checked_state(self) -> dict[str, Any]:
        state = self._state_dict or self._init_state_dict()
        if state["contents"] != self._contents_at_start:
            raise CorpusChanged(
                f"The stream cannot resume, as rows would be lost or repeated: its position was saved when it had "
                f"{state['contents']}, and now it has {self._contents_at_start}. Start the epoch again or, after an "
                "import, load the videos that it had with video_ids=."
            )
        return state

    def _contents(self) -> str:
        """Tells apart any two streams in which a position would mean different rows."""
        manifest = self._snapshot.manifest()
        if self._described is None or self._described[0] != manifest.digest:
            view = self._view
            parts = [part for video_ids in self._all_shards for part in view.parts(self._snapshot, video_ids)]
            tables = ["shots"] if view.window == "shot" else []
            layout = [
                (part.video_ids, view.weights(part).tolist(), *(part.row_counts(name).tolist() for name in tables))
                for part in parts
            ]
            digest = text_hash(
                repr((view.name, view.window, view.stride, list(map(len, self._all_shards)), layout)), 12
            )
            amount = sum(int(view.weights(part).sum()) for part in parts)
            unit = "seconds" if view.name == "windows" else "rows"
            self._described = manifest.digest, f"{sum(map(len, parts)):,} videos with {amount:,} {unit} ({digest})"
        return self._described[1]

    def shuffle_data_sources(self, generator: np.random.Generator) -> Self:
        order = list(range(len(self._shards)))
        copy.deepcopy(generator).shuffle(order)
        shuffled = self._with([self._shards[number] for number in order])
        # A shuffle reads ten shards side by side, and reading ahead in each would multiply its memory.
        shuffled._reads_ahead = False
        return shuffled

    def shard_data_sources(self, num_shards: int, index: int, contiguous: bool = True) -> Self:
        numbers = self.split_shard_indices_by_worker(num_shards, index, contiguous=contiguous)
        return self._with([self._shards[number] for number in numbers])

    def reshard_data_sources(self) -> Self:
        return self._with([(video_id,) for shard in self._shards for video_id in shard] or [()])

    def _with(self, shards: Sequence[tuple[str, ...]]) -> Self:
        self._contents()
        other = copy.copy(self)
        other._shards, other._state_dict = tuple(shards), None
        return other
