"""Annotating files and addresses. They wait in a corpus of their own, so that none enters the real one unfinished."""

import contextlib
import shutil
from collections.abc import Iterable, Iterator, Sequence

from kairos_datasets.annotate.estimate import estimate
from kairos_datasets.annotate.listing import Listing, list_inputs, state_durations
from kairos_datasets.annotate.results import AnnotationEstimate, AnnotationSummary
from kairos_datasets.annotate.run import annotate_all
from kairos_datasets.annotate.settings import AnnotationSettings
from kairos_datasets.corpus.merge.matching import StoredVideos
from kairos_datasets.corpus.merge.video import merge_videos
from kairos_datasets.corpus.naming import CorpusName, corpus_path
from kairos_datasets.corpus.read.reader import CorpusReader
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.corpus.read.shard_slice import filed_under
from kairos_datasets.corpus.write.transaction import check_writable
from kairos_datasets.corpus.write.waiting import manifest_or_empty, waiting_room
from kairos_datasets.corpus.write.writer import writing
from kairos_datasets.errors import ContentConflict, UnreadableVideo, VideoUnavailable
from kairos_datasets.importers.importing import import_corpus
from kairos_datasets.media import batch
from kairos_datasets.media.fetch.options import FetchOptions
from kairos_datasets.media.local.imported import RememberedFiles, forget_paths, remember_paths, remembered_paths
from kairos_datasets.media.local.own_videos import VideoFolders
from kairos_datasets.media.local.stored_files import StoredFiles
from kairos_datasets.media.packets.probe import probe
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.media.store.listings import SourceListing
from kairos_datasets.sample.builtin import drawn_video
from kairos_datasets.schema.records import VideoRecord
from kairos_datasets.schema.sources import Source


@contextlib.contextmanager
def waiting_inputs(
    inputs: Iterable[CorpusName],
    *,
    corpus: CorpusName,
    domain: str | None,
    split: str | None,
    videos: VideoFolders,
    fetch_options: FetchOptions | None,
    dry_run: bool,
) -> Iterator[WaitingInputs]:
    """List the inputs in a waiting corpus, which lasts beyond the block only while it has unfinished videos."""
    destination = CorpusReader(corpus_path(corpus))
    check_writable(corpus)
    with waiting_room(destination) as path:
        listing = list_inputs(inputs, path, domain=domain, split=split)
        resolver = VideoResolver(CorpusReader(path), videos, fetch_options, drawn_video, destination)
        try:
            yield WaitingInputs(listing, resolver, destination)
        finally:
            forget_paths(resolver.reader)
            resolver.listing.forget()
            if dry_run:
                shutil.rmtree(path)


