"""Check a whole corpus, a few shards at a time, and report every fault."""

import functools
import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from kairos_datasets.ahead import default_threads, mapped
from kairos_datasets.corpus import rules
from kairos_datasets.corpus.arrays import repeat_text
from kairos_datasets.corpus.manifest import MANIFEST_NAME, SUMMARY, DataFile, Manifest, Shard
from kairos_datasets.corpus.read.reader import CARD_NAME, CorpusReader
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.corpus.read.shard_slice import ShardSlice, stored_schema
from kairos_datasets.corpus.summary import summarise
from kairos_datasets.progress import track
from kairos_datasets.schema.arrow import with_columns
from kairos_datasets.schema.records import TABLES
from kairos_datasets.schema.sources import Source

# Each takes about 200 MB while it is checked.
_MOST_SHARDS_AT_ONCE = 4


class Fault(NamedTuple):
    file: str
    message: str
    row: int | None = None
    """Counts from 0 within the file."""
    video_id: str | None = None

    def __str__(self) -> str:
        row = "" if self.row is None else f", row {self.row} (video {self.video_id})"
        return f"{self.file}{row}: {self.message}"


@dataclass(frozen=True)
class Validation:
    videos: int
    files: int
    faults: list[Fault]

    @property
    def ok(self) -> bool:
        return not self.faults


def validate(selection: Selection) -> Validation:
    """Check every shard that holds a selected video."""
    reader = selection.reader
    while True:
        manifest = reader.manifest()
        shards = [shard_slice.shard for shard_slice in selection.shard_slices(manifest)]
        faults = list(_check_manifest(reader, manifest))
        question_keys: list[pa.Table] = []
        checked = mapped(functools.partial(check_shard, reader), shards, threads=shards_at_once())
        for found, keys in track(checked, "Validating", len(shards)):
            faults += found
            question_keys += keys
        faults += [Fault("qa", message) for message in rules.check_question_ids(question_keys)]
        # Files that a writer removed meanwhile are not faults.
        if not faults or reader.manifest(fresh=True).digest == manifest.digest:
            return Validation(sum(len(s.video_ids) for s in shards), sum(len(s.files) for s in shards), faults)


def shards_at_once() -> int:
    return min(default_threads(), _MOST_SHARDS_AT_ONCE)


def check_shard(reader: CorpusReader, shard: Shard) -> tuple[list[Fault], list[pa.Table]]:
    """Its faults, and the keys of its questions, which only the whole corpus can judge."""
    question_keys: list[pa.Table] = []
    return list(_check_shard(reader, shard, question_keys)), question_keys


def _check_manifest(reader: CorpusReader, manifest: Manifest) -> Iterator[Fault]:
    if not reader.card_names(manifest):
        yield Fault(CARD_NAME, "the card is missing or describes other content; any import writes it again")
    listings = Counter(video_id for shard in manifest.shards for video_id in shard.video_ids)
    yield from (Fault(MANIFEST_NAME, f"video {name} is listed {n} times") for name, n in listings.items() if n > 1)
    yield from (Fault(MANIFEST_NAME, message) for message in rules.check_sources(manifest.shards))


def _check_shard(reader: CorpusReader, shard: Shard, question_keys: list[pa.Table]) -> Iterator[Fault]:
    tables = {name: stored_schema(name).empty_table() for name in TABLES}
    unreadable = set()
    for name, file in shard.files.items():
        table, problems = _load(reader, file, stored_schema(name))
        yield from (Fault(file.path, problem) for problem in problems)
        if table is None:
            unreadable.add(name)
            continue
        tables[name] = table
        if not table["video_id"].equals(
            pa.chunked_array([repeat_text(shard.video_ids, ShardSlice.whole(reader, shard).owners(name))])
        ):
            yield Fault(file.path, "its rows do not belong to the videos that the manifest lists, in that order")
    if "videos" in unreadable:
        return
    if "shots" in unreadable:
        # Every second would be blamed for naming a shot that cannot be read.
        tables |= {name: tables[name].slice(0, 0) for name in ("frames", "entities")}
    summary = tables.pop(SUMMARY, None)
    question_keys.append(tables["qa"].select([*rules.QUESTION_KEY, "video_id"]).combine_chunks())
    faults = [Fault(shard.files[f.table].path, f.message, f.row, f.video_id) for f in rules.check_tables(tables)]
    yield from faults
    yield from _check_index(shard, tables["videos"])
    if summary is not None and not faults and not unreadable and not summary.equals(summarise(tables)):
        yield Fault(shard.files[SUMMARY].path, "its totals are not those of the rows")


def _load(reader: CorpusReader, file: DataFile, schema: pa.Schema) -> tuple[pa.Table | None, list[str]]:
    """A file's rows if they can be read, and what is wrong with it."""
    try:
        content = reader.read_bytes(file)
    except FileNotFoundError:
        return None, ["the file is missing"]
    problems = []
    if len(content) != file.size_bytes:
        problems.append(f"its size is {len(content)} bytes instead of {file.size_bytes}")
    if hashlib.sha256(content).hexdigest() != file.sha256:
        problems.append("its checksum is not the one in the manifest")
    try:
        table = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True).read()
        table = with_columns(table, schema).cast(schema)
        table.validate(full=True)
    except (OSError, KeyError, ValueError, pa.ArrowException) as error:
        return None, [*problems, f"it cannot be read as this table: {str(error).strip()}"]
    return table, problems


def _check_index(shard: Shard, videos: pa.Table) -> Iterator[Fault]:
    """Readers select by the manifest without opening the videos table, so the two must agree."""
    listed = dict(zip(shard.video_ids, zip(shard.sources, shard.durations, strict=True), strict=True))
    rows = videos.drop_columns(["labels", "layers"]).to_pylist()
    for number, row in enumerate(rows):
        source = Source(row["platform"], row["source_id"], row["page"]).key
        stated: dict[str, object] = {"domain": shard.domain, "split": shard.split}
        stated |= dict(zip(("source", "duration"), listed.get(row["video_id"], ()), strict=False))
        stated["fingerprint"] = shard.fingerprint_of(row["video_id"])
        for name, value in stated.items():
            if (found := source if name == "source" else row[name]) != value:
                message = f"its {name} is {found!r}, but the manifest says {value!r}"
                yield Fault(shard.files["videos"].path, message, number, row["video_id"])
    if sum(bool(row["synthetic"]) for row in rows) != shard.synthetic_videos:
        yield Fault(shard.files["videos"].path, "the manifest counts another number of synthetic videos")
