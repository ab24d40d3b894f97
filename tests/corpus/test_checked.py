"""The notes of shards that have passed the rules."""

import os

from helpers import write
from kairos_datasets import import_corpus, open_corpus
from kairos_datasets.home import kairos_home


def test_cleaning_deletes_only_old_notes():
    import_corpus("videos", write("videos.csv", "video_id,domain\na,sports\nb,gaming\n"))
    old, recent = (kairos_home() / "checked").iterdir()
    os.utime(old, (0, 0))
    open_corpus().clean(dry_run=True)
    assert old.exists()
    open_corpus().clean()
    assert (old.exists(), recent.exists()) == (False, True)
