"""The sample's annotations, read off its script."""

import math
import os
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, get_args

from kairos_datasets.corpus.write.writer import InputRows, WriteSummary, writing
from kairos_datasets.errors import InvalidInput
from kairos_datasets.sample.script import AMBIENT_WINDOW_S, BACKGROUNDS, CELLS, FPS, Picture, Script, Take, scripts
from kairos_datasets.schema.arrow import to_arrow
from kairos_datasets.schema.records import (
    Appearance,
    AudioSegment,
    Caption,
    Entity,
    Frame,
    Layer,
    Provenance,
    Question,
    Record,
    Shot,
    Span,
    VideoRecord,
)
from kairos_datasets.schema.sources import PART_LENGTH_S, part_id
from kairos_datasets.schema.taxonomy import resolve_labels

_DELTAS_A_REFERENCE = 300
_COUNTER = "white counter"


def write_sample(corpus: str | os.PathLike[str]) -> WriteSummary:
    """Write the sample to a new folder. A folder that holds the sample already is left as it is."""
    videos = [
        _Video(script, part)
        for script in scripts().values()
        for part in range(math.ceil(script.duration / PART_LENGTH_S))
    ]
    with writing(corpus) as writer:
        if not writer.base.positions:
            for video in videos:
                tables = {name: InputRows(to_arrow(name, records), str) for name, records in video.tables().items()}
                writer.add(video.record, tables, place="the sample")
        elif writer.base.positions.keys() != {video.id for video in videos}:
            raise InvalidInput(
                f"{writer.reader.path} holds another corpus, which the sample must not overwrite. "
                "Run this in another folder, or choose a new one with --corpus."
            )
    return writer.summary


