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
from kairos_datasets.media.fetch.options import FetchOptions
from kairos_datasets.media.fetch.pace import Pacer, Paused
from kairos_datasets.media.lengths import mismatch
from kairos_datasets.media.local.imported import remembered_paths
from kairos_datasets.media.local.own_videos import OwnVideos, VideoFile, VideoFolders, named_folders
from kairos_datasets.media.store.listings import SourceListing
from kairos_datasets.media.store.purging import purge_listed, purge_source
from kairos_datasets.media.store.source_folder import SourceFolder, is_writable, store_root
from kairos_datasets.media.store.status import State, Status, now
from kairos_datasets.schema.records import VideoRecord
from kairos_datasets.schema.sources import Source

# After a failed try, readers leave a source alone for this long.
_RETRY_AFTER = timedelta(hours=1)
_OWN_COPY = "If you have a copy, name its folder with --videos, videos= or $KAIROS_VIDEOS."
_NEXT_STEPS: dict[State, str] = {
    "available": "Run `kairos fetch`.",
    "pending": "Run `kairos fetch`.",
    "gone": "Its annotations stay loadable. `kairos check --all` asks the platform again.",
    "restricted": "Run `kairos fetch` with --cookies or --proxy, if you are entitled to see it.",
    "blocked": "Run `kairos fetch` later. If it persists, see `kairos doctor`, or try --cookies or another network.",
    "unknown": f"Run `kairos fetch` later. {_OWN_COPY}",
}


class Availability(NamedTuple):
    """Where a video stands, as far as is known without the network."""

    state: State
    reason: str = ""
    next_step: str = ""
    time: datetime | None = None
    served: VideoFile | None = None
    is_own: bool = False


