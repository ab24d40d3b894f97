"""Living with a corpus of the catalogue: files from a folder, one's own changes, and later entries."""

import shutil
from pathlib import Path

import pytest

from helpers import column, content, list_videos, subtitles, traces, write
from kairos_datasets import ContentConflict, CorpusNotFound, InvalidInput, get_corpus, import_corpus, open_corpus
from publishers import part, questions, write_entry


def test_files_are_found_by_their_content_wherever_they_lie(publisher, kairos):
    write("disk/other-set/val.jsonl", questions("x", "y").decode())
    write("disk/deep/er/renamed.jsonl", questions("a", "b").decode())
    write("second-disk/test.jsonl", questions("c").decode().replace("\n", "\r\n"))
    Path("disk/link").symlink_to(Path("second-disk").absolute())
    Path("second-disk/back").symlink_to(Path("disk").absolute())
    assert kairos("get", "Kairos-Toy", "--from", "disk", "--json")["parts_added"] == ["val", "test"]
    assert sorted(open_corpus("kairos-toy").video_ids) == ["a", "b", "c"]
    assert publisher.log == []
    assert Path("disk/deep/er/renamed.jsonl").exists()


def test_a_folder_with_some_parts_gives_a_corpus_that_says_so_until_it_is_completed(publisher, kairos):
    write("disk/test.jsonl", questions("x").decode())
    printed = kairos("get", "toy", "--from", "disk", code=1)
    assert "test.jsonl has another checksum" in printed
    assert f"no copy of {publisher.url}/val.jsonl" in printed
    write("disk/val.jsonl", questions("a", "b").decode())
    assert "It has 1 of 2 parts" in kairos("get", "toy", "--from", "disk")
    with pytest.warns(UserWarning, match=r"only 1 of 2 parts \(val\)"):
        assert len(open_corpus("kairos-toy")) == 2
    assert publisher.log == []
    assert get_corpus("toy").parts_added == ["test"]
    assert publisher.log == [("test.jsonl", 0)]


def test_a_file_without_a_checksum_goes_by_its_name_unless_that_is_ambiguous(kairos):
    write_entry(unverified="Unseen.", parts=[part("val", {"url": "hf://datasets/org/toy/val.jsonl"})])
    write("disk/one/val.jsonl", questions("a").decode())
    write("disk/two/val.jsonl", questions("b").decode())
    assert "either could be meant" in kairos("get", "toy", "--from", "disk", code=1)
    assert "does not exist" in kairos("get", "toy", "--from", "dsik", code=1)
    assert "Toy (unverified)" in kairos("get", "toy", "--from", "disk/two")
    assert open_corpus("kairos-toy").video_ids == ["b"]
    assert "Unverified: Unseen." in (open_corpus("kairos-toy").path / "README.md").read_text()


def test_other_questions_in_the_folder_do_not_pass_for_the_possible_benchmark(kairos):
    write("disk/another-set/questions.jsonl", questions("x").decode())
    assert "a folder named Kairos" in kairos("get", "bench", "--from", "disk", code=1)
    write("disk/datasets--nips26anonymous159--Kairos/snapshots/1/data/mcq.jsonl", questions("a").decode())
    assert kairos("get", "bench", "--from", "disk", "--json")["parts_added"] == ["mcq.jsonl"]
    assert kairos("get", "bench", "--from", "disk/another-set", "--corpus", "chosen", "--json")["rows"]["qa"] == 1


def test_commands_write_to_the_kept_corpus_and_getting_it_again_undoes_nothing(publisher, kairos):
    kairos("get", "toy")
    kairos("import", "subtitles", subtitles("a.srt", "My own words"), "--corpus", "kairos-toy")
    kairos("takedown", "b", "--corpus", "kairos-toy")
    kairos("split", "train=1", "--corpus", "kairos-toy")
    mine = content("kairos-toy")
    assert (len(mine["videos"]), len(mine["audio"])) == (2, 1)
    kairos("clean", "--caches", "--corpus", "kairos-toy")
    assert not get_corpus("toy").changed
    assert content("kairos-toy") == mine
    assert traces("Is it b?") == []
    assert not Path("kairos-toy").exists()


