"""``annotate_videos``: from files, folders and addresses, or from a corpus's own videos, to annotations."""

import contextlib
import json
import shutil
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from kairos_datasets.annotate import run as running
from kairos_datasets.annotate.settings import Settings
from kairos_datasets.api.corpus import Corpus
from kairos_datasets.checks import check_names
from kairos_datasets.corpus.manifest import MANIFEST_NAME
from kairos_datasets.corpus.merge.matching import StoredVideos
from kairos_datasets.corpus.merge.video import merge_videos
from kairos_datasets.corpus.naming import DEFAULT_NAME, CorpusName, corpus_path
from kairos_datasets.corpus.read.reader import CorpusReader
from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.corpus.read.shard_slice import filed_under
from kairos_datasets.corpus.write.transaction import check_writable
from kairos_datasets.corpus.write.waiting import manifest_or_empty, waiting_room
from kairos_datasets.corpus.write.writer import writing
from kairos_datasets.errors import ContentConflict, InvalidInput, UnreadableVideo
from kairos_datasets.importers.importing import import_corpus
from kairos_datasets.media.batch import in_shard
from kairos_datasets.media.fetch.options import FetchOptions
from kairos_datasets.media.local.imported import RememberedFiles, forget_paths, remember_paths, remembered_paths
from kairos_datasets.media.local.own_videos import VideoFolders
from kairos_datasets.media.local.stored_files import StoredFiles
from kairos_datasets.media.packets.probe import probe
from kairos_datasets.media.resolver import VideoResolver
from kairos_datasets.media.store.listings import SourceListing
from kairos_datasets.sample.builtin import drawn_video
from kairos_datasets.schema.records import VideoRecord


def annotate_videos(
    *inputs: CorpusName,
    corpus: CorpusName = DEFAULT_NAME,
    domain: str | None = None,
    split: str | None = None,
    subtitles: Sequence[CorpusName] = (),
    videos: VideoFolders = None,
    fetch_options: FetchOptions | None = None,
    shard: str | None = None,
    ray: str | None = None,
    dry_run: bool = False,
    **settings: Any,
) -> Any:
    """Annotate video files, folders of them, URLs or lists of URLs, and add them to a corpus, each whole or not at all.

    The options are those of ``kairos annotate``; see docs/annotating.md.
    """
    chosen, path = _settings(settings), corpus_path(corpus)
    check_writable(corpus)
    destination = CorpusReader(path)
    # The inputs wait in a corpus of their own, so that none enters the real one before it is annotated.
    with waiting_room(destination) as waiting:
        failed, notes = _list_inputs(inputs, waiting, domain=domain, split=split)
        resolver = VideoResolver(CorpusReader(waiting), videos, fetch_options, drawn_video, destination)
        listed = Corpus(Selection(resolver.reader), resolver)
        failed |= _turn_away(resolver.reader, destination)
        try:
            mine = in_shard(listed._selection.records(), shard)
            if not dry_run:
                _measure(listed, mine, path)
            if subtitles:
                import_corpus("subtitles", subtitles, corpus=waiting)
            sources = {video.source for video in mine}
            records = _as_stored([v for v in listed._selection.records() if v.source in sources], destination, failed)
            if dry_run:
                return running.estimate(records, chosen)
            summary = running.run(records, resolver, path, chosen, ray)
        finally:
            if manifest_or_empty(destination).shards and not dry_run:
                SourceListing.of(destination).add(filed_under(listed._selection.shard_slices()))
                remember_paths(destination, remembered_paths(resolver.reader))
            forget_paths(resolver.reader)
            resolver.listing.forget()
            if dry_run:
                shutil.rmtree(waiting)
    summary.failed |= failed
    summary.notes += notes
    return summary


def annotate_selection(
    corpus: Corpus,
    *,
    subtitles: Sequence[CorpusName] = (),
    shard: str | None = None,
    ray: str | None = None,
    dry_run: bool = False,
    **settings: Any,
) -> Any:
    chosen, video_ids = _settings(settings), corpus.video_ids
    if not dry_run:
        check_writable(corpus._name_to_write)
        if subtitles:
            import_corpus("subtitles", subtitles, corpus=corpus.path)
    records = in_shard(corpus.select(video_ids=video_ids)._selection.records(), shard)
    return (
        running.estimate(records, chosen)
        if dry_run
        else running.run(records, corpus._resolver, Path(corpus.path), chosen, ray)
    )


