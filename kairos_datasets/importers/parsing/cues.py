"""Reading subtitle files of any usual kind as cues of plain text."""

import itertools
import math
import re
import statistics
from collections.abc import Iterator
from typing import Any, NamedTuple

import pysubs2
import webvtt

from kairos_datasets.errors import InvalidInput
from kairos_datasets.importers.parsing.nesting import Nesting, load_entries
from kairos_datasets.importers.parsing.paths import File
from kairos_datasets.importers.parsing.rows import Fields, Row
from kairos_datasets.importers.parsing.spans import TIME_ALIASES, TimeScale, TimeSpan, has_bounds
from kairos_datasets.importers.parsing.tables import Entry
from kairos_datasets.importers.parsing.values import is_blank, to_seconds, to_text
from kairos_datasets.importers.run import ImportRun

JSON_SUFFIXES = (".json3", ".json", ".jsonl")
# Where one video's subtitles come in several of these, the earliest is read.
SUBTITLE_SUFFIXES = (".srt", ".vtt", ".ass", ".ssa", ".ttml", *JSON_SUFFIXES)
FIELDS = Fields(
    {"text": "content line word sentence transcript", **TIME_ALIASES, "length": "duration dur"},
    required=("text", "start|span"),
    is_one_table=False,
)
_EMPTY_CUES = "cues without text left out"

_WHOLE_SECOND_TIMING = re.compile(r"(?m)^([ \t]*\d[\d:]+:\d\d)([ \t]*-->[ \t]*\d[\d:]+:\d\d)(?=\s|$)")
_TIMING_FIRST = re.compile(r"\d+:.*-->")
# Blank lines between a cue's times and its text, as opposed to those before the next cue, its name or a comment.
_BLANK_BEFORE_TEXT = re.compile(r"(?m)^(.*-->.*\n)(\n++)(?!.*-->|.+\n.*-->|NOTE\b|\Z)")
_RUBY_READING = re.compile(r"<(rt|rp)\b[^<>]*>[^<\n]*(</\1>)?")
_SRT_MARKUP = re.compile(r"</?(s|em|strong|span|p|c|ruby)\b[^<>]*>|\{\\[^{}]*\}", re.IGNORECASE)
_SRT_BREAK = re.compile(r"\\N|<br ?/?>")

_ROLLING_GAP_S = 0.1
_MOST_ROLLING_LINES = 4
_FEWEST_TIMED_WORDS = 20
_PAUSE_S = 1.0
_LONGEST_SENTENCE_WORDS = 40


class Cue(NamedTuple):
    place: str
    start: float
    end: float
    """Infinite where a file leaves the end of its last cue open."""
    lines: list[str]


def read_cues(run: ImportRun, file: File, text: str, *, is_by_word: bool = False) -> list[Cue] | None:
    """A file's cues, with each spoken word once. None for a JSON file that holds something else."""
    start = text.lstrip()
    if start.startswith("<") or re.match(r"(?i)(;.*\n\s*)*\[(script info|v4\+? styles|events)\]", start):
        cues = _styled_cues(file, start)
    elif start.startswith(("[", "{")):
        found = _json_cues(run, file, text)
        if found is None:
            return None
        cues = found
    else:
        cues = _srt_or_vtt_cues(run, file, text)
    spoken = [cue for cue in cues if cue.lines]
    run.notes[_EMPTY_CUES] += len(cues) - len(spoken)
    if is_by_word or _are_single_words(spoken):
        run.notes["timed words joined into sentences"] += len(spoken)
        return list(_sentences(spoken))
    return _without_rolling_repeats(run, spoken)


def _lines_of(text: str) -> list[str]:
    return [" ".join(line.split()) for line in text.split("\n") if line.strip()]


def _srt_or_vtt_cues(run: ImportRun, file: File, text: str) -> list[Cue]:
    """Players are more lenient than the specifications, so the text is first brought into line with those."""
    content = text.lstrip()
    lines_above = text[: len(text) - len(content)].count("\n")
    is_vtt = content.startswith("WEBVTT")
    content = _WHOLE_SECOND_TIMING.sub(r"\1.000\2.000", content)
    content = _RUBY_READING.sub("", content)
    if is_vtt:
        content = _BLANK_BEFORE_TEXT.sub(lambda match: match[1] + " \n" * len(match[2]), content)
    elif _TIMING_FIRST.match(content):
        content = "1\n" + content
        lines_above -= 1
    try:
        parsed = webvtt.from_string(content, format="vtt" if is_vtt else "srt")
    except webvtt.WebVTTError as error:
        raise InvalidInput(
            f"{file} is not SRT, WebVTT, ASS, TTML or JSON ({error}). "
            "SRT must start with a cue, and WebVTT with WEBVTT."
        ) from None
    for issue in parsed.parse_issues:
        if "without text" in issue.message:
            run.notes[_EMPTY_CUES] += 1
        else:
            run.reject(f"{file}, line {issue.line + lines_above}", issue.message, issue.lines)
    cues = []
    for number, caption in enumerate(parsed.captions, 1):
        words = caption.text if is_vtt else _without_srt_markup(caption.text)
        start_s = caption.start_in_milliseconds / 1000
        end_s = caption.end_in_milliseconds / 1000
        cues.append(Cue(f"{file}, cue {number}", start_s, end_s, _lines_of(words)))
    return cues


def _without_srt_markup(text: str) -> str:
    """SRT files that were converted from ASS or HTML keep some of their markup."""
    return _SRT_BREAK.sub("\n", _SRT_MARKUP.sub("", text)).replace("\\h", " ")


