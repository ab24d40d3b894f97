"""Small corpora for the tests of searching."""

from kairos_datasets import open_corpus
from kairos_datasets.corpus.write.writer import InputRows, writing
from kairos_datasets.schema import Provenance, Question
from kairos_datasets.schema.arrow import to_arrow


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
