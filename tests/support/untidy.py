"""Seeded inputs in which most cells are plain, and some are as odd as people's files can be."""

import json
import random
from pathlib import Path

ODD_TIMES = [None, "", "n/a", "0:03", "2,5", "3.5", "soon", -4, 1e300, 10**30, True, [1], 0.0000625, 4000]
ODD_IDS = [None, "1", 1.0, 1.5, -3, 2**31 - 1, "x", 7]
ODD_TEXTS = [None, "", " ", " padded\u3000", "None", "UN\N{KELVIN SIGN}NOWN", 5, ["a", "b"], {"a": "b"}, "\ud83d"]
ODD_KEYWORDS = [None, "", "unknown", " Animal ", "robot", "SOUND", "Speech", 3]
ODD_TRANSITIONS = [*ODD_TEXTS, {"technique": "Fade", "why": "time passes"}, {"technique": None}, {}, 0]


class Untidy(random.Random):
    def new_file(self):
        self.odds = self.choice([0, 0, 0.02, 0.1])
        # A file whose odd cells keep their column's type is still parsed by Arrow.
        self.keeps_types = self.random() < 0.6

    def cell(self, plain, odd):
        if self.random() >= self.odds:
            return plain
        alike = [value for value in odd if value is None or isinstance(value, str) == isinstance(plain, str)]
        simple = [value for value in alike if not isinstance(value, bool | list | dict)]
        return self.choice(simple if self.keeps_types else odd)

    def row(self, cells, spellings):
        """Now and then a key is left out or spelt in another way."""
        row = {}
        for key, value in cells.items():
            if self.random() >= self.odds / 2:
                row[spellings.get(key, key) if self.random() < self.odds else key] = value
        return row

    def without_some(self, *keys):
        return [key for key in keys if self.random() < 0.7]


def write_folders(root, seed, count=12):
    draw = Untidy(seed)
    for number in range(count):
        is_part = draw.random() < 0.3
        folder = Path(root, f"v{number:02}" + "-part02" * is_part)
        folder.mkdir(parents=True)
        offset = 1800 * (is_part and draw.random() < 0.7)
        cuts = [0, *sorted(draw.sample([1.96, 2.2, 2.6, 4, 5.04, 6.123456789], draw.randrange(4))), 8]
        shots = [(cuts[index], cuts[index + 1]) for index in range(len(cuts) - 1)]
        lines = [json.dumps(line) for line in descriptions(draw, shots, offset)]
        (folder / "descriptions.jsonl").write_text(draw.choice(["\n", "\n", "\r\n", "\n\n"]).join(lines))
        side_files = {"prep_cache": preparation, "entities_final": entities, "audio_segments": audio}
        for name in draw.without_some(*side_files):
            draw.new_file()
            (folder / f"{name}.json").write_text(json.dumps(side_files[name](draw, shots, offset), indent=1))


def descriptions(draw, shots, offset):
    draw.new_file()
    optional = draw.without_some("shot_start", "shot_end", "start_frame", "transition", "mood")
    for shot_id, (start, end) in enumerate(shots):
        for index, second in enumerate(second for second in range(8) if start <= second < end):
            extras = {
                "shot_start": draw.cell(start + offset, ODD_TIMES),
                "shot_end": draw.cell(end - 0.04 + offset, ODD_TIMES),
                "start_frame": draw.cell(int(25 * start), ODD_IDS),
                "transition": draw.cell("A cut." if shot_id and not index else None, ODD_TRANSITIONS),
                "mood": "calm",
            }
            cells = {
                "timestamp": draw.cell(second + offset, ODD_TIMES),
                "shot_id": draw.cell(shot_id, ODD_IDS),
                "is_reference": draw.cell(index == 0, [None, "true", 1, "perhaps"]),
                "description": draw.cell(f"Second {second}.", ODD_TEXTS),
            }
            spellings = {"timestamp": "Time", "description": "text", "shot_start": "start"}
            yield draw.row(cells | {key: extras[key] for key in optional}, spellings)


