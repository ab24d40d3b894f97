"""Changing what a corpus has: single rows, what is said before rows go, verdicts, and credit."""

import json
import shutil
import warnings
from pathlib import Path

import pytest

from helpers import column, content, files, rows, write
from kairos_datasets import ContentConflict, InvalidInput, import_corpus, merge_corpora, open_corpus
from kairos_datasets.bench.questions import all_items
from kairos_datasets.bench.review import record_verdict
from kairos_datasets.bench.storing import store
from kairos_datasets.corpus.read.reader import CorpusReader
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.schema import Question
from kairos_datasets.schema.records import CRITERIA

pytestmark = pytest.mark.filterwarnings("error:Removing")
TEN = [f"second {number}" for number in range(10)]
QUESTION = {"video_id": "v", "id": "q", "question": "Why?", "options": ["x", "y"], "answer": "A", "level": "easy"}


def makers(layer, corpus="kairos"):
    return [entry["made_by"] for entry in rows("videos", corpus)[0]["layers"] if entry["layer"] == layer]


def srt(*cues):
    return "\n".join(f"1\n00:{start},000 --> 00:{end},000\n{text}\n" for start, end, text in cues)


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


def test_one_corrected_second(kairos):
    import_corpus("frame-captions", write("v.json", TEN), made_by="a model")
    write("fix/v.json", {"3": "corrected"})
    printed = kairos("import", "frame-captions", "fix", code=1)
    assert "--update" in printed
    assert "would remove 9 rows of frames" in printed
    assert "not both" in kairos("import", "frame-captions", "fix", "--update", "--replace", code=1)

    done = kairos("import", "frame-captions", "fix", "--update", "--made-by", "me", "--json")
    assert (done["videos_updated"], done["rows_removed"]) == (1, {})
    assert column("frames", "description") == [*TEN[:3], "corrected", *TEN[4:]]
    assert (makers("frames"), column("videos", "duration")) == (["a model", "me"], [10])
    assert not import_corpus("frame-captions", "fix", update=True, made_by="somebody").changed

    printed = kairos("import", "frame-captions", "fix", "--replace", "--made-by", "me")
    assert printed.index("Removing 9 rows of frames") < printed.index("Removed: 9 rows of frames")
    assert (column("frames", "description"), makers("frames")) == (["corrected"], ["me"])


def test_a_loss_is_counted_over_all_shards_and_said_before_the_commit():
    for name, domain in (("a", "arts"), ("b", "sports")):
        import_corpus("frame-captions", write(f"{name}.json", TEN), domain=domain)
        write(f"fix/{name}.json", ["only"])
    before = files("kairos")
    with pytest.raises(ContentConflict, match="would remove 18 rows of frames"):
        import_corpus("frame-captions", "fix")
    with pytest.raises(UserWarning, match="Removing 18 rows of frames"):
        import_corpus("frame-captions", "fix", replace=True)
    assert files("kairos") == before
    with warnings.catch_warnings(action="ignore"):
        assert import_corpus("frame-captions", "fix", replace=True).rows_removed == {"frames": 18}


def test_updates_of_sound_and_captions_go_by_their_times():
    cues = [("00:01", "00:02", "one"), ("00:03", "00:04", "two"), ("00:03", "00:05", "at once")]
    import_corpus("subtitles", write("v.srt", srt(*cues)))
    write("a/v.srt", srt(("00:01", "00:03", "first")))
    write("b/v.srt", srt(("00:07", "00:08", "new")))
    import_corpus("subtitles", "a", "b", update=True)
    found = [(row["text"], row["end"]) for row in rows("audio")]
    assert found == [("first", 3), ("two", 4), ("at once", 5), ("new", 8)]
    with pytest.raises(InvalidInput, match=r"video v, 2 rows of audio start at 3\.0 s"):
        import_corpus("subtitles", write("v.srt", srt(("00:03", "00:04", "which?"))), update=True)
    with pytest.raises(ContentConflict, match="given twice"):
        import_corpus("subtitles", "a", write("v.srt", srt(("00:01", "00:03", "other"))), update=True)

    import_corpus("activitynet", write("c.json", {"v": {"timestamps": [[0, 4], [0, 9]], "sentences": ["a", "b"]}}))
    import_corpus("activitynet", write("c.json", {"v": {"timestamps": [[0, 9]], "sentences": ["c"]}}), update=True)
    assert column("captions", "text") == ["a", "c"]


