"""A dataset with frames stays an ordinary dataset, and stores references only."""

import subprocess
import sys
from pathlib import Path

import datasets
import numpy as np
import pyarrow.parquet as pq
import pytest

from kairos_datasets import InvalidInput, VideoFrames, VideoTakenDown, load_dataset
from numbered_corpus import EVERY_SECOND, SIZE, seen, write_numbered_corpus


@pytest.fixture(autouse=True)
def corpus(monkeypatch):
    return write_numbered_corpus(monkeypatch)


@pytest.fixture(params=[False, True], ids=["indexed", "stream"])
def load(request):
    def load(**options):
        return load_dataset(split="train", streaming=request.param, **{"frames": 1, "size": SIZE} | options)

    return load


def add_brightness(row):
    return {"brightness": float(row["frames"].mean())}


def interleave(parts):
    return datasets.interleave_datasets(parts, stopping_strategy="all_exhausted_without_replacement")


STEPS = {
    "map": lambda rows: rows.map(add_brightness),
    "map of the whole row": lambda rows: rows.map(lambda row: {**row, **add_brightness(row)}),
    "batched map": lambda rows: rows.map(lambda batch: {"n": list(map(len, batch["frames"]))}, batched=True),
    "filter": lambda rows: rows.filter(lambda row: row["frames"].size > 0),
    "rename": lambda rows: rows.rename_column("frames", "video").rename_column("video", "frames"),
    "select": lambda rows: rows.select_columns(["frames", "second", "video_id"]),
    "remove": lambda rows: rows.remove_columns(rows.column_names[5]),
    "shuffle": lambda rows: rows.shuffle(seed=0),
    "numpy": lambda rows: rows.with_format("numpy"),
}


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("join", [datasets.concatenate_datasets, interleave])
def test_frames_survive_steps_before_and_after_joining(load, step, join):
    step = STEPS[step]
    rows = list(step(join([step(load(video_ids="a")), step(load(video_ids="b", size=(96, 64)))])))
    assert sorted(seen(rows)) == [row for row in EVERY_SECOND if row[0] in "ab"]
    assert {(row["frames"].shape, row["frames"].dtype.name) for row in rows} == {
        ((1, 32, 48, 3), "uint8"),
        ((1, 64, 96, 3), "uint8"),
    }


@pytest.mark.parametrize("format", ["numpy", "torch"])
def test_formats_keep_uint8(load, format):
    library = pytest.importorskip(format)
    rows = load().with_format(format)
    for formatted in (rows, rows.map(lambda row: {"n": 1}), datasets.concatenate_datasets([rows, rows])):
        assert next(iter(formatted))["frames"].dtype == library.uint8
        batch = next(formatted.iter(3))["frames"]
        assert (batch.dtype, tuple(batch.shape)) == (library.uint8, (3, 1, 32, 48, 3))


def test_other_datasets_are_formatted_as_before(load):
    load()
    features = datasets.Features(pixels=datasets.Array4D((1, 2, 2, 3), "uint8"))
    other = datasets.Dataset.from_dict({"pixels": [np.zeros((1, 2, 2, 3), np.uint8)]}, features)
    assert other.with_format("numpy")[0]["pixels"].dtype == np.int64


def test_transforms_and_iterables():
    rows = load_dataset(split="train", frames=1, size=SIZE)
    assert rows.with_transform(lambda batch: {"n": list(map(len, batch["frames"]))})[0] == {"n": 1}
    assert sorted(seen(rows.to_iterable_dataset(num_shards=2))) == EVERY_SECOND
    assert rows.cast_column("frames", VideoFrames(decode=False))[0]["frames"].endswith("\n0\n1\na")


@pytest.mark.parametrize("step", STEPS)
def test_what_is_written_holds_no_pictures(load, step):
    STEPS[step](load()).to_parquet("rows.parquet")
    assert pq.read_schema("rows.parquet").field("frames").type == "string"


def test_a_dataset_made_of_decoded_rows_holds_references(load):
    rebuilt = datasets.Dataset.from_list(list(load(columns=["video_id", "second"])))
    assert rebuilt.features["frames"] == VideoFrames()
    assert sorted(seen(rebuilt)) == EVERY_SECOND


def test_pictures_that_a_map_changes_are_kept_as_changed(load):
    def blacken(row):
        row["frames"][:] = 0
        return row

    assert {np.max(row["frames"]) for row in load(video_ids="a").map(blacken)} == {0}


def test_a_takedown_reaches_a_saved_dataset(corpus):
    load_dataset(split="train", frames=1, video_ids=["b", "c"]).map(add_brightness).save_to_disk("saved")
    corpus.takedown("b")
    saved = datasets.load_from_disk("saved")
    assert seen([saved[-1]]) == [("c", 5, 125)]
    with pytest.raises(VideoTakenDown):
        saved[0]


@pytest.mark.slow
def test_another_program_opens_a_saved_dataset(monkeypatch):
    monkeypatch.delenv("KAIROS_VIDEOS")
    load_dataset(split="train", frames=2, size=SIZE, videos="mine").save_to_disk("elsewhere/saved")
    program = "import datasets; from kairos_datasets import VideoFrames; "
    program += "print(datasets.load_from_disk('saved')[7]['frames'].shape)"
    assert subprocess.check_output([sys.executable, "-c", program], cwd="elsewhere", text=True) == "(2, 32, 48, 3)\n"


def test_a_reference_of_this_format_always_opens():
    reference = f'{{"corpus":"{Path("kairos").absolute().as_posix()}","table":"windows","window":2,"fps":1.0}}\n2\n4\nb'
    assert VideoFrames().decode_example(reference).shape[0] == 2
    with pytest.raises(InvalidInput, match="later release"):
        VideoFrames().decode_example(reference.replace('"fps"', '"unheard_of"'))


def test_a_shuffle_buffer_drops_what_is_taken_down(corpus):
    rows = iter(load_dataset(split="train", streaming=True, frames=1, size=SIZE, video_ids=["b", "c"]).shuffle(seed=0))
    corpus.takedown(video_id := next(rows)["video_id"])
    assert {row["video_id"] for row in rows} == {"b", "c"} - {video_id}


def test_no_wrapper_gets_a_stream_with_frames_uploaded():
    class Wrapper(datasets.IterableDataset):
        pass

    shrunk = load_dataset(split="train", streaming=True, frames=1).map(lambda row: {"small": row.pop("frames")[:, ::2]})
    from_indexed = load_dataset(split="train", frames=1).to_iterable_dataset().map(add_brightness)
    for stream in (
        shrunk,
        from_indexed,
        datasets.concatenate_datasets([from_indexed] * 2),
        Wrapper(shrunk._ex_iterable),
    ):
        with pytest.raises(InvalidInput, match="could upload"):
            stream._push_parquet_shards_to_hub()
