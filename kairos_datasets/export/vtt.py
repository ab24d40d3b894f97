"""``vtt``: a subtitle file for each video and timed layer, for any player."""

import html
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import webvtt

from kairos_datasets.corpus.read.selection import Selection
from kairos_datasets.export.output import each_video
from kairos_datasets.file_names import FileNames

LAYERS = {"speech": "audio", "ambient": "audio", "captions": "captions", "frames": "frames"}


def write_vtt(selection: Selection, folder: Path, layers: list[str]) -> Counter[str]:
    names, counts = FileNames(), Counter[str]()
    for video, rows in each_video(selection, [*dict.fromkeys(LAYERS[layer] for layer in layers)]):
        for layer in layers:
            cues = [
                # Only one line, and no markup: a blank line or an arrow would start another cue.
                webvtt.Caption(start, max(end, start + 0.001), html.escape(text, quote=False))
                for start, end, words in _spans(layer, rows[LAYERS[layer]], video.duration)
                if (text := " ".join(words.split()))
            ]
            if cues:
                (folder / layer).mkdir(exist_ok=True)
                (folder / layer / f"{names(video.video_id)}.vtt").write_text(
                    webvtt.WebVTT(captions=cues).content, "utf-8"
                )
                counts[layer] += len(cues)
    return counts


def _spans(layer: str, rows: list[dict[str, Any]], duration: float | None) -> Iterator[tuple[float, float, str]]:
    for row in rows:
        if layer == "frames":
            yield row["second"], min(row["second"] + 1, duration or 0), row["description"]
        elif row.get("kind", layer) == layer:
            yield row["start"], row["end"], row["text"]
