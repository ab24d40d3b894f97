"""Finding which of a corpus's videos another description speaks of."""

from kairos_datasets.corpus.manifest import Manifest, source_names
from kairos_datasets.corpus.merge.video import names_its_source
from kairos_datasets.corpus.read.reader import CorpusReader
from kairos_datasets.corpus.read.shard_slice import ShardSlice
from kairos_datasets.schema.records import VideoRecord


class StoredVideos:
    """The ``videos`` rows of one version, read a shard at a time as they are needed."""

    def __init__(self, reader: CorpusReader, manifest: Manifest) -> None:
        self._reader = reader
        self._manifest = manifest
        self._records: dict[str, VideoRecord] = {}

    def get(self, video_id: str) -> VideoRecord | None:
        if video_id not in self._manifest.positions:
            return None
        if video_id not in self._records:
            records = ShardSlice.whole(self._reader, self._manifest.shard_of(video_id)).records()
            self._records |= {record.video_id: record for record in records}
        return self._records[video_id]

    def of_source(self, video: VideoRecord) -> list[VideoRecord]:
        """The videos that are windows on the same source as ``video``."""
        if not self._manifest.shards:
            return []
        video_ids = []
        for name in sorted(source_names(video.source, video.fingerprint)):
            video_ids += self._manifest.videos_by_source_name.get(name, [])
        candidates = [self.get(video_id) for video_id in dict.fromkeys(video_ids)]
        return [other for other in candidates if other and _share_a_source(video, other)]

    def match(self, video: VideoRecord) -> VideoRecord | None:
        """The video with the same id, or the same whole source under another name, such as ``v_ID`` or a new one."""
        if video.video_id in self._manifest.positions:
            return self.get(video.video_id)
        wholes = [other for other in self.of_source(video) if other.is_whole and video.is_whole]
        return wholes[0] if len(wholes) == 1 else None


def _share_a_source(one: VideoRecord, other: VideoRecord) -> bool:
    if one.source == other.source:
        return True
    if one.fingerprint and one.fingerprint == other.fingerprint and "local" in (one.platform, other.platform):
        return True
    if names_its_source(one) and names_its_source(other):
        return False
    return one.source_id == other.source_id or (one.source.upload or one.source) == other.source.upload