def _settings(given: dict[str, Any]) -> Settings:
    check_names("option", given, [field.name for field in fields(Settings)])
    return Settings(**given)


def _list_inputs(inputs: Iterable[CorpusName], waiting: Path, **labels: Any) -> tuple[dict[str, str], Counter[str]]:
    """Returns why each file or row that is not a video was passed over, and the import's notes."""
    names = list(map(str, inputs))
    paths: list[CorpusName] = [name for name in names if "://" not in name]
    if urls := [name for name in names if "://" in name]:
        paths.append(listing := waiting.with_name("addresses.jsonl"))
        listing.write_text("\n".join(json.dumps({"url": url}) for url in urls), "utf-8")
    try:
        summary = import_corpus("videos", paths, corpus=waiting, skip_invalid=True, **labels)
    except InvalidInput:
        # With nothing usable at all, the plain error names the cause.
        summary = import_corpus("videos", paths, corpus=waiting, **labels)
    rejected = Path(summary.invalid_file).read_text("utf-8").splitlines() if summary.invalid_file else []
    return {row["place"]: row["reason"] for row in map(json.loads, rejected)}, summary.notes


def _turn_away(waiting: CorpusReader, destination: CorpusReader) -> dict[str, str]:
    """Remove the inputs that the destination has taken down, or has another file for. Returns the reasons."""
    manifest, reasons = manifest_or_empty(destination), {}
    files, seen = StoredFiles(destination, StoredVideos(destination, manifest)), RememberedFiles()
    with writing(waiting.path) as writer:
        for video in Selection(waiting).records():
            if entry := manifest.takedown_of(video.source.key, video.fingerprint):
                reasons[video.video_id] = entry.explanation
            elif clash := files.clash(video):
                reasons[video.video_id] = f"{seen.paths_of(video.fingerprint or '')[0]}: {clash}"
            else:
                continue
            writer.remove(video.video_id, is_superseded=True)
        for entry in manifest.takedowns:
            writer.add_takedown(entry)
    return reasons


def _measure(listed: Corpus, videos: list[VideoRecord], path: Path) -> None:
    """An address gives no duration, and without one a long source cannot be divided into parts."""
    known = {video.source: video.source_duration or video.duration for video in _stored(path) if not video.is_clip}
    unknown = [video for video in videos if video.duration is None and video.platform != "local"]
    usable = (
        listed.select(video_ids=[video.video_id for video in unknown if not known.get(video.source)]).fetch().usable
    )
    for video in unknown:
        with contextlib.suppress(UnreadableVideo):
            if video.video_id in usable:
                known[video.source] = probe(listed.video(video.video_id).fetch()).duration
    rows = [
        {"video_id": v.video_id, "url": v.source.url, "duration": known[v.source]}
        for v in unknown
        if known.get(v.source)
    ]
    if rows:
        (file := Path(listed.path).with_name("durations.jsonl")).write_text("\n".join(map(json.dumps, rows)), "utf-8")
        import_corpus("videos", file, corpus=listed.path)


def _stored(path: Path) -> list[VideoRecord]:
    return Selection(CorpusReader(path)).records() if (path / MANIFEST_NAME).exists() else []


def _as_stored(videos: list[VideoRecord], destination: CorpusReader, failed: dict[str, str]) -> list[VideoRecord]:
    """The videos, with the id that the corpus has for them and whatever else it knows."""
    stored, merged = StoredVideos(destination, manifest_or_empty(destination)), {}
    for video in videos:
        parts = [old for old in stored.of_source(video) if old.part is not None and old.part == video.part]
        old = stored.match(video) or next(iter(parts), None)
        if old and video.platform == "local":
            # A renamed file must not pass for another source.
            video = video.model_copy(update={"video_id": old.video_id, "source_id": old.source_id})
        try:
            record = merge_videos(old, video, replace=False) if old else video
        except ContentConflict as error:
            failed[video.video_id] = f"The corpus has another video of this name: {error} Rename the file."
        else:
            merged[record.video_id] = record
    return list(merged.values())
