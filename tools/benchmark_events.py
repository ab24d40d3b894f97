"""How many of a video's events and people an annotated corpus has, and at the right second.

    kairos annotate one-by-one-person-detection.mp4 --corpus CORPUS --model MODEL
    python tools/benchmark_events.py CORPUS...

The video is in intel-iot-devkit/sample-videos on GitHub (CC BY 4.0): for 139 s, six people come to a table in turn. The
events below are model-labelled, from a frame of every second. One is found if a delta near it has a fitting verb.
"""

import re
import sys

from kairos_datasets import open_corpus

ENTRANCES = [7, 23, 51, 75, 93, 124]
# By the words that tell of it, the seconds at which a kind of event first shows.
EVENTS = {
    r"enter|appear|comes? in|into view": ENTRANCES,
    r"reach|stops|arriv|stands": [9, 25, 53, 77, 95, 126],
    r"hand|arm|gestur": [63, 66],
    r"leav|left the|exit|gone|disappear|empty": [20, 45, 70, 87, 120, 136],
}
NEAR_S = 2


def counts(wanted: list[int], found: list[int]) -> tuple[int, int]:
    """How many of the wanted seconds have a found one near them, and how many exactly."""
    near = sum(any(abs(second - other) <= NEAR_S for other in found) for second in wanted)
    return near, len(set(wanted) & set(found))


def main() -> None:
    print("| Corpus | Events found | At their second | People found | At their second | Spare people |")
    print("|---|--:|--:|--:|--:|--:|")
    for name in sys.argv[1:]:
        (video,) = open_corpus(name)
        deltas = {row["second"]: row["description"] or "" for row in video.between() if not row["is_reference"]}
        events = [
            counts(seconds, [second for second, text in deltas.items() if re.search(words, text, re.IGNORECASE)])
            for words, seconds in EVENTS.items()
        ]
        near, exact = map(sum, zip(*events, strict=True))
        arrivals = [entity.appearances[0].second for entity in video.entities if entity.type == "person"]
        people, on_time = counts(ENTRANCES, arrivals)
        total = sum(map(len, EVENTS.values()))
        cells = [name, f"{near} of {total}", exact, f"{people} of {len(ENTRANCES)}", on_time, len(arrivals) - people]
        print("|", " | ".join(map(str, cells)), "|")


if __name__ == "__main__":
    main()
