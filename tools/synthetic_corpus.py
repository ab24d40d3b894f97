"""Write a synthetic corpus with the paper's distributions, for measuring speed. Its text means nothing.

    python tools/synthetic_corpus.py DEST [--videos 19004]

Durations and shots follow the paper. It gives no lengths of text, so those are our guess.
"""

import argparse
import itertools
import string
from pathlib import Path
from typing import get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kairos_datasets.corpus.write.spool import InputRows
from kairos_datasets.corpus.write.writer import writing
from kairos_datasets.schema import DOMAINS, Provenance, VideoRecord
from kairos_datasets.schema.arrow import arrow_schema
from kairos_datasets.schema.records import EntityType

FULL_SIZE = 19_004
LAYERS = ("shots", "frames", "entities", "speech", "ambient", "qa")
TEST_VIDEOS = 820
FPS = 25
REFERENCE_WORDS = 110
DELTA_WORDS = 20
EMPTY_DELTA_SHARE = 0.25
# A long shot gets a new reference after so many seconds.
REFERENCE_EVERY_S = 301
AMBIENT_WINDOW_S = 30
WORD_COUNT = 30_000
PHRASE_COUNT = 200_000
PHRASES_A_TOPIC = 300
# Sports and media are the largest.
DOMAIN_SHARES = np.array([2.2 if domain.slug in ("sports", "media") else 1.0 for domain in DOMAINS])
COMMON = "the a of and in is with on to at its are from by an as while his her behind near now left right".split()  # noqa: SIM905


class Prose:
    """Made-up words with Zipf's frequencies, in phrases that recur, so that it compresses much as English does."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        onsets = ["", *"bcdfghlmnprstvw", "st", "tr"]
        syllables = ["".join(letters) for letters in itertools.product(onsets, "aeiou", ["", *"nrstl"])]
        made_up = ["".join(rng.choice(syllables, rng.choice([1, 2, 2, 2, 3]))) for _ in range(WORD_COUNT)]
        choices = self._ranks(WORD_COUNT, 3 * PHRASE_COUNT)
        self.phrases = self._join(pa.array([*COMMON, *made_up]), choices, np.full(PHRASE_COUNT, 3))
        self.topic = self._ranks(PHRASE_COUNT, PHRASES_A_TOPIC)

    def _ranks(self, among: int, count: int) -> np.ndarray:
        """Numbers below ``among``, with Zipf's frequencies."""
        return (float(among) ** self.rng.random(count)).astype(np.int64) - 1

    @staticmethod
    def _join(pieces: pa.Array, choices: np.ndarray, lengths: np.ndarray) -> pa.Array:
        offsets = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
        return pc.binary_join(pa.ListArray.from_arrays(offsets, pieces.take(choices)), " ")

    def new_video(self) -> None:
        self.topic = self.rng.integers(0, len(self.phrases), PHRASES_A_TOPIC)

    def texts(self, mean_words: np.ndarray | float, count: int) -> pa.Array:
        means = np.broadcast_to(mean_words, count)
        phrase_counts = np.maximum(1, np.rint(self.rng.gamma(6, means / 18)))
        phrase_counts = np.where(means > 0, phrase_counts, 0).astype(np.int64)
        total = int(phrase_counts.sum())
        # A video keeps returning to its own subjects.
        is_on_topic = self.rng.random(total) < 0.4
        on_topic = self.topic[self._ranks(PHRASES_A_TOPIC, total)]
        choices = np.where(is_on_topic, on_topic, self._ranks(PHRASE_COUNT, total))
        return self._join(self.phrases, choices, phrase_counts)


def table(name: str, **columns: object) -> InputRows:
    """Rows with these columns, and null in the others."""
    row_count = len(next(iter(columns.values())))
    schema = arrow_schema(name)
    arrays = [
        pa.array(columns[field.name], field.type) if field.name in columns else pa.nulls(row_count, field.type)
        for field in schema
    ]
    return InputRows(pa.Table.from_arrays(arrays, schema=schema), str)