def lines(**of_second_shot):
    return [
        {"timestamp": second, "shot_id": second // 3, "is_reference": second % 3 == 0, "description": TEN[second]}
        | (of_second_shot if second == 3 else {})
        for second in range(6)
    ]


def test_a_few_lines_of_the_authors_files_update_a_video():
    write("in/v/entities_final.json", [{"label": "dog", "first_appearance": 0}, {"label": "cat", "type": "object"}])
    import_corpus("kairos", write("in/v/descriptions.jsonl", lines(transition="A cut.")).parent)
    shots = rows("shots")
    write("fix/v/descriptions.jsonl", [lines()[4] | {"description": "corrected"}])
    write("fix/v/entities_final.json", [{"label": "cat", "type": "animal"}, {"label": "hat"}])
    with pytest.raises(ContentConflict, match=r"--update.*5 rows of frames"):
        import_corpus("kairos", "fix")
    import_corpus("kairos", "fix", update=True)
    assert column("frames", "description") == [*TEN[:4], "corrected", TEN[5]]
    assert (rows("shots"), column("videos", "duration")) == (shots, [6])
    entities = [(row["label"], row["type"]) for row in rows("entities")]
    assert entities == [
        ("dog", None),
        ("cat", "animal"),
        ("hat", None),
    ]


def test_transitions_stay_while_their_boundaries_do():
    import_corpus("kairos", write("v/descriptions.jsonl", lines(transition="A cut.")).parent, made_by="a model")
    assert not import_corpus("kairos", write("v/descriptions.jsonl", lines()).parent, replace=True).changed
    import_corpus("kairos", write("v/descriptions.jsonl", lines(first_frame=75)).parent, replace=True, made_by="me")
    assert (column("shots", "transition"), makers("shots")) == ([None, "A cut."], ["a model", "me"])
    with pytest.warns(UserWarning, match="Removing 1 transition"):
        import_corpus("kairos", write("v/descriptions.jsonl", lines(shot_start=2.5)).parent, replace=True)


@pytest.mark.parametrize("options", [{"replace": True}, {"update": True}])
def test_a_mistyped_duration_cuts_no_speech(options):
    def lasting(duration, **options):
        import_corpus("videos", write("list.csv", f"video_id,duration\nv,{duration}"), **options)

    import_corpus("subtitles", write("v.srt", srt(("00:05", "01:42", "a long speech"))))
    with pytest.raises(InvalidInput, match=r"past the video's end at 10\.0 s"):
        lasting(10)
    lasting(100)
    for mistyped in (10, 95):
        with pytest.raises(InvalidInput, match=r"runs from 5\.0 s to 100\.0 s, past the video's end"):
            lasting(mistyped, **options)
    assert column("audio", "end") == [100]
    lasting(99.5, **options)
    assert column("audio", "end") == [99.5]


def test_replacing_in_a_source_of_several_parts():
    def listed(duration, **fields):
        return write("list.jsonl", [{"url": "abcdefghijk", "duration": duration, **fields}])

    import_corpus("videos", listed(4000, domain="arts", channel="ours"))
    with pytest.warns(UserWarning, match="Removing 1 row of videos"):
        import_corpus("videos", listed(3000), replace=True)
    assert [(row["domain"], len(row["labels"])) for row in rows("videos")] == [("arts", 1)] * 2
    cues = [("00:01", "00:02", "early"), ("31:00", "31:02", "late")]
    import_corpus("subtitles", write("abcdefghijk.srt", srt(*cues)), made_by="a model")
    import_corpus("subtitles", write("abcdefghijk.srt", srt(("00:01", "00:02", "mine"))), replace=True, made_by="me")
    assert column("audio", "text") == ["mine", "late"]
    assert [row["layers"][0]["made_by"] for row in rows("videos")] == ["me", "a model"]
    with pytest.raises(InvalidInput, match="past its source's end"):
        import_corpus("videos", listed(30), replace=True)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"replace": True, "made_by": "me"}, ["me"]),
        ({"update": True, "made_by": "me"}, ["a model", "me"]),
        ({"replace": True}, ["a model", "edits to exported files"]),
    ],
)
def test_an_edited_export_is_credited_where_it_was_edited(options, expected):
    import_corpus("kairos", write("v/descriptions.jsonl", lines()).parent, made_by="a model")
    open_corpus().export("kairos", "out")
    assert not import_corpus("kairos", "out", **options).changed
    edit("out/v/descriptions.jsonl", "second 4", "corrected")
    import_corpus("kairos", "out", **options)
    assert (makers("frames"), makers("shots")) == (expected, ["a model"])
    open_corpus().subset("copy")
    assert content("copy") == content()