class WaitingInputs:
    """The inputs of one run. Call either ``annotate`` or ``estimate``, once."""

    def __init__(self, listing: Listing, resolver: VideoResolver, destination: CorpusReader) -> None:
        self._failed = dict(listing.failed)
        self._notes = listing.notes
        self._resolver = resolver
        self._waiting = resolver.reader
        self._destination = destination

    def annotate(
        self, settings: AnnotationSettings, *, subtitles: Sequence[CorpusName], shard: str | None, ray: str | None
    ) -> AnnotationSummary:
        try:
            listed = self._admit(shard)
            self._measure(listed)
            videos = self._complete(listed, subtitles)
            summary = annotate_all(videos, self._resolver, self._destination.path, settings, ray)
        finally:
            self._hand_over_files()
        summary.failed |= self._failed
        summary.notes += self._notes
        return summary

    def estimate(
        self, settings: AnnotationSettings, *, subtitles: Sequence[CorpusName], shard: str | None
    ) -> AnnotationEstimate:
        listed = self._admit(shard)
        return estimate(self._complete(listed, subtitles), self._resolver, settings)

    def _admit(self, shard: str | None) -> list[VideoRecord]:
        """The shard's videos, without those that the destination has taken down or has another file for."""
        manifest = manifest_or_empty(self._destination)
        stored_files = StoredFiles(self._destination, StoredVideos(self._destination, manifest))
        given_files = RememberedFiles()
        with writing(self._waiting.path) as writer:
            for video in Selection(self._waiting).records():
                if takedown := manifest.takedown_of(video.source.key, video.fingerprint):
                    self._failed[video.video_id] = takedown.explanation
                elif clash := stored_files.clash(video):
                    paths = given_files.paths_of(video.fingerprint or "")
                    self._failed[video.video_id] = f"{paths[0]}: {clash}"
                else:
                    continue
                writer.remove(video.video_id, is_superseded=True)
            for takedown in manifest.takedowns:
                writer.add_takedown(takedown)
        return batch.in_shard(Selection(self._waiting).records(), shard)

    def _measure(self, videos: Sequence[VideoRecord]) -> None:
        """An address gives no duration, and without one a long source cannot be divided into parts."""
        unmeasured = [video for video in videos if video.duration is None and video.platform != "local"]
        if not unmeasured:
            return
        known_s = self._stored_durations_s()
        durations_s = {video.video_id: known_s[video.source] for video in unmeasured if video.source in known_s}
        to_fetch = [video for video in unmeasured if video.source not in known_s]
        self._fetch(to_fetch)
        for video in to_fetch:
            # Such a video fails with its reason when its turn comes.
            with contextlib.suppress(VideoUnavailable, UnreadableVideo):
                file = self._resolver.serve(video, fetch=False)
                durations_s[video.video_id] = probe(file.path).duration
        state_durations(unmeasured, durations_s, self._waiting.path)

    def _stored_durations_s(self) -> dict[Source, float]:
        """The lengths of the sources that the destination has."""
        durations_s: dict[Source, float] = {}
        if not manifest_or_empty(self._destination).shards:
            return durations_s
        for video in Selection(self._destination).records():
            duration_s = video.source_duration or video.duration
            if duration_s and not video.is_clip:
                durations_s[video.source] = duration_s
        return durations_s

    def _fetch(self, videos: Sequence[VideoRecord]) -> None:
        resolver = self._resolver
        resolver.apply_takedowns()
        resolver.listing.add(video.identity for video in videos)
        visits = batch.plan_visits(resolver, videos, "fetch", audio=False)
        batch.make_visits(resolver, visits, audio=False, wait=False, now=False)

    def _complete(self, listed: Sequence[VideoRecord], subtitles: Sequence[CorpusName]) -> list[VideoRecord]:
        """The videos of the listed sources as they now stand, with subtitles and all that the destination knows."""
        if subtitles:
            import_corpus("subtitles", subtitles, corpus=self._waiting.path)
        sources = {video.source for video in listed}
        stored = StoredVideos(self._destination, manifest_or_empty(self._destination))
        videos = {}
        for video in Selection(self._waiting).records():
            if video.source not in sources:
                continue
            try:
                merged = _merged_with_stored(video, stored)
            except ContentConflict as error:
                self._failed[video.video_id] = f"The corpus has another video of this name: {error} Rename the file."
            else:
                videos[merged.video_id] = merged
        return list(videos.values())

    def _hand_over_files(self) -> None:
        """Let the destination find the files that were given or downloaded."""
        if manifest_or_empty(self._destination).shards:
            sources = filed_under(Selection(self._waiting).shard_slices())
            SourceListing.of(self._destination).add(sources)
            remember_paths(self._destination, remembered_paths(self._waiting))


def _merged_with_stored(video: VideoRecord, stored: StoredVideos) -> VideoRecord:
    """The video with the id that the corpus has for it, and whatever else the corpus knows of it."""
    old = stored.match(video)
    if old is None and video.part is not None:
        old = next((part for part in stored.of_source(video) if part.part == video.part), None)
    if old is None:
        return video
    if video.platform == "local":
        # A renamed file must not pass for another source.
        video = video.model_copy(update={"video_id": old.video_id, "source_id": old.source_id})
    return merge_videos(old, video, replace=False)
