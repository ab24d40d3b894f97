"""Writing the files of one shard."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from kairos_datasets.atomic import write_durably
from kairos_datasets.corpus.arrays import Ints, as_numpy, cut_by_weight, offsets_of
from kairos_datasets.corpus.checked import note_valid
from kairos_datasets.corpus.manifest import SUMMARY, DataFile, Shard
from kairos_datasets.corpus.read.reader import CorpusReader
from kairos_datasets.corpus.summary import summarise
from kairos_datasets.corpus.write.carrying import Carried
from kairos_datasets.schema.records import VideoRecord

# Small enough to read one video quickly, large enough to compress well. Tables other than frames get a quarter.
_ROW_GROUP_BYTES = 1 << 20
_REPETITIVE_COLUMNS = [
    "video_id",
    "domain",
    "kind",
    "track",
    "type",
    "technique",
    "benchmark",
    "tier",
    "capability",
    "source_type",
]


def write_shard(
    root: Path,
    videos: Sequence[VideoRecord],
    tables: Mapping[str, pa.Table],
    unchanged: Mapping[str, DataFile],
    edits: dict[str, str],
    carried: Carried | None,
) -> Shard:
    """Write checked tables under ``root``, except those whose files are ``unchanged``. ``carried`` ones are empty."""
    domain = videos[0].domain
    split = videos[0].split
    video_ids = [video.video_id for video in videos]
    summary = summarise(tables)
    memory_bytes = sum(table.nbytes for table in tables.values())
    if carried:
        memory_bytes += carried.memory_bytes
        for name in carried.totals.column_names:
            summary = summary.set_column(summary.schema.get_field_index(name), name, carried.totals[name])
    files = {}
    for name, table in {**tables, SUMMARY: summary}.items():
        if name in unchanged:
            files[name] = unchanged[name]
        elif len(table):
            files[name] = _write_file(root, name, domain, split, table, video_ids)
    shard = Shard(
        domain=domain,
        split=split,
        video_ids=video_ids,
        sources=[video.source.key for video in videos],
        durations=[video.duration for video in videos],
        synthetic_videos=sum(video.synthetic for video in videos),
        memory_bytes=memory_bytes,
        files=files,
        edits=edits,
        fingerprints={video.video_id: video.fingerprint for video in videos if video.fingerprint},
    )
    note_valid(shard)
    return shard


def upgrade_shard(root: Path, shard: Shard, read: Callable[[str], pa.Table]) -> Shard:
    """Give a shard of format 1 today's columns. Stock `datasets` needs all files of a table to be alike."""
    files = dict(shard.files)
    for table in files.keys() & {"videos", "captions"}:
        files[table] = _write_file(root, table, shard.domain, shard.split, read(table), shard.video_ids)
    return shard.model_copy(update={"files": files, "fingerprints": {}})


def copy_shard(root: Path, reader: CorpusReader, shard: Shard) -> Shard:
    """Put a shard's files under ``root`` as they are, unchecked, but never at paths of its manifest's choosing."""
    files = {}
    for name, file in shard.files.items():
        files[name] = file.model_copy(update={"path": _path(name, shard.domain, shard.split, file.sha256)})
        write_durably(root / files[name].path, reader.checked_path(file).read_bytes())
    return shard.model_copy(update={"files": files})


def _path(table: str, domain: str, split: str, sha256: str) -> str:
    return f"data/{table}/{domain}/{split}-{sha256[:16]}.parquet"


def _write_file(root: Path, name: str, domain: str, split: str, table: pa.Table, video_ids: list[str]) -> DataFile:
    owners = as_numpy(pc.index_in(table["video_id"], pa.array(video_ids)))
    row_counts = np.bincount(owners, minlength=len(video_ids))
    content = _encode(table, row_counts)
    sha256 = hashlib.sha256(content).hexdigest()
    path = _path(name, domain, split, sha256)
    write_durably(root / path, content)
    return DataFile(path=path, sha256=sha256, size_bytes=len(content), rows=row_counts.tolist())


def _encode(table: pa.Table, row_counts: Ints) -> memoryview:
    """The table as Parquet, with row groups that end where videos do. ``row_counts`` has each video's rows."""
    group_bytes = _ROW_GROUP_BYTES if "description" in table.column_names else _ROW_GROUP_BYTES // 4
    group_rows = max(1, group_bytes * len(table) // table.nbytes)
    # The least and greatest of long texts would only swell the footer.
    with_statistics = [
        field.name for field in table.schema if field.name in _REPETITIVE_COLUMNS or field.type != pa.string()
    ]
    first_rows = offsets_of(row_counts)
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(
        sink,
        table.schema,
        compression="zstd",
        use_dictionary=_REPETITIVE_COLUMNS,
        write_statistics=with_statistics,
        write_page_index=True,
        write_page_checksum=True,
    ) as writer:
        for videos in cut_by_weight(row_counts, group_rows):
            group = table.slice(first_rows[videos.start], row_counts[videos].sum())
            if len(group):
                writer.write_table(group.combine_chunks(), row_group_size=len(group))
    return memoryview(sink.getvalue())
