"""``action100m``: Action100M, which divides each video into a tree of segments and has models describe them.

The segments are found by clustering what the frames show. They are not shots, so that layer stays empty.
"""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from kairos_datasets.checks import one_of
from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.dense import put_credited, rows_of_dense_file
from kairos_datasets.importers.parsing.paths import File
from kairos_datasets.importers.parsing.rows import Fields, Row, make_labels
from kairos_datasets.importers.parsing.values import is_blank, to_id, to_list, to_object, to_seconds, to_text
from kairos_datasets.importers.parsing.video_fields import video_named
from kairos_datasets.importers.run import ImportRun
from kairos_datasets.progress import track
from kairos_datasets.schema.records import AudioSegment, Caption, Frame, Layer, Record, VideoRecord

# ``caption`` is no column. Mapping it chooses among the texts that a segment has.
FIELDS = Fields({"video_uid": "", "metadata": "", "nodes": "", "caption": ""})
_COLUMNS = Fields({"video_uid": "", "metadata": "", "nodes": ""}, required=("video_uid", "metadata", "nodes"))
_SEGMENT = Fields(dict.fromkeys(("start", "end", "llama3_caption"), ""))
_LINE = Fields({"time": "", "text": ""})
_CAPTION_TEXTS = {
    "summary.brief": ("gpt", "summary", "brief"),
    "summary.detailed": ("gpt", "summary", "detailed"),
    "action.brief": ("gpt", "action", "brief"),
    "action.detailed": ("gpt", "action", "detailed"),
    "plm_caption": ("plm_caption",),
    "plm_action": ("plm_action",),
}
_DEFAULT_CAPTION_TEXT = "summary.brief"
# The stated duration is rounded to whole seconds.
_ROUNDING_S = 1.0
# The transcript has no end times. A line lasts until the next, but not through a long silence.
_LONGEST_LINE_S = 10.0
_SOUND_TAG = re.compile(r"\[([^\W\d_][^\[\]]*)\]")


class _Line(NamedTuple):
    start: float
    text: str


def read(run: ImportRun, paths: Sequence[File]) -> None:
    chosen_text = run.options.keys.get("caption", _DEFAULT_CAPTION_TEXT)
    caption_text = one_of("caption text", chosen_text, _CAPTION_TEXTS) if chosen_text else None
    for file in track(run.find_files(paths, [".parquet", ".json", ".jsonl"]), "Reading"):
        for row in rows_of_dense_file(run, file, _COLUMNS):
            with run.checking(row.place, {"video_uid": row.raw("video_uid")}):
                _put_video(run, _unwrapped(row), caption_text)
            run.flush()


def _unwrapped(row: Row) -> Row:
    """The publisher's sample in JSON has each field in a list of one."""
    video_uid = row.raw("video_uid")
    if not isinstance(video_uid, list) or len(video_uid) != 1:
        return row
    return Row(row.place, {name: row.need(name, to_list)[0] for name in _COLUMNS.aliases}, _COLUMNS)


def _put_video(run: ImportRun, row: Row, caption_text: str | None) -> None:
    metadata = row.get("metadata", to_object) or {}
    segments = [Row(row.place, to_object(node), _SEGMENT) for node in row.get("nodes", to_list) or []]
    video = _video(run, row.need("video_uid", to_id), metadata, segments)
    audio = list(_audio(run, video, metadata.get("transcript")))
    records: dict[Layer, Sequence[Record]] = {
        "frames": list(_frames(run, video, segments)),
        "speech": [segment for segment in audio if segment.kind == "speech"],
        "ambient": [segment for segment in audio if segment.kind == "ambient"],
        "captions": list(_captions(video, segments, _CAPTION_TEXTS[caption_text])) if caption_text else [],
    }
    captioner = "PLM-3B" if caption_text and caption_text.startswith("plm") else "a GPT model"
    credit: dict[Layer, str] = {
        "frames": "Action100M, written by Llama-3.2-Vision-11B",
        "captions": f"Action100M ({caption_text}), written by {captioner}",
        "speech": "Action100M, from the video's transcript",
        "ambient": "Action100M, from the tags in the video's transcript",
    }
    put_credited(run, video, row.place, records, credit)


