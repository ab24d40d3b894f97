import statistics
import tempfile
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import column, random_videos, rows, write, write_videos
from kairos_datasets import import_corpus, open_corpus


@settings(max_examples=10)
@given(st.integers(0, 10**6))
def test_figures_equal_a_plain_count(seed):
    videos = random_videos(seed, 25)
    with tempfile.TemporaryDirectory() as folder:
        write_videos(folder, videos)
        stats = open_corpus(folder).select(domain="arts").stats()
    videos = [video for video in videos if video["video"]["domain"] == "arts"]
    durations = [d for video in videos if (d := video["video"]["duration"])]
    lengths = [round(shot["end"] - shot["start"], 6) for video in videos for shot in video["shots"]]
    frames = [frame for video in videos for frame in video["frames"]]
    assert (stats["videos"], stats["duration"]["unknown"]) == (len(videos), len(videos) - len(durations))
    assert stats["hours"] == pytest.approx(sum(durations) / 3600)
    assert stats["duration"]["median"] == pytest.approx(statistics.median(durations))
    assert stats["shots"]["per_video"]["mean"] == statistics.mean(
        len(v["shots"]) for v in videos if "shots" in v["layers"]
    )
    length = stats["shots"]["length"]
    assert length["percentiles"]["p90"] == pytest.approx(statistics.quantiles(lengths, n=10, method="inclusive")[-1])
    assert [b["count"] for b in length["histogram"]] == [
        sum(b["from"] <= x < (b["to"] or 1e9) for x in lengths) for b in length["histogram"]
    ]
    assert stats["frames"]["references"] == sum(frame["is_reference"] for frame in frames)
    assert stats["frames"]["empty_deltas"] == sum(not frame["description"] for frame in frames)
    assert stats["words"]["deltas"] == sum(len(f["description"].split()) for f in frames if not f["is_reference"])
    assert stats["entities"]["types"] == Counter(e["type"] or "unknown" for video in videos for e in video["entities"])
    heard = [video for video in videos if "speech" in video["layers"] and video["video"]["duration"]]
    hundredths = {
        (id(video), tick)
        for video in heard
        for span in video["audio"]
        for tick in range(round(span["start"] * 100), round(span["end"] * 100))
        if span["kind"] == "speech"
    }
    assert stats["speech"]["coverage"] == pytest.approx(
        len(hundredths) / 100 / sum(v["video"]["duration"] for v in heard)
    )


def test_taxonomy_at_three_levels(sample):
    domains = open_corpus(sample).stats()["domains"]
    counted = {
        (domain, category, scenario): leaf["videos"]
        for domain, group in domains.items()
        for category, subgroup in group["categories"].items()
        for scenario, leaf in subgroup["scenarios"].items()
    }
    assert counted == Counter((v["domain"], v["category"], v["scenario"]) for v in rows("videos", sample))
    tiers = open_corpus(sample).stats()["questions"]["tiers"]
    assert {tier: group["count"] for tier, group in tiers.items()} == Counter(column("qa", "tier", sample))


def test_what_is_unknown_is_not_zero(kairos):
    questions = [
        {"video_id": "a", "question": "Who  runs?", "options": ["A man", "我们"], "answer": "A man"},
        {"video_id": "a", "question": "Why?", "options": list("wxyz"), "answer": "w"},
        {"video_id": "a", "question": "Tell it all", "answer": "Well"},
    ]
    import_corpus("mcq", write("q.json", questions), answer_format="text")
    stats = kairos("stats", "--json")
    assert stats == open_corpus().stats()
    unknown = [stats["hours"], stats["duration"]["median"], stats["shots"]["count"], stats["speech"]["coverage"]]
    assert unknown == [None] * 4
    assert stats["domains"]["unlabeled"]["categories"]["unknown"]["unknown_duration"] == 1
    figures = {
        "count": 3,
        "multiple_choice": 2,
        "chance": 0.375,
        "mean_words": pytest.approx(14 / 3),
        "mean_stem_words": 2,
    }
    assert stats["questions"]["tiers"] == {"unknown": figures}
    assert kairos("stats", "--domain", "sports", "--json")["videos"] == 0
