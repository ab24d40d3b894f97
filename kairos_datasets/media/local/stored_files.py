"""Telling whether a file that has a stored video's name is that video."""

import functools

from kairos_datasets.corpus.merge.matching import StoredVideos
from kairos_datasets.corpus.read.reader import CorpusReader
from kairos_datasets.media.local.fingerprint import fingerprint
from kairos_datasets.media.local.imported import RememberedFiles, remembered_paths
from kairos_datasets.media.local.own_videos import OwnVideos
from kairos_datasets.schema.records import VideoRecord


class StoredFiles:
    def __init__(self, reader: CorpusReader, stored: StoredVideos) -> None:
        self._reader, self._stored = reader, stored
        self._remembered = RememberedFiles()

    @functools.cached_property
    def _own(self) -> OwnVideos:
        return OwnVideos(remembered_paths(self._reader))

    def clash(self, video: VideoRecord) -> str | None:
        """Says which other file the corpus has under this one's name, if any."""
        if not video.fingerprint or video.platform != "local":
            return None
        for old in self._stored.of_source(video):
            if old.platform != "local" or old.fingerprint == video.fingerprint:
                continue
            if old.fingerprint:
                paths = self._remembered.paths_of(old.fingerprint)
                original = str(paths[0]) if paths else "one that was not imported on this machine"
            else:
                # Format 1 has no fingerprints, so the file that it would be shown with stands for it.
                paths = self._own.named_like(old)
                if not paths or fingerprint(paths[0]) == video.fingerprint:
                    continue
                original = str(paths[0])
            return (
                f"The corpus's video {old.video_id} was made from another file of this name: {original}. "
                "Rename the new one or, if it shows the same video, run `kairos import videos FILE --replace`."
            )
        return None