def _video(run: ImportRun, youtube_id: str, metadata: dict[str, Any], segments: list[Row]) -> VideoRecord:
    stated_s = to_seconds(metadata["duration"]) if metadata.get("duration") else None
    segments_end = max((_span(segment)[1] for segment in segments), default=0.0)
    duration_s = max(stated_s or 0, segments_end)
    if not duration_s:
        raise InvalidInput("it has neither a duration nor segments")
    if stated_s and segments_end and abs(segments_end - stated_s) <= _ROUNDING_S:
        duration_s = segments_end
    is_inferred = stated_s is None or duration_s > stated_s + _ROUNDING_S
    run.notes["videos whose segments run past their stated duration, lengthened"] += is_inferred and bool(stated_s)
    labels = [*make_labels("title", metadata.get("title")), *make_labels("upload_date", metadata.get("upload_date"))]
    return video_named(
        run, youtube_id, platform="youtube", duration=duration_s, duration_is_inferred=is_inferred, labels=labels
    )


def _span(segment: Row) -> tuple[float, float]:
    """Times are stored in single precision, which turns 6.07 into 6.0700002."""
    return round(segment.need("start", to_seconds), 3), round(segment.need("end", to_seconds), 3)


def _frames(run: ImportRun, video: VideoRecord, segments: list[Row]) -> Iterator[Frame]:
    """The smallest segments have a description of their middle frame. It goes to the nearest second inside them."""
    descriptions: dict[int, str] = {}
    for segment in segments:
        description = segment.raw("llama3_caption")
        if is_blank(description):
            continue
        start, end = _span(segment)
        first_second = math.ceil(start)
        last_second = math.ceil(end) - 1
        middle_second = round((start + end) / 2)
        second = min(max(middle_second, first_second), last_second)
        if first_second > last_second or second in descriptions:
            # The second before or after shows another segment, and perhaps another scene.
            run.notes["frame descriptions left out, as their segment holds no whole second"] += 1
        else:
            descriptions[second] = to_text(description)
    for second in sorted(descriptions):
        yield Frame(video_id=video.video_id, second=second, is_reference=True, description=descriptions[second])


def _captions(video: VideoRecord, segments: list[Row], keys: Sequence[str]) -> Iterator[Caption]:
    for segment in segments:
        text: Any = segment.values
        for key in keys:
            text = None if text is None else to_object(text).get(key)
        if not is_blank(text):
            start, end = _span(segment)
            yield Caption(video_id=video.video_id, start=start, end=end, text=to_text(text))


def _audio(run: ImportRun, video: VideoRecord, transcript: object) -> Iterator[AudioSegment]:
    duration_s = video.duration or 0
    lines = sorted(_lines(transcript), key=lambda line: line.start)
    starts = sorted({line.start for line in lines})
    next_start = dict(zip(starts, [*starts[1:], math.inf], strict=False))
    for line in lines:
        if line.start >= duration_s:
            run.notes["lines of transcript left out, as they start after the video's end"] += 1
            continue
        end = round(min(next_start[line.start], line.start + _LONGEST_LINE_S, duration_s), 3)
        tag = _SOUND_TAG.fullmatch(line.text)
        if tag:
            yield AudioSegment(video_id=video.video_id, kind="ambient", start=line.start, end=end, text=tag[1])
        else:
            yield AudioSegment(video_id=video.video_id, kind="speech", start=line.start, end=end, text=line.text)


def _lines(transcript: object) -> Iterator[_Line]:
    for values in to_list(transcript or []):
        line = Row("", to_object(values), _LINE)
        if not is_blank(line.raw("text")):
            yield _Line(line.need("time", to_seconds), " ".join(line.need("text", to_text).split()))
