"""The one gate through which a corpus's videos are served, from the store or the user's own folders."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import filelock

from kairos_datasets.corpus.folder import Folder
from kairos_datasets.corpus.waiting import manifest_or_empty
from kairos_datasets.errors import StoreError, VideoUnavailable
from kairos_datasets.hashing import text_hash
from kairos_datasets.media.imported import remembered_places
from kairos_datasets.media.lengths import mismatch
from kairos_datasets.media.listings import Listing
from kairos_datasets.media.options import FetchOptions
from kairos_datasets.media.own_videos import Folders, OwnVideos, Served, named_folders
from kairos_datasets.media.pace import Pacer, Paused
from kairos_datasets.media.purging import purge_listed, purge_slot
from kairos_datasets.media.status import State, Status, now
from kairos_datasets.media.store import Slot, is_writable, store_root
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


class Standing(NamedTuple):
    """Where a video stands, as far as is known without the network."""

    state: State
    reason: str = ""
    next_step: str = ""
    time: datetime | None = None
    served: Served | None = None
    is_own: bool = False


class Library:
    def __init__(
        self,
        folder: Folder,
        videos: Folders = None,
        options: FetchOptions | None = None,
        drawn: Callable[[VideoRecord, bool], Path | None] | None = None,
        destination: Folder | None = None,
    ) -> None:
        """``drawn`` gives the path of a video that a script makes, and makes it if asked to.

        ``destination`` is the corpus that the videos are waiting to enter, whose takedowns count as well.
        """
        self._destination = destination
        self.folder, self.options, self._drawn = folder, options or FetchOptions(), drawn
        self._folders = None if videos is None else named_folders(videos)
        self._applied: str | None = None
        self._listed: set[Source] = set()

    def __reduce__(self) -> tuple[type[Library], tuple[object, ...]]:
        # A worker on another machine has neither this one's working folder nor its variables.
        return Library, (self.folder, named_folders(self._folders), self.options, self._drawn, self._destination)

    @functools.cached_property
    def listing(self) -> Listing:
        return Listing.of(self.folder)

    @functools.cached_property
    def _own(self) -> OwnVideos:
        return OwnVideos([*named_folders(self._folders), *remembered_places(self.folder)])

    def slot(self, source: Source) -> Slot:
        return Slot(store_root(), source)

    def pacer(self, platform: str, *, forget_pause: bool = False) -> Pacer:
        return Pacer(store_root(), platform, self.options.pace_s(platform), forget_pause=forget_pause)

    def apply_takedowns(self) -> None:
        if (digest := self.folder.manifest().digest) != self._applied:
            purge_listed(self.folder)
            self._applied = digest

    def check(self, video: VideoRecord) -> None:
        """Raise if the video has been taken down. Call this before work on it, and again after keeping anything."""
        self.apply_takedowns()
        for folder in filter(None, (self.folder, self._destination)):
            if entry := manifest_or_empty(folder).takedown_of(video.source.key, video.fingerprint):
                # What was being made meanwhile may have arrived after the purge.
                if video.identity in self._listed:
                    with contextlib.suppress(OSError):
                        purge_slot(video.identity, entry)
                raise entry.error(video.video_id)

    def derived(self, video: VideoRecord) -> Slot:
        """Where to keep what is made from the video, so that a takedown finds it."""
        self.check(video)
        if video.identity not in self._listed:
            self.listing.add([video.identity])
            self._listed.add(video.identity)
        return self.slot(video.identity)

    def signature(self, video: VideoRecord) -> object:
        """What changes whenever the video's pictures would. No video file is opened."""
        status = self.slot(video.source).read()
        files = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in self._own.candidates(video)]
        return status.is_gone, status.files.get("video"), files

    def standing(self, video: VideoRecord, status: Status | None = None) -> Standing:
        slot = self.slot(video.source)
        status = status or slot.read()
        if status.is_gone and status.verdict:
            step = "Drop it from this corpus with `kairos takedown`." if status.withdrawn else _NEXT_STEPS["gone"]
            return Standing("gone", status.verdict.reason, step, status.verdict.time)
        own = (
            Served(path, video.source_start, path)
            if self._drawn and (path := self._drawn(video, False))
            else self._own.find(video)
        )
        if isinstance(own, Served):
            return Standing("available", served=own, is_own=True)
        time = status.verdict.time if status.verdict else None
        if held := slot.held(status):
            if problem := mismatch(video, status.files["video"].duration):
                return Standing("unknown", problem, _OWN_COPY, time)
            return Standing(
                "available", time=time, served=Served(held, video.source_start, slot.held(status, "audio") or held)
            )
        if video.platform == "local":
            return Standing("unknown", own or "No file was found for this local video", _OWN_COPY)
        if (latest := status.latest) is None:
            return Standing("pending", own or "Not fetched yet", _NEXT_STEPS["pending"])
        return Standing(
            latest.state, latest.reason or "Up, but not fetched yet", _NEXT_STEPS[latest.state], latest.time
        )

    def lacks_files(self, slot: Slot, status: Status, *, audio: bool) -> bool:
        sound_is_there = status.sound_is_settled and ("audio" not in status.files or slot.held(status, "audio"))
        return not slot.held(status) or (audio and not sound_is_there)

    def serve(self, video: VideoRecord, *, fetch: bool = True, audio: bool = False, retry: bool = False) -> Served:
        """The video's file. With ``fetch``, a missing one is downloaded and an old verdict renewed.

        Without ``retry``, a source that failed within the hour is not tried again.
        """
        self.derived(video)
        if self._drawn:
            self._drawn(video, True)
        slot = self.slot(video.source)
        standing = self.standing(video, status := slot.read())
        if fetch and video.platform != "local" and not standing.is_own:
            rested = retry or not status.latest or now() - status.latest.time > _RETRY_AFTER
            if status.is_due(held=bool(slot.held(status))) and rested:
                self._recheck(slot)
            status = slot.read()
            if (
                not status.is_gone
                and self.lacks_files(slot, status, audio=audio)
                and (rested or status.latest == status.verdict)
            ):
                self._download(slot, video, audio)
            self.check(video)
            standing = self.standing(video, status := slot.read())
        if standing.served and audio and not standing.is_own and self.lacks_files(slot, status, audio=True):
            cause = status.latest.reason if status.latest else ""
            standing = Standing("pending", f"Its sound is not fetched. {cause}".strip(), "Run `kairos fetch --audio`.")
        if standing.served is None:
            message = (
                f"The video {video.video_id} is not available ({standing.state}): "
                f"{standing.reason.rstrip('.')}. {standing.next_step}"
            )
            raise VideoUnavailable(message, video.video_id, standing.state, standing.reason)
        return standing.served

    def peers(self, platform: str) -> Iterator[Source]:
        """The corpus's sources that are most likely to be up."""
        keys = {key for shard in self.folder.manifest().shards for key in shard.sources if key.startswith(platform)}
        sources = [Source.from_key(key) for key in sorted(keys, key=text_hash)[:200]]
        states = {source: (latest := self.slot(source).read().latest) and latest.state for source in sources}
        yield from (source for state in ("available", None, "blocked") for source in sources if states[source] == state)

    def _recheck(self, slot: Slot) -> None:
        """Renew a verdict only if that needs no waiting; otherwise the last one stands."""
        with (
            contextlib.suppress(filelock.Timeout, Paused, OSError, StoreError),
            slot.work_lock().acquire(blocking=False),
        ):
            self._visit(slot.source, [], audio=False)

    def _download(self, slot: Slot, video: VideoRecord, audio: bool) -> None:
        try:
            if not is_writable(slot.folder.parent):
                return
            with slot.work_lock():
                # Whoever held the lock has probably fetched it.
                if self.lacks_files(slot, status := slot.read(), audio=audio) and not status.is_gone:
                    self._visit(slot.source, [video], audio=audio)
        except Paused as paused:
            if not slot.read().is_gone:
                message = (
                    f"The video {video.video_id} cannot be fetched while {video.platform} is paused: {paused.reason}"
                )
                raise VideoUnavailable(
                    f"{message} {_NEXT_STEPS['blocked']}", video.video_id, "blocked", paused.reason
                ) from None

    def _visit(self, source: Source, videos: list[VideoRecord], *, audio: bool) -> None:
        from kairos_datasets.media.client import Client
        from kairos_datasets.media.fetcher import Fetcher, Run

        run = Run(store_root(), self.pacer(source.platform), functools.partial(self.peers, source.platform))
        hurried = not videos
        if not hurried or run.pacer.take_turn(run.stop, wait=False):
            with contextlib.closing(Client(source.platform, self.options, run.stop, hurried=hurried)) as client:
                Fetcher(run, client, hurried=hurried).visit(source, videos, audio=audio)
