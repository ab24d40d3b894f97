"""A local video is its content, whatever its file or its corpus is called."""

import shutil
import struct
from pathlib import Path

import av
import numpy as np
import pytest

from helpers import column, list_videos, subtitles, write
from kairos_datasets import InvalidInput, VideoUnavailable, import_corpus, load_dataset, merge_corpora, open_corpus
from plain_clips import shade_of, write_grey

ID = "abcdefghijK"


def shade(video_id, corpus="kairos", **options):
    return shade_of(open_corpus(corpus, **options).video(video_id).frames(count=1))


@pytest.fixture
def cameras():
    import_corpus("videos", write_grey("camB/0001.mp4", 200).parent)
    import_corpus("subtitles", subtitles("0001.srt", "Seen by B"))
    return write_grey("camA/0001.mp4", 50)


def test_another_file_of_the_same_name_is_refused_and_both_are_named(cameras):
    with pytest.raises(InvalidInput, match=r"camA.0001\.mp4.*camB.0001\.mp4"):
        import_corpus("videos", "camA")
    assert shade("0001") == shade("0001", videos="camA") == 200
    import_corpus("videos", "camA", corpus="other")
    with pytest.raises(InvalidInput, match="already has the file"):
        merge_corpora("other")


def test_annotating_another_file_of_the_same_name_fails(cameras, kairos):
    pytest.importorskip("scenedetect")
    (reason,) = kairos("annotate", cameras, "--json", code=1)["failed"].values()
    assert "camA" in reason and "camB" in reason
    assert (column("shots", "shot_id"), shade("0001")) == ([], 200)


def test_a_namesake_is_not_served_until_it_is_adopted(cameras):
    shutil.rmtree("camB")
    with pytest.raises(VideoUnavailable, match="not the file that it was imported from"):
        shade("0001", videos="camA")
    import_corpus("videos", cameras, replace=True)
    assert (shade("0001"), column("audio", "text")) == (50, ["Seen by B"])


def test_files_that_swap_names_keep_their_annotations():
    one, two = write_grey("films/one.mp4", 50), write_grey("films/two.mp4", 200)
    import_corpus("videos", "films")
    video = open_corpus().video("one")
    assert shade_of(video.frames(count=1)) == 50
    for old, new in ((one, "x"), (two, one), ("x", two)):
        Path(old).replace(new)
    assert (shade("one"), shade("two")) == (50, 200)
    two.unlink()
    with pytest.raises(VideoUnavailable):
        shade("one")


@pytest.mark.parametrize("imported", ["films", "films/one.mp4"])
def test_a_renamed_file_is_the_same_video(imported):
    path = write_grey("films/one.mp4", 50)
    import_corpus("videos", imported)
    video = open_corpus().video("one")
    video.fetch()
    renamed = path.rename(path.with_name("holiday.mp4"))
    assert video.fetch() == open_corpus().video("one").fetch() == renamed
    summary = import_corpus("videos", "films")
    assert (summary.videos_unchanged, column("videos", "video_id")) == (1, ["one"])


def test_copies_stay_in_one_split_and_are_taken_down_together():
    for number in range(6):
        shutil.copy(write_grey(f"films/a{number}.mp4", 30 * number), f"films/b{number}.mp4")
    import_corpus("videos", "films")
    open_corpus().split({"train": 0.5, "test": 0.5})
    splits = dict(zip(column("videos", "video_id"), column("videos", "split"), strict=True))
    assert [splits[f"a{number}"] for number in range(6)] == [splits[f"b{number}"] for number in range(6)]
    open_corpus().takedown("a0")
    assert splits.keys() - set(column("videos", "video_id")) == {"a0", "b0"}


@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_a_corpus_that_is_moved_or_copied_finds_its_files(cameras, move):
    move("kairos", "moved")
    assert shade("0001", "moved") == 200


def test_an_export_finds_its_files_and_so_does_another_machine(cameras, elsewhere):
    open_corpus().export("kairos", "out")
    import_corpus("kairos", "out", corpus="again")
    assert shade("0001", "again") == 200
    shutil.copy("camB/0001.mp4", "camA/renamed.mp4")
    with elsewhere():
        assert shade("0001", videos="camA") == 200


