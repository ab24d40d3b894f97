"""Finding a text's moments across a corpus."""

import random

import pytest

from helpers import in_home, write_videos
from kairos_datasets import open_corpus, write_corpus
from searchable import described


def test_moments_across_a_corpus(kairos):
    first = described(
        s5="A cat is riding a bicycle.", s6="A cat rides a bicycle slowly.", s50="A category of concatenation."
    )
    second = described(video_id="w", s70="Bicycles.", s3="一只熊猫", s40="Cats sleep.") | {
        "layers": ["frames", "speech"]
    }
    write_videos(
        "kairos", [first, second | {"audio": [{"kind": "speech", "start": 9.5, "end": 10, "text": "(Ride!)"}]}]
    )
    corpus = open_corpus()
    places = [(moment["video_id"], moment["time"]) for moment in corpus.search("CATS ride bicycles")]
    assert (places[0], sorted(places[1:])) == (("v", 5), [("w", 9.5), ("w", 40), ("w", 70)])
    assert corpus.search("CATS ride bicycles", 2) == corpus.search("CATS ride bicycles")[:2]
    assert [moment["time"] for moment in corpus.select(video_ids="w").search("熊猫")] == [3]
    assert [corpus.search(text) for text in ("", "the", ".*", "zebra(")] == [[]] * 4
    assert kairos("search", "sleeping", "--json")["moments"][0]["text"] == "Cats sleep."


def test_the_index_follows_changes_and_goes_with_a_takedown():
    def captions(video_id, *texts, **fields):
        return [
            {"video_id": video_id, "start": 40 * number, "end": 40 * number + 1, "text": text, **fields}
            for number, text in enumerate(texts)
        ]

    write_corpus([*captions("a", "A zebra.", domain="arts"), *captions("b", "A quokka.", domain="sports")])
    corpus = open_corpus()
    assert [moment["video_id"] for moment in corpus.search("zebra")] == ["a"]
    write_corpus(captions("a", "Two zebras run.", track="mine"))
    assert [moment["text"] for moment in corpus.select(track="mine").search("zebra")] == ["Two zebras run."]
    corpus.search("run")
    # Only the shard that changed was indexed again.
    assert len(in_home("index")) == 3
    corpus.takedown("b")
    assert in_home("index") == []
    assert corpus.search("quokka") == []


@pytest.mark.parametrize("seed", range(3))
def test_lines_with_all_the_words_come_first_whatever_their_shard(seed):
    rng = random.Random(seed)
    words = ["red", "green", "blue", "pink", "grey", "teal"]
    lines = [
        {"video_id": f"v{number % 6}", "domain": ["arts", "sports"][number % 2], "start": number, "end": number + 1}
        | {"text": " ".join(rng.sample(words, 3))}
        for number in range(900)
    ]
    write_corpus(lines)
    selected = ["v0", "v1", "v3"]
    wanted = {
        (line["video_id"], line["start"] // 30)
        for line in lines
        if line["video_id"] in selected and {"red", "blue"} <= set(line["text"].split())
    }
    found = open_corpus().select(video_ids=selected).search("red blue", k=len(wanted))
    assert {(moment["video_id"], moment["time"] // 30) for moment in found} == wanted
    assert all(moment["text"] == lines[int(moment["time"])]["text"] for moment in found)
