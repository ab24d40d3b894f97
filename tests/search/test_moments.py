"""Finding a text's moments across a corpus."""

from helpers import write_videos
from kairos_datasets import open_corpus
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