def preparation(draw, shots, offset):
    listed = []
    with_ids = draw.random() < 0.5
    for shot_id, (start, end) in enumerate(shots):
        cells = {"start": draw.cell(start + offset, ODD_TIMES), "end": draw.cell(end - 0.04 + offset, ODD_TIMES)}
        cells |= {"id": draw.cell(shot_id, ODD_IDS)} if with_ids else {}
        listed.append(draw.row(cells | {"last_frame": draw.cell(int(25 * end), ODD_IDS)}, {"end": "end_time"}))
    values = {"duration": draw.cell(8, ODD_TIMES), "shots": draw.cell(listed, [None, [], "none", [1]])}
    return {key: values[key] for key in draw.without_some(*values)}


def entities(draw, shots, offset):
    optional = draw.without_some("type", "visual_details", "appearances", "first_appearance", "first_shot")
    given = draw.choice([["timestamp"], ["shot_id"], ["timestamp", "shot_id"]])

    def appearance():
        cells = {"timestamp": draw.cell(offset, ODD_TIMES), "shot_id": draw.cell(0, ODD_IDS)}
        cells = {key: cells[key] for key in given} | {"phrase": draw.cell("it", ODD_TEXTS)}
        return draw.cell(draw.row(cells, {"timestamp": "t"}), [3 + offset])

    listed = []
    for number in range(draw.randrange(4)):
        extras = {
            "type": draw.cell("person", ODD_KEYWORDS),
            "visual_details": draw.cell("tall", ODD_TEXTS),
            "appearances": draw.cell([appearance() for _ in range(draw.randrange(3))], [None, "[1]", "often"]),
            "first_appearance": draw.cell(5 + offset, ODD_TIMES),
            "first_shot": draw.cell(0, ODD_IDS),
        }
        cells = {"label": draw.cell(f"thing {number}", ODD_TEXTS)} | {key: extras[key] for key in optional}
        listed.append(draw.row(cells, {"appearances": "mentions", "type": "entity_type"}))
    by_label = {f"thing {number}": entity for number, entity in enumerate(listed)}
    can_be_read = any("label" in entity for entity in listed)
    return draw.choice([listed, listed, {"entities": listed}, by_label]) if can_be_read else []


def audio(draw, shots, offset):
    def segments(text_key, **more):
        whole = {"start": offset, "end": offset + 1, text_key: "A word."}
        listed = []
        for start in range(draw.randrange(4)):
            cells = {
                "start": draw.cell(start + offset + 0.0000625, ODD_TIMES),
                "end": draw.cell(start + offset + 1.5, ODD_TIMES),
                text_key: draw.cell(" Hello.", ODD_TEXTS),
            }
            cells |= {key: draw.cell(value, ODD_KEYWORDS) for key, value in more.items()}
            listed.append(draw.row(cells, {"text": "sentence"}))
        return [*listed, whole] if listed else []

    mixed = segments("text", kind="environment") + segments("summary")
    by_layer = {"speech": segments("text"), "ambient": draw.cell(segments("summary"), [None])}
    return draw.choice([mixed, {"segments": mixed}, by_layer, by_layer])


def write_captions(path, seed):
    """In ActivityNet's layout, or with a row for each caption."""
    draw = Untidy(seed)
    draw.new_file()
    draw.odds = 0.03
    spell = draw.choice([float, str])
    videos = {}
    table = []
    for number in range(40):
        duration = draw.cell(10, [None, "long", -1])
        times = [[spell(start), draw.choice([9, 9, 9, 10.5, 12])] for start in draw.choices([0, 1.25, 2], k=4)]
        times = [draw.cell([draw.cell(time, ODD_TIMES) for time in pair], ["1-2", None, [[1, 2]]]) for pair in times]
        texts = [draw.cell(f" Caption {index}.", ODD_TEXTS) for index in range(4)]
        videos[f"v{number}"] = {"duration": duration, "timestamps": times, "sentences": texts, "topic": number % 3}
        for text, pair in zip(texts, times, strict=True):
            start, end = pair if isinstance(pair, list) and len(pair) == 2 else (None, pair)
            cells = {"video_id": f"v{number}", "duration": draw.cell(duration, [None, 30]), "start": start, "end": end}
            table.append(cells | {"text": text, "rating": draw.randrange(5), "topic": number % 3})
    draw.shuffle(table)
    Path(path).write_text(json.dumps(draw.choice([videos, table])))
