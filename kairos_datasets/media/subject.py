"""A video as what a model is asked about."""

import functools
from pathlib import Path

from kairos_datasets.errors import VideoUnavailable
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.schema.records import VideoRecord
from kairos_datasets.schema.sources import Source


class VideoSubject:
    """Tells a model's caller where replies about a video are kept, and whether a prompt may still be sent."""

    def __init__(self, resolver: VideoResolver, video: VideoRecord, *, shows_pictures: bool) -> None:
        """A prompt that ``shows_pictures`` may not be sent once the platform has removed the video, either."""
        self._resolver = resolver
        self._video = video
        self._shows_pictures = shows_pictures

    @functools.cached_property
    def reply_folders(self) -> list[Path]:
        """The video's own first, and then those from before an import told its address or its file."""
        video = self._video
        source_folders = [self._resolver.derived(video)]
        for earlier_source in dict.fromkeys([*video.source.aliases, Source("local", video.video_id)]):
            source_folders.append(self._resolver.source_folder(earlier_source))
        for source_folder in source_folders:
            source_folder.rescue_replies()
        return list(dict.fromkeys(source_folder.replies for source_folder in source_folders))

    def check(self) -> None:
        """Raise if the prompt may no longer be sent."""
        if not self._shows_pictures:
            self._resolver.check(self._video)
            return
        try:
            self._resolver.serve(self._video, fetch=False)
        except VideoUnavailable:
            self._resolver.source_folder(self._video.source).delete_if_due()
            raise
