"""Labels are merged name by name, and a name may have several values."""

import pyarrow as pa
import pytest

from helpers import column, write_videos
from kairos_datasets import ContentConflict
from kairos_datasets.corpus.write.spool import InputRows
from kairos_datasets.corpus.write.writer import writing
from kairos_datasets.schema import Provenance, VideoRecord
from kairos_datasets.schema.arrow import arrow_schema


def store(table, *pairs, **options):
    """Write one video with one question, and put the labels on the one or the other."""
    labels = [{"name": name, "value": value} for name, value in pairs]
    question = {"question_id": "q", "benchmark": "b", "question": "Why?", "labels": labels if table == "qa" else []}
    video = {"video_id": "v", "labels": labels if table == "videos" else []}
    return write_videos("kairos", [{"video": video, "layers": ["qa"], "qa": [question]}], **options)


def stored(table):
    (labels,) = column(table, "labels")
    return [(label["name"], label["value"]) for label in labels]


@pytest.mark.parametrize("table", ["videos", "qa"])
def test_new_names_are_added_and_lists_stay_whole(table):
    first = [("topic", "a"), ("level", "1"), ("topic", "b")]
    store(table, *first)
    assert not store(table, *first).changed
    assert not store(table, ("topic", "b"), ("topic", "a")).changed
    assert store(table, ("level", "1"), ("kind", "x"), ("kind", "y")).videos_updated == 1
    assert sorted(stored(table)) == sorted([*first, ("kind", "x"), ("kind", "y")])


@pytest.mark.parametrize("table", ["videos", "qa"])
def test_other_values_for_a_name_are_refused_unless_updated(table):
    store(table, ("topic", "a"), ("topic", "b"), ("level", "1"))
    with pytest.raises(ContentConflict):
        store(table, ("topic", "a"))
    store(table, ("topic", "c"), ("topic", "d"), update=True)
    assert stored(table) == [("topic", "c"), ("topic", "d"), ("level", "1")]


def test_rows_that_are_set_aside_are_not_counted():
    video = VideoRecord(video_id="v", source_id="v", duration=10, layers=[Provenance(layer="captions", made_by="me")])
    fits = {"start": 0, "end": 5, "text": "Fits.", "track": "default"}
    rows = pa.Table.from_pylist([fits, fits | {"start": 6, "end": 99}], arrow_schema("captions"))
    rejected = []
    with writing("kairos", reject=lambda place, reason, row: rejected.append(place)) as writer:
        writer.add(video, {"captions": InputRows(rows, lambda index: f"line {index + 1}")}, place="a list")
    assert rejected == ["line 2"]
    assert writer.summary.rows == {"captions": 1}
