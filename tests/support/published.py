"""What the tests of publishing share."""

from helpers import write
from kairos_datasets import import_corpus, open_corpus

REPO = "org/name"
VIDEO = "synthetic-sports-1"
A, B, C = "aaaaaaaaaaa", "bbbbbbbbbbb", "ccccccccccc"


def describe(corpus, video_id, *texts, **options):
    """Import a video with a description for each second, and open the corpus."""
    import_corpus("frame-captions", write(f"{video_id}.json", texts), corpus=corpus, **options)
    return open_corpus(corpus)
