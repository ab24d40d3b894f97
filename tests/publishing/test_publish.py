"""What goes up, the card, and what is refused."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from helpers import content, files, list_videos, write
from kairos_datasets import (
    CorpusNotFound,
    InvalidInput,
    import_corpus,
    open_corpus,
)
from published import REPO, VIDEO
from servers import TOKEN


def in_new_process(expression):
    # Naming a commit keeps stock `datasets` from asking a second host about the repository.
    program = f"import json, datasets, kairos_datasets as k; print(json.dumps({expression}))"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.slow
@pytest.mark.parametrize("where", ["hub", "s3"])
def test_real_data_from_import_to_takedown(real, kairos, request, where):
    server = request.getfixturevalue(where)
    address = REPO if where == "hub" else f"{server.bucket}/corpus"
    import_corpus("videomme", next((real / "videomme").iterdir()), corpus="local")
    sports = [row["video_id"] for row in open_corpus("local").select(domain="sports").rows("qa")]

    def streamed():
        kairos("link", address)
        stock = f"{REPO!r}, revision={server.sha(REPO)!r}" if where == "hub" else "'kairos'"
        return in_new_process(
            f"[[row['video_id'] for row in rows] for rows in (k.load_dataset({address!r}, 'qa', domain='sports', "
            f"split='test', streaming=True), datasets.load_dataset({stock}, name='qa.sports', split='test', "
            "streaming=True), datasets.load_dataset('kairos', 'qa.sports', split='test'))]"
        )

    first = kairos("publish", address, "--corpus", "local", "--license", "CC-BY-4.0", "--json")
    assert (first["videos"], len(sports)) == (900, 360)
    if where == "hub":
        assert streamed() == [sports] * 3
    kairos("takedown", sports[0], "--corpus", "local")
    second = kairos("publish", address, "--corpus", "local", "--json", *["--keep-history"] * (where == "hub"))
    assert (second["files_uploaded"], second["files_deleted"], second["license"]) == (3, 3, "cc-by-4.0")
    # An outdated link must not serve the rows from stock's own cache.
    if where == "hub":
        with pytest.raises(AssertionError, match="FileNotFoundError"):
            in_new_process("len(datasets.load_dataset('kairos', 'qa.sports', split='test'))")
    assert streamed() == [sports[3:]] * 3


def test_only_listed_files_go_up_privately_and_once(hub, local, kairos):
    for name in ("cookies.txt", "a.mp4", "data/notes.txt"):
        write(f"local/{name}", "private")
    assert "(private)" in kairos("publish", REPO, "--corpus", "local")
    published = hub.files(REPO)
    assert {name for name in published if not name.endswith(".parquet")} == {
        ".gitattributes",
        "README.md",
        "manifest.json",
    }
    assert not any(os.getcwd().encode() in data for data in published.values())  # noqa: PTH109
    assert content(REPO) == content("local")
    assert open_corpus(f"hf://datasets/{REPO}").validate().ok
    commits = list(hub.repos[REPO]["commits"])
    assert not local.publish(REPO).changed
    assert list(hub.repos[REPO]["commits"]) == commits
    assert "is private" in kairos("publish", REPO, "--corpus", "local", "--public", code=1)
    assert local.publish("org/open", public=True).private is False
    assert len(open_corpus("org/open", token=False)) == 3
    with pytest.raises(CorpusNotFound, match="HF_TOKEN"):
        open_corpus(REPO, token=False)
    assert TOKEN.encode() not in b"".join(files(os.environ["KAIROS_HOME"]).values())


def test_the_card(hub, local):
    hostile = "<script>x</script> | [a](http://b)\n# c"
    question = {"video_id": VIDEO, "question": "Why?", "options": ["a", "b"], "answer": "a"}
    import_corpus("mcq", write("q.jsonl", [question]), corpus="local", made_by=hostile)
    local.publish(REPO, license="mit")
    card = hub.files(REPO)["README.md"].decode()
    assert all(
        words in card for words in ("Synthetic data", "## Provenance", "## Limitations", "## Takedowns", "@misc")
    )
    assert not any(words in card for words in ("<script>", "](http", "\n# c"))
    edited = card.replace("---\n", "---\nextra_gated_prompt: Agree\n", 1) + "\nMy own words."
    hub.commit(REPO, hub.files(REPO) | {"README.md": edited.encode()})
    local.takedown(VIDEO)
    local.publish(REPO, keep_history=True)
    card = hub.files(REPO)["README.md"].decode()
    header = yaml.safe_load(card.split("---\n")[1])
    assert (header["license"], header["extra_gated_prompt"]) == ("mit", "Agree")
    assert len(header["dataset_info"]) == len(header["configs"])
    assert "Videos: 2." in card
    assert card.endswith("My own words.")


def test_what_publishing_refuses(local, kairos):
    write("papers/thesis.tex", "mine")
    list_videos("abcdefghijk", corpus="other")
    shutil.copytree("local", "old-copy")
    local.takedown(VIDEO)
    local.publish("out")
    published = files("out")
    for corpus, destination, words in [
        ("local", "papers", "not a corpus"),
        ("local", "local/copy", "could be a folder"),
        ("local", "./local/copy", "inside it"),
        ("other", "out", "another corpus"),
        ("old-copy", "out", f"kairos takedown` on: {VIDEO}"),
    ]:
        assert words in kairos("publish", destination, "--corpus", corpus, code=1)
    with pytest.raises(InvalidInput, match="subset"):
        local.select(domain="arts").publish("out")
    questions = [{"video_id": "abcdefghijk", "question": text, "answer": "Yes"} for text in ("Shared?", "Private?")]
    for name, question in zip(("shared", "private"), questions, strict=True):
        import_corpus("mcq", write("q.jsonl", [question]), corpus="other", benchmark=name, answer_format="text")
    with pytest.raises(InvalidInput, match="subset"):
        open_corpus("other").select(benchmark="shared").publish("out")
    next(Path("local/data/qa").rglob("*.parquet")).write_bytes(b"x")
    assert "not valid" in kairos("publish", "out", "--corpus", "local", code=1)
    assert (files("out"), files("papers")) == (published, {"papers/thesis.tex": b"mine"})
    kairos("publish", "out", "--corpus", "other", "--replace")
    assert open_corpus("out").video_ids == ["abcdefghijk"]


def test_errors_never_show_credentials(kairos, quick_retries, dead_address):
    printed = kairos("stats", "--corpus", f"http://alice:secret@{dead_address}/corpus", code=1)
    assert "cannot be reached" in printed
    assert "secret" not in printed
