"""The rows of a stream. It holds one version of a corpus, and resumes exactly or not at all."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self, TypedDict

import numpy as np
import pyarrow as pa

from kairos_datasets.corpus.read.snapshot import Snapshot
from kairos_datasets.corpus.views.view import View
from kairos_datasets.errors import CorpusChanged
from kairos_datasets.hashing import text_hash
from kairos_datasets.hf import first_release, mixing
from kairos_datasets.hf.shards import Shard, video_ids_of

if TYPE_CHECKING:
    from kairos_datasets.hf.media_columns import MediaColumns

# `datasets` keeps a table until it has used it up, out of a takedown's reach.
_HANDED_OVER_ROWS = 4000


class Position(TypedDict):
    """The source's part of a stream's ``state_dict``. Users save it, so its keys stay as they are."""

    shard_idx: int
    """The shard that is being read or, in a shuffled stream, the pool."""
    shard_example_idx: int
    """How many of its rows have been given."""
    contents: str
    """Tells apart any two streams in which a position would mean different rows."""
    share: str
    """In a shuffled stream, tells apart the shards of each node and worker."""
    type: str
    """Tells which release saved it."""


def check_resumable(saved: Position, start: Position) -> None:
    """Raise unless the saved position means the same rows in the stream that has this start."""
    if saved["contents"] != start["contents"]:
        raise CorpusChanged(
            f"The stream cannot resume, as rows would be lost or repeated: its position was saved when it had "
            f"{saved['contents']}, and now it has {start['contents']}. Resume with the same seed and, after an "
            "import, load the videos that it had with video_ids=. Or start the epoch again."
        )
    if saved["type"] == first_release.POSITION_TYPE and start["share"]:
        raise CorpusChanged("The position was saved by release 0.1, which had no shuffle=. Resume without it.")
    # A worker that had not begun has saved the start of the whole stream.
    has_begun = saved["shard_idx"] or saved["shard_example_idx"]
    if has_begun and saved["share"] != start["share"]:
        raise CorpusChanged("A shuffled stream can only resume with as many nodes and workers as it had before.")


@dataclass(frozen=True, eq=False)
class StreamSource:
    """The rows of some shards: a whole stream's, or those of one node or worker."""

    snapshot: Snapshot
    view: View
    all_shards: tuple[Shard, ...]
    shards: tuple[Shard, ...]
    seed: int | None = None
    """Without one, rows come in the order of the corpus."""
    media_columns: MediaColumns | None = None
    reads_ahead: bool = True
    _descriptions: dict[str, str] = field(default_factory=dict)
    """By the manifest's digest. All parts of a stream share it, as a description takes a look at every video."""

    def __deepcopy__(self, _: object) -> Self:
        return self

    def reordered(self, generator: np.random.Generator) -> Self:
        """The same rows in another order, for a new epoch or a call of ``shuffle``."""
        if self.seed is not None:
            seed = self.seed + int(generator.bit_generator.random_raw())
            return replace(self, shards=mixing.dealt_again(self.shards, seed), seed=seed)
        order = list(range(len(self.shards)))
        generator.shuffle(order)
        # A shuffle reads ten shards side by side, and reading ahead in each would multiply its memory.
        return replace(self.with_shards(order), reads_ahead=False)

    def with_shards(self, numbers: Sequence[int]) -> Self:
        return replace(self, shards=tuple(self.shards[number] for number in numbers))

    def resharded(self) -> Self:
        shards = tuple((share,) for shard in self.shards for share in shard)
        return replace(self, shards=shards or ((),))

    def start(self) -> Position:
        contents = self._description()
        share = ""
        if self.seed is not None:
            contents += f" in the order {text_hash(str(self.seed), 6)}"
            share = text_hash(repr(self.shards), 12)
        return Position(shard_idx=0, shard_example_idx=0, contents=contents, share=share, type="Rows")

    def rows(self, position: Position) -> Iterator[tuple[str, dict[str, Any]]]:
        """Each row from ``position`` on, with a key. The position moves along."""
        if self.media_columns:
            for key, table in self.tables(position):
                yield key, table.to_pylist()[0]
            return
        for key, table in self._remaining(position):
            for row in self.snapshot.kept_rows(table, self.view.schema.names):
                position["shard_example_idx"] += 1
                yield key, row

    def tables(self, position: Position) -> Iterator[tuple[str, pa.Table]]:
        """Like ``rows``, but as tables."""
        is_of_first_release = position["type"] == first_release.POSITION_TYPE
        for key, table in self._remaining(position):
            portion_rows = len(table) if is_of_first_release else _HANDED_OVER_ROWS
            # The sizes of chunks depend on the files, and `datasets` resumes by counting them.
            for count, kept in self._portions(table.combine_chunks(), portion_rows):
                position["shard_example_idx"] += count
                if len(kept):
                    yield key, kept

    def _portions(self, table: pa.Table, portion_rows: int) -> Iterator[tuple[int, pa.Table]]:
        """How many rows each portion had, and those of them that may be served when it is reached."""
        if self.media_columns is None:
            for first in range(0, len(table), portion_rows):
                portion = table.slice(first, portion_rows)
                yield len(portion), self.snapshot.kept(portion, self.view.schema.names)
            return
        # Decoding a row that cannot be served would end the stream, so each is judged at the last moment.
        rows = self.media_columns.added_to(table, self.view.schema.names)
        for number, video_id in enumerate(table["video_id"].to_pylist()):
            is_served = video_id not in self.snapshot.manifest().withheld and self.media_columns.admits(video_id)
            yield 1, rows.slice(number, 1 if is_served else 0)

    def _remaining(self, position: Position) -> Iterator[tuple[str, pa.Table]]:
        shards = self.shards if self.seed is None else mixing.pools(self.shards)
        to_skip = position["shard_example_idx"]
        for shard, tables in self._read(shards[position["shard_idx"] :], position["type"]):
            for number, table in enumerate(tables):
                if to_skip < len(table):
                    yield f"{shard[0].video_id}_{number}", table.slice(to_skip)
                to_skip = max(0, to_skip - len(table))
            position["shard_idx"] += 1
            position["shard_example_idx"] = to_skip

    def _read(self, shards: Sequence[Shard], position_type: str) -> Iterator[tuple[Shard, Iterator[pa.Table]]]:
        """Each shard with its tables, which must be used up before the next is taken."""
        view = self.media_columns.media.with_span_columns(self.view) if self.media_columns else self.view
        if position_type == first_release.POSITION_TYPE:
            for shard in shards:
                yield shard, first_release.tables_as_first_released(self.snapshot, view, video_ids_of(shard))
            return
        groups = [video_ids_of(shard) for shard in shards]
        with contextlib.closing(view.unfiltered_groups(self.snapshot, groups, ahead=self.reads_ahead)) as all_tables:
            for shard in shards:
                tables = itertools.takewhile(lambda table: table is not None, all_tables)
                yield shard, tables if self.seed is None else mixing.mixed_rows(tables, shard, self.seed)

    def _description(self) -> str:
        digest = self.snapshot.manifest().digest
        if digest not in self._descriptions:
            self._descriptions[digest] = _describe(self.snapshot, self.view, self.all_shards)
        return self._descriptions[digest]


def _describe(snapshot: Snapshot, view: View, shards: Sequence[Shard]) -> str:
    layout = []
    weights: dict[str, int] = {}
    for shard in shards:
        for part in view.parts(snapshot, video_ids_of(shard)):
            part_weights = view.weights(part).tolist()
            shot_counts = part.row_counts("shots").tolist() if view.window == "shot" else None
            layout.append((part.video_ids, part_weights, shot_counts))
            weights |= dict(zip(part.video_ids, part_weights, strict=True))
    shard_lengths = [len(shard) for shard in shards]
    digest = text_hash(repr((view.name, view.window, view.stride, shard_lengths, layout)), 12)
    unit = "seconds" if view.name == "windows" else "rows"
    return f"{len(weights):,} videos with {sum(weights.values()):,} {unit} ({digest})"