def publish_second_edition(publisher):
    """The question on a has another answer, that on c is gone, and that on d is new."""
    val = publisher.publish("val-2.jsonl", questions("a", answer="no") + questions("b", "d"))
    write_entry(parts=[part("val", val)])


def answers():
    return {row["video_id"]: row["answer"] for row in open_corpus("kairos-toy").rows("qa")}


@pytest.mark.parametrize("came_in_parts", [False, True])
def test_a_later_entry_replaces_an_untouched_corpus_but_only_on_request(publisher, came_in_parts):
    if came_in_parts:
        get_corpus("toy", from_folder=write("disk/val.jsonl", questions("a", "b").decode()).parent)
    get_corpus("toy")
    publish_second_edition(publisher)
    with pytest.warns(UserWarning, match="earlier entry"):
        assert answers() == {"a": "yes", "b": "yes", "c": "yes"}
    get_corpus("toy")
    assert answers() == {"a": "no", "b": "yes", "d": "yes"}
    assert open_corpus("kairos-toy").validate().ok


@pytest.mark.filterwarnings("ignore:Leaving out")
@pytest.mark.parametrize(("choice", "answer"), [("keep", "yes"), ("replace", "no")])
def test_a_later_entry_is_merged_into_a_corpus_that_holds_somebodys_work(publisher, choice, answer):
    open_corpus("kairos-toy").takedown("b")
    import_corpus("subtitles", subtitles("c.srt", "My own words"), corpus="kairos-toy")
    publish_second_edition(publisher)
    with pytest.raises(ContentConflict, match="--keep"):
        get_corpus("toy")
    get_corpus("toy", **{choice: True})
    assert answers() == {"a": answer, "c": "yes", "d": "yes"}
    assert column("audio", "text", "kairos-toy") == ["My own words"]


def test_a_run_that_was_killed_before_its_receipt_is_repeated_without_loss(publisher):
    folder = open_corpus("kairos-toy").path
    import_corpus("subtitles", subtitles("c.srt", "My own words"), corpus="kairos-toy")
    mine = content(folder)
    next(folder.rglob("catalogue-toy.json")).unlink()
    assert content("kairos-toy") == mine
    shutil.rmtree(folder)
    assert len(open_corpus("kairos-toy")) == 3


def test_a_dataset_can_join_a_corpus_of_ones_own_and_its_terms_are_published_with_it(publisher, kairos):
    list_videos("aaaaaaaaaaa", corpus="mine")
    for _ in range(2):
        assert kairos("get", "toy", "--corpus", "mine", "--json")["rows"] == {"videos": 4, "qa": 3}
    open_corpus("mine").publish("out")
    assert Path("out/README.md").read_text().count("- Licence: Toy licence\n- Cite: Toy et al.") == 1
    write("papers/thesis.tex", "mine")
    assert "not a corpus" in kairos("get", "toy", "--corpus", "papers", code=1)


def test_what_a_name_means(publisher, kairos, monkeypatch):
    with pytest.raises(CorpusNotFound, match="Did you mean 'kairos-toy'"):
        open_corpus("kairos-toys")
    Path("kairos-toy").mkdir()
    monkeypatch.setenv("KAIROS_CORPUS", "kairos-toy")
    assert len(open_corpus("kairos")) == 3
    list_videos("aaaaaaaaaaa", corpus="./kairos-toy")
    assert len(open_corpus("kairos-toy")) == 1
    assert "means ./kairos-toy" in kairos("get", "toy")
    shutil.rmtree("kairos-toy")
    monkeypatch.delenv("KAIROS_CATALOGUE")
    assert len(open_corpus("kairos-toy")) == 3


def test_options_that_make_no_sense(publisher, kairos):
    assert "Did you mean 'videomme'" in kairos("get", "vidomme", code=1)
    assert "--list" in kairos("get", code=1)
    assert "many files" in kairos("get", "toy", "--max-files", 1, code=1)
    with pytest.raises(InvalidInput, match="not both"):
        get_corpus("toy", keep=True, replace=True)
    assert publisher.log == []
