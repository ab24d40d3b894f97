"""The rules that rows obey, within a table and across tables. Writing and validating both check them here."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import polars as pl
import pyarrow as pa
from polars import col

from kairos_datasets.corpus.manifest import Shard
from kairos_datasets.schema.arrow import Column, columns_of
from kairos_datasets.schema.records import ANNOTATION_TABLES, CRITERIA, FEWEST_REVIEWERS, TIER_LIMITS_S
from kairos_datasets.schema.sources import ID_PATTERNS
from kairos_datasets.schema.taxonomy import CATEGORIES, CATEGORY_OF_SCENARIO

QUESTION_KEY = ["benchmark", "question_id"]
# True where the rule is broken, and a message that is filled in from the row.
Rule = tuple[pl.Expr, str]
_SHOT_KEY = col("video") * 2**32 + col("shot_id")


class RowFault(NamedTuple):
    table: str
    row: int
    video_id: str
    message: str


def check_tables(tables: Mapping[str, pa.Table]) -> Iterator[RowFault]:
    """Every fault in the seven tables of some videos, whose rows are sorted by video and time."""
    rows_of = {name: pl.DataFrame(table).with_row_index("row") for name, table in tables.items()}
    context = _Context(rows_of["videos"], rows_of["shots"])
    yield from _apply("videos", rows_of["videos"], [*_field_rules("videos"), *_VIDEOS])
    for name in ANNOTATION_TABLES:
        if rows_of[name].is_empty():
            continue
        rows = context.with_videos(name, rows_of[name])
        if name == "frames":
            rows = context.with_shots(rows)
        if name == "qa":
            rows = rows.with_columns(due_tier=tier_of_evidence())
        yield from _apply(name, rows, [*_field_rules(name), *_ANY_ANNOTATION, *_OF_TABLE[name]])
        if name == "entities":
            appearances = _list_items(rows, "appearances").unnest("appearances")
            yield from _apply(name, context.with_shots(appearances), _SECONDS, prefix="appears at ")
        if name == "qa":
            yield from _apply(name, _list_items(rows, "evidence").unnest("evidence"), _SPANS, prefix="evidence ")
            yield from _apply(name, _list_items(rows, "keyframes"), _KEYFRAMES)


class _Context:
    """Adds to rows the columns of their video and their shot that the rules need.

    ``video`` is the number of a row's video, by which rows are matched several times as quickly as by its id.
    """

    def __init__(self, videos: pl.DataFrame, shots: pl.DataFrame) -> None:
        videos = videos.drop_nulls("video_id").unique("video_id")
        self._number = col("video_id").cast(pl.Enum(videos["video_id"]), strict=False).to_physical().cast(pl.Int64)
        self._videos = videos.select("duration", video_domain="domain", known=True)
        self._layers = videos.select(_field_of_each("layers", "layer")).to_series()
        shots = shots.with_columns(video=self._number).select(key=_SHOT_KEY, shot_start="start", shot_end="end")
        self._shots = shots.unique("key")

    def with_videos(self, table: str, rows: pl.DataFrame) -> pl.DataFrame:
        rows = rows.with_columns(video=self._number)
        layers = ("speech", "ambient") if table == "audio" else (table,)
        has_layers = [self._layers.list.contains(layer).alias(f"has_{layer}") for layer in layers]
        of_videos = self._videos.with_columns(has_layers)
        rows = rows.hstack(of_videos.select(pl.all().gather(rows["video"])))
        if table != "audio":
            return rows.with_columns(layer=pl.lit(table), declared=f"has_{table}")
        declared = pl.any_horizontal((col("kind") == layer) & col(f"has_{layer}") for layer in layers)
        return rows.with_columns(layer="kind", declared=declared)

    def with_shots(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.with_columns(key=_SHOT_KEY).join(self._shots, on="key", how="left", maintain_order="left")


def _field_of_each(column: str, field: str) -> pl.Expr:
    return col(column).list.eval(pl.element().struct.field(field))


def tier_of_evidence() -> pl.Expr:
    """The tier that the ``evidence`` column implies, or null."""
    first_start = _field_of_each("evidence", "start").list.min()
    last_end = _field_of_each("evidence", "end").list.max()
    span_s = (last_end - first_start).round(6)
    return pl.coalesce(pl.when(span_s <= limit_s).then(pl.lit(tier)) for tier, limit_s in TIER_LIMITS_S.items())


def _is_verified() -> pl.Expr:
    verdict = pl.element().struct
    people = col("review").list.eval(verdict.field("reviewer").str.to_lowercase()).list.n_unique()
    passes = col("review").list.eval(pl.all_horizontal(map(verdict.field, CRITERIA))).list.all()
    return ((people >= FEWEST_REVIEWERS) & passes).fill_null(False)


def check_sources(shards: Iterable[Shard]) -> Iterator[str]:
    """A message for each source that is in several splits."""
    splits = defaultdict(set)
    for shard in shards:
        for source in shard.sources:
            splits[source].add(shard.split)
    for source, names in splits.items():
        if len(names) > 1:
            yield f"source {source} is in more than one split: {', '.join(sorted(names))}"


def check_question_ids(keys: list[pa.Table]) -> Iterator[str]:
    """Question ids that several videos share. ``keys`` have the columns ``QUESTION_KEY`` and ``video_id``."""
    if not keys:
        return
    questions = pl.DataFrame(pa.concat_tables(keys)).group_by(QUESTION_KEY).agg(col("video_id").unique().sort())
    shared = questions.filter(col("video_id").list.len() > 1).sort(QUESTION_KEY)
    for benchmark, question_id, video_ids in shared.iter_rows():
        yield f"question {question_id!r} of {benchmark!r} belongs to more than one video: {', '.join(video_ids)}"


def _list_items(rows: pl.DataFrame, column: str) -> pl.DataFrame:
    """A row for each item of a list column."""
    return rows.select("row", "video_id", "video", "duration", column).explode(column).drop_nulls(column)


def _apply(table: str, rows: pl.DataFrame, rules: list[Rule], prefix: str = "") -> Iterator[RowFault]:
    tests = [is_broken.alias(str(number)) for number, (is_broken, _) in enumerate(rules)]
    for mask, (_, message) in zip(rows.select(tests), rules, strict=True):
        if mask.any():
            for row in rows.filter(mask).iter_rows(named=True):
                yield RowFault(table, row["row"], row["video_id"], prefix + message.format_map(row))


@functools.cache
def _field_rules(table: str) -> list[Rule]:
    """The constraints that the record declares."""
    rules = []
    for column in columns_of(table):
        # An annotation must have those of its video, which is far quicker to check than their patterns.
        if table != "videos" and column.name in ("video_id", "domain"):
            continue
        # The message shows the start of the value.
        placeholder = "{" + column.name + "!r:.200}"
        rules.append((_breaks(column, col(column.name)), f"{column.name} is {placeholder}; {_allows(column)}"))
    return rules


def _breaks(column: Column, value: pl.Expr) -> pl.Expr:
    limits = column.constraints
    tests = [value.is_null() & pl.lit(not column.nullable)]
    if "enum" in limits:
        tests.append(~value.is_in(limits["enum"]))
    if "pattern" in limits:
        tests.append(~value.str.contains(limits["pattern"]))
    if "minLength" in limits:
        tests.append(value.str.len_bytes() < limits["minLength"])
    if "minimum" in limits:
        tests.append(~value.is_between(limits["minimum"], limits["maximum"]))
    if "exclusiveMinimum" in limits:
        tests.append(~value.is_between(limits["exclusiveMinimum"], limits["maximum"], closed="right"))
    if limits["type"] == "array":
        tests.append(value.list.eval(_breaks(column.children[0], pl.element())).list.any())
    if limits["type"] == "object":
        tests += [_breaks(child, value.struct.field(child.name)) for child in column.children]
    return pl.any_horizontal(tests)


def _allows(column: Column) -> str:
    limits = column.constraints
    if "enum" in limits:
        return f"it must be one of {', '.join(limits['enum'])}"
    if "minimum" in limits:
        return f"it must be at least {limits['minimum']} and at most {limits['maximum']}"
    if "exclusiveMinimum" in limits:
        return f"it must be above {limits['exclusiveMinimum']} and at most {limits['maximum']}"
    return "it or a value in it is missing, empty or not allowed"


def _previous(value: pl.Expr) -> pl.Expr:
    """The value in the row before, within the same video."""
    return pl.when(col("video") == col("video").shift()).then(value.shift())


def _latest_reference(value: pl.Expr) -> pl.Expr:
    return pl.when(col("is_reference")).then(value).forward_fill()


def _is_bad_source_id(platform: str) -> pl.Expr:
    return (col("platform") == platform) & ~col("source_id").str.contains(f"^{ID_PATTERNS[platform]}$")


_DOMAIN_OF_CATEGORY = col("category").replace({name: category.domain for name, category in CATEGORIES.items()})
_CATEGORY_OF_SCENARIO = col("scenario").replace_strict(
    {scenario: category.name for scenario, category in CATEGORY_OF_SCENARIO.items()}, default=""
)
_VIDEOS: list[Rule] = [
    (col("video_id") == col("video_id").shift(), "the video is listed twice"),
    (col("split") == "all", "the split name 'all' is reserved"),
    (
        col("category").is_not_null() & _DOMAIN_OF_CATEGORY.ne_missing(col("domain")),
        "{category!r} is not a category of the domain {domain!r}",
    ),
    (
        col("scenario").is_not_null() & _CATEGORY_OF_SCENARIO.ne_missing(col("category")),
        "{scenario!r} is not a scenario of the category {category!r}",
    ),
    (_is_bad_source_id("youtube") | _is_bad_source_id("bilibili"), "{source_id!r} is no {platform} id"),
    ((col("platform") == "bilibili") != col("page").is_not_null(), "Bilibili videos have a page, and no others do"),
    (
        col("source_start") + col("duration") > col("source_duration") + 2,
        "it runs for {duration} s from {source_start} s, past its source's end at {source_duration} s",
    ),
]
_ANY_ANNOTATION: list[Rule] = [
    (col("known").is_null(), "the videos table has no such video"),
    (
        col("known") & col("domain").ne_missing(col("video_domain")),
        "its domain is {domain!r}, but its video's is {video_domain!r}",
    ),
    (col("known") & ~col("declared").fill_null(False), "its video does not list the layer {layer!r}"),
]
_SPANS: list[Rule] = [
    (col("end") < col("start"), "ends at {end} s, before it starts at {start} s"),
    (col("end") > col("duration"), "runs from {start} s to {end} s, past the video's end at {duration} s"),
]
_ORDERED_SPANS: list[Rule] = [
    *_SPANS,
    (col("start") < _previous(col("start")), "the row that starts at {start} s is out of order"),
]
_SECONDS: list[Rule] = [
    (col("second") >= col("duration"), "second {second}, which is past the video's end at {duration} s"),
    (
        col("shot_id").is_not_null() & col("shot_start").is_null(),
        "second {second} in shot {shot_id}, which does not exist",
    ),
    (
        # Some tools sample the frame nearest to a second, which may be the first of the next shot.
        (col("second") + 1 <= col("shot_start")) | (col("second") >= col("shot_end")),
        "second {second}, outside its shot {shot_id} ({shot_start} s to {shot_end} s)",
    ),
]
_KEYFRAMES: list[Rule] = [
    (col("keyframes") >= col("duration"), "its keyframe at {keyframes} s is past the video's end at {duration} s")
]
_OF_TABLE: dict[str, list[Rule]] = {
    "shots": [
        *((rule, f"shot {{shot_id}} {message}") for rule, message in _SPANS),
        (col("end") == col("start"), "shot {shot_id} has no length"),
        (col("shot_id") <= _previous(col("shot_id")), "shot {shot_id} is out of order, or its id is used twice"),
        (col("start") < _previous(col("end")), "shot {shot_id} starts at {start} s and overlaps the shot before"),
        (col("last_frame") < col("first_frame"), "shot {shot_id} has its last frame before its first"),
    ],
    "frames": [
        *((rule, f"it describes {message}") for rule, message in _SECONDS),
        (col("known") & col("duration").is_null(), "second {second} belongs to a video of unknown duration"),
        (col("second") <= _previous(col("second")), "second {second} is out of order, or is described twice"),
        (col("is_reference") & (col("description") == ""), "the reference at second {second} is empty"),
        (
            _latest_reference(col("video")).ne_missing(col("video"))
            | (_latest_reference(col("shot_id").fill_null(-1)) != col("shot_id").fill_null(-1)),
            "the delta at second {second} has no reference before it in its shot",
        ),
    ],
    "entities": [
        (col("entity_id") <= _previous(col("entity_id")), "entity {entity_id} is out of order, or listed twice")
    ],
    "audio": _ORDERED_SPANS,
    "captions": _ORDERED_SPANS,
    "qa": [
        (~pl.struct("video_id", *QUESTION_KEY).is_first_distinct(), "the question id {question_id!r} is used twice"),
        (col("options").list.len() == 1, "question {question_id!r} has only one option"),
        (
            col("answer_index") >= col("options").list.len(),
            "question {question_id!r} has no option number {answer_index}",
        ),
        (
            col("options").list.get(col("answer_index"), null_on_oob=True) != col("answer"),
            "the answer of question {question_id!r} is not its option number {answer_index}",
        ),
        (
            col("tier") != col("due_tier"),
            "question {question_id!r} has tier {tier}, but its evidence span is {due_tier}",
        ),
        (
            col("verified").fill_null(False) != _is_verified(),
            "question {question_id!r} has verified = {verified}, which its reviews do not bear out",
        ),
    ],
}
