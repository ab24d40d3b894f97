"""The published files of other datasets. These tests skip where the files are absent."""

import json
import re
import zipfile

import pytest

from helpers import column, rows
from import_inputs import evidence, labels
from kairos_datasets import InvalidInput, import_corpus, open_corpus


@pytest.mark.slow
def test_nextgqa_with_its_captions(real):
    archive = real / "nextqa_captions_1fps/nextqa_allcaps_1fps.zip"
    steps = [("nextgqa", real / "nextgqa/val.csv", real / "nextgqa/gsub_val.json"), ("frame-captions", archive)]
    for step in steps:
        import_corpus(*step)
    with zipfile.ZipFile(archive) as files:
        expected = {
            (re.search(r"(\d+)_cap", name)[1], int(second)): text
            for name in files.namelist()[1:]
            for second, text in json.loads(files.read(name)).items()
        }
    seconds = rows("frames")
    assert len(seconds) == len(expected) == 24_089
    assert {(row["video_id"], row["second"]): row["description"] for row in seconds} == expected
    stats = open_corpus().stats()
    assert (stats["videos"], stats["questions"]["count"], stats["duration"]["inferred"]) == (570, 3358, 9)
    assert open_corpus().validate().ok


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("format", "path", "videos", "hours", "table", "count"),
    [
        ("videomme", "videomme/videomme.json", 900, 0, "qa", 2700),
        ("activitynet", "youcook2/yc2_val.json", 457, 39.21, "captions", 3492),
        slow("activitynet", "activitynet_captions/val_1.json", 4917, 161.48, "captions", 17_505),
        ("longvideobench", "longvideobench/lvb_val.json", 753, ..., "qa", 1337),
        ("lv-haystack", "lv_haystack/LVHaystack_*.json", 106, ..., "qa", 1200),
        ("mlvu", "mlvu/[14]_*.json", 366, ..., "qa", 745),
        ("qvhighlights", "qvhighlights/highlight_val_release.jsonl", 1519, ..., "captions", 2803),
        ("charades-sta", "charades_sta/charades_sta_test.txt", 1334, 0, "qa", 3720),
        ("captions", "epic_kitchens/EPIC_100_validation.csv", 138, 0, "captions", 9668),
        ("subtitles", "subtitles", 3, 0, "audio", 412),
        ("videos", "video", 2, 0.01, "videos", 2),
    ],
)
def test_each_set_imports_whole(real, format, path, videos, hours, table, count):
    import_corpus(format, real / path)
    durations = column("videos", "duration")
    assert (len(durations), len(rows(table, columns=["video_id"]))) == (videos, count)
    assert hours is ... or sum(filter(None, durations)) / 3600 == pytest.approx(hours, abs=0.005)
    if format == "videomme":
        assert column("qa", "domain").count("sports") == 360


def test_both_forms_of_egoschema_give_the_same_questions(real):
    found = []
    for name in ("test_qa.json", "EgoSchema.csv"):
        import_corpus("mcq", real / "egoschema" / name, corpus=name)
        found.append(rows("qa", name, columns=["video_id", "question", "options", "answer_index"]))
    assert len(found[0]) == 500
    assert found[0] == found[1]


def test_rolling_captions_give_the_words_that_youtube_timed(real):
    path = real / "subtitles/youtube_auto_17min.en.vtt"
    import_corpus("subtitles", path)
    # In this file each long cue's second line is new, and the 10 ms cues between them only repeat.
    blocks = re.findall(r"([\d:.]+) --> ([\d:.]+).*\n.*\n(.*)", path.read_text())
    expected = [word for _, _, line in blocks for word in re.sub("<[^>]*>", "", line).split()]
    assert " ".join(column("audio", "text")).split() == expected


@pytest.mark.slow
def test_a_clip_and_its_whole_upload_stay_apart(real):
    steps = [("longvideobench", real / "longvideobench/lvb_val.json"), ("videomme", real / "videomme/videomme.json")]
    for step in steps:
        import_corpus(*step)
    is_clip = {row["video_id"]: row["is_clip"] for row in rows("videos")}
    assert len(is_clip) == 900 + 753
    assert not any(is_clip[row["video_id"]] for row in rows("qa") if row["benchmark"] == "videomme")
    assert not any(import_corpus(*step).changed for step in steps)


