"""The one gate through which a corpus's videos are served, from the store or the user's own folders."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import filelock

from kairos_datasets.corpus.manifest import Manifest
from kairos_datasets.corpus.read.reader import CorpusReader
from kairos_datasets.corpus.read.shard_slice import ShardSlice, locate
from kairos_datasets.corpus.write.waiting import manifest_or_empty
from kairos_datasets.errors import StoreError, VideoNotFound, VideoUnavailable
from kairos_datasets.hashing import text_hash
from kairos_datasets.media.fetch.options import FetchOptions, pace_s
from kairos_datasets.media.fetch.pace import Pacer, Paused
from kairos_datasets.media.lengths import length_mismatch
from kairos_datasets.media.local.imported import remembered_paths
from kairos_datasets.media.local.own_videos import OwnVideos, SearchOutcome, VideoFile, VideoFolders, named_folders
from kairos_datasets.media.results import State
from kairos_datasets.media.store.listings import SourceListing
from kairos_datasets.media.store.purging import purge_listed, purge_source
from kairos_datasets.media.store.source_folder import SourceFolder, is_writable, store_root
from kairos_datasets.media.store.status import SourceStatus, now
from kairos_datasets.schema.records import VideoRecord
from kairos_datasets.schema.sources import Source

# After a failed try, readers leave a source alone for this long.
_RETRY_AFTER = timedelta(hours=1)
_MOST_LIKELY_CONTROLS = 200
_USE_OWN_COPY = "If you have a copy, name its folder with --videos, videos= or $KAIROS_VIDEOS."
_NEXT_STEPS: dict[State, str] = {
    "available": "Run `kairos fetch`.",
    "pending": "Run `kairos fetch`.",
    "gone": "Its annotations stay loadable. `kairos check --all` asks the platform again.",
    "restricted": "Run `kairos fetch` with --cookies or --proxy, if you are entitled to see it.",
    "blocked": "Run `kairos fetch` later. If it persists, see `kairos doctor`, or try --cookies or another network.",
    "unknown": f"Run `kairos fetch` later. {_USE_OWN_COPY}",
}


class Availability(NamedTuple):
    """Where a video stands, as far as is known without the network."""

    state: State
    reason: str = ""
    next_step: str = ""
    time: datetime | None = None
    """When the platform said so."""
    file: VideoFile | None = None
    """None unless the video can be read right now."""
    is_own: bool = False
    """The file is the user's or is drawn by a script, so nothing needs fetching."""


