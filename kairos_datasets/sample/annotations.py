"""The sample's annotations, read off its script."""

import math
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import get_args

from kairos_datasets.corpus.write.spool import InputRows
from kairos_datasets.corpus.write.writer import WriteSummary, writing
from kairos_datasets.errors import InvalidInput
from kairos_datasets.sample.questions import questions_about
from kairos_datasets.sample.script import AMBIENT_WINDOW_S, CELLS, Picture, Script, scripts
from kairos_datasets.sample.video import SampleVideo
from kairos_datasets.schema.arrow import to_arrow
from kairos_datasets.schema.records import (
    Appearance,
    AudioSegment,
    Caption,
    Entity,
    Frame,
    Layer,
    Provenance,
    Record,
    Shot,
    VideoRecord,
)
from kairos_datasets.schema.sources import PART_LENGTH_S
from kairos_datasets.schema.taxonomy import resolve_labels

# As in the paper, a reference is followed by at most 300 deltas.
_SECONDS_A_REFERENCE = 301
_COUNTER = "white counter"


def write_sample(corpus: str | os.PathLike[str]) -> WriteSummary:
    """Write the sample to a new folder. A folder that holds the sample already is left as it is."""
    videos = [video for script in scripts().values() for video in _videos_of(script)]
    with writing(corpus) as writer:
        if not writer.base.positions:
            for video in videos:
                tables = {name: InputRows(to_arrow(name, records), str) for name, records in _tables(video).items()}
                writer.add(_video_record(video), tables, place="the sample")
        elif writer.base.positions.keys() != {video.video_id for video in videos}:
            raise InvalidInput(
                f"{writer.reader.path} holds another corpus, which the sample must not overwrite. "
                "Run this in another folder, or choose a new one with --corpus."
            )
    return writer.summary


def _videos_of(script: Script) -> list[SampleVideo]:
    part_count = math.ceil(script.duration_s / PART_LENGTH_S)
    if part_count == 1:
        return [SampleVideo(script, part=None)]
    return [SampleVideo(script, part) for part in range(1, part_count + 1)]


def _video_record(video: SampleVideo) -> VideoRecord:
    script = video.script
    return VideoRecord(
        video_id=video.video_id,
        **resolve_labels(scenario=script.scenario),
        split=script.split,
        source_id=script.source_id,
        part=video.part,
        source_start=video.offset_s,
        duration=video.duration_s,
        source_duration=script.duration_s if video.part else None,
        synthetic=True,
        layers=[Provenance(layer=layer, made_by="the synthetic sample's script") for layer in get_args(Layer)],
    )


def _tables(video: SampleVideo) -> dict[str, Sequence[Record]]:
    frames, entities = _frames_and_entities(video)
    return {
        "shots": list(_shots(video)),
        "frames": frames,
        "entities": entities,
        "audio": [*_speech(video), *_ambient(video)],
        "captions": list(_captions(video)),
        "qa": questions_about(video),
    }


def _shots(video: SampleVideo) -> Iterator[Shot]:
    for shot_id, shot in enumerate(video.shots):
        transition = None
        if shot_id > 0:
            previous = video.shots[shot_id - 1]
            transition = f"A cut from the {previous.background} scene to a {shot.background} one."
        span = video.span_of(shot)
        yield Shot(
            video_id=video.video_id,
            shot_id=shot_id,
            start=span.start,
            end=span.end,
            first_frame=shot.first_frame,
            last_frame=shot.stop_frame - 1,
            transition=transition,
            technique="cut" if transition else None,
        )


def _captions(video: SampleVideo) -> Iterator[Caption]:
    for shot in video.shots:
        span = video.span_of(shot)
        text = f"Shapes on a {shot.background} background."
        yield Caption(video_id=video.video_id, start=span.start, end=span.end, text=text)


def _frames_and_entities(video: SampleVideo) -> tuple[list[Frame], list[Entity]]:
    frames = []
    appearances = defaultdict(list)
    for shot_id, shot in enumerate(video.shots):
        for index, source_second in enumerate(shot.seconds):
            second = source_second - video.offset_s
            picture = shot.pictures[index]
            is_reference = index % _SECONDS_A_REFERENCE == 0
            if is_reference:
                text = _description(picture)
                for label, phrase in _phrases(picture).items():
                    appearances[label].append(Appearance(second=second, shot_id=shot_id, phrase=phrase))
            else:
                text = _change(shot.pictures[index - 1], picture)
            frames.append(
                Frame(
                    video_id=video.video_id, second=second, shot_id=shot_id, is_reference=is_reference, description=text
                )
            )
    entities = [_entity(video, entity_id, label, appearances[label]) for entity_id, label in enumerate(appearances)]
    return frames, entities


def _entity(video: SampleVideo, entity_id: int, label: str, appearances: list[Appearance]) -> Entity:
    is_counter = label == _COUNTER
    return Entity(
        video_id=video.video_id,
        entity_id=entity_id,
        label=label,
        type="text" if is_counter else "object",
        visual_details="One digit of seven segments." if is_counter else "Flat, of one colour, without outline.",
        appearances=appearances,
    )


def _speech(video: SampleVideo) -> Iterator[AudioSegment]:
    for sentence in video.script.sentences:
        start_s = video.time_of(sentence.start_s)
        end_s = video.time_of(sentence.end_s)
        if 0 <= start_s < video.duration_s:
            yield AudioSegment(video_id=video.video_id, kind="speech", start=start_s, end=end_s, text=sentence.text)


def _ambient(video: SampleVideo) -> Iterator[AudioSegment]:
    for window, text in enumerate(video.script.ambient):
        start_s = video.time_of(window * AMBIENT_WINDOW_S)
        end_s = min(start_s + AMBIENT_WINDOW_S, video.duration_s)
        if 0 <= start_s < video.duration_s:
            yield AudioSegment(video_id=video.video_id, kind="ambient", start=start_s, end=end_s, text=text)


def _phrases(picture: Picture) -> dict[str, str]:
    """The words for each entity, by its label. The counter comes last."""
    phrases = {str(shape): f"a {shape} at the {CELLS[cell]}" for shape, cell in picture.shapes}
    phrases[_COUNTER] = f"a {_COUNTER} that shows {picture.counter}"
    return phrases


def _description(picture: Picture) -> str:
    *shapes, counter = _phrases(picture).values()
    return f"On a {picture.background} background: {', '.join(shapes)}, and {counter}."


def _change(before: Picture, now: Picture) -> str:
    sentences = []
    for placed in now.shapes:
        if placed not in before.shapes:
            sentences.append(f"The {placed.shape} moves to the {CELLS[placed.cell]}.")
    if now.counter != before.counter:
        sentences.append(f"The counter changes to {now.counter}.")
    return " ".join(sentences)