def test_named_folders_are_searched_as_well_as_imported_ones(cameras):
    import_corpus("subtitles", subtitles("more.srt", "Hello"))
    write_grey("other/more.mp4", 100)
    assert open_corpus(videos="other").status().usable == ["0001", "more"]


def test_files_that_are_passed_over_are_counted(kairos):
    write_grey("films/a.mp4", 50)
    write_grey("films/b.ts", 100).rename("films/b.MTS")
    for name in ("c.braw", "d.braw", "e", ".hidden"):
        write(f"films/{name}", "x")
    summary = kairos("import", "videos", "films", "--json")
    assert column("videos", "video_id") == ["a", "b"]
    assert {note.rpartition("(")[2]: count for note, count in summary["notes"].items()} == {
        ".braw)": 2,
        "no extension)": 1,
    }


@pytest.mark.parametrize("name", [ID, f"v_{ID}"])
def test_a_bare_id_and_an_address_meet_in_either_order(name):
    import_corpus("subtitles", subtitles(f"{name}.en.srt", "Hello"))
    assert open_corpus().video(f"https://youtu.be/{ID}").video_id == name
    assert list_videos(ID).video(name).url == f"https://www.youtube.com/watch?v={ID}"
    list_videos(ID, corpus="reverse")
    import_corpus("subtitles", f"{name}.en.srt", corpus="reverse")
    assert (column("videos", "video_id"), column("audio", "video_id", "reverse")) == ([name], [ID])


def write_large(name):
    """Over a megabyte, with an index at its end that no sample of a few kilobytes would cover."""
    rng = np.random.default_rng(0)
    with av.open(name, "w") as file:
        stream = file.add_stream("libx264", rate=1000, options={"preset": "ultrafast", "g": "1", "qp": "10"})
        stream.cctx.width, stream.cctx.height = 32, 16
        for _ in range(20_000):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(rng.integers(0, 255, (16, 32), np.uint8), "gray")))
        file.mux(stream.encode())
    return Path(name)


def turn_upside_down(path):
    """Change only the track's display matrix."""
    content = bytearray(path.read_bytes())
    matrix = content.rindex(b"tkhd") + 44
    struct.pack_into(">5i", content, matrix, -0x10000, 0, 0, 0, -0x10000)
    path.write_bytes(content)


def test_cached_frames_follow_a_repair_that_keeps_the_size():
    import_corpus("videos", path := write_large("clip.mp4"))
    before = open_corpus().video("clip").frames(times=[1], cache=True).data
    turn_upside_down(path)
    after = open_corpus().video("clip").frames(times=[1], cache=True).data
    assert np.abs(after.astype(int) - before[:, ::-1, ::-1]).mean() < 10 < np.abs(after.astype(int) - before).mean()


def test_replies_follow_a_repair_that_keeps_the_size(chat):
    import_corpus("videos", path := write_large("clip.mp4"))
    import_corpus(
        "mcq", write("q.jsonl", [{"video_id": "clip", "question": "Up?", "options": ["x", "y"], "answer": "A"}])
    )
    calls = [open_corpus().evaluate(chat.spec, frames=1)["usage"]["calls"] for _ in range(2)]
    turn_upside_down(path)
    assert [*calls, open_corpus().evaluate(chat.spec, frames=1)["usage"]["calls"]] == [1, 0, 1]


def brightness(row):
    return {"shade": shade_of(row["frames"])}


def test_a_cached_map_follows_the_files():
    import_corpus("frame-captions", write("clip.json", ["a", "b"]))
    write_grey("one/clip.mp4", 50)
    write_grey("two/clip.mp4", 100)

    def mapped(videos):
        rows = load_dataset("kairos", split="train[:2]", frames=1, videos=videos)
        return rows.map(brightness, remove_columns=["frames"])

    assert mapped("one").cache_files == mapped("one").cache_files != []
    assert (mapped("one")[0]["shade"], mapped("two")[0]["shade"]) == (50, 100)
    write_grey("one/clip.mp4", 200)
    assert mapped("one")[0]["shade"] == 200
