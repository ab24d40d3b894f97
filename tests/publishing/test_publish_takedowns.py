"""Takedowns in pinned revisions and in the Hub's history."""

import json

import pytest

from helpers import list_videos, stored_media, traces, write
from kairos_datasets import (
    CorpusNotFound,
    InvalidInput,
    VideoTakenDown,
    import_corpus,
    load_dataset,
    open_corpus,
)
from published import REPO, A, B, C
from writers import text_of


def test_a_pinned_revision_obeys_the_newest_takedowns(hub, world, kairos):
    names = ["aaaaaaaaaaa", "bbbbbbbbbbb"]
    mine = list_videos(*names, corpus="local")
    mine.publish(REPO)
    pinned = f"{REPO}@{hub.sha(REPO)}"
    open_corpus(pinned).fetch()
    # The maintainer works on another machine.
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KAIROS_HOME", "elsewhere")
        mine.takedown(names[0])
        list_videos("ccccccccccc", corpus="local")
        assert mine.publish(REPO, keep_history=True).history_keeps_takedowns
    for offline in (False, True):
        old = open_corpus(pinned, offline=offline)
        assert old.video_ids == names[1:]
        assert {row["video_id"] for row in load_dataset(pinned, split="all", offline=offline)} == {names[1]}
        assert (old.stats()["videos"], len(old.scan("videos").collect()), len(stored_media())) == (1, 1, 1)
        with pytest.raises(VideoTakenDown):
            old.video(names[0])
    kairos("publish", REPO, "--corpus", "local", "--squash-history")
    with pytest.raises(CorpusNotFound, match="no revision"):
        open_corpus(pinned)


@pytest.mark.parametrize("reopened", ["pinned", "newest"])
def test_a_takedown_is_erased_from_what_was_read_of_a_pinned_revision(hub, chat, elsewhere, reopened):
    questions = [
        {"video_id": name, "question": f"Text of {name}", "options": ["x", "y"], "answer": "A"} for name in "abc"
    ]
    import_corpus("mcq", write("questions.jsonl", questions), corpus="local")
    open_corpus("local").publish(REPO)
    pinned = f"{REPO}@{hub.sha(REPO)}"
    chat.answer = lambda request: "A. Reply to " + text_of(request).partition("Text of ")[2][0]
    open_corpus(pinned).leakage(chat.spec)
    assert traces("Text of a") and traces("Reply to a")
    for name, left in (("a", "bc"), ("c", "b")):
        with elsewhere():
            open_corpus("local").takedown(name)
            open_corpus("local").publish(REPO, keep_history=True)
        open_corpus(pinned if reopened == "pinned" else REPO)
        assert traces(f"Text of {name}") == traces(f"Reply to {name}") == [] != traces("Reply to b")
        assert [row["video_id"] for row in open_corpus(pinned, offline=True).rows("qa")] == list(left)
    open_corpus(pinned).clean(caches=True)
    assert [row["question"] for row in open_corpus(pinned).rows("qa")] == ["Text of b"]
    assert open_corpus(pinned).validate().ok
    assert traces("Text of a") == traces("Text of c") == []


def commits_that_list(hub, video_id):
    manifests = [json.loads(files.get("manifest.json", "{}")) for files in hub.repos[REPO]["commits"].values()]
    return sum(video_id in shard["video_ids"] for manifest in manifests for shard in manifest.get("shards", []))


def test_a_takedown_reaches_the_hub_only_with_a_choice_about_its_history(hub, kairos):
    mine = list_videos(A, B, C, corpus="mine")
    mine.publish(REPO)
    mine.takedown("https://youtu.be/never-in-it")
    assert not mine.publish(REPO).history_keeps_takedowns
    mine.takedown(A)
    before = hub.sha(REPO)
    printed = kairos("publish", REPO, "--corpus", "mine", code=1)
    assert ("--squash-history" in printed, "--keep-history" in printed, hub.sha(REPO)) == (True, True, before)
    assert "not both" in kairos("publish", REPO, "--corpus", "mine", "--squash-history", "--keep-history", code=1)
    assert "still hold" in kairos("publish", REPO, "--corpus", "mine", "--keep-history")
    assert not mine.publish(REPO).changed
    assert commits_that_list(hub, A) == 2
    mine.takedown(B)
    hub.trouble = lambda method, path: 403 if "super-squash" in path else None
    with pytest.raises(InvalidInput, match="403"):
        mine.publish(REPO, squash_history=True)
    hub.trouble = lambda *_: None
    with pytest.raises(InvalidInput, match="did not finish"):
        mine.publish(REPO)
    mine.publish(REPO, squash_history=True)
    assert (commits_that_list(hub, A), commits_that_list(hub, B), open_corpus(REPO).video_ids) == (0, 0, [C])
    assert not mine.publish(REPO).changed


@pytest.mark.parametrize("is_noted", [True, False])
def test_rows_that_are_only_in_earlier_commits_need_the_choice_too(hub, is_noted):
    list_videos(A, corpus="first").publish(REPO)
    mine = list_videos(B, corpus="mine")
    with pytest.warns(UserWarning, match="removes 1 video"):
        mine.publish(REPO, replace=True)
    if not is_noted:
        # As the release that wrote format 1 left it.
        older = {name: data for name, data in hub.files(REPO).items() if not name.startswith(".kairos")}
        manifest = json.loads(older["manifest.json"]) | {"format_version": 1}
        hub.commit(REPO, older | {"manifest.json": json.dumps(manifest).encode()})
    list_videos(C, corpus="mine").publish(REPO)
    mine.takedown(f"https://youtu.be/{A}")
    with pytest.raises(InvalidInput, match="--keep-history"):
        mine.publish(REPO)
    assert mine.publish(REPO, keep_history=True).history_keeps_takedowns
    assert not mine.publish(REPO).changed


@pytest.mark.parametrize("streaming", [False, True])
def test_pushing_a_dataset_with_frames_uploads_no_pictures(hub, streaming):
    with_frames = load_dataset(
        "kairos-sample", "windows", split="train", video_ids="synthetic-arts-1", frames=4, streaming=streaming
    )
    assert next(iter(with_frames))["frames"].nbytes > 500_000
    if streaming:
        for stream in (with_frames, with_frames.map(lambda row: {"n": 1})):
            with pytest.raises(InvalidInput, match="pictures"):
                stream.push_to_hub(REPO, num_shards=1)
    else:
        with_frames.map(lambda row: {"n": len(row["frames"])}).push_to_hub(REPO)
    assert (len(hub.blobs), sum(map(len, hub.blobs.values())) < 20_000) == (not streaming, True)
