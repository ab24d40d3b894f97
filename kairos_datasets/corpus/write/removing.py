"""Dropping videos from a corpus without barring them."""

from collections.abc import Sequence

from kairos_datasets.corpus.naming import CorpusName
from kairos_datasets.corpus.read.selection import Selection, find_videos
from kairos_datasets.corpus.results import WriteSummary
from kairos_datasets.corpus.write.writer import writing
from kairos_datasets.errors import InvalidInput, VideoNotFound


def remove_videos(selection: Selection, corpus: CorpusName, names: Sequence[str]) -> WriteSummary:
    if not names:
        raise InvalidInput("Name the videos to remove. For all of a selection, pass `*selection.video_ids`.")
    with writing(corpus) as writer:
        selected = set(selection.video_ids())
        for name in names:
            video_ids = selected.intersection(find_videos(writer.base, str(name)))
            if not video_ids:
                raise VideoNotFound(f"The video {name!r} is in the corpus, but not in this selection.")
            for video_id in video_ids:
                writer.remove(video_id)
    return writer.summary
