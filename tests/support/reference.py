"""The views as docs/loading.md defines them, one second at a time and with no thought for speed."""

import math


class Annotations:
    """Answers questions about single seconds of a video that ``helpers.random_video`` made."""

    def __init__(self, video):
        self.video = video
        self.second_count = math.ceil(video["video"]["duration"] or 0)
        self.frames = {frame["second"]: frame for frame in video["frames"]}

    def shot_at(self, second):
        named = self.frames.get(second, {}).get("shot_id")
        for shot in self.video["shots"]:
            if shot["shot_id"] == named or (named is None and shot["start"] <= second < shot["end"]):
                return shot
        return None

    def transition_at(self, second):
        shot = self.shot_at(second)
        opens_shot = second == 0 or self.shot_at(second - 1) is not shot
        return shot["transition"] if shot and opens_shot else None

    def reference_of(self, second):
        references = [earlier for earlier, frame in self.frames.items() if earlier <= second and frame["is_reference"]]
        if not references:
            return None
        shot = self.shot_at(second)
        is_in_same_shot = shot is not None and self.shot_at(max(references)) is shot
        return max(references) if second in self.frames or is_in_same_shot else None

    def entities_in(self, scope):
        if "entities" not in self.video["layers"]:
            return None
        labels = []
        for second in scope:
            for entity in self.video["entities"]:
                is_seen = any(appearance["second"] == second for appearance in entity["appearances"])
                if is_seen and entity["label"] not in labels:
                    labels.append(entity["label"])
        return labels

    def texts_at(self, second, layer):
        if layer not in self.video["layers"]:
            return None
        if layer == "captions":
            spans = sorted(self.video["captions"], key=lambda span: (span["start"], span["end"]))
        else:
            spans = [span for span in self.video["audio"] if span["kind"] == layer]
            spans.sort(key=lambda span: span["start"])
        # A sentence is told only once.
        most_seconds = 1 if layer == "speech" else None
        return [span["text"] for span in spans if second in self.seconds_of(span)[:most_seconds]]

    def seconds_of(self, span):
        inside = [second for second in range(self.second_count) if span["start"] <= second < span["end"]]
        return inside or [min(int(span["start"]), self.second_count - 1)]

    def row(self, second):
        shot = self.shot_at(second)
        frame = self.frames.get(second, {})
        reference = self.reference_of(second)
        scope = range(second if reference is None else reference, second + 1)
        deltas = [self.frames[later]["description"] for later in scope[1:] if later in self.frames]
        return {
            "video_id": self.video["video"]["video_id"],
            "domain": self.video["video"]["domain"],
            "category": None,
            "scenario": None,
            "second": second,
            "shot_id": shot and shot["shot_id"],
            "is_reference": frame.get("is_reference"),
            "description": frame.get("description"),
            "reference": None if reference is None else self.frames[reference]["description"],
            "reference_second": reference,
            "transition": self.transition_at(second),
            "entities": self.entities_in(scope),
            "speech": self.texts_at(second, "speech"),
            "ambient": self.texts_at(second, "ambient"),
            "captions": self.texts_at(second, "captions"),
            "history": None if reference is None else [delta for delta in deltas if delta],
        }


def seconds(video):
    annotations = Annotations(video)
    return [annotations.row(second) for second in range(annotations.second_count)]


def windows(video, window, stride=None, relative_times=False):
    every = seconds(video)
    clips = _shot_clips(video, every) if window == "shot" else _fixed_clips(video, every, window, stride or window)
    has_text = bool(set(video["layers"]) - {"entities"})
    rows = []
    for number, (start, end, inside) in enumerate(clips):
        row = {name: inside[0][name] for name in ("video_id", "domain", "category", "scenario")}
        text = _text(every, inside, relative_times) if has_text else None
        rows.append(row | {"window_id": number, "start": start, "end": end, "text": text})
    return rows


def _shot_clips(video, every):
    for shot in video["shots"]:
        inside = [row for row in every if row["shot_id"] == shot["shot_id"]]
        if inside:
            yield shot["start"], shot["end"], inside


def _fixed_clips(video, every, window, stride):
    for start in range(0, len(every), stride):
        yield start, min(start + window, video["video"]["duration"]), every[start : start + window]
        if start + window >= len(every):
            return


def _text(every, inside, relative_times):
    first = inside[0]["second"]
    anchor = next((row["reference_second"] for row in inside if row["reference"]), first)
    lines = []
    told = set()
    for row in inside:
        earlier = every[anchor:first] if row["second"] == first else []
        texts_by_label = {
            "Transition": [row["transition"]],
            "Scene": [past["description"] for past in [*earlier, row] if past["is_reference"]],
            "Earlier": [past["description"] for past in earlier if not past["is_reference"]],
            "Change": [] if row["is_reference"] else [row["description"]],
            "Caption": row["captions"],
            "Sound": row["ambient"],
            "Speech": row["speech"],
        }
        time = row["second"] - first if relative_times else row["second"]
        for label, texts in texts_by_label.items():
            for text in texts or ():
                if text and text not in told:
                    told.add(text)
                    lines.append(f"[{time}s] {label}: {text}")
    return "\n".join(lines)
