"""``vtt``: a subtitle file for each video and timed layer, for any player."""

import html
from collections import defaultdict
from collections.abc import Iterator
from urllib.parse import quote

import webvtt

from kairos_datasets.checks import one_of
from kairos_datasets.export.output import ExportRun, Row
from kairos_datasets.file_names import FileNames
from kairos_datasets.schema.records import DEFAULT_TRACK

_TABLE_OF_LAYER = {"speech": "audio", "ambient": "audio", "captions": "captions", "frames": "frames"}
_SHORTEST_CUE_S = 0.001


def write_vtt(run: ExportRun) -> None:
    layers = list(_TABLE_OF_LAYER)
    if run.options.name:
        layers = [one_of("layer", run.options.name, layers)]
    tables = list(dict.fromkeys(_TABLE_OF_LAYER[layer] for layer in layers))
    file_name_of = FileNames()
    for video, rows in run.each_video(tables):
        for layer in layers:
            for folder, own_rows in _by_folder(layer, rows[_TABLE_OF_LAYER[layer]]).items():
                cues = list(_cues(layer, own_rows, video.duration))
                if not cues:
                    continue
                path = run.path / folder / f"{file_name_of(video.video_id)}.vtt"
                path.parent.mkdir(exist_ok=True)
                path.write_text(webvtt.WebVTT(captions=cues).content, "utf-8")
                run.rows[layer] += len(cues)


def _by_folder(layer: str, rows: list[Row]) -> dict[str, list[Row]]:
    """Each track of captions has a folder of its own."""
    folders = defaultdict(list)
    for row in rows:
        track = row.get("track", DEFAULT_TRACK)
        folders[layer if track == DEFAULT_TRACK else f"{layer}-{quote(track, safe='')}"].append(row)
    return folders


def _cues(layer: str, rows: list[Row], duration_s: float | None) -> Iterator[webvtt.Caption]:
    for start, end, text in _timed_texts(layer, rows, duration_s):
        # Only one line, and no markup: a blank line or an arrow would start another cue.
        line = html.escape(" ".join(text.split()), quote=False)
        if line:
            yield webvtt.Caption(start, max(end, start + _SHORTEST_CUE_S), line)


def _timed_texts(layer: str, rows: list[Row], duration_s: float | None) -> Iterator[tuple[float, float, str]]:
    for row in rows:
        if layer == "frames":
            yield row["second"], min(row["second"] + 1, duration_s or 0), row["description"]
        elif layer == "captions" or row["kind"] == layer:
            yield row["start"], row["end"], row["text"]
