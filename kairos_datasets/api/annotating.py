"""``annotate_videos``: from files, folders and addresses, or from a corpus's own videos, to annotations."""

import contextlib
import json
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from kairos_datasets.annotate import run as running
from kairos_datasets.annotate.settings import Settings
from kairos_datasets.api.corpus import Corpus, open_corpus
from kairos_datasets.checks import check_names
from kairos_datasets.corpus.folder import Folder
from kairos_datasets.corpus.manifest import MANIFEST_NAME
from kairos_datasets.corpus.merge_video import merge_videos
from kairos_datasets.corpus.naming import DEFAULT_NAME, CorpusName, corpus_path
from kairos_datasets.corpus.selection import Selection
from kairos_datasets.corpus.transaction import check_writable
from kairos_datasets.errors import ContentConflict, InvalidInput, UnreadableVideo
from kairos_datasets.formats.importing import import_corpus
from kairos_datasets.home import kairos_home
from kairos_datasets.media.batch import in_shard
from kairos_datasets.media.listings import Listing
from kairos_datasets.media.options import FetchOptions
from kairos_datasets.media.own_videos import Folders
from kairos_datasets.media.probe import probe
from kairos_datasets.schema.records import VideoRecord


def annotate_videos(
    *inputs: CorpusName,
    corpus: CorpusName = DEFAULT_NAME,
    domain: str | None = None,
    split: str | None = None,
    subtitles: Sequence[CorpusName] = (),
    videos: Folders = None,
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
    kairos_home().mkdir(parents=True, exist_ok=True)
    # The inputs wait in a corpus of their own, so that none enters the real one before it is annotated.
    with tempfile.TemporaryDirectory(prefix="inputs-", dir=kairos_home().absolute()) as work:
        waiting = Path(work) / "corpus"
        failed = _list_inputs(inputs, waiting, domain=domain, split=split)
        listed = open_corpus(waiting, videos=videos, fetch_options=fetch_options)
        if (path / MANIFEST_NAME).exists():
            barred = Folder(path).manifest()
            gone = {
                v.video_id: entry.explanation
                for v in listed._selection.records()
                if (entry := barred.takedown_of(v.source.key, v.fingerprint))
            }
            failed |= gone
            listed = listed.select(video_ids=set(listed.video_ids) - gone.keys())
        sources = {video.source for video in in_shard(listed._selection.records(), shard)}
        if not dry_run:
            _measure(listed, [video for video in listed._selection.records() if video.source in sources], path)
        if subtitles:
            import_corpus("subtitles", subtitles, corpus=waiting)
        records = _as_stored([v for v in Selection(Folder(waiting)).records() if v.source in sources], path, failed)
        try:
            if dry_run:
                return running.estimate(records, chosen)
            summary = running.run(records, listed._library, path, chosen, ray)
        finally:
            if (path / MANIFEST_NAME).exists() and not dry_run:
                (listing := Listing(Folder(path))).add(sources)
                listing.remember_files(listed._library.listing.remembered_files)
            listed._library.listing.forget()
    summary.failed |= failed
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
        else running.run(records, corpus._library, Path(corpus.path), chosen, ray)
    )


def _settings(given: dict[str, Any]) -> Settings:
    check_names("option", given, [field.name for field in fields(Settings)])
    return Settings(**given)


def _list_inputs(inputs: Iterable[CorpusName], waiting: Path, **labels: Any) -> dict[str, str]:
    """Returns why each file or row that is not a video was passed over."""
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
    return {row["place"]: row["reason"] for row in map(json.loads, rejected)}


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
    return Selection(Folder(path)).records() if (path / MANIFEST_NAME).exists() else []


def _as_stored(videos: list[VideoRecord], path: Path, failed: dict[str, str]) -> list[VideoRecord]:
    """The videos, with whatever the corpus already knows of them."""
    stored = {v.video_id: v for v in _stored(path)}
    merged = []
    for video in videos:
        try:
            merged.append(
                merge_videos(stored[video.video_id], video, replace=False) if video.video_id in stored else video
            )
        except ContentConflict as error:
            failed[video.video_id] = f"The corpus has another video of this name: {error} Rename the file."
    return merged
