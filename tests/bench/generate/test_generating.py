"""Generating questions."""

import json
import re
import shutil
from collections import Counter

import pytest

from helpers import content, random_videos, rows, write_videos
from kairos_datasets import ModelError, open_corpus
from servers import Ended
from writers import draft, rng_for, text_of

CAPABILITIES = {
    "ref_perception": "A[123]",
    "ref_ocr": "A4",
    "ref_audio": "A5",
    "diff_change": "B[1-4]",
    "diff_sequence": "B[1-4]",
    "entity_tracking": "C1",
    "transition": "C2",
    "cross_shot": "C[345]",
    "long_range": "C[345]",
    "full_video": "D[123]",
}


@pytest.fixture
def corpus(sample, chat):
    shutil.copytree(sample, "kairos")
    chat.answer = draft
    return open_corpus()


def generated(corpus="kairos"):
    return [row for row in rows("qa", corpus) if row["benchmark"] == "generated"]


def test_a_cut_draft_makes_no_question_and_the_settings_are_recorded(corpus, chat, kairos):
    chat.answer = lambda request: Ended(draft(request), "cut") if len(chat.log) <= 2 else draft(request)
    options = ["--count", 1, "--concurrency", 1, "--effort", "low"]
    found = kairos("questions", "generate", "--model", chat.spec, *options, "--json")
    assert (found["generated"], found["rejected"]["reply was cut short"]) == (1, 1)
    layers = open_corpus().video(generated()[0]["video_id"]).info.layers
    used = json.loads(next(entry.settings for entry in layers if entry.made_by == "openai:made-up"))
    assert (used["effort"], used["temperature"], used["largest_max_tokens"]) == ("low", 0, 6144)


def test_all_ten_samplers_write_valid_questions(corpus, chat, kairos):
    before = content()
    found = kairos("questions", "generate", "--model", chat.spec, "--per-video", 3, "--json")
    made = generated()
    assert found["generated"] == len(made) == 75
    assert set(found["samplers"]) == set(CAPABILITIES)
    assert found["skipped"]["long_range"] == sum(video.duration < 320 for video in corpus)
    for row in made:
        length = row["evidence"][-1]["end"] - row["evidence"][0]["start"]
        assert row["tier"] == f"T{1 + sum(round(length, 6) > limit for limit in (1, 60, 300, 900))}"
        assert re.fullmatch(CAPABILITIES[row["source_type"]], row["capability"])
        assert (len(set(row["options"])), row["verified"], row["passed_audit"]) == (4, None, None)
        assert row["labels"] == [{"name": "made_by", "value": "model-labelled by openai:made-up"}]
    assert len(chat.log) == found["calls"] == 75 + sum(found["rejected"].values())
    assert all("json_schema" in entry["json"]["response_format"] for entry in chat.log)
    assert corpus.validate().ok
    after = content()
    assert [row for row in after.pop("qa") if row["benchmark"] != "generated"] == before.pop("qa")
    assert {**after, "videos": 0} == {**before, "videos": 0}
    assert kairos("questions", "generate", "--model", chat.spec, "--per-video", 3, "--json")["calls"] == 0


def test_the_seed_alone_decides(corpus, chat, sample):
    def run(name, **options):
        shutil.copytree(sample, name)
        open_corpus(name).generate_questions(chat.spec, count=6, **options)
        return generated(name)

    assert run("a", concurrency=1) == run("b", concurrency=16) != run("c", seed=1)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2, 3))])
def test_distractor_material_lies_outside_the_evidence(chat, seed):
    """Every text in these videos is unique, so the prompt tells where its lines came from."""
    write_videos("kairos", random_videos(seed, 25))
    chat.answer = lambda request: draft(request, reasoning=text_of(request).replace("\n", "|"))
    corpus = open_corpus()
    corpus.generate_questions(chat.spec)
    checked = 0
    for row in generated():
        video = corpus.video(row["video_id"])
        spans = {x.text: (x.start, x.end) for x in (*video.audio, *video.captions)}
        spans |= {r["description"]: (r["second"], r["second"] + 1) for r in video.between() if r["description"]}
        material = re.match(r"(?:Other parts of a video:\|(.*?)\|\|)?", row["reasoning"])[1] or ""
        for text in re.findall(r"- (?!Transition)\w+: ([^|]+)", material):
            start, end = spans[text]
            assert not any(start < span["end"] and end > span["start"] for span in row["evidence"])
            checked += 1
    assert checked > 100
    assert corpus.validate().ok


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({"answer": ""}, "malformed reply"),
        ({"distractors": ["one", ["two"], None, "three"]}, "malformed reply"),
        ({"answer": "a cat", "distractors": ["The cat.", "dog", "hen"]}, "repeated options"),
        ({"distractors": ["dog", "hen", "None of the above"]}, "repeated options"),
        ({"answer": "All of the above"}, "option speaks of other options"),
        *(
            ({"question": f"What happens {when}?"}, "timestamp in the stem")
            for when in ("at 1:05", "at 12s", "ten seconds in", "in second 4", "at the 2-minute mark", "在第三秒")
        ),
        ({"question": "According to the description, who rides?"}, "stem speaks of the annotations"),
        ({"distractors": ["dog", "hen", "Riding red bicycles"]}, "distractor is true of the evidence"),
        ({"distractors": ["dog", "hen", "ringing a bell"]}, "distractor is true of the evidence"),
        ({"question": "Who rides, as the woman waves?", "answer": "the woman"}, "stem gives the answer away"),
        ({"question": "What does the second woman ride?", "distractors": ["a blue bicycle", "dog", "hen"]}, None),
    ],
)
def test_unfit_replies_are_refused_and_counted(chat, changes, why):
    frames = [
        {"second": n, "is_reference": True, "description": f"A woman rides a red bicycle, {n}."} for n in range(3)
    ]
    audio = [{"kind": "ambient", "start": 0, "end": 3, "text": "A bell rings."}]
    video = {"video": {"video_id": "v", "duration": 3}, "layers": ["frames", "ambient"], "frames": frames}
    write_videos("kairos", [video | {"audio": audio}])
    chat.answer = lambda request: "```json\n" + draft(request, **changes) + "\n```"
    found = open_corpus().generate_questions(chat.spec, count=1, samplers="ref_perception")
    assert (found["rejected"], found["shortfall"], len(generated())) == (
        ({why: 3}, {"all": 1}, 0) if why else ({}, {}, 1)
    )


