"""Telling whether a file that has a stored video's name is that video."""

import functools

from kairos_datasets.corpus.merge.matching import StoredVideos
from kairos_datasets.corpus.read.reader import CorpusReader
from kairos_datasets.media.local.fingerprint import fingerprint
from kairos_datasets.media.local.imported import RememberedFiles, remembered_paths
from kairos_datasets.media.local.own_videos import OwnVideos
from kairos_datasets.schema.records import VideoRecord


class StoredFiles:
    """The files that a corpus's local videos were made from."""

    def __init__(self, reader: CorpusReader, stored: StoredVideos) -> None:
        self._reader = reader
        self._stored = stored
        self._remembered = RememberedFiles()

    @functools.cached_property
    def _own_videos(self) -> OwnVideos:
        return OwnVideos(remembered_paths(self._reader))

    def clash(self, video: VideoRecord) -> str | None:
        """Says which other file the corpus has under this one's name, if any."""
        if not video.fingerprint or video.platform != "local":
            return None
        for stored_video in self._stored.of_source(video):
            if original := self._other_file(stored_video, video.fingerprint):
                return (
                    f"The corpus's video {stored_video.video_id} was made from another file of this name: {original}. "
                    "Rename the new one or, if it shows the same video, run `kairos import videos FILE --replace`."
                )
        return None

    def _other_file(self, stored_video: VideoRecord, new_fingerprint: str) -> str | None:
        """Names the stored video's file, unless it has the new content or nothing is known of it."""
        if stored_video.platform != "local" or stored_video.fingerprint == new_fingerprint:
            return None
        if stored_video.fingerprint:
            paths = self._remembered.paths_of(stored_video.fingerprint)
            return str(paths[0]) if paths else "one that was not imported on this machine"
        # Format 1 has no fingerprints, so the file that it would be shown with stands for it.
        paths = self._own_videos.named_like(stored_video)
        if paths and fingerprint(paths[0]) != new_fingerprint:
            return str(paths[0])
        return None