class VideoResolver:
    """Finds the file of each video of one corpus, fetches it if need be, and refuses what was taken down."""

    def __init__(
        self,
        reader: CorpusReader,
        videos: VideoFolders = None,
        options: FetchOptions | None = None,
        drawn: Callable[[VideoRecord, bool], Path | None] | None = None,
        destination: CorpusReader | None = None,
    ) -> None:
        """
        Args:
            reader: The corpus.
            videos: The folders of videos that the user already has. By default, those in ``$KAIROS_VIDEOS``.
            options: How to fetch.
            drawn: Gives the path of a video that a script makes, and makes it if the second argument is true.
            destination: The corpus that the videos are waiting to enter, whose takedowns count as well.
        """
        self.reader = reader
        self.options = options or FetchOptions()
        self._folders = None if videos is None else named_folders(videos)
        self._drawn = drawn
        self._destination = destination
        self._purged_digest: str | None = None
        self._listed_sources: set[Source] = set()

    def __reduce__(self) -> tuple[type[VideoResolver], tuple[object, ...]]:
        # A worker on another machine has neither this one's working folder nor its variables.
        return VideoResolver, (self.reader, named_folders(self._folders), self.options, self._drawn, self._destination)

    @functools.cached_property
    def listing(self) -> SourceListing:
        return SourceListing.of(self.reader)

    @functools.cached_property
    def _own_videos(self) -> OwnVideos:
        return OwnVideos([*named_folders(self._folders), *remembered_paths(self.reader)])

    def source_folder(self, source: Source) -> SourceFolder:
        return SourceFolder(store_root(), source)

    def pacer(self, platform: str) -> Pacer:
        return Pacer(store_root(), platform, pace_s(self.options, platform))

    def apply_takedowns(self) -> None:
        """Delete what this machine holds of the corpus's takedowns, once for each version of the corpus."""
        digest = self.reader.manifest().digest
        if digest != self._purged_digest:
            purge_listed(self.reader)
            self._purged_digest = digest

    def locate(self, manifest: Manifest, video_id: str) -> ShardSlice:
        """The video's rows in this version of the corpus, or an error that says why it has none."""
        if shard_slices := locate(self.reader, manifest, [video_id]):
            return shard_slices[0]
        self.apply_takedowns()
        if takedown := manifest.takedown_of(f"local:{video_id}"):
            raise takedown.error(video_id)
        raise VideoNotFound(f"The video {video_id!r} is no longer in the corpus.")

    def record(self, video_id: str) -> VideoRecord:
        """The video's row of ``videos``, as the corpus now stands."""
        return self.reader.consistently(lambda manifest: self.locate(manifest, video_id).records()[0])

    def check(self, video: VideoRecord) -> None:
        """Raise if the video has been taken down. Call this before work on it, and again after keeping anything."""
        self.apply_takedowns()
        for reader in (self.reader, self._destination):
            if reader is None:
                continue
            takedown = manifest_or_empty(reader).takedown_of(video.source.key, video.fingerprint)
            if takedown is None:
                continue
            # What was being made meanwhile may have arrived after the purge.
            if video.identity in self._listed_sources:
                with contextlib.suppress(OSError):
                    purge_source(video.identity, takedown)
            raise takedown.error(video.video_id)

    def derived(self, video: VideoRecord) -> SourceFolder:
        """Where to keep what is made from the video, so that a takedown finds it."""
        self._check_and_list(video)
        return self.source_folder(video.identity)

    def signature(self, video: VideoRecord) -> object:
        """What changes whenever the video's pictures would. No video file is opened."""
        status = self.source_folder(video.source).read()
        own_files = []
        for path in self._own_videos.candidates(video):
            stat = path.stat()
            own_files.append((str(path), stat.st_size, stat.st_mtime_ns))
        return status.is_gone, status.files.get("video"), own_files

    def availability(self, video: VideoRecord, status: SourceStatus | None = None) -> Availability:
        """Give the ``status`` of the video's source if it has been read already."""
        source_folder = self.source_folder(video.source)
        status = status or source_folder.read()
        if status.is_gone and status.verdict:
            next_step = _NEXT_STEPS["gone"]
            if status.withdrawn:
                next_step = "Drop it from this corpus with `kairos takedown`."
            return Availability("gone", status.verdict.reason, next_step, status.verdict.time)

        own = self._find_own(video)
        if own.file:
            return Availability("available", file=own.file, is_own=True)

        if video_path := source_folder.held(status):
            time = status.verdict.time if status.verdict else None
            if problem := length_mismatch(video, status.files["video"].duration):
                return Availability("unknown", problem, _USE_OWN_COPY, time)
            audio_path = source_folder.held(status, "audio") or video_path
            return Availability("available", time=time, file=VideoFile(video_path, video.source_start, audio_path))

        if video.platform == "local":
            return Availability("unknown", own.problem or "No file was found for this local video", _USE_OWN_COPY)
        finding = status.latest
        if finding is None:
            return Availability("pending", own.problem or "Not fetched yet", _NEXT_STEPS["pending"])
        reason = finding.reason or "Up, but not fetched yet"
        return Availability(finding.state, reason, _NEXT_STEPS[finding.state], finding.time)

    def serve(self, video: VideoRecord, *, fetch: bool = True, audio: bool = False, retry: bool = False) -> VideoFile:
        """The video's file, or ``VideoUnavailable``.

        Args:
            video: The video's row.
            fetch: Download a missing file, and renew an old verdict.
            audio: The sound is needed too.
            retry: Also try a source that failed within the hour.
        """
        self._check_and_list(video)
        if self._drawn:
            self._drawn(video, True)
        source_folder = self.source_folder(video.source)
        status = source_folder.read()
        availability = self.availability(video, status)
        if fetch and video.platform != "local" and not availability.is_own:
            self._bring_up_to_date(source_folder, status, video, audio=audio, retry=retry)
            self.check(video)
            status = source_folder.read()
            availability = self.availability(video, status)

        if availability.file is None:
            raise _unavailable(video, availability)
        if audio and not availability.is_own and source_folder.lacks_files(status, audio=True):
            cause = status.latest.reason if status.latest else ""
            reason = f"Its sound is not fetched. {cause}".strip()
            raise _unavailable(video, Availability("pending", reason, "Run `kairos fetch --audio`."))
        return availability.file

    def likely_controls(self, platform: str) -> Iterator[Source]:
        """Some of the corpus's sources on this platform, those most likely to be up first."""
        keys: set[str] = set()
        for shard in self.reader.manifest().shards:
            keys.update(key for key in shard.sources if key.startswith(platform))

        by_state: dict[State | None, list[Source]] = {"available": [], None: [], "blocked": []}
        for key in sorted(keys, key=text_hash)[:_MOST_LIKELY_CONTROLS]:
            source = Source.from_key(key)
            finding = self.source_folder(source).read().latest
            state = finding.state if finding else None
            if state in by_state:
                by_state[state].append(source)
        for sources in by_state.values():
            yield from sources

    def _check_and_list(self, video: VideoRecord) -> None:
        """Only a source in the corpus's listing is reached by the corpus's later takedowns."""
        self.check(video)
        if video.identity not in self._listed_sources:
            self.listing.add([video.identity])
            self._listed_sources.add(video.identity)

    def _find_own(self, video: VideoRecord) -> SearchOutcome:
        drawn_path = self._drawn(video, False) if self._drawn else None
        if drawn_path:
            return SearchOutcome(file=VideoFile(drawn_path, video.source_start, drawn_path))
        return self._own_videos.find(video)

    def _bring_up_to_date(
        self, source_folder: SourceFolder, status: SourceStatus, video: VideoRecord, *, audio: bool, retry: bool
    ) -> None:
        may_ask_again = retry or not status.latest or now() - status.latest.time > _RETRY_AFTER
        is_held = bool(source_folder.held(status))
        if may_ask_again and status.is_due(held=is_held):
            self._recheck(source_folder)

        status = source_folder.read()
        if status.is_gone or not source_folder.lacks_files(status, audio=audio):
            return
        last_try_succeeded = status.latest == status.verdict
        if may_ask_again or last_try_succeeded:
            self._download(source_folder, video, audio=audio)

    def _recheck(self, source_folder: SourceFolder) -> None:
        """Renew a verdict only if that needs no waiting; otherwise the last one stands."""
        with (
            contextlib.suppress(filelock.Timeout, Paused, OSError, StoreError),
            source_folder.work_lock().acquire(blocking=False),
        ):
            if self.pacer(source_folder.source.platform).take_turn_if_free():
                self._visit(source_folder, [], audio=False, hurried=True)

    def _download(self, source_folder: SourceFolder, video: VideoRecord, *, audio: bool) -> None:
        if not is_writable(source_folder.folder.parent):
            return
        try:
            with source_folder.work_lock():
                # Whoever held the lock has probably fetched it.
                status = source_folder.read()
                if not status.is_gone and source_folder.lacks_files(status, audio=audio):
                    self._visit(source_folder, [video], audio=audio, hurried=False)
        except Paused as paused:
            if source_folder.read().is_gone:
                return
            message = (
                f"The video {video.video_id} cannot be fetched while {video.platform} is paused: "
                f"{paused.reason} {_NEXT_STEPS['blocked']}"
            )
            raise VideoUnavailable(message, video.video_id, "blocked", paused.reason) from None

    def _visit(self, source_folder: SourceFolder, videos: list[VideoRecord], *, audio: bool, hurried: bool) -> None:
        # These load yt-dlp.
        from kairos_datasets.media.fetch.client import PlatformClient
        from kairos_datasets.media.fetch.fetcher import Fetcher, PlatformSession

        platform = source_folder.source.platform
        session = PlatformSession(self.pacer(platform), functools.partial(self.likely_controls, platform))
        with PlatformClient(platform, self.options, session.stop, hurried=hurried) as client:
            Fetcher(session, client, hurried=hurried).visit(source_folder, videos, audio=audio)


def _unavailable(video: VideoRecord, availability: Availability) -> VideoUnavailable:
    message = (
        f"The video {video.video_id} is not available ({availability.state}): "
        f"{availability.reason.rstrip('.')}. {availability.next_step}"
    )
    return VideoUnavailable(message, video.video_id, availability.state, availability.reason)
