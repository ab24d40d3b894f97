"""The annotator's dealings with the corpus: reading what a video has, and adding what was made."""

import functools
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tenacity

from kairos_datasets.annotate.planning import layers_of
from kairos_datasets.annotate.results import AnnotationSummary
from kairos_datasets.annotate.video import AnnotatedVideo, VideoRows
from kairos_datasets.corpus.manifest import Manifest
from kairos_datasets.corpus.read.reader import CorpusReader
from kairos_datasets.corpus.read.shard_slice import locate
from kairos_datasets.corpus.write.spool import InputRows
from kairos_datasets.corpus.write.writer import Writer, writing
from kairos_datasets.errors import CorpusLocked, InvalidInput
from kairos_datasets.schema.arrow import to_arrow
from kairos_datasets.schema.records import AudioSegment, Frame, Layer, Record, Shot

_LONGEST_WAIT_FOR_THE_CORPUS_S = 3600


def read_stored_rows(video_id: str, readers: Sequence[CorpusReader], *, needs_frames: bool) -> VideoRows:
    """Each of a video's layers, from the first corpus that has rows of it."""
    rows = VideoRows()
    for reader in readers:
        if not rows.shots:
            rows.shots = _read(reader, video_id, "shots", Shot)
        if needs_frames and not rows.frames:
            rows.frames = _read(reader, video_id, "frames", Frame)
        kinds = {segment.kind for segment in rows.audio}
        segments = _read(reader, video_id, "audio", AudioSegment)
        rows.audio += [segment for segment in segments if segment.kind not in kinds]
    return rows


def store(videos: Sequence[AnnotatedVideo], corpus: Path, origin: CorpusReader, summary: AnnotationSummary) -> None:
    """Add finished videos to the corpus in one commit, and count them. ``origin`` is the corpus that listed them."""
    if not videos:
        return
    try:
        layers = _write(videos, corpus, origin)
    except InvalidInput as error:
        if len(videos) == 1:
            summary.failed[videos[0].video.video_id] = str(error)
            return
        # One video that breaks a rule must not keep the others out.
        for annotated in videos:
            store([annotated], corpus, origin, summary)
        return
    summary.layers.update(layers)
    manifest = CorpusReader(corpus).manifest()
    for annotated in videos:
        video = annotated.video
        takedown = manifest.takedown_of(video.source.key, video.fingerprint)
        if takedown:
            summary.failed[video.video_id] = str(takedown.error(video.video_id))
            continue
        summary.annotated.append(video.video_id)
        summary.notes += annotated.notes
        if annotated.work_folder:
            shutil.rmtree(annotated.work_folder, ignore_errors=True)


@tenacity.retry(
    retry=tenacity.retry_if_exception_type(CorpusLocked),
    stop=tenacity.stop_after_delay(_LONGEST_WAIT_FOR_THE_CORPUS_S),
    reraise=True,
)
def _write(videos: Sequence[AnnotatedVideo], corpus: Path, origin: CorpusReader) -> list[Layer]:
    """Returns the layers that were added, once for each video."""
    layers = []
    # Replacing lets shots that were there get their transitions.
    with writing(corpus, replace=True) as writer:
        for annotated in videos:
            # Subtitles that came with the input enter together with the rest.
            subtitles = []
            if origin.path != corpus:
                subtitles = _read(origin, annotated.video.video_id, "audio", AudioSegment)
            layers += _add(writer, annotated, subtitles)
    return layers


def _add(writer: Writer, annotated: AnnotatedVideo, subtitles: list[AudioSegment]) -> list[Layer]:
    """Add only what the corpus still lacks, as another process may have annotated the video meanwhile."""
    video = annotated.video
    rows = annotated.rows
    stored = writer.stored.match(video)
    present = layers_of(stored) - annotated.redone if stored else set()
    if rows.frames and "frames" in present:
        raise InvalidInput("The corpus already has descriptions of it, which were kept.")
    tables = {
        "frames": _input_rows("frames", rows.frames),
        "entities": _input_rows("entities", rows.entities),
        "audio": _input_rows("audio", [segment for segment in rows.audio + subtitles if segment.kind not in present]),
    }
    if rows.frames or "shots" not in present:
        tables["shots"] = _input_rows("shots", rows.shots)
    if stored and annotated.redone:
        writer.clear(stored, annotated.redone)
    credits = [entry for entry in video.layers if entry.layer not in present]
    writer.add(video.model_copy(update={"layers": credits}), tables, place=video.video_id)
    return [entry.layer for entry in credits]


def _input_rows(table: str, records: Sequence[Record]) -> InputRows:
    return InputRows(to_arrow(table, records), lambda number: f"{table}, row {number}")


def _read[R: Record](reader: CorpusReader, video_id: str, table: str, record_type: type[R]) -> list[R]:
    rows = reader.consistently(functools.partial(_rows_in_version, reader, video_id, table))
    return [record_type(**row) for row in rows]


def _rows_in_version(reader: CorpusReader, video_id: str, table: str, manifest: Manifest) -> list[dict[str, Any]]:
    rows = []
    for shard_slice in locate(reader, manifest, [video_id]):
        rows += shard_slice.read(table).to_pylist()
    return rows