def test_the_same_rows_change_their_credit_only_when_a_maker_is_named():
    import_corpus("frame-captions", write("v.json", TEN), made_by="a model")
    assert not import_corpus("frame-captions", "v.json", replace=True).changed
    import_corpus("frame-captions", "v.json", replace=True, made_by="another model")
    assert makers("frames") == ["another model"]


def ask(corpus="kairos", change=None, **options):
    return import_corpus("mcq", write("q.jsonl", [QUESTION | (change or {})]), corpus=corpus, **options)


def item_of(corpus):
    return all_items(Selection(CorpusReader(Path(corpus))))[0]


def review(corpus, reviewer, passes=True):
    record_verdict(corpus, item_of(corpus), reviewer, dict.fromkeys(CRITERIA, passes))


def audit(corpus, model="m"):
    found = {"audit": [{"model": model, "correct": False}], "passed_audit": True}
    store(corpus, edits=[(item_of(corpus), lambda _: found)])


def verdicts(corpus="kairos"):
    (row,) = rows("qa", corpus)
    reviews = {verdict["reviewer"]: verdict["valid"] for verdict in row["review"] or ()}
    return reviews, row["verified"], row["passed_audit"]


@pytest.fixture
def judged():
    ask(change={"evidence": [[1, 2]]})
    review("kairos", "Ann")
    review("kairos", "Bob")
    audit("kairos")
    return {"Ann": True, "Bob": True}, True, True


@pytest.mark.parametrize("options", [{"replace": True}, {"update": True}])
def test_verdicts_stay_unless_what_was_judged_changes(judged, options):
    assert not ask().changed
    ask(change={"level": "hard"}, **options)
    assert (verdicts(), rows("qa")[0]["labels"][0]["value"], column("qa", "tier")) == (judged, "hard", ["T1"])
    for change in ({"question": "How?"}, {"options": ["x", "z"]}, {"answer": "B"}):
        with pytest.raises(ContentConflict, match=r"discard 2 review verdicts, 1 audit verdict.*--discard-verdicts"):
            ask(change=change, **options)
    assert verdicts() == judged
    with pytest.warns(UserWarning, match="2 review verdicts, 1 audit verdict"):
        summary = ask(change={"answer": "B"}, discard_verdicts=True, **options)
    assert (verdicts(), column("qa", "answer")) == (({}, None, None), ["y"])
    assert summary.values_removed["review verdict"] == 2


def test_an_export_neither_revives_old_verdicts_nor_lends_them_to_a_new_wording(judged, kairos):
    open_corpus().export("kairos", "out")
    shutil.copytree("kairos", "revised")
    review("revised", "Ann", passes=False)
    assert import_corpus("kairos", "out", corpus="revised", replace=True).left_out == {"review verdict": 1}
    assert verdicts("revised") == ({"Ann": False, "Bob": True}, False, True)
    edit("out/v/qa.json", "Why?", "How?")
    assert "2 review verdicts" in kairos("import", "kairos", "out", "--replace", code=1)
    kairos("import", "kairos", "out", "--replace", "--discard-verdicts")
    assert verdicts() == ({}, None, None)