def _styled_cues(file: File, text: str) -> list[Cue]:
    try:
        if text.startswith("<"):
            subtitles = pysubs2.SSAFile.from_string(text)
        else:
            subtitles = pysubs2.SSAFile.from_string(text, format_="ssa" if "[V4 Styles]" in text else "ass")
    except (pysubs2.exceptions.Pysubs2Error, ValueError, SyntaxError, KeyError, NotImplementedError) as error:
        raise InvalidInput(f"{file} cannot be read as ASS or TTML subtitles: {error}") from None
    events = sorted(subtitles.get_text_events(), key=lambda event: event.start)
    return [
        Cue(f"{file}, cue {number}", event.start / 1000, event.end / 1000, _lines_of(event.plaintext))
        for number, event in enumerate(events, 1)
    ]


def _json_cues(run: ImportRun, file: File, text: str) -> list[Cue] | None:
    """Those of YouTube's json3, or of any objects with times and a text, as Whisper and Bilibili write them."""
    fields = run.fields(FIELDS)
    entries = [_json3_as_rows(entry) for entry in load_entries(run, file, fields, text)]
    nesting = Nesting(run, fields, fields.required, key_field="cue")
    if all(_is_silent(value) for _, value in entries):
        return []
    if not nesting.has_rows(entries):
        return None
    rows = nesting.rows(entries, file)
    scale = TimeScale(run, file, rows)
    cues = []
    for row in rows:
        with run.checking(row.place, row.values):
            words = "" if is_blank(row.raw("text")) else row.need("text", to_text)
            start_s, end_s = _span_of_cue(row, scale)
            cues.append(Cue(row.place, start_s, end_s, _lines_of(words)))
    for index, (cue, following) in enumerate(itertools.pairwise(cues)):
        if cue.end == math.inf:
            cues[index] = cue._replace(end=max(cue.start, following.start))
    return cues


def _is_silent(value: Any) -> bool:
    return value == [] or (isinstance(value, dict) and [] in (value.get("segments"), value.get("body")))


def _span_of_cue(row: Row, scale: TimeScale) -> TimeSpan:
    if "start" in row.keys and not has_bounds(row):
        start = row.need("start", to_seconds)
        length = row.get("length", to_seconds)
        [span] = scale.in_seconds(row, "start", [TimeSpan(start, math.inf if length is None else start + length)])
        return TimeSpan(span.start, round(span.end, 6))
    match row.raw("span"):
        case [start, None] if not has_bounds(row):
            return scale.in_seconds(row, "span", [TimeSpan(to_seconds(start), math.inf)])[0]
    spans = scale.spans(row)
    if len(spans) != 1:
        raise InvalidInput(f"it has {len(spans)} spans, where a cue has one")
    return spans[0]


def _json3_as_rows(entry: Entry) -> Entry:
    """In json3, an event's text comes in pieces, and some events only place a window or break a line."""
    place, data = entry
    events = data.get("events") if isinstance(data, dict) else None
    if not isinstance(events, list) or not all(isinstance(event, dict) and "tStartMs" in event for event in events):
        return entry
    rows = []
    for event in events:
        pieces = event["segs"] if isinstance(event.get("segs"), list) else []
        words = "".join(str(piece.get("utf8", "")) for piece in pieces if isinstance(piece, dict))
        if words.strip():
            rows.append({"start_ms": event["tStartMs"], "duration": event.get("dDurationMs"), "text": words})
    return place, rows


def _are_single_words(cues: list[Cue]) -> bool:
    if len(cues) < _FEWEST_TIMED_WORDS or any(len(cue.lines) > 1 or " " in cue.lines[0] for cue in cues):
        return False
    # Chinese and Japanese have no spaces, but their cues last longer than a word.
    return statistics.median(cue.end - cue.start for cue in cues) < _PAUSE_S


def _sentences(words: list[Cue]) -> Iterator[Cue]:
    """A sentence ends with its punctuation or at a pause."""
    first = 0
    for index, word in enumerate(words):
        is_last = index + 1 == len(words)
        is_end = word.lines[-1].endswith((".", "?", "!", "\N{IDEOGRAPHIC FULL STOP}"))
        is_end = is_end or index + 1 - first == _LONGEST_SENTENCE_WORDS
        if is_last or is_end or words[index + 1].start - word.end > _PAUSE_S:
            text = " ".join(line for cue in words[first : index + 1] for line in cue.lines)
            yield words[first]._replace(end=word.end, lines=[text])
            first = index + 1


def _without_rolling_repeats(run: ImportRun, cues: list[Cue]) -> list[Cue]:
    """Rolling captions carry lines over from the cue before, which were said only once."""
    carried = [0, *(_lines_carried(before, cue) for before, cue in itertools.pairwise(cues))]
    # In ordinary subtitles a repeated line was said twice. Rolling ones keep repeating, and add to what they repeat.
    adds_to_repeats = any(0 < count < len(cue.lines) for count, cue in zip(carried, cues, strict=False))
    repeating_count = sum(count > 0 for count in carried)
    if not adds_to_repeats or 2 * repeating_count < len(cues) - 1:
        return cues
    run.notes["lines repeated by rolling captions dropped"] += sum(carried)
    fresh = [cue._replace(lines=cue.lines[count:]) for count, cue in zip(carried, cues, strict=True)]
    return [cue for cue in fresh if cue.lines]


def _lines_carried(before: Cue, cue: Cue) -> int:
    if round(cue.start - before.end, 3) > _ROLLING_GAP_S:
        return 0
    for count in range(min(len(before.lines), len(cue.lines), _MOST_ROLLING_LINES), 0, -1):
        if before.lines[-count:] == cue.lines[:count]:
            return count
    return 0
