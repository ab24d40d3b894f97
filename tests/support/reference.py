"""The views as docs/loading.md defines them, one second at a time and with no thought for speed."""

import math


def _seconds_of(span, count):
    inside = [n for n in range(count) if span["start"] <= n < span["end"]]
    return inside or [min(int(span["start"]), count - 1)]


def _spans(video, layer):
    if layer == "captions":
        return sorted(video["captions"], key=lambda span: (span["start"], span["end"]))
    return sorted((span for span in video["audio"] if span["kind"] == layer), key=lambda span: span["start"])


def seconds(video):
    count = math.ceil(video["video"]["duration"] or 0)
    frames = {frame["second"]: frame for frame in video["frames"]}

    def shot_at(n):
        named = frames.get(n, {}).get("shot_id")
        for shot in video["shots"]:
            if shot["shot_id"] == named or (named is None and shot["start"] <= n < shot["end"]):
                return shot
        return None

    def layer(name, values):
        return values if name in video["layers"] else None

    result = []
    for n in range(count):
        shot, frame = shot_at(n), frames.get(n, {})
        reference = max((m for m in frames if m <= n and frames[m]["is_reference"]), default=None)
        if reference is not None and not frame and (shot is None or shot_at(reference) is not shot):
            reference = None
        scope = range(n if reference is None else reference, n + 1)
        seen = [e["label"] for m in scope for e in video["entities"] if any(a["second"] == m for a in e["appearances"])]
        deltas = [frames[m]["description"] for m in scope[1:] if m in frames and frames[m]["description"]]
        result.append(
            {
                "video_id": video["video"]["video_id"],
                "domain": video["video"]["domain"],
                "category": None,
                "scenario": None,
                "second": n,
                "shot_id": shot and shot["shot_id"],
                "is_reference": frame.get("is_reference"),
                "description": frame.get("description"),
                "reference": None if reference is None else frames[reference]["description"],
                "reference_second": reference,
                "transition": shot["transition"] if shot and (n == 0 or shot_at(n - 1) is not shot) else None,
                "entities": layer("entities", list(dict.fromkeys(seen))),
                "speech": layer(
                    "speech", [s["text"] for s in _spans(video, "speech") if _seconds_of(s, count)[0] == n]
                ),
                "ambient": layer(
                    "ambient", [s["text"] for s in _spans(video, "ambient") if n in _seconds_of(s, count)]
                ),
                "captions": layer(
                    "captions", [s["text"] for s in _spans(video, "captions") if n in _seconds_of(s, count)]
                ),
                "history": None if reference is None else deltas,
            }
        )
    return result


def windows(video, window, stride=None, relative_times=False):
    every = seconds(video)
    clips = []
    if window == "shot":
        for shot in video["shots"]:
            if inside := [row for row in every if row["shot_id"] == shot["shot_id"]]:
                clips.append((shot["start"], shot["end"], inside))
    else:
        for start in range(0, len(every), stride or window):
            clips.append((start, min(start + window, video["video"]["duration"]), every[start : start + window]))
            if start + window >= len(every):
                break
    annotated = set(video["layers"]) - {"entities"}
    return [
        {key: inside[0][key] for key in ("video_id", "domain", "category", "scenario")}
        | {"window_id": number, "start": start, "end": end}
        | {"text": _text(every, inside, relative_times) if annotated else None}
        for number, (start, end, inside) in enumerate(clips)
    ]


def _text(every, inside, relative_times):
    first = inside[0]["second"]
    anchor = next((row["reference_second"] for row in inside if row["reference"]), first)
    lines, told = [], set()
    for row in inside:
        earlier = [past for past in every[anchor:first] if row is inside[0]]
        parts = {
            "Transition": [row["transition"]] * bool(row["transition"]),
            "Scene": [past["description"] for past in [*earlier, row] if past["is_reference"]],
            "Earlier": [past["description"] for past in earlier if past["description"] and not past["is_reference"]],
            "Change": [row["description"]] * bool(row["description"] and not row["is_reference"]),
            "Caption": row["captions"],
            "Sound": row["ambient"],
            "Speech": row["speech"],
        }
        for label, texts in parts.items():
            for text in texts or ():
                if text not in told:
                    told.add(text)
                    lines.append(f"[{row['second'] - first * relative_times}s] {label}: {text}")
    return "\n".join(lines)
