"""Check a whole corpus, a few shards at a time, and report every fault."""

import contextlib
import functools
import hashlib
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from kairos_datasets.ahead import default_threads, mapped
from kairos_datasets.corpus import rules
from kairos_datasets.corpus.arrays import repeat_text
from kairos_datasets.corpus.checked import note_valid, was_valid
from kairos_datasets.corpus.manifest import MANIFEST_NAME, SUMMARY, DataFile, Manifest, Shard
from kairos_datasets.corpus.read.reader import CARD_NAME, CorpusReader
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.corpus.read.shard_slice import ShardSlice, stored_schema
from kairos_datasets.corpus.results import Fault
from kairos_datasets.corpus.results import Validation as Validation
from kairos_datasets.corpus.summary import summarise
from kairos_datasets.progress import track
from kairos_datasets.schema.arrow import with_columns
from kairos_datasets.schema.records import TABLES
from kairos_datasets.schema.sources import Source

# Each takes about 200 MB while it is checked.
_MOST_SHARDS_AT_ONCE = 4
_QUESTION_COLUMNS = [*rules.QUESTION_KEY, "video_id"]


class ShardCheck(NamedTuple):
    faults: list[Fault]
    question_keys: list[pa.Table]
    """Only the whole corpus can tell whether these are unique."""


def validate(selection: Selection, *, trust_earlier_checks: bool = False) -> Validation:
    """Check every shard that holds a selected video."""
    check = recheck_shard if trust_earlier_checks else check_shard
    while True:
        manifest = selection.reader.manifest()
        validation = _validate_version(selection, manifest, check)
        # Files that a writer removed meanwhile are not faults.
        if validation.ok or selection.reader.manifest(fresh=True).digest == manifest.digest:
            return validation


def _validate_version(
    selection: Selection, manifest: Manifest, check_one: Callable[[CorpusReader, Shard], ShardCheck]
) -> Validation:
    shards = [shard_slice.shard for shard_slice in selection.shard_slices(manifest)]
    faults = list(_check_manifest(selection.reader, manifest))
    question_keys = []
    checks = mapped(functools.partial(check_one, selection.reader), shards, threads=shards_at_once())
    for check in track(checks, "Validating", len(shards)):
        faults += check.faults
        question_keys += check.question_keys
    faults += [Fault("qa", message) for message in rules.check_question_ids(question_keys)]
    videos = sum(len(shard.video_ids) for shard in shards)
    files = sum(len(shard.files) for shard in shards)
    return Validation(videos, files, faults)


def shards_at_once() -> int:
    return min(default_threads(), _MOST_SHARDS_AT_ONCE)


def _check_manifest(reader: CorpusReader, manifest: Manifest) -> Iterator[Fault]:
    if not reader.card_names(manifest):
        yield Fault(CARD_NAME, "the card is missing or describes other content; any import writes it again")
    listings = Counter(video_id for shard in manifest.shards for video_id in shard.video_ids)
    for video_id, count in listings.items():
        if count > 1:
            yield Fault(MANIFEST_NAME, f"video {video_id} is listed {count} times")
    for message in rules.check_sources(manifest.shards):
        yield Fault(MANIFEST_NAME, message)


def recheck_shard(reader: CorpusReader, shard: Shard) -> ShardCheck:
    """Like ``check_shard``, but for a shard that passed before it is enough that its bytes are the same."""
    with contextlib.suppress(FileNotFoundError):
        if was_valid(shard) and not any(_compare(reader.read_bytes(file), file) for file in shard.files.values()):
            return ShardCheck([], [ShardSlice.whole(reader, shard).read("qa", _QUESTION_COLUMNS)])
    return check_shard(reader, shard)