class _Video:
    def __init__(self, script: Script, part: int) -> None:
        self.script, self.offset_s = script, part * PART_LENGTH_S
        self.duration = round(min(PART_LENGTH_S, script.duration - self.offset_s), 6)
        self.takes = [take for take in script.takes if take.first_frame // (PART_LENGTH_S * FPS) == part]
        divided = script.duration > PART_LENGTH_S
        self.id = part_id(script.source_id, part + 1) if divided else script.source_id
        self.record = VideoRecord(
            video_id=self.id,
            **resolve_labels(scenario=script.scenario),
            split=script.split,
            source_id=script.source_id,
            part=part + 1 if divided else None,
            source_start=self.offset_s,
            duration=self.duration,
            source_duration=script.duration if divided else None,
            synthetic=True,
            layers=[Provenance(layer=layer, made_by="the synthetic sample's script") for layer in get_args(Layer)],
        )

    def tables(self) -> dict[str, Sequence[Record]]:
        frames, entities = self._frames_and_entities()
        return {
            "shots": list(self._shots()),
            "frames": frames,
            "entities": entities,
            "audio": list(self._audio()),
            "captions": [
                Caption(
                    video_id=self.id, **self._span(take), text=f"Shapes on a {take.pictures[0].background} background."
                )
                for take in self.takes
            ],
            "qa": list(self._questions()),
        }

    def _span(self, take: Take) -> dict[str, Any]:
        return {"start": self._time(take.first_frame / FPS), "end": self._time(take.stop_frame / FPS)}

    def _time(self, source_time_s: float) -> float:
        return round(source_time_s - self.offset_s, 6)

    def _shots(self) -> Iterator[Shot]:
        for number, take in enumerate(self.takes):
            backgrounds = self.takes[number - 1].pictures[0].background, take.pictures[0].background
            yield Shot(
                video_id=self.id,
                shot_id=number,
                **self._span(take),
                first_frame=take.first_frame,
                last_frame=take.stop_frame - 1,
                transition="A cut from the {} scene to a {} one.".format(*backgrounds) if number else None,
                technique="cut" if number else None,
            )

    def _frames_and_entities(self) -> tuple[list[Frame], list[Entity]]:
        frames, seen = [], defaultdict(list)
        for shot_id, take in enumerate(self.takes):
            for index, (source_second, picture) in enumerate(zip(take.seconds, take.pictures, strict=False)):
                place: dict[str, Any] = {"second": source_second - self.offset_s, "shot_id": shot_id}
                if is_reference := index % (_DELTAS_A_REFERENCE + 1) == 0:
                    for label, phrase in _phrases(picture).items():
                        seen[label].append(Appearance(**place, phrase=phrase))
                text = _describe(picture) if is_reference else _change(take.pictures[index - 1], picture)
                frames.append(Frame(video_id=self.id, **place, is_reference=is_reference, description=text))
        entities = [
            Entity(
                video_id=self.id,
                entity_id=number,
                label=label,
                type="text" if label == _COUNTER else "object",
                visual_details="One digit of seven segments."
                if label == _COUNTER
                else "Flat, of one colour, without outline.",
                appearances=appearances,
            )
            for number, (label, appearances) in enumerate(seen.items())
        ]
        return frames, entities

    def _audio(self) -> Iterator[AudioSegment]:
        for sentence in self.script.sentences:
            if 0 <= (start := self._time(sentence.start_s)) < self.duration:
                yield AudioSegment(
                    video_id=self.id, kind="speech", start=start, end=self._time(sentence.end_s), text=sentence.text
                )
        for number, text in enumerate(self.script.ambient):
            if 0 <= (start := self._time(number * AMBIENT_WINDOW_S)) < self.duration:
                end = min(start + AMBIENT_WINDOW_S, self.duration)
                yield AudioSegment(video_id=self.id, kind="ambient", start=start, end=end, text=text)

    def _questions(self) -> Iterator[Question]:
        rng = random.Random(self.id)
        opening, closing = self.takes[0].pictures, self.takes[-1].pictures
        shape, cell = opening[-1].shapes[0]
        digits, counts = range(10), range(max(1, len(self.takes) - 3), len(self.takes) + 4)
        first_second, whole = {"start": 0, "end": 1}, {"start": 0, "end": self.duration}
        # Question, answer, all possible answers, evidence, sampler, capability.
        drafts: list[tuple[str, Any, Any, dict[str, Any], Any, str]] = [
            (
                "What does the counter show as the video opens?",
                opening[0].counter,
                digits,
                first_second,
                "ref_ocr",
                "A4",
            ),
            (
                f"Where is the {shape} just before the first cut?",
                CELLS[cell],
                CELLS,
                self._span(self.takes[0]),
                "diff_sequence",
                "B1",
            ),
            (
                "What colour is the last shot's background?",
                closing[0].background,
                BACKGROUNDS,
                self._span(self.takes[-1]),
                "ref_perception",
                "A1",
            ),
            ("How many shots does the video have?", len(self.takes), counts, whole, "full_video", "D3"),
        ]
        for number, (text, answer, pool, evidence, sampler, capability) in enumerate(drafts, 1):
            options = rng.sample([str(option) for option in pool if option != answer], 3)
            options.insert(index := rng.randrange(4), str(answer))
            yield Question(
                video_id=self.id,
                question_id=f"{self.id}_{number}",
                benchmark="synthetic-sample",
                question=text,
                options=options,
                answer_index=index,
                answer=str(answer),
                reasoning=f"From {evidence['start']:g} s to {evidence['end']:g} s the picture shows: {answer}.",
                evidence=[Span(**evidence)],
                keyframes=[round((evidence["start"] + evidence["end"]) / 2, 3)],
                source_type=sampler,
                capability=capability,
            )


def _phrases(picture: Picture) -> dict[str, str]:
    shapes = {str(shape): f"a {shape} at the {CELLS[cell]}" for shape, cell in picture.shapes}
    return shapes | {_COUNTER: f"a {_COUNTER} that shows {picture.counter}"}


def _describe(picture: Picture) -> str:
    *shapes, counter = _phrases(picture).values()
    return f"On a {picture.background} background: {', '.join(shapes)}, and {counter}."


def _change(before: Picture, now: Picture) -> str:
    moves = [
        f"The {shape} moves to the {CELLS[cell]}." for shape, cell in now.shapes if (shape, cell) not in before.shapes
    ]
    return " ".join(moves + [f"The counter changes to {now.counter}."] * (now.counter != before.counter))
