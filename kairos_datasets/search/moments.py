"""Finding a text's moments across a corpus, in one pass and without an index."""

import itertools
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple, cast

import polars as pl

from kairos_datasets.ahead import mapped
from kairos_datasets.bench.terms import stems, words
from kairos_datasets.checks import whole_number
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.corpus.read.shard_slice import ShardSlice
from kairos_datasets.progress import track
from kairos_datasets.search.bm25 import word_score
from kairos_datasets.search.results import Moment

ANNOTATIONS = ("frames", "audio", "captions", "entities")
_MOST_WORDS = 20
_MOST_MOMENTS = 1_000_000
_STRETCH = ["video_id", "stretch"]
# A character of a word, other than a Chinese one, which is a word by itself.
_LETTER = r"[\w--\u3400-\u9fff]"


class _TextColumns(NamedTuple):
    """Where a table keeps its lines of text and their times."""

    text: str
    time_column: str
    time: pl.Expr


_TEXT_COLUMNS = {
    "frames": _TextColumns("description", "second", pl.col("second")),
    "audio": _TextColumns("text", "start", pl.col("start")),
    "captions": _TextColumns("text", "start", pl.col("start")),
    "entities": _TextColumns("label", "appearances", pl.col("appearances").list.first().struct.field("second")),
    "qa": _TextColumns("question", "evidence", pl.col("evidence").list.first().struct.field("start")),
}


class _Term(NamedTuple):
    """A word that is searched for."""

    word: str
    stem: str
    column: str
    """The column that says whether a line has it."""


def search_selection(selection: Selection, text: str, count: int) -> list[Moment]:
    """See ``Corpus.search``."""
    count = whole_number("k", count, _MOST_MOMENTS)
    return selection.reader.consistently(lambda manifest: find_moments(selection.shard_slices(manifest), text, count))


def find_moments(
    shard_slices: Iterable[ShardSlice],
    text: str,
    count: int,
    *,
    tables: Sequence[str] = ANNOTATIONS,
    all_words: bool = False,
    stretch_s: float = 30,
) -> list[Moment]:
    """The best lines by BM25, at most one from each stretch of a video."""
    terms = _terms(text)
    if not terms:
        return []
    has_term = [term.column for term in terms]
    is_match = pl.all_horizontal(has_term) if all_words else pl.any_horizontal(has_term)
    parts = [
        (shard_slice, table)
        for shard_slice, table in itertools.product(shard_slices, tables)
        if shard_slice.row_counts(table).any()
    ]

    def read(part: tuple[ShardSlice, str]) -> pl.DataFrame:
        shard_slice, table = part
        return _read_lines(shard_slice, table, terms)

    line_count = 0
    total_bytes = 0
    lines_with_term: Counter[str] = Counter()
    candidates = pl.DataFrame()
    for lines in track(mapped(read, parts), "Searching", len(parts)):
        line_count += int((lines["length"] > 0).sum())
        total_bytes += int(lines["length"].cast(pl.Int64).sum())
        lines_with_term.update(lines.select(has_term).sum().row(0, named=True))
        matches = lines.filter(is_match).with_columns(stretch=pl.col("time").fill_null(0) // stretch_s)
        candidates = _possible_winners(pl.concat([candidates, matches], how="diagonal"), has_term, count)
    if not line_count:
        return []

    relative_length = pl.col("length") / (total_bytes / line_count)
    term_scores = [
        pl.col(column)
        * word_score(
            occurrences=1,
            relative_length=relative_length,
            texts_with_word=lines_with_term[column],
            text_count=line_count,
        )
        for column in has_term
    ]
    ranked = candidates.with_columns(score=pl.sum_horizontal(term_scores)).sort(-pl.col("score"), "video_id", "time")
    best = ranked.unique(_STRETCH, keep="first", maintain_order=True).head(count)
    return cast(list[Moment], best.select("video_id", "time", "table", "text", "score").to_dicts())


def _terms(text: str) -> list[_Term]:
    word_of_stem = dict(zip(stems(text), words(text), strict=True))
    terms = [_Term(word, stem, f"has {stem}") for stem, word in word_of_stem.items()]
    return terms[:_MOST_WORDS]


def _read_lines(shard_slice: ShardSlice, table: str, terms: Sequence[_Term]) -> pl.DataFrame:
    """Every line of a table, with a column for each term."""
    columns = _TEXT_COLUMNS[table]
    shard_slice.prefetch([table])
    rows = pl.DataFrame(shard_slice.read(table, ["video_id", columns.text, columns.time_column]))
    lines = rows.select(
        "video_id",
        time=columns.time.cast(pl.Float64),
        table=pl.lit(table),
        text=columns.text,
        length=pl.col(columns.text).str.len_bytes(),
    )
    return lines.with_columns(_has_term(lines["text"], term).alias(term.column) for term in terms)


def _possible_winners(lines: pl.DataFrame, has_term: Sequence[str], count: int) -> pl.DataFrame:
    """Among lines with the same terms the shortest score best, however rare the terms turn out to be."""
    shortest_first = lines.sort("length", "video_id", "time")
    one_per_stretch = shortest_first.unique([*has_term, *_STRETCH], keep="first", maintain_order=True)
    rank = pl.int_range(pl.len()).over(has_term)
    return one_per_stretch.filter(rank < count)


def _has_term(texts: pl.Series, term: _Term) -> pl.Series:
    """Whether each text has a word with the term's stem. For speed, only words that share its root are stemmed."""
    if "\u3400" <= term.word <= "\u9fff":
        return texts.str.contains(term.word, literal=True)
    root = pl.escape_regex(_root(term))
    has_root = texts.str.contains(f"(?i){root}")
    rows = has_root.arg_true()
    words_with_root = texts.gather(rows).str.extract_all(f"(?i){_LETTER}*{root}{_LETTER}*")
    distinct_words = words_with_root.explode().drop_nulls().unique()
    forms = [word for word in distinct_words if stems(word) == [term.stem]]
    if not forms:
        return has_root & False
    has_form = words_with_root.list.eval(pl.element().is_in(forms)).list.any()
    return has_root.scatter(rows, has_form)


def _root(term: _Term) -> str:
    """The letters that every form of the word has: "rid" for "ride", which is also in "riding"."""
    root = os.path.commonprefix([term.stem, term.word])  # noqa: RUF071
    if len(root) > 2 and root.endswith(("e", "i", "y")):
        return root[:-1]
    return root