def test_nextgqas_test_split_keeps_its_early_evidence(real):
    summary = import_corpus("nextgqa", real / "nextgqa/test.csv", real / "nextgqa/gsub_test.json")
    assert (summary.rows, summary.notes["evidence spans that start just before 0, moved to 0"]) == ({"qa": 5553}, 36)
    assert all(column("qa", "evidence"))


@pytest.mark.parametrize("format", ["cgbench", slow("mcq")])
def test_cgbench_gives_the_published_answers_and_clues(real, format):
    path = real / "cgbench/cgbench_mini.json"
    import_corpus(format, path)
    expected = {
        str(row["qid"]): (
            ord(row["right_answer"]) - ord("A"),
            list(map(tuple, row["clue_intervals"])),
            row["sub_category"],
        )
        for row in json.loads(path.read_text("utf-8"))
    }
    found = {q["question_id"]: (q["answer_index"], evidence(q), labels(q)["sub_category"]) for q in rows("qa")}
    assert found == expected


@pytest.mark.parametrize("name", ["questions.json", slow("predictions_gemini.json"), slow("rated_reka_core.json")])
def test_tempcompass_gives_every_option_of_every_question(real, name):
    import_corpus("mcq", real / "tempcompass" / name)
    published = json.loads((real / "tempcompass/questions.json").read_text("utf-8"))
    expected = [
        (video_id, task, asked["question"].strip().count("\n"), asked["answer"][0])
        for video_id, tasks in published.items()
        for task, questions in tasks.items()
        for asked in questions
    ]
    found = [(q["video_id"], labels(q)["task"], len(q["options"]), "ABCDEF"[q["answer_index"]]) for q in rows("qa")]
    assert len(found) == 1580
    assert sorted(found) == sorted(expected)


@pytest.fixture
def more(real):
    """Files of datasets that have no importer of their own."""
    if not (real / "more_datasets").is_dir():
        pytest.skip(f"No more_datasets in {real}")
    return real / "more_datasets"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("format", "name", "options", "videos", "counts"),
    [
        ("captions", "tacos_test.json", {}, 25, {"captions": 4001}),
        ("captions", "tvr_val.jsonl", {}, 2179, {"captions": 10_895}),
        (
            "captions",
            "hirest_val.json",
            {"keys": {"text": "heading", "span": "absolute_bounds"}},
            78,
            {"captions": 606},
        ),
        ("mcq", "anetqa_test_*.json", {"platform": "youtube"}, 800, {"qa": 8000}),
        ("mcq", "nextoe_val.csv", {}, 570, {"qa": 5343}),
        ("mcq", "intentqa_test.csv", {}, 567, {"qa": 2134}),
        ("mcq", "tomato_count.json", {"keys": {"video_id": "key"}}, 236, {"qa": 292}),
        ("mcq", "streamingbench_real.json", {}, 499, {"qa": 2500}),
        ("mcq", "videobench_tvqa.json", {"keys": {"answer": ""}}, 431, {"qa": 2000}),
    ],
)
def test_other_datasets_need_no_importer_of_their_own(more, format, name, options, videos, counts):
    summary = import_corpus(format, more / name, **options)
    assert (summary.videos_added, summary.rows) == (videos, counts)


@pytest.mark.slow
def test_ovo_bench_is_scored_by_its_index(more):
    summary = import_corpus("mcq", more / "ovo_bench.json", skip_invalid=True)
    published = json.loads((more / "ovo_bench.json").read_text("utf-8"))
    expected = {str(row["id"]): row.get("gt") for row in published if "question" in row}
    assert {question["question_id"]: question["answer_index"] for question in rows("qa")} == expected
    assert (len(expected), summary.skipped) == (1516, 124)


def test_didemos_segment_numbers_are_not_taken_for_seconds(more):
    with pytest.raises(InvalidInput, match="no key or column for: start or span"):
        import_corpus("captions", more / "didemo_test.json")
