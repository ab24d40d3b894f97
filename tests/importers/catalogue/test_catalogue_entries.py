"""The entries that are built in. Nothing here downloads."""

import re
from pathlib import Path

import pytest

from helpers import column, write
from kairos_datasets import CorpusNotFound, InvalidInput, import_corpus, load_dataset, open_corpus
from kairos_datasets.importers.catalogue.entry import find_entry, list_catalogue
from publishers import part, write_entry


@pytest.fixture(autouse=True)
def _offline(monkeypatch):
    monkeypatch.setenv("KAIROS_OFFLINE", "1")


def test_the_list_and_the_manual_mark_what_is_unverified(kairos):
    entries = kairos("get", "--list", "--json")["entries"]
    printed = kairos("get", "--list")
    manual = (Path(__file__).parents[3] / "docs/catalogue.md").read_text("utf-8")
    assert {entry["verified"] for entry in entries} == {True, False}
    for entry in entries:
        assert all(entry[key] in printed for key in ("size", "license", "citation", "videos"))
        assert (f"{entry['name']}: {entry['title']} (unverified)" in printed) != entry["verified"]
        (row,) = re.findall(rf"(?m)^\| `{entry['name']}` .*", manual)
        assert ("Unverified" in row) != entry["verified"]


def test_every_file_on_github_is_pinned_and_has_a_checksum():
    files = [file for entry in list_catalogue() for part in entry.parts for file in part.files]
    on_github = [file for file in files if not file.url.startswith("hf://")]
    assert len(on_github) > 30
    for file in on_github:
        assert re.match(r"https://raw\.githubusercontent\.com/[^/]+/[^/]+/[0-9a-f]{40}/", file.url)
        assert file.has_checksum


def test_an_entry_without_checksums_cannot_pass_for_verified():
    write_entry(parts=[part("val", {"url": "hf://datasets/org/toy/val.jsonl"})])
    with pytest.raises(InvalidInput, match=r"toy\.toml.*say why the entry is unverified"):
        list_catalogue()


def test_the_entry_of_egoschema_joins_its_public_answers():
    options = {f"option {number}": f"Way {number}" for number in range(5)}
    rows = [{"q_uid": uid, "google_drive_id": "x", "question": "How?", **options} for uid in ("u-1", "u-2")]
    files = [write("questions.json", rows), write("subset_answers.json", {"u-2": 3})]
    (entry_part,) = find_entry("egoschema").parts
    assert [file.name for file in entry_part.files] == [file.name for file in files]
    import_corpus(entry_part.format, files, answer_format=entry_part.answer_format)
    assert (column("qa", "video_id"), column("qa", "answer")) == (["u-1", "u-2"], [None, "Way 3"])


def test_without_a_corpus_the_error_leads_to_the_sample_the_catalogue_and_the_annotator():
    with pytest.raises(CorpusNotFound) as raised:
        load_dataset("kairos")
    assert all(words in str(raised.value) for words in ("kairos-sample", "kairos get --list", "kairos annotate"))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*has only")
@pytest.mark.parametrize(
    ("name", "table", "count", "missing"),
    [
        ("nextgqa", "qa", 8911, 0),
        ("videomme", "qa", 2700, 0),
        ("longvideobench", "qa", 1337, 0),
        ("cgbench", "qa", 3000, 0),
        ("mlvu", "qa", 539 + 206, 7),
        ("lv-haystack", "qa", 1200, 1),
        ("youcook2", "captions", 3492, 1),
        ("activitynet-captions", "captions", 17505, 1),
        ("qvhighlights", "qa", 1550, 2),
        ("charades-sta", "qa", 3720, 1),
        ("action100m-examples", "videos", 10, 0),
        ("action100m", "videos", 10, 0),
    ],
)
def test_real_files_are_found_and_imported(real, kairos, name, table, count, missing):
    summary = kairos("get", name, "--from", real, "--json")
    assert (summary["rows"][table], len(summary["parts_missing"]), summary["skipped"]) == (count, missing, 0)
    layers = open_corpus(f"kairos-{name}").stats()["layers"]
    assert {layer for layer in layers if layers[layer]} == set(summary["entry"]["layers"])