@pytest.mark.parametrize("options", [{}, {"replace": True}, {"keep": True}])
def test_merging_unites_verdicts(options):
    ask("ann")
    for name in ("bob", "carl"):
        shutil.copytree("ann", name)
    review("ann", "Ann")
    review("bob", "Bob")
    review("carl", "Carl", passes=False)
    audit("bob")
    merge_corpora("ann", "bob", into="both", **options)
    merge_corpora("bob", into="ann", **options)
    assert verdicts("ann") == verdicts("both") == ({"Ann": True, "Bob": True}, True, True)
    merge_corpora("carl", into="ann", **options)
    assert verdicts("ann") == ({"Ann": True, "Bob": True, "Carl": False}, False, True)
    assert open_corpus("ann").validate().ok


def test_merging_two_verdicts_of_one_reviewer_or_two_wordings(judged, kairos):
    shutil.copytree("kairos", "copy")
    review("copy", "ANN", passes=False)
    with pytest.warns(UserWarning, match="Removing 1 audit verdict"):
        audit("copy", "another")
    assert merge_corpora("copy").left_out == {"review verdict": 1, "audit verdict": 1}
    assert verdicts() == judged
    assert "Removing 1 review verdict, 1 audit verdict" in kairos("merge", "copy", "--replace")
    assert verdicts() == ({"ANN": False, "Bob": True}, False, True)
    ask("reworded", {"question": "How?"})
    review("reworded", "Bob")
    for flag in ("--replace", "--keep"):
        assert "--discard-verdicts" in kairos("merge", "reworded", flag, code=1)
    kairos("merge", "reworded", "--replace", "--discard-verdicts")
    assert (column("qa", "question"), verdicts()) == (["How?"], ({"Bob": True}, False, None))


def test_a_verdict_is_not_stored_on_another_answer_nor_a_question_over_a_stored_one():
    ask()
    shown = item_of("kairos")
    ask(change={"answer": "B"}, update=True)
    with pytest.raises(InvalidInput, match="has changed"):
        record_verdict("kairos", shown, "Ann", dict.fromkeys(CRITERIA, True))
    assert store("kairos", new=[Question(video_id="v", benchmark="q", question_id="q", question="Later?")]) == 0
    assert column("qa", "question") == ["Why?"]


def test_an_update_finds_a_question_without_an_id_by_its_wording():
    header = "video_id,question,A,B,answer\n"
    import_corpus("mcq", write("q.csv", header + "v,One?,x,y,A\nv,Two?,x,y,A"))
    import_corpus("mcq", write("q.csv", header + "v,Two?,x,y,B"), update=True)
    assert [(row["question"], row["answer"]) for row in rows("qa")] == [("One?", "x"), ("Two?", "y")]
    with pytest.raises(InvalidInput, match="would overwrite another question, 'v_1'"):
        import_corpus("mcq", write("q.csv", header + "v,Three?,x,y,B"), update=True)


def test_editing_real_annotations(real):
    path = real / "activitynet_captions/val_1.json"
    videos = dict(list(json.loads(path.read_text()).items())[:300])
    import_corpus("activitynet", write("all.json", videos), skip_invalid=True)
    before = column("captions", "text")
    firsts = {
        name: video | {"timestamps": video["timestamps"][:1], "sentences": ["Ours."]} for name, video in videos.items()
    }
    with pytest.raises(ContentConflict, match=f"remove {len(before) - 300:,} rows of captions"):
        import_corpus("activitynet", write("firsts.json", firsts))
    import_corpus("activitynet", "firsts.json", update=True)
    after = column("captions", "text")
    assert (len(after), after.count("Ours.")) == (len(before), 300)
