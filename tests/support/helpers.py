"""Small files and random corpora for tests."""

import itertools
import json
import math
import os
import random
from pathlib import Path

import pyarrow.parquet as pq

from kairos_datasets import import_corpus, open_corpus
from kairos_datasets.corpus.write.spool import InputRows
from kairos_datasets.corpus.write.writer import writing
from kairos_datasets.schema import TABLES, Provenance, VideoRecord
from kairos_datasets.schema.arrow import to_arrow

LAYERS = ("shots", "frames", "entities", "speech", "ambient", "captions")


def write(name, content, encoding="utf-8"):
    """Write text as it is, a list as JSON Lines if the name says so, and anything else as JSON."""
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, str):
        content = "\n".join(map(json.dumps, content)) if path.suffix == ".jsonl" else json.dumps(content)
    path.write_bytes(content.encode(encoding))
    return path


def rows(name, corpus="kairos", **options):
    return list(open_corpus(corpus).rows(name, **options))


def column(table, name, corpus="kairos"):
    return [row[name] for row in rows(table, corpus)]


def content(corpus="kairos"):
    """All rows, whatever the shards."""
    return {name: sorted(rows(name, corpus), key=lambda row: row["video_id"]) for name in TABLES}


def files(folder):
    return {str(path): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def random_video(rng, video_id):
    """A video with any mix of layers, gaps and awkward times, as plain dicts by table."""
    halves = [rng.randint(2, 90) / 2 for _ in range(6)]
    duration = rng.choice([None, 0.4, 1.0, *halves, round(rng.uniform(1, 40), 2)])
    layers = [layer for layer in LAYERS if rng.random() < 0.75]
    if duration is None and "frames" in layers:
        layers.remove("frames")
    draw = RandomRows(rng, extent_s=duration or 20)
    shots = draw.shots() if "shots" in layers else []
    frames = draw.frames(shots, is_annotated="frames" in layers)
    entities = draw.entities() if "entities" in layers else []
    return {
        "video": {"video_id": video_id, "duration": duration, "domain": rng.choice(["sports", "arts"])},
        "layers": layers,
        "shots": shots,
        "frames": frames,
        "entities": entities,
        "audio": [span for kind in ("speech", "ambient") if kind in layers for span in draw.spans(kind=kind)],
        "captions": draw.spans() if "captions" in layers else [],
    }


class RandomRows:
    """Draws the rows of one video. No two texts are the same."""

    def __init__(self, rng, extent_s):
        self.rng = rng
        self.extent_s = extent_s
        self.numbers = itertools.count()

    def time(self):
        whole = float(self.rng.randint(0, int(self.extent_s)))
        tenths = round(self.rng.uniform(0, self.extent_s), 1)
        return min(self.extent_s, self.rng.choice([whole, tenths]))

    def spans(self, **columns):
        starts = [self.time() for _ in range(self.rng.randint(0, 6))]
        spans = []
        for start in starts:
            end = min(self.extent_s, start + self.rng.choice([0, 0.3, 1, 2.5, 9]))
            spans.append({"start": start, "end": end, "text": f"text {next(self.numbers)} é", **columns})
        return spans

    def shots(self):
        cuts = [self.time() for _ in range(self.rng.randint(0, 8))]
        shots = []
        for number, (start, end) in enumerate(itertools.pairwise(sorted({0, self.extent_s, *cuts}))):
            # The others leave gaps.
            if self.rng.random() < 0.9:
                transition = self.rng.choice([None, f"cut {number}"])
                shots.append({"shot_id": 2 * number + 1, "start": start, "end": end, "transition": transition})
        return shots

    def frames(self, shots, *, is_annotated):
        named_shots = shots if self.rng.random() < 0.8 else []
        density = self.rng.choice([1, 1, 0.6])
        frames = []
        for second in range(math.ceil(self.extent_s) if is_annotated else 0):
            if self.rng.random() >= density:
                continue
            shot_id = next((shot["shot_id"] for shot in named_shots if shot["start"] <= second < shot["end"]), None)
            is_reference = not frames or frames[-1]["shot_id"] != shot_id or self.rng.random() < 0.15
            text = f"words {next(self.numbers)}" if is_reference or self.rng.random() < 0.6 else ""
            frames.append({"second": second, "shot_id": shot_id, "is_reference": is_reference, "description": text})
        return frames

    def entities(self):
        entities = []
        for number in range(self.rng.randint(0, 4)):
            entity = {
                "entity_id": number,
                "label": f"thing {number}",
                "type": self.rng.choice([None, "person", "food"]),
            }
            seconds = [self.rng.randrange(math.ceil(self.extent_s)) for _ in range(self.rng.randint(0, 5))]
            entities.append(entity | {"appearances": [{"second": second} for second in seconds]})
        return entities


def random_videos(seed, count):
    rng = random.Random(seed)
    return [random_video(rng, f"v{seed}-{number}") for number in range(count)]


def write_videos(corpus, videos, **options):
    with writing(corpus, **options) as writer:
        for video in videos:
            name = video["video"]["video_id"]
            layers = [Provenance(layer=layer, made_by="a test") for layer in video["layers"]]
            tables = {}
            for table, record_type in TABLES.items():
                if table in video:
                    records = [record_type(video_id=name, **row) for row in video[table]]
                    tables[table] = InputRows(to_arrow(table, records), str)
            writer.add(VideoRecord(**video["video"], source_id=name, layers=layers), tables, place=name)
    return writer.summary


def list_videos(*names, duration=10, corpus="kairos", **fields):
    """Import YouTube or Bilibili ids, and open the corpus."""
    listed = [{"url": name, "duration": duration, **fields} for name in names]
    import_corpus("videos", write("list.jsonl", listed), corpus=corpus)
    return open_corpus(corpus)


def stored_media():
    return sorted(
        path for kind in ("video", "audio") for path in Path(os.environ["KAIROS_HOME"]).glob(f"store/*/*/*/{kind}.*")
    )


def subtitles(name, text):
    return write(name, f"1\n00:00:00,500 --> 00:00:01,500\n{text}\n")


def traces(marker, *folders):
    """The files that hold a text, compressed or not. Without folders, those of $KAIROS_HOME."""

    def holds(path):
        content = path.read_bytes()
        if content.startswith(b"PAR1"):
            content = repr(pq.read_table(path).to_pydict()).encode()
        return marker.encode() in content

    roots = folders or [os.environ["KAIROS_HOME"]]
    return [path for root in roots for path in Path(root).rglob("*") if path.is_file() and holds(path)]


def in_home(pattern):
    return sorted(Path(os.environ["KAIROS_HOME"]).rglob(pattern))