def check_shard(reader: CorpusReader, shard: Shard) -> ShardCheck:
    readable, faults = _load_tables(reader, shard)
    unreadable = shard.files.keys() - readable.keys()
    if "videos" in unreadable:
        return ShardCheck(faults, [])
    tables = {name: readable.get(name, stored_schema(name).empty_table()) for name in TABLES}
    if "shots" in unreadable:
        # Every second would be blamed for naming a shot that cannot be read.
        for name in ("frames", "entities"):
            tables[name] = tables[name].slice(0, 0)

    row_faults = list(rules.check_tables(tables))
    faults += [Fault(shard.files[fault.table].path, fault.message, fault.row, fault.video_id) for fault in row_faults]
    faults += _check_against_manifest(shard, tables["videos"])
    if not row_faults and not unreadable and not readable[SUMMARY].equals(summarise(tables)):
        faults.append(Fault(shard.files[SUMMARY].path, "its totals are not those of the rows"))
    if not faults:
        note_valid(shard)
    question_keys = tables["qa"].select(_QUESTION_COLUMNS).combine_chunks()
    return ShardCheck(faults, [question_keys])


def _load_tables(reader: CorpusReader, shard: Shard) -> tuple[dict[str, pa.Table], list[Fault]]:
    """The tables that can be read, and what is wrong with the files."""
    tables = {}
    faults = []
    for name, file in shard.files.items():
        table, problems = _load(reader, file, stored_schema(name))
        if table is not None:
            tables[name] = table
            listed_ids = repeat_text(shard.video_ids, ShardSlice.whole(reader, shard).owners(name))
            if not table["video_id"].equals(pa.chunked_array([listed_ids])):
                problems.append("its rows do not belong to the videos that the manifest lists, in that order")
        faults += [Fault(file.path, problem) for problem in problems]
    return tables, faults


def _load(reader: CorpusReader, file: DataFile, schema: pa.Schema) -> tuple[pa.Table | None, list[str]]:
    """A file's rows if they can be read, and what is wrong with it."""
    try:
        content = reader.read_bytes(file)
    except FileNotFoundError:
        return None, ["the file is missing"]
    problems = _compare(content, file)
    try:
        parquet = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True)
        # One group at a time stays in the processor's cache, and is a third quicker than all at once.
        groups = [parquet.read_row_group(number, use_threads=False) for number in range(parquet.num_row_groups)]
        table = with_columns(pa.concat_tables(groups), schema)
        table.validate(full=True)
    except (OSError, KeyError, ValueError, pa.ArrowException) as error:
        return None, [*problems, f"it cannot be read as this table: {str(error).strip()}"]
    return table, problems


def _compare(content: bytes, file: DataFile) -> list[str]:
    """How a file differs from what the manifest says of it."""
    problems = []
    if len(content) != file.size_bytes:
        problems.append(f"its size is {len(content)} bytes instead of {file.size_bytes}")
    if hashlib.sha256(content).hexdigest() != file.sha256:
        problems.append("its checksum is not the one in the manifest")
    return problems


def _check_against_manifest(shard: Shard, videos: pa.Table) -> Iterator[Fault]:
    """Readers select by the manifest without opening the videos table, so the two must agree."""
    path = shard.files["videos"].path
    positions = {video_id: position for position, video_id in enumerate(shard.video_ids)}
    rows = videos.drop_columns(["labels", "layers"]).to_pylist()
    for number, row in enumerate(rows):
        video_id = row["video_id"]
        row["source"] = Source(row["platform"], row["source_id"], row["page"]).key
        listed: dict[str, object] = {"domain": shard.domain, "split": shard.split}
        if video_id in positions:
            listed["source"] = shard.sources[positions[video_id]]
            listed["duration"] = shard.durations[positions[video_id]]
        listed["fingerprint"] = shard.fingerprint_of(video_id)
        for name, value in listed.items():
            if row[name] != value:
                yield Fault(path, f"its {name} is {row[name]!r}, but the manifest says {value!r}", number, video_id)
    if sum(bool(row["synthetic"]) for row in rows) != shard.synthetic_videos:
        yield Fault(path, "the manifest counts another number of synthetic videos")
