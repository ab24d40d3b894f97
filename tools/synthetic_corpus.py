"""Write a synthetic corpus with the paper's distributions, for measuring speed. Its text means nothing.

    python tools/synthetic_corpus.py DEST [--videos 19004]

Durations and shots follow the paper. It gives no lengths of text, so those are our guess.
"""

import argparse
import string
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kairos_datasets.corpus.summary import ENTITY_TYPES
from kairos_datasets.corpus.write.writer import InputRows, writing
from kairos_datasets.schema import DOMAINS, Provenance, VideoRecord
from kairos_datasets.schema.arrow import arrow_schema

FULL_SIZE = 19_004
LAYERS = ("shots", "frames", "entities", "speech", "ambient", "qa")
REFERENCE_WORDS, DELTA_WORDS, EMPTY_DELTAS = 110, 20, 0.25
# Sports and media are the largest.
DOMAIN_SHARES = np.array([2.2 if domain.slug in ("sports", "media") else 1.0 for domain in DOMAINS])
COMMON = "the a of and in is with on to at its are from by an as while his her behind near now left right".split()  # noqa: SIM905


class Prose:
    """Made-up words with Zipf's frequencies, in phrases that recur, so that it compresses much as English does."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        syllables = [a + b + c for a in ["", *"bcdfghlmnprstvw", "st", "tr"] for b in "aeiou" for c in ["", *"nrstl"]]
        made_up = ("".join(rng.choice(syllables, rng.choice([1, 2, 2, 2, 3]))) for _ in range(30_000))
        self.phrases = self._join(pa.array([*COMMON, *made_up]), self._ranks(30_000, 600_000), np.full(200_000, 3))
        self.topic = self._ranks(200_000, 300)

    def _ranks(self, among: int, count: int) -> np.ndarray:
        return (float(among) ** self.rng.random(count)).astype(np.int64) - 1

    @staticmethod
    def _join(pieces: pa.Array, choices: np.ndarray, lengths: np.ndarray) -> pa.Array:
        offsets = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
        return pc.binary_join(pa.ListArray.from_arrays(offsets, pieces.take(choices)), " ")

    def new_video(self) -> None:
        self.topic = self.rng.integers(0, len(self.phrases), 300)

    def texts(self, mean_words: np.ndarray | float, count: int) -> pa.Array:
        means = np.broadcast_to(mean_words, count)
        lengths = np.where(means > 0, np.maximum(1, np.rint(self.rng.gamma(6, means / 18))), 0).astype(np.int64)
        total = int(lengths.sum())
        # A video keeps returning to its own subjects.
        choices = np.where(
            self.rng.random(total) < 0.4, self.topic[self._ranks(300, total)], self._ranks(200_000, total)
        )
        return self._join(self.phrases, choices, lengths)


def table(name: str, **columns: object) -> InputRows:
    length = len(next(iter(columns.values())))
    schema = arrow_schema(name)
    arrays = [pa.array(columns[f.name], f.type) if f.name in columns else pa.nulls(length, f.type) for f in schema]
    return InputRows(pa.Table.from_arrays(arrays, schema=schema), str)


def annotations(rng: np.random.Generator, prose: Prose, video_id: str, duration: float) -> dict[str, InputRows]:
    prose.new_video()
    count = int(np.clip(rng.lognormal(np.log(91 * duration / 1020), 0.79), 1, min(1235, duration)))
    shares = rng.lognormal(0, 1.0, count)
    cuts = np.unique(
        np.rint(np.concatenate([[0], np.cumsum(shares)]) / shares.sum() * round(duration * 25)).astype(int)
    )
    starts, count = cuts[:-1] / 25, len(cuts) - 1
    seconds = np.arange(np.ceil(duration), dtype=np.int32)
    shot_of = (np.searchsorted(starts, seconds, side="right") - 1).astype(np.int32)
    opens = np.diff(shot_of, prepend=-1) > 0
    is_reference = (seconds - np.maximum.accumulate(seconds * opens)) % 301 == 0
    words = np.where(is_reference, REFERENCE_WORDS, DELTA_WORDS * (rng.random(len(seconds)) > EMPTY_DELTAS))

    references = seconds[is_reference]
    entities = max(3, round(len(references) ** 0.85))
    mentions = np.unique(
        (entities ** rng.random(4 * len(references))).astype(np.int64) << 20 | np.repeat(references, 4)
    )
    owners, seen = mentions >> 20, (mentions & 0xFFFFF).astype(np.int32)
    offsets = np.append(np.flatnonzero(np.diff(owners, prepend=-1)), len(owners)).astype(np.int32)
    entities = len(offsets) - 1
    appearances = pa.StructArray.from_arrays(
        [seen, shot_of[seen], prose.texts(3, len(seen))], ["second", "shot_id", "phrase"]
    )

    spoken = np.sort(rng.uniform(0, duration - 1, round(duration / 4.5 * rng.beta(2, 1.2)))).round(2)
    windows = np.arange(0, duration, 30)
    times = np.concatenate([spoken, windows])
    questions = rng.poisson(0.15)
    return {
        "shots": table(
            "shots",
            shot_id=np.arange(count, dtype=np.int32),
            start=starts,
            end=np.append(starts[1:], duration),
            first_frame=cuts[:-1].astype(np.int32),
            last_frame=(cuts[1:] - 1).astype(np.int32),
            transition=pa.concat_arrays([pa.nulls(1, pa.string()), prose.texts(30, count - 1)]),
        ),
        "frames": table(
            "frames",
            second=seconds,
            shot_id=shot_of,
            is_reference=is_reference,
            description=prose.texts(words, len(seconds)),
        ),
        "entities": table(
            "entities",
            entity_id=np.arange(entities, dtype=np.int32),
            label=prose.texts(1, entities),
            type=rng.choice(ENTITY_TYPES[:-1], entities),
            visual_details=prose.texts(12, entities),
            appearances=pa.ListArray.from_arrays(offsets, appearances),
        ),
        "audio": table(
            "audio",
            kind=["speech"] * len(spoken) + ["ambient"] * len(windows),
            start=times,
            end=np.minimum(np.append(spoken + rng.uniform(1, 5, len(spoken)).round(2), windows + 30), duration).round(
                2
            ),
            text=prose.texts(np.repeat([11, 16], [len(spoken), len(windows)]), len(times)),
        ),
        "qa": table(
            "qa",
            question_id=[f"{video_id}-{n}" for n in range(questions)],
            benchmark=["synthetic"] * questions,
            question=prose.texts(40, questions),
            options=[prose.texts(25, 4).to_pylist() for _ in range(questions)],
            answer_index=rng.integers(0, 4, questions, np.int32),
            labels=[[]] * questions,
        ),
    }


def write_corpus(destination: Path, videos: int = FULL_SIZE, seed: int = 0) -> None:
    rng = np.random.default_rng(seed)
    prose = Prose(rng)
    layers = [Provenance(layer=layer, made_by="a script, at random") for layer in LAYERS]
    with writing(destination) as writer:
        if writer.base.shards:
            raise SystemExit(f"{destination} already holds a corpus.")
        for number in range(videos):
            # The ids name no real video: the platform is local, so nothing is ever fetched for them.
            video_id = "".join(rng.choice([*string.ascii_letters], 11))
            domain = DOMAINS[rng.choice(len(DOMAINS), p=DOMAIN_SHARES / DOMAIN_SHARES.sum())]
            category = domain.categories[rng.integers(len(domain.categories))]
            is_tail = rng.random() < 0.03
            duration = round(rng.uniform(30, 600) if is_tail else 600 + 1200 * rng.beta(1, 1.55), 2)
            video = VideoRecord(
                video_id=video_id,
                source_id=video_id,
                domain=domain.slug,
                category=category.name,
                scenario=category.scenarios[rng.integers(len(category.scenarios))],
                split="test" if rng.random() < 820 / FULL_SIZE else "train",
                duration=duration,
                synthetic=True,
                layers=layers,
            )
            writer.add(video, annotations(rng, prose, video_id, duration), place=f"video {number}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("destination", type=Path)
    parser.add_argument("--videos", type=int, default=FULL_SIZE)
    parser.add_argument("--seed", type=int, default=0)
    write_corpus(**vars(parser.parse_args()))