class RandomVideo:
    """Draws the annotations of one video."""

    def __init__(self, rng: np.random.Generator, prose: Prose, video_id: str, duration_s: float) -> None:
        self.rng = rng
        self.prose = prose
        self.video_id = video_id
        self.duration_s = duration_s
        prose.new_video()
        self.cut_frames = self._draw_cuts()
        self.shot_starts_s = self.cut_frames[:-1] / FPS
        self.seconds = np.arange(np.ceil(duration_s), dtype=np.int32)
        self.shot_of_second = (np.searchsorted(self.shot_starts_s, self.seconds, side="right") - 1).astype(np.int32)
        opens_shot = np.diff(self.shot_of_second, prepend=-1) > 0
        seconds_into_shot = self.seconds - np.maximum.accumulate(self.seconds * opens_shot)
        self.is_reference = seconds_into_shot % REFERENCE_EVERY_S == 0

    def _draw_cuts(self) -> np.ndarray:
        """The frame at which each shot starts, and last the number of frames."""
        median_count = 91 * self.duration_s / 1020
        count = int(np.clip(self.rng.lognormal(np.log(median_count), 0.79), 1, min(1235, self.duration_s)))
        lengths = self.rng.lognormal(0, 1.0, count)
        fractions = np.concatenate([[0], np.cumsum(lengths)]) / lengths.sum()
        return np.unique(np.rint(fractions * round(self.duration_s * FPS)).astype(np.int32))

    def tables(self) -> dict[str, InputRows]:
        return {
            "shots": self.shots(),
            "frames": self.frames(),
            "entities": self.entities(),
            "audio": self.audio(),
            "qa": self.questions(),
        }

    def shots(self) -> InputRows:
        count = len(self.shot_starts_s)
        return table(
            "shots",
            shot_id=np.arange(count, dtype=np.int32),
            start=self.shot_starts_s,
            end=np.append(self.shot_starts_s[1:], self.duration_s),
            first_frame=self.cut_frames[:-1],
            last_frame=self.cut_frames[1:] - 1,
            transition=pa.concat_arrays([pa.nulls(1, pa.string()), self.prose.texts(30, count - 1)]),
        )

    def frames(self) -> InputRows:
        has_changed = self.rng.random(len(self.seconds)) > EMPTY_DELTA_SHARE
        mean_words = np.where(self.is_reference, REFERENCE_WORDS, DELTA_WORDS * has_changed)
        return table(
            "frames",
            second=self.seconds,
            shot_id=self.shot_of_second,
            is_reference=self.is_reference,
            description=self.prose.texts(mean_words, len(self.seconds)),
        )

    def entities(self) -> InputRows:
        """Each reference mentions up to four, of which a few are far more common than the rest."""
        references = self.seconds[self.is_reference]
        candidate_count = max(3, round(len(references) ** 0.85))
        drawn = (candidate_count ** self.rng.random(4 * len(references))).astype(np.int32)
        mentioned, seconds = np.unique([drawn, np.repeat(references, 4)], axis=1)
        _, first_mentions = np.unique(mentioned, return_index=True)
        count = len(first_mentions)
        appearances = pa.StructArray.from_arrays(
            [seconds, self.shot_of_second[seconds], self.prose.texts(3, len(seconds))], ["second", "shot_id", "phrase"]
        )
        offsets = np.append(first_mentions, len(seconds)).astype(np.int32)
        return table(
            "entities",
            entity_id=np.arange(count, dtype=np.int32),
            label=self.prose.texts(1, count),
            type=self.rng.choice(get_args(EntityType), count),
            visual_details=self.prose.texts(12, count),
            appearances=pa.ListArray.from_arrays(offsets, appearances),
        )

    def audio(self) -> InputRows:
        sentence_count = round(self.duration_s / 4.5 * self.rng.beta(2, 1.2))
        sentence_starts = np.sort(self.rng.uniform(0, self.duration_s - 1, sentence_count)).round(2)
        sentence_ends = sentence_starts + self.rng.uniform(1, 5, sentence_count).round(2)
        window_starts = np.arange(0, self.duration_s, AMBIENT_WINDOW_S)
        ends = np.concatenate([sentence_ends, window_starts + AMBIENT_WINDOW_S])
        mean_words = np.repeat([11, 16], [sentence_count, len(window_starts)])
        return table(
            "audio",
            kind=["speech"] * sentence_count + ["ambient"] * len(window_starts),
            start=np.concatenate([sentence_starts, window_starts]),
            end=np.minimum(ends, self.duration_s).round(2),
            text=self.prose.texts(mean_words, len(ends)),
        )

    def questions(self) -> InputRows:
        count = self.rng.poisson(0.15)
        return table(
            "qa",
            question_id=[f"{self.video_id}-{number}" for number in range(count)],
            benchmark=["synthetic"] * count,
            question=self.prose.texts(40, count),
            options=[self.prose.texts(25, 4).to_pylist() for _ in range(count)],
            answer_index=self.rng.integers(0, 4, count, np.int32),
            evidence=[[{"start": self.duration_s / 2, "end": self.duration_s / 2 + 10}]] * count,
            labels=[[]] * count,
        )


def random_record(rng: np.random.Generator) -> VideoRecord:
    # The ids name no real video: the platform is local, so nothing is ever fetched for them.
    video_id = "".join(rng.choice([*string.ascii_letters], 11))
    domain = DOMAINS[rng.choice(len(DOMAINS), p=DOMAIN_SHARES / DOMAIN_SHARES.sum())]
    category = domain.categories[rng.integers(len(domain.categories))]
    is_short = rng.random() < 0.03
    duration_s = rng.uniform(30, 600) if is_short else 600 + 1200 * rng.beta(1, 1.55)
    return VideoRecord(
        video_id=video_id,
        source_id=video_id,
        domain=domain.slug,
        category=category.name,
        scenario=category.scenarios[rng.integers(len(category.scenarios))],
        split="test" if rng.random() < TEST_VIDEOS / FULL_SIZE else "train",
        duration=round(duration_s, 2),
        synthetic=True,
        layers=[Provenance(layer=layer, made_by="a script, at random") for layer in LAYERS],
    )


def write_synthetic_corpus(destination: Path, videos: int = FULL_SIZE, seed: int = 0) -> None:
    rng = np.random.default_rng(seed)
    prose = Prose(rng)
    with writing(destination) as writer:
        if writer.base.shards:
            raise SystemExit(f"{destination} already holds a corpus.")
        for number in range(videos):
            record = random_record(rng)
            tables = RandomVideo(rng, prose, record.video_id, record.duration).tables()
            writer.add(record, tables, place=f"video {number}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("destination", type=Path, help="a new folder")
    parser.add_argument("--videos", type=int, default=FULL_SIZE, help="how many videos")
    parser.add_argument("--seed", type=int, default=0, help="the same seed gives the same corpus")
    write_synthetic_corpus(**vars(parser.parse_args()))
