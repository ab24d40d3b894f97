"""Importing timed captions, and a caption for every second."""

import json
import zipfile

import pytest

from helpers import column, content, rows, write
from import_inputs import INPUTS, evidence, fields, labels, timed
from kairos_datasets import InvalidInput, import_corpus


def test_frame_captions_read_alike_from_every_layout():
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("caps/0123_cap.json", '{"10": " Last ", "0": "First", "2": "Third"}')
        archive.writestr("__MACOSX/caps/._0123_cap.json", "\0")
    import_corpus("frame-captions", "a.zip", corpus="zip")
    import_corpus("frame-captions", write("all.json", {"0123": ["First", None, "Third", *[""] * 7, " Last "]}))
    assert content() == content("zip")
    assert column("seconds", "description") == ["First", None, "Third", *[None] * 7, " Last "]
    import_corpus("frame-captions", write("t.csv", "video,time,text\n0123,0:02,Third"), corpus="table")
    assert rows("frames", "table") == rows("frames")[1:2]


@pytest.mark.parametrize(("stated", "settled"), [(2.5, 2.5), (2, 3), (60, 60), (1, None)])
@pytest.mark.parametrize("order", [1, -1])
def test_a_stated_duration_wins_unless_it_lacks_the_last_second(stated, settled, order):
    steps = [
        ("frame-captions", write("a.json", list("xyz"))),
        ("videos", write("a.csv", f"video_id,duration\na,{stated}")),
    ][::order]
    import_corpus(*steps[0])
    if settled is None:
        with pytest.raises(InvalidInput, match="past the video's end"):
            import_corpus(*steps[1])
        return
    import_corpus(*steps[1])
    assert column("videos", "duration") == [settled]
    assert not any(import_corpus(*step).changed for step in steps)


def test_frame_captions_keep_other_columns_through_an_update():
    table = [{"video_id": "v", "second": n, "caption": f"Second {n}", "score": n / 2} for n in range(2)]
    import_corpus("frame-captions", write("array.jsonl", json.dumps(table, indent=1)))
    assert column("frames", "description") == ["Second 0", "Second 1"]
    import_corpus("frame-captions", write("fix.csv", "video_id,second,caption,score\nv,1,Better,0.9"), update=True)
    assert json.loads(labels(rows("videos")[0])["score"]) == {"0": "0", "1": "0.9"}


def test_captions_reads_clock_times():
    summary = import_corpus("captions", INPUTS / "timed_table.csv")
    assert (timed("captions"), fields("videos", "video_id", "split")) == (
        [(1.5, 3.25, "rinse pear")],
        [("K1", "train")],
    )
    assert summary.notes == {"values of 'narration_id' left out, as a caption has only times and text": 1}


SAID = {"video": "v", "text": "A dog."}


