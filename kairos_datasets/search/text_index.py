"""A full-text index of one shard's lines, made by Tantivy on first use.

A shard's files never change, so a change to the corpus needs new indexes only for the shards that it rewrote. The
indexes lie among the cached views, which takedowns and ``kairos clean`` delete.
"""

import functools
import shutil
import tempfile
from pathlib import Path

import filelock
import pyarrow as pa
import pyarrow.compute as pc
import tantivy

from kairos_datasets.bench.terms import SMALL_WORDS
from kairos_datasets.corpus.manifest import Manifest
from kairos_datasets.corpus.read.shard_slice import ShardSlice
from kairos_datasets.corpus.views.cache import cache_entry, note_text, trim_cache
from kairos_datasets.errors import CorpusChanged
from kairos_datasets.hashing import text_hash

# A line's table is stored as its place here.
TABLES = ("frames", "audio", "captions", "entities", "qa")
# Raise this whenever the same rows would give another index.
_VERSION = 1
_COLUMNS = {
    "frames": ["description", "second"],
    "audio": ["text", "start"],
    "captions": ["text", "start"],
    "entities": ["label", "appearances"],
    "qa": ["question", "options", "evidence"],
}
_MOST_OPEN_INDEXES = 1024
NO_TIME = -1.0


def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    # A word counts once in a line, however often it occurs.
    builder.add_text_field("text", tokenizer_name="words", index_option="basic")
    builder.add_unsigned_field("video", indexed=True, fast=True)
    builder.add_unsigned_field("table", indexed=True, fast=True)
    builder.add_unsigned_field("row", fast=True)
    builder.add_float_field("time", fast=True)
    return builder.build()


SCHEMA = _schema()
_ANALYZER = (
    tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.simple())
    .filter(tantivy.Filter.lowercase())
    .filter(tantivy.Filter.custom_stopword(list(SMALL_WORDS)))
    .filter(tantivy.Filter.stemmer("english"))
    .build()
)


def terms_of(text: str) -> list[str]:
    """The distinct words of a text, as the index has them."""
    (spaced,) = _with_chinese_spaced(pa.array([text.encode(errors="replace").decode()])).to_pylist()
    return list(dict.fromkeys(_ANALYZER.analyze(spaced)))


def _with_chinese_spaced(texts: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Each Chinese character is a word."""
    if pc.all(pc.string_is_ascii(texts)).as_py():
        return texts
    return pc.replace_substring_regex(texts, r"[\x{3400}-\x{9fff}]", r" \0 ")


def read_lines(shard_slice: ShardSlice, table: str) -> pa.Table:
    """The ``text`` and ``time`` of each row."""
    rows = shard_slice.read(table, _COLUMNS[table])
    texts = rows.column(0)
    times = rows.columns[-1]
    if table == "qa":
        texts = pc.utf8_rtrim(pc.binary_join_element_wise(texts, pc.binary_join(rows["options"], " / "), " "), " ")
    if table in ("entities", "qa"):
        firsts = pc.list_element(pc.list_slice(times, 0, 1, return_fixed_size_list=True), 0)
        times = pc.struct_field(firsts, 0)
    return pa.table({"text": texts, "time": times.cast(pa.float64())})


def is_indexed(shard_slice: ShardSlice) -> bool:
    return (_folder_of(shard_slice) / "index").exists()


def searcher_of(shard_slice: ShardSlice) -> tantivy.Searcher:
    """It searches all of the slice's shard."""
    folder = _folder_of(shard_slice)
    if not (folder / "index").exists():
        with filelock.FileLock(folder / "lock"):
            if not (folder / "index").exists():
                _build(ShardSlice.whole(shard_slice.reader, shard_slice.shard), folder)
    return _open(folder / "index")


def _folder_of(shard_slice: ShardSlice) -> Path:
    shard = shard_slice.shard
    checksums = [shard.files[table].sha256 for table in ("videos", *TABLES) if table in shard.files]
    reader = shard_slice.reader
    return cache_entry(reader.location, reader.manifest(), f"index-{text_hash(repr((_VERSION, checksums)), 24)}")


@functools.lru_cache(_MOST_OPEN_INDEXES)
def _open(path: Path) -> tantivy.Searcher:
    index = tantivy.Index.open(str(path))
    # Otherwise a thread watches each index for changes.
    index.config_reader("manual")
    return index.searcher()


def _build(whole: ShardSlice, folder: Path) -> None:
    takedowns = whole.reader.manifest().takedowns
    note_text(folder, Manifest(shards=[whole.shard]))
    try:
        unfinished = Path(tempfile.mkdtemp(dir=folder))
        index = tantivy.Index(SCHEMA, str(unfinished))
        index.register_tokenizer("words", _ANALYZER)
        # With one thread, lines of equal score keep their order.
        writer = index.writer(num_threads=1)
        whole.prefetch(TABLES)
        for table in TABLES:
            for document in _documents(whole, table):
                writer.add_json(document)
        writer.commit()
        writer.wait_merging_threads()
        unfinished.rename(folder / "index")
    finally:
        # A takedown that came meanwhile found only a part of the index to delete.
        if whole.reader.manifest(fresh=True).takedowns != takedowns:
            shutil.rmtree(folder, ignore_errors=True)
            raise CorpusChanged(f"A video of {whole.reader.name} was taken down while it was being indexed. Try again.")
    trim_cache(keep=folder)


def _documents(whole: ShardSlice, table: str) -> list[str]:
    """A JSON object for each line that says anything."""
    # Searching an index that exists should not wait for Polars to load.
    import polars as pl

    lines = read_lines(whole, table)
    documents = pl.DataFrame(
        {"text": _with_chinese_spaced(lines["text"]), "time": lines["time"], "video": whole.owners(table)}
    )
    documents = documents.with_row_index("row").with_columns(
        pl.col("time").fill_null(NO_TIME), table=TABLES.index(table)
    )
    return documents.filter(pl.col("text") != "").write_ndjson().split("\n")[:-1]
