"""``subtitles``: SRT and WebVTT files, as speech."""

import re
from collections.abc import Iterator, Sequence

import webvtt

from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.files import File
from kairos_datasets.importers.parsing.rows import Fields
from kairos_datasets.importers.parsing.video_fields import video_named, without_video_suffix
from kairos_datasets.importers.run import ImportRun
from kairos_datasets.progress import track
from kairos_datasets.schema.records import AudioSegment

FIELDS = Fields({})
# What yt-dlp puts between the name and the extension: .en, .zh-Hans, .en-orig, .ai-zh, .eng.
_LANGUAGE = re.compile(r"\.[a-z]{2,3}(-[A-Za-z0-9]{2,8})*$")


def read(run: ImportRun, paths: Sequence[File]) -> None:
    for file in track(run.find_files(paths, [".srt", ".vtt"]), "Reading"):
        name = run.options.video_id or file.stem
        if not run.options.video_id and name not in run.writer.base.positions:
            name = without_video_suffix(_LANGUAGE.sub("", name))
        video = video_named(run, name)
        for place, cue, text in _new_words(run, file, _parse(run, file).captions):
            with run.checking(place, str(cue)):
                start, end = cue.start_in_milliseconds / 1000, cue.end_in_milliseconds / 1000
                run.put(
                    video, place, AudioSegment(video_id=video.video_id, kind="speech", start=start, end=end, text=text)
                )
        run.flush()


def _parse(run: ImportRun, file: File) -> webvtt.WebVTT:
    text = run.read_text(file).lstrip()
    try:
        cues = webvtt.from_string(text, format="vtt" if text.startswith("WEBVTT") else "srt")
    except webvtt.WebVTTError as error:
        raise InvalidInput(f"{file} is neither SRT nor WebVTT ({error}). It must start with a cue or WEBVTT.") from None
    for issue in cues.parse_issues:
        run.reject(f"{file}, line {issue.line}", issue.message, issue.lines)
    return cues


def _new_words(run: ImportRun, file: File, cues: list[webvtt.Caption]) -> Iterator[tuple[str, webvtt.Caption, str]]:
    """Each cue's text, without the lines that rolling captions carry over from the cue before."""
    lines = [[" ".join(line.split()) for line in cue.text.split("\n") if line.strip()] for cue in cues]
    carried = [0]
    for number in range(1, len(lines)):
        before, now = lines[number - 1 : number + 1]
        follows_at_once = cues[number].start_in_milliseconds - cues[number - 1].end_in_milliseconds <= 100
        counts = range(min(len(before), len(now), 4) if follows_at_once else 0, 0, -1)
        carried.append(next((count for count in counts if before[-count:] == now[:count]), 0))
    # In ordinary subtitles a repeated line was said twice. Rolling ones keep repeating, and add to what they repeat.
    grows = any(0 < count < len(now) for count, now in zip(carried, lines, strict=False))
    is_rolling = grows and 2 * sum(map(bool, carried)) >= len(lines) - 1
    for number, (cue, now, count) in enumerate(zip(cues, lines, carried, strict=False), 1):
        fresh = now[count:] if is_rolling else now
        run.notes["lines repeated by rolling captions dropped"] += len(now) - len(fresh)
        if fresh:
            yield f"{file}, cue {number}", cue, " ".join(fresh)