@pytest.mark.slow
def test_a_writer_whose_answers_run_long_leaks_nothing(corpus, chat):
    chat.answer = lambda request: draft(request, answer_words=(4, 7))
    found = corpus.generate_questions(chat.spec, per_video=30)
    assert found["generated"] > 300
    assert found["rejected"]["answer stands out by its length or wording"] > 0
    places = Counter(row["answer_index"] for row in generated())
    assert max(places.values()) - min(places[place] for place in range(4)) <= 1
    solvers = corpus.leakage(sample="all", benchmark="generated")["solvers"]
    assert {name: result["interval_pp"][0] < 0 for name, result in solvers.items()} == dict.fromkeys(solvers, True)
    assert abs(solvers["longest"]["leakage_pp"]) < 3


@pytest.mark.slow
def test_quotas_are_met_through_refusals_and_topped_up(corpus, chat, kairos):
    chat.answer = lambda request: draft(request) if rng_for(request).random() < 0.6 else "Sorry."
    command = ["questions", "generate", "--model", chat.spec, "--json", "--quota"]
    assert kairos(*command, "t1=6,T2=4,sports=7,arts=3", "--dry-run")["calls"] == 10
    assert not chat.log
    found = kairos(*command, "t1=6,T2=4,sports=7,arts=3")
    assert (found["tiers"], found["domains"]) == ({"T1": 6, "T2": 4}, {"arts": 3, "sports": 7})
    found = kairos(*command, "T1=20,T5=50")
    assert (found["tiers"]["T1"], found["shortfall"]) == (14, {"T5": 50 - found["tiers"]["T5"]})
    assert len({row["video_id"] for row in generated()}) >= 10


def test_samplers_have_quotas_and_sound_is_one_moment(corpus, chat):
    result = corpus.generate_questions(chat.spec, quotas={"ref_audio": 3, "full_video": 4})
    assert result["samplers"] == {"full_video": 4, "ref_audio": 3}
    written = [row for row in corpus.rows("qa") if row["benchmark"] == result["benchmark"]]
    assert {row["tier"] for row in written if row["capability"] == "A5"} == {"T1"}
    counting = [text for entry in chat.log if "how many separate times" in (text := text_of(entry["json"]))]
    assert len(counting) >= result["capabilities"]["D3"] > 0


def test_quotas_of_tiers_and_domains_are_met(corpus, chat):
    chat.answer = lambda request: draft(request) if rng_for(request).random() < 0.7 else "Sorry."
    result = corpus.generate_questions(chat.spec, quotas={"t1": 3, "T2": 2, "sports": 4, "arts": 1})
    assert (result["tiers"], result["domains"]) == ({"T1": 3, "T2": 2}, {"arts": 1, "sports": 4})


def test_failed_calls_are_retried_by_a_rerun_and_no_other(corpus, chat, kairos):
    chat.answer = lambda request: draft(request) if rng_for(request).random() < 0.8 else (400, {"error": "no"})
    found = kairos("questions", "generate", "--model", chat.spec, "--count", 20, "--json", code=1)
    assert (found["failed"] > 0, found["generated"]) == (True, 20 - found["failed"])
    chat.answer = draft
    assert corpus.generate_questions(chat.spec, count=20)["generated"] == found["failed"]
    chat.answer = lambda request: (401, {"error": "no"})
    with pytest.raises(ModelError):
        corpus.generate_questions(chat.spec, count=30)
    assert len(generated()) == 20


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--sampler", "ocr"], "ref_ocr"),
        (["--quota", "T6=1"], "T5"),
        (["--quota", "sprots=1"], "sports"),
        (["--quota", "T1=0.5"], "number of questions"),
        (["--benchmark", ""], "name"),
        (["--corpus", "kairos-sample"], "read-only"),
        (["--sampler", "long_range", "--domain", "sports"], "No sampler finds"),
    ],
)
def test_bad_options_cost_no_call(corpus, chat, kairos, options, words):
    assert words in kairos("questions", "generate", "--model", chat.spec, *options, code=1)
    assert not chat.log


def test_questions_that_a_label_hides_still_count_against_the_quota(corpus, chat):
    corpus.select(domain="sports").generate_questions(chat.spec, per_video=2, samplers=["ref_perception", "full_video"])
    narrowed = open_corpus().select(benchmark="generated", labels={"source_type": "full_video"})
    assert narrowed.generate_questions(chat.spec, per_video=2, dry_run=True)["calls"] == 0
