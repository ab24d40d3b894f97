"""Small files and random corpora for tests."""

import json
import math
import os
import random
from pathlib import Path

import pyarrow.parquet as pq

from kairos_datasets import import_corpus, open_corpus
from kairos_datasets.corpus.write.writer import InputRows, writing
from kairos_datasets.schema import TABLES, Provenance, VideoRecord
from kairos_datasets.schema.arrow import to_arrow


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
    duration = rng.choice([None, 0.4, 1.0, *(rng.randint(2, 90) / 2 for _ in range(6)), round(rng.uniform(1, 40), 2)])
    extent = duration or 20
    layers = [
        layer for layer in ("shots", "frames", "entities", "speech", "ambient", "captions") if rng.random() < 0.75
    ]
    if duration is None and "frames" in layers:
        layers.remove("frames")
    count = iter(range(10**6))

    def time():
        return min(extent, rng.choice([float(rng.randint(0, int(extent))), round(rng.uniform(0, extent), 1)]))

    def spans(**extra):
        starts = [time() for _ in range(rng.randint(0, 6))]
        ends = [min(extent, start + rng.choice([0, 0.3, 1, 2.5, 9])) for start in starts]
        return [
            {"start": a, "end": b, "text": f"text {next(count)} é", **extra} for a, b in zip(starts, ends, strict=True)
        ]

    cuts = sorted({0, extent, *(time() for _ in range(rng.randint(0, 8)))}) if "shots" in layers else []
    shots = [
        {"shot_id": 2 * n + 1, "start": cuts[n], "end": cuts[n + 1], "transition": rng.choice([None, f"cut {n}"])}
        for n in range(len(cuts) - 1)
        if rng.random() < 0.9
    ]
    frames, names_shots, density = [], rng.random() < 0.8, rng.choice([1, 1, 0.6])
    for second in range(math.ceil(extent)) if "frames" in layers else ():
        if rng.random() < density:
            shot = next((s["shot_id"] for s in shots if s["start"] <= second < s["end"] and names_shots), None)
            is_reference = not frames or frames[-1]["shot_id"] != shot or rng.random() < 0.15
            text = f"words {next(count)}" if is_reference or rng.random() < 0.6 else ""
            frames.append({"second": second, "shot_id": shot, "is_reference": is_reference, "description": text})
    entities = [
        {
            "entity_id": n,
            "label": f"thing {n}",
            "type": rng.choice([None, "person", "food"]),
            "appearances": [{"second": rng.randrange(math.ceil(extent))} for _ in range(rng.randint(0, 5))],
        }
        for n in range(rng.randint(0, 4) if "entities" in layers else 0)
    ]
    return {
        "video": {"video_id": video_id, "duration": duration, "domain": rng.choice(["sports", "arts"])},
        "layers": layers,
        "shots": shots,
        "frames": frames,
        "entities": entities,
        "audio": [span for kind in ("speech", "ambient") if kind in layers for span in spans(kind=kind)],
        "captions": spans() if "captions" in layers else [],
    }


def random_videos(seed, count):
    rng = random.Random(seed)
    return [random_video(rng, f"v{seed}-{number}") for number in range(count)]


def write_videos(corpus, videos, **options):
    with writing(corpus, **options) as writer:
        for video in videos:
            name = video["video"]["video_id"]
            layers = [Provenance(layer=layer, made_by="a test") for layer in video["layers"]]
            tables = {
                table: InputRows(to_arrow(table, (record(video_id=name, **row) for row in video[table])), str)
                for table, record in TABLES.items()
                if table in video
            }
            writer.add(VideoRecord(**video["video"], source_id=name, layers=layers), tables, place=name)
    return writer.summary


def list_videos(*names, duration=10, corpus="kairos", **fields):
    """Import YouTube or Bilibili ids, and open the corpus."""
    import_corpus(
        "videos", write("list.jsonl", [{"url": name, "duration": duration, **fields} for name in names]), corpus=corpus
    )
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