@pytest.mark.parametrize(
    ("data", "options"),
    [
        ([SAID | {"start": "0:02", "end": "0:05"}], {}),
        ([SAID | {"ts": "0:02 - 0:05"}], {}),
        ([SAID | {"segment": {"start": 2, "end": 5}}], {}),
        ([SAID | {"start": 2, "duration": 3}], {}),
        ([SAID | {"start": 2, "end": 5, "duration": 3}], {}),
        ([SAID | {"Start (ms)": 2000, "End (ms)": 5000}], {}),
        ([SAID | {"start": 2000, "end": 5000}], {"time_unit": "milliseconds"}),
        ([SAID | {"start_frame": 50, "end_frame": 125, "fps": 25}], {}),
        ([SAID | {"start_frame": 50, "end_frame": 125}], {"fps": 25}),
        ([SAID | {"start": 50, "end": 125}], {"fps": 25}),
        ([SAID | {"start": 2, "end": 5, "start_frame": 50, "end_frame": 125}], {}),
        ([SAID | {"start": 2, "end": 5, "fps": 25, "num_frames": 250, "duration": 10}], {}),
        ([SAID | {"start": 2, "end": 5, "fps": 25}], {"time_unit": "seconds"}),
        ([{"from": 2, "to": 5, "what": "A dog."}], {"video_id": "v", "keys": {"text": "what"}}),
        ({"v": {"spans": [[2, 5]], "queries": ["A dog."]}}, {}),
        ({"database": {"v": {"subset": "training", "annotations": [{"segment": [2, 5], "sentence": "A dog."}]}}}, {}),
        ({"Walk a dog": {"v.mp4": {"steps": [{"window": [2, 5], "label": "A dog."}]}}}, {}),
    ],
)
def test_captions_reads_any_layout_and_unit(data, options):
    import_corpus("captions", write("a.json", data), **options)
    assert fields("captions", "video_id", "start", "end", "text") == [("v", 2, 5, "A dog.")]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([SAID | {"start_frame": 50, "end_frame": 125}], "start_frame counts frames, and no frame rate is given"),
        ([SAID | {"start": 50, "end": 125, "fps": 25}], "could be frames or seconds"),
        ([SAID | {"start": 5, "end": 125, "duration": 9}], "past the video's end"),
        ([SAID | {"start": 5}], "its end is missing"),
        ([SAID | {"times": [[1, 1]]}], "no key or column for: start or span"),
        ({str(n): {"start": 2, "end": 5, "text": "A dog."} for n in range(2)}, "no key or column for: url or video_id"),
    ],
)
def test_captions_guesses_no_unit_and_no_video(data, message):
    with pytest.raises(InvalidInput, match=message):
        import_corpus("captions", write("a.json", data))


def test_captions_keeps_what_describes_the_video_and_can_ask_when():
    table = "video_id,cook,verb,start,end,narration\nv,Ann,cut,1,2,cut pear\nv,Ann,eat,3,4,eat pear"
    import_corpus("captions", write("a.csv", table), benchmark="kitchen")
    assert (labels(rows("videos")[0]), column("videos", "split")) == ({"cook": "Ann"}, ["test"])
    found = [(q["question_id"], q["question"], evidence(q), labels(q)) for q in rows("qa")]
    assert found == [("v_1", "cut pear", [(1, 2)], {"verb": "cut"}), ("v_2", "eat pear", [(3, 4)], {"verb": "eat"})]


def test_activitynet_reads_times_in_frames():
    import_corpus("activitynet", INPUTS / "tacos_frames.json")
    assert (fields("captions", "start", "end"), column("videos", "duration")) == ([(5, 10), (20, 50)], [100])


@pytest.mark.parametrize("skip_invalid", [False, True])
def test_activitynet_cuts_a_caption_that_overruns(skip_invalid):
    summary = import_corpus("activitynet", INPUTS / "charades_overrun.json", skip_invalid=skip_invalid)
    assert fields("captions", "start", "end") == [(2, 6), (22, 30.5)]
    assert (summary.rows, summary.skipped, summary.notes) == (
        {"captions": 2},
        0,
        {"captions cut to the video's end": 1},
    )


def test_a_few_impossible_captions_among_many_are_left_out_and_counted():
    video = {"duration": 9, "when": [[1, 2]] * 99 + [[5, 4]], "sentences": ["A dog."] * 100}
    summary = import_corpus("activitynet", write("a.json", {"v": video}), keys={"timestamps": "when"})
    assert (summary.rows, summary.notes) == ({"captions": 99}, {"captions left out, as their times are impossible": 1})


def test_a_row_without_text_makes_no_video():
    summary = import_corpus("captions", write("a.csv", "video,start,end,text\nv,1,2,A dog.\nTotal,1,2,"))
    assert (column("videos", "video_id"), summary.notes) == (["v"], {"empty captions left out": 1})


def test_a_file_of_empty_captions_is_told_from_one_without_rows():
    with pytest.raises(InvalidInput, match="empty captions left out: 2"):
        import_corpus("captions", write("c.csv", "video_id,start,end,text\na,0,1,\na,1,2,\n"))
