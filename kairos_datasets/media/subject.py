"""A video as what a model is asked about."""

import functools
from pathlib import Path

from kairos_datasets.errors import VideoUnavailable
from kairos_datasets.media.library import Library
from kairos_datasets.schema.records import VideoRecord
from kairos_datasets.schema.sources import Source


class VideoSubject:
    def __init__(self, library: Library, video: VideoRecord, *, shows_pictures: bool) -> None:
        """A prompt that ``shows_pictures`` may not be sent once the platform has removed the video, either."""
        self._library, self._video, self._shows_pictures = library, video, shows_pictures

    @functools.cached_property
    def reply_folders(self) -> list[Path]:
        """Its own, and those from before an import told its address or its file."""
        video = self._video
        earlier = [*video.source.aliases, Source("local", video.video_id)]
        slots = [self._library.derived(video), *map(self._library.slot, dict.fromkeys(earlier))]
        for slot in slots:
            slot.rescue_replies()
        return list(dict.fromkeys(slot.replies for slot in slots))

    def check(self) -> None:
        if not self._shows_pictures:
            self._library.check(self._video)
            return
        try:
            self._library.serve(self._video, fetch=False)
        except VideoUnavailable:
            self._library.slot(self._video.source).delete_if_due()
            raise