class VideoResolver:
    def __init__(
        self,
        reader: CorpusReader,
        videos: VideoFolders = None,
        options: FetchOptions | None = None,
        drawn: Callable[[VideoRecord, bool], Path | None] | None = None,
        destination: CorpusReader | None = None,
    ) -> None:
        """``drawn`` gives the path of a video that a script makes, and makes it if asked to.

        ``destination`` is the corpus that the videos are waiting to enter, whose takedowns count as well.
        """
        self._destination = destination
        self.reader, self.options, self._drawn = reader, options or FetchOptions(), drawn
        self._folders = None if videos is None else named_folders(videos)
        self._applied: str | None = None
        self._listed: set[Source] = set()

    def __reduce__(self) -> tuple[type[VideoResolver], tuple[object, ...]]:
        # A worker on another machine has neither this one's working folder nor its variables.
        return VideoResolver, (self.reader, named_folders(self._folders), self.options, self._drawn, self._destination)

    @functools.cached_property
    def listing(self) -> SourceListing:
        return SourceListing.of(self.reader)

    @functools.cached_property
    def _own(self) -> OwnVideos:
        return OwnVideos([*named_folders(self._folders), *remembered_paths(self.reader)])

    def source_folder(self, source: Source) -> SourceFolder:
        return SourceFolder(store_root(), source)

    def pacer(self, platform: str, *, forget_pause: bool = False) -> Pacer:
        return Pacer(store_root(), platform, self.options.pace_s(platform), forget_pause=forget_pause)

    def apply_takedowns(self) -> None:
        if (digest := self.reader.manifest().digest) != self._applied:
            purge_listed(self.reader)
            self._applied = digest

    def locate(self, manifest: Manifest, video_id: str) -> ShardSlice:
        """The video's rows in this version of the corpus, or an error that says why it has none."""
        if found := locate(self.reader, manifest, [video_id]):
            return found[0]
        self.apply_takedowns()
        if entry := manifest.takedown_of(f"local:{video_id}"):
            raise entry.error(video_id)
        raise VideoNotFound(f"The video {video_id!r} is no longer in the corpus.")

    def record(self, video_id: str) -> VideoRecord:
        """The video's row of ``videos``, as the corpus now stands."""
        return self.reader.consistently(lambda manifest: self.locate(manifest, video_id).records()[0])

    def check(self, video: VideoRecord) -> None:
        """Raise if the video has been taken down. Call this before work on it, and again after keeping anything."""
        self.apply_takedowns()
        for reader in filter(None, (self.reader, self._destination)):
            if entry := manifest_or_empty(reader).takedown_of(video.source.key, video.fingerprint):
                # What was being made meanwhile may have arrived after the purge.
                if video.identity in self._listed:
                    with contextlib.suppress(OSError):
                        purge_source(video.identity, entry)
                raise entry.error(video.video_id)

    def derived(self, video: VideoRecord) -> SourceFolder:
        """Where to keep what is made from the video, so that a takedown finds it."""
        self.check(video)
        if video.identity not in self._listed:
            self.listing.add([video.identity])
            self._listed.add(video.identity)
        return self.source_folder(video.identity)

    def signature(self, video: VideoRecord) -> object:
        """What changes whenever the video's pictures would. No video file is opened."""
        status = self.source_folder(video.source).read()
        files = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in self._own.candidates(video)]
        return status.is_gone, status.files.get("video"), files

    def availability(self, video: VideoRecord, status: Status | None = None) -> Availability:
        source_folder = self.source_folder(video.source)
        status = status or source_folder.read()
        if status.is_gone and status.verdict:
            step = "Drop it from this corpus with `kairos takedown`." if status.withdrawn else _NEXT_STEPS["gone"]
            return Availability("gone", status.verdict.reason, step, status.verdict.time)
        own = (
            VideoFile(path, video.source_start, path)
            if self._drawn and (path := self._drawn(video, False))
            else self._own.find(video)
        )
        if isinstance(own, VideoFile):
            return Availability("available", served=own, is_own=True)
        time = status.verdict.time if status.verdict else None
        if held := source_folder.held(status):
            if problem := mismatch(video, status.files["video"].duration):
                return Availability("unknown", problem, _OWN_COPY, time)
            return Availability(
                "available",
                time=time,
                served=VideoFile(held, video.source_start, source_folder.held(status, "audio") or held),
            )
        if video.platform == "local":
            return Availability("unknown", own or "No file was found for this local video", _OWN_COPY)
        if (latest := status.latest) is None:
            return Availability("pending", own or "Not fetched yet", _NEXT_STEPS["pending"])
        return Availability(
            latest.state, latest.reason or "Up, but not fetched yet", _NEXT_STEPS[latest.state], latest.time
        )

    def lacks_files(self, source_folder: SourceFolder, status: Status, *, audio: bool) -> bool:
        sound_is_there = status.sound_is_settled and (
            "audio" not in status.files or source_folder.held(status, "audio")
        )
        return not source_folder.held(status) or (audio and not sound_is_there)

    def serve(self, video: VideoRecord, *, fetch: bool = True, audio: bool = False, retry: bool = False) -> VideoFile:
        """The video's file. With ``fetch``, a missing one is downloaded and an old verdict renewed.

        Without ``retry``, a source that failed within the hour is not tried again.
        """
        self.derived(video)
        if self._drawn:
            self._drawn(video, True)
        source_folder = self.source_folder(video.source)
        availability = self.availability(video, status := source_folder.read())
        if fetch and video.platform != "local" and not availability.is_own:
            rested = retry or not status.latest or now() - status.latest.time > _RETRY_AFTER
            if status.is_due(held=bool(source_folder.held(status))) and rested:
                self._recheck(source_folder)
            status = source_folder.read()
            if (
                not status.is_gone
                and self.lacks_files(source_folder, status, audio=audio)
                and (rested or status.latest == status.verdict)
            ):
                self._download(source_folder, video, audio)
            self.check(video)
            availability = self.availability(video, status := source_folder.read())
        if (
            availability.served
            and audio
            and not availability.is_own
            and self.lacks_files(source_folder, status, audio=True)
        ):
            cause = status.latest.reason if status.latest else ""
            availability = Availability(
                "pending", f"Its sound is not fetched. {cause}".strip(), "Run `kairos fetch --audio`."
            )
        if availability.served is None:
            message = (
                f"The video {video.video_id} is not available ({availability.state}): "
                f"{availability.reason.rstrip('.')}. {availability.next_step}"
            )
            raise VideoUnavailable(message, video.video_id, availability.state, availability.reason)
        return availability.served

    def peers(self, platform: str) -> Iterator[Source]:
        """The corpus's sources that are most likely to be up."""
        keys = {key for shard in self.reader.manifest().shards for key in shard.sources if key.startswith(platform)}
        sources = [Source.from_key(key) for key in sorted(keys, key=text_hash)[:200]]
        states = {source: (latest := self.source_folder(source).read().latest) and latest.state for source in sources}
        yield from (source for state in ("available", None, "blocked") for source in sources if states[source] == state)

    def _recheck(self, source_folder: SourceFolder) -> None:
        """Renew a verdict only if that needs no waiting; otherwise the last one stands."""
        with (
            contextlib.suppress(filelock.Timeout, Paused, OSError, StoreError),
            source_folder.work_lock().acquire(blocking=False),
        ):
            self._visit(source_folder.source, [], audio=False)

    def _download(self, source_folder: SourceFolder, video: VideoRecord, audio: bool) -> None:
        try:
            if not is_writable(source_folder.folder.parent):
                return
            with source_folder.work_lock():
                # Whoever held the lock has probably fetched it.
                if self.lacks_files(source_folder, status := source_folder.read(), audio=audio) and not status.is_gone:
                    self._visit(source_folder.source, [video], audio=audio)
        except Paused as paused:
            if not source_folder.read().is_gone:
                message = (
                    f"The video {video.video_id} cannot be fetched while {video.platform} is paused: {paused.reason}"
                )
                raise VideoUnavailable(
                    f"{message} {_NEXT_STEPS['blocked']}", video.video_id, "blocked", paused.reason
                ) from None

    def _visit(self, source: Source, videos: list[VideoRecord], *, audio: bool) -> None:
        from kairos_datasets.media.fetch.client import Client
        from kairos_datasets.media.fetch.fetcher import Fetcher, Run

        run = Run(store_root(), self.pacer(source.platform), functools.partial(self.peers, source.platform))
        hurried = not videos
        if not hurried or run.pacer.take_turn(run.stop, wait=False):
            with contextlib.closing(Client(source.platform, self.options, run.stop, hurried=hurried)) as client:
                Fetcher(run, client, hurried=hurried).visit(source, videos, audio=audio)
