"""A takedown finds its video under any name, and deletes all that this machine has of it."""

import shutil
from pathlib import Path

import pytest

from helpers import column, in_home, list_videos, stored_media, subtitles, traces, write
from kairos_datasets import VideoTakenDown, VideoUnavailable, import_corpus, load_dataset, open_corpus
from plain_clips import write_grey
from platforms import REMOVED

ID = "abcdefghijK"
OTHER = "other000000"
BILIBILI = "BV1ab411c7mD"
URL = f"https://youtu.be/{ID}"


@pytest.mark.parametrize(
    ("name", "address"),
    [(ID, URL), (f"v_{ID}", URL), (f"v_{ID}", ID), (f"{BILIBILI}_p2", f"https://www.bilibili.com/video/{BILIBILI}")],
)
def test_an_address_takes_down_what_was_imported_by_its_bare_id(name, address):
    import_corpus("subtitles", subtitles(f"{name}.en.srt", "Secret"), subtitles("kept.srt", "Kept"))
    open_corpus().takedown(address)
    open_corpus().publish(Path("published"))
    assert traces("Secret", "kairos", "published") == []
    assert column("audio", "text", "published") == ["Kept"]


@pytest.mark.parametrize(("name", "platform"), [(ID, "youtube"), (BILIBILI, "bilibili")])
def test_a_bare_id_that_was_taken_down_bars_its_address(name, platform):
    path = subtitles(f"{name}.en.srt", "Secret")
    import_corpus("subtitles", path)
    open_corpus().takedown(name)
    import_corpus("subtitles", path, platform=platform)
    assert len(list_videos(name, f"{name}_p2" if platform == "bilibili" else name)) == 0


def test_a_file_is_barred_under_any_name_and_its_namesake_is_not():
    path = write_grey("camB/0001.mp4", 200)
    import_corpus("videos", path)
    open_corpus().cache_frames()
    open_corpus().takedown("0001")
    assert (in_home("frames-*"), path.exists()) == ([], True)
    import_corpus("videos", path.rename("camB/renamed.mp4"))
    import_corpus("subtitles", subtitles("0001.srt", "Of B"))
    assert len(open_corpus()) == 0
    import_corpus("videos", write_grey("camA/0001.mp4", 50))
    import_corpus("subtitles", subtitles("0001.srt", "Of A"))
    assert (open_corpus().status().usable, column("audio", "text")) == (["0001"], ["Of A"])


def test_a_file_named_as_an_upload_is_barred_by_address_and_content():
    path = write_grey(f"{ID}.mp4", 200)
    import_corpus("videos", path)
    open_corpus().takedown(URL)
    import_corpus("videos", path.rename("renamed.mp4"))
    assert len(list_videos(ID)) == 0


@pytest.mark.parametrize(
    "copy",
    [lambda: shutil.move("kairos", "there"), lambda: open_corpus().select(video_ids=ID).subset("there")],
    ids=["moved", "subset"],
)
def test_ones_own_takedown_needs_no_proof_of_who_fetched(world, on_disk, copy):
    list_videos(ID, OTHER).cache_frames()
    import_corpus("subtitles", subtitles(f"{ID}.srt", "Secret"))
    load_dataset("kairos")
    assert traces("Secret")
    copy()
    open_corpus("there").takedown(ID)
    assert [OTHER in path.parent.name for path in stored_media()] == [True]
    assert (len(in_home("frames-*")), traces("Secret")) == (1, [])


def test_an_upload_takes_the_pages_that_other_corpora_fetched(world):
    list_videos(f"{BILIBILI}_p2", corpus="other").fetch()
    list_videos(BILIBILI).takedown(BILIBILI)
    assert stored_media() == []


def test_a_corpus_that_was_moved_keeps_its_say(world, elsewhere):
    list_videos(ID).fetch()
    shutil.move("kairos", "moved")
    with elsewhere():
        open_corpus("moved").takedown(ID)
    open_corpus("moved")
    assert stored_media() == []


def test_pictures_that_map_cached_go_with_their_video(world):
    def mapped():
        return load_dataset("kairos", split="train[:2]", frames=1).map(lambda row: {"pixels": row["frames"][0]})

    list_videos(ID).fetch()
    assert mapped().cache_files[0]["filename"] == str(*in_home("cache-*"))
    world.set(ID, **REMOVED)
    open_corpus().check(all=True)
    assert in_home("cache-*") == []
    with pytest.raises(VideoUnavailable, match="removed by the uploader"):
        mapped()


def test_a_takedown_stops_frames_in_the_middle_of_a_video(world, wait_2_s):
    corpus = list_videos(ID, OTHER)
    rows = iter(load_dataset("kairos", split="train", streaming=True, frames=1, columns="second"))
    frames = corpus.video(ID).iter_frames(fps=1)
    next(rows)
    next(frames)
    corpus.takedown(ID)
    wait_2_s()
    assert [row["second"] for row in rows] == list(range(10))
    with pytest.raises(VideoTakenDown):
        next(frames)


def test_a_takedown_that_missed_its_video_in_format_1_takes_effect():
    import_corpus("subtitles", subtitles(f"{ID}.srt", "Secret"), subtitles("kept.srt", "Kept"))
    manifest = Path("kairos/manifest.json")
    entry = f'{{"source":"youtube:{ID}","video_ids":[],"date":"2027-01-01"}}'
    write(manifest, manifest.read_text().replace('"takedowns":[]', f'"takedowns":[{entry}]'))
    assert column("audio", "text") == ["Kept"]
    list_videos(OTHER)
    assert (traces("Secret", "kairos"), column("audio", "text")) == ([], ["Kept"])


def test_noting_a_source_does_not_rewrite_what_was_noted_before():
    for number in range(3):
        write_grey(f"films/{number}.mp4", 50 * number)
    import_corpus("videos", "films")
    inodes = set()
    texts = []
    for video in open_corpus():
        video.frames(count=1)
        (listing,) = in_home("listings/[0-9a-f]*.txt")
        inodes.add(listing.stat().st_ino)
        texts.append(listing.read_text())
    assert len(inodes) == 1
    assert texts[-1].startswith(texts[0])
    assert texts[-1].count("local:") == 3
