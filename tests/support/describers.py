"""A made-up model that describes the sample's pictures perfectly, and short videos to give it."""

import base64
import itertools
import json
import os
from pathlib import Path

import numpy as np
import simplejpeg

from footage import film
from kairos_datasets import open_corpus
from kairos_datasets.sample.script import BACKGROUNDS, COLOURS
from writers import pictures_of, text_of


def pixels_of(request):
    """The pictures in a request, as arrays."""
    return [simplejpeg.decode_jpeg(base64.b64decode(url.partition(",")[2])) for url in pictures_of(request)]


def perfect_answer(request):
    text = text_of(request)
    pictures = pixels_of(request)
    if '"entities"' in text:
        labels = _labels_in(pictures[0])
        entities = [{"label": label, "type": "object", "visual_details": "flat", "phrase": label} for label in labels]
        reference = {"description": f"Mean {pictures[0].mean():.1f}", "entities": entities}
        return f"```json\n{json.dumps(reference)}\n```"
    if '"technique"' in text:
        return json.dumps({"technique": "Cut", "purpose": "Moves on.", "contrast": "Other colours."})
    if "only the part" in text:
        return "It changes."
    if len(pictures) >= 2:
        difference = np.abs(pictures[-2].astype(int) - pictures[-1]).max()
        return "It changes." if difference > 60 else "No change."
    return "B" if "What kind" in text else "A hum."


def _labels_in(picture):
    """Spelt carelessly, as a model might."""
    labels = ["The white counter."]
    for top, left in itertools.product((0, 60, 120), (0, 90, 180)):
        cell = picture[top : top + 60, left : left + 90].astype(np.int16)
        for colour, rgb in COLOURS.items():
            area = (np.abs(cell - np.int16(rgb)).max(axis=2) < 35).sum()
            if area >= 100:
                labels.append(f"A {colour.upper()}  {_form_of(area)}")
    return labels


def _form_of(area):
    if area >= 1800:
        return "square"
    return "circle" if area >= 1300 else "triangle"


def film_shots(name, *lengths_s):
    """A video with one plain shot of each length, at 5 frames a second."""
    colours = itertools.cycle(list(BACKGROUNDS.values())[1:])
    pictures = []
    for length_s, colour in zip(lengths_s, colours, strict=False):
        pictures += [np.full((36, 64, 3), colour, np.uint8)] * (5 * length_s)
    return film(name, pictures, 5)


def work_folders():
    return list(Path(os.environ["KAIROS_HOME"]).rglob("annotating-*"))


def provenance(video_id, layer):
    """The settings that a layer records."""
    (entry,) = [entry for entry in open_corpus().video(video_id).info.layers if entry.layer == layer]
    return json.loads(entry.settings)
