"""Small corpora for the tests of searching."""

import numpy as np

from footage import film
from kairos_datasets import open_corpus
from kairos_datasets.corpus.write.spool import InputRows
from kairos_datasets.corpus.write.writer import writing
from kairos_datasets.schema import Provenance, Question
from kairos_datasets.schema.arrow import to_arrow
from kairos_datasets.search.encoder import ImageTextEncoder

CHANNELS = ("red", "green", "blue")


def ask(video_id, *questions):
    made = [
        Question(**{"video_id": video_id, "question_id": f"{video_id}{n}", "benchmark": "b", "question": "?"} | fields)
        for n, fields in enumerate(questions)
    ]
    with writing("kairos", replace=True) as writer:
        video = writer.stored.get(video_id).model_copy(update={"layers": [Provenance(layer="qa", made_by="a test")]})
        writer.add(video, {"qa": InputRows(to_arrow("qa", made), str)}, place="test")
    return open_corpus()


def described(duration=100, video_id="v", **texts):
    """A video in which every second shows a field, but for those named as s12="text"."""
    frames = [
        {"second": n, "is_reference": True, "description": texts.get(f"s{n}", "A field.")} for n in range(duration)
    ]
    return {"video": {"video_id": video_id, "duration": duration}, "layers": ["frames"], "frames": frames}


def film_colours(name, duration, **starts):
    """A grey video that is red, green or blue for 3 s from the seconds named as red=80."""
    pictures = np.full((duration, 16, 32, 3), 90, np.uint8)
    for colour, start in starts.items():
        pictures[start : start + 3] = [255 * (colour == channel) for channel in CHANNELS]
    film(name, pictures, 1)


def colour_encoder(monkeypatch):
    """Make the image-text model one that knows only colours. Returns the list of the pictures that it is shown."""
    shown = []

    def embed_pictures(encoder, pictures):
        encoder.flops_per_picture = 10
        shown.extend(pictures)
        return np.array([picture[0, 0] > 200 for picture in pictures], float)

    def embed_text(encoder, text):
        return np.array([channel in text for channel in CHANNELS], float)

    monkeypatch.setattr(ImageTextEncoder, "embed_pictures", embed_pictures)
    monkeypatch.setattr(ImageTextEncoder, "embed_text", embed_text)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    return shown
