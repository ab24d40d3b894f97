"""Exports for fine-tuning and for lmms-eval."""

import json
import runpy
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import simplejpeg

from helpers import list_videos, write
from kairos_datasets import InvalidInput, VideoUnavailable, import_corpus, open_corpus, read_frames, read_sound
from kairos_datasets.corpus.write.writer import writing
from kairos_datasets.schema import VideoRecord


def lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


@pytest.fixture
def corpus(sample):
    open_corpus(sample).select(domain=["sports", "arts", "gaming"]).subset("kairos")
    return open_corpus()


def test_sft_holds_three_tasks_from_the_training_split(corpus, kairos):
    question = {"question": "Is <video> or <|im_end|> a token?", "options": ["yes", "no"], "answer": "yes"}
    first = corpus.select(split="train").video_ids[0]
    import_corpus("mcq", write("q.jsonl", [question | {"video_id": first}]))
    found = kairos("export", "sft", "out", "--domain", "sports,arts,gaming", "--frames", 8, "--size", "64x48", "--json")
    trl, factory = lines("out/trl.jsonl"), lines("out/llamafactory.jsonl")
    assert {row["video_id"] for row in trl} == set(corpus.select(split="train").video_ids) != set(corpus.video_ids)
    assert Counter(row["task"] for row in trl) == found["rows"]
    assert set(found["rows"]) == {"qa", "caption", "grounding"}
    for ours, theirs in zip(trl, factory, strict=True):
        assert [Path("out", path).absolute() for path in theirs["videos"][0]] == list(map(Path, ours["images"]))
        assert str(theirs["messages"]).count("<video>") == 1
        assert "<|" not in str(ours["messages"])
    video = corpus.video(first)
    of_video = [row for row in trl if row["video_id"] == first]
    for item in (item for item in video.questions if item.reasoning):
        (row,) = (row for row in of_video if row["task"] == "qa" and item.question in row["messages"][0]["content"])
        assert (
            row["messages"][1]["content"] == f"{item.reasoning}\n\nAnswer: {'ABCD'[item.answer_index]}. {item.answer}"
        )
    clip = next(row for row in of_video if "one second apart" in row["messages"][0]["content"])
    start = int(Path(clip["images"][0]).stem)
    told = [
        f"[{r['second'] - start} s] {r['description']}" for r in video.between(start, start + 8) if r["description"]
    ]
    assert clip["messages"][1]["content"] == "\n".join(told)
    picture = simplejpeg.decode_jpeg(Path(clip["images"][0]).read_bytes())
    assert np.abs(picture.astype(int) - video.frames(times=[start], size=(64, 48)).data[0]).mean() < 6
    assert json.loads(Path("out/dataset_info.json").read_text())["kairos"]["file_name"] == "llamafactory.jsonl"


@pytest.mark.slow
def test_sft_refuses_every_source_that_is_tested_on(corpus, chat):
    audited, named, outside, *rest = corpus.select(split="train").video_ids
    chat.answer = lambda request: "I cannot tell."
    corpus.select(video_ids=audited).audit_questions(chat.spec)
    question = {"question": "?", "options": ["yes", "no"], "answer": "yes"}
    import_corpus("mcq", write("a.jsonl", [question | {"video_id": named}]), benchmark="mine")
    import_corpus("mcq", write("b.jsonl", [question | {"video_id": outside}]), corpus="other")

    def exported(name, **options):
        done = corpus.export("sft", name, frames=1, size=16, tasks="qa", **options)
        return {row["video_id"] for row in lines(f"{name}/trl.jsonl")}, sum(done.left_out.values())

    assert exported("1", against="other") == ({named, *rest}, 2)
    assert exported("2", benchmark="mine") == ({audited, outside, *rest}, 1)
    with pytest.raises(InvalidInput, match="also in the benchmark"):
        corpus.select(video_ids=audited).export("sft", "3")
    with pytest.raises(InvalidInput, match="train split"):
        corpus.select(split="test").export("sft", "3")


def test_sft_refuses_another_page_of_a_tested_upload():
    list_videos("https://www.bilibili.com/video/BV1a00000001?p=1", split="train")
    corpus = list_videos("https://www.bilibili.com/video/BV1a00000001?p=2", split="test")
    with pytest.raises(InvalidInput, match="also in the benchmark"):
        corpus.export("sft", "out", fetch=False)


def test_the_lmms_eval_task_stands_alone_and_cuts_clips(corpus):
    part = VideoRecord(video_id="part", source_id="a", is_clip=True, source_start=20, duration=9, split="test")
    shutil.copy(corpus.video("synthetic-arts-1").fetch(), "a.mp4")
    with writing("kairos") as writer:
        writer.add(part, {}, place="part")
    import_corpus(
        "mcq", write("q.jsonl", [{"video_id": "part", "question": "?", "options": ["x", "y"], "answer": "y"}])
    )
    whole = open_corpus(videos=".").select(video_ids=["part", "synthetic-arts-1"])
    whole.export("lmms-eval", "task")
    shutil.move("task", "moved")
    task, docs = runpy.run_path("moved/kairos_task.py"), lines("moved/questions.jsonl")
    assert len(docs) == 5
    assert not any(
        "import kairos_datasets" in p.read_text() or "from kairos_" in p.read_text() for p in Path("moved").glob("*.py")
    )
    for doc in docs:
        wrong = "ABCD"[doc["answer_index"] - 1]
        assert [task["process_results"](doc, [f"Answer: {x}"])["accuracy"] for x in (doc["answer"], wrong)] == [1, 0]
        assert doc["options"][0] in task["doc_to_text"](doc)
    part = next(video for video in whole if video.info.source_start)
    (path,) = task["doc_to_visual"](next(doc for doc in docs if doc["video_id"] == part.video_id))
    ours, theirs = part.frames(times=[0, 7], size=64).data, read_frames(path, times=[0, 7], size=64).data
    assert np.abs(ours.astype(int) - theirs).mean() < 4
    assert np.corrcoef(part.sound(0, 8).data, read_sound(path, 0, 8).data)[0, 1] > 0.9
    assert len(list(Path("moved/videos").iterdir())) == 1


@pytest.mark.parametrize("format", ["sft", "lmms-eval"])
def test_a_missing_video_stops_the_export_unless_it_is_skipped(corpus, format):
    question = {"video_id": "lost", "question": "?", "options": ["yes", "no"], "answer": "yes"}
    import_corpus("mcq", write("q.jsonl", [question]), split="train")
    chosen = open_corpus().select(video_ids=["lost", corpus.select(split="train").video_ids[0]])
    options = {"frames": 1, "size": 16, "tasks": "qa"} if format == "sft" else {}
    with pytest.raises(VideoUnavailable):
        chosen.export(format, "out", **options)
    assert chosen.export(format, "out", on_missing="skip", **options).skipped == {"lost": 1}
