import pickle
import random
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from helpers import column, content, write_videos
from kairos_datasets import load_dataset, merge_corpora, open_corpus
from kairos_datasets.errors import InvalidInput


def labels(*pairs):
    return [{"name": name, "value": value} for name, value in pairs]


def question(question_id, benchmark, *pairs, **fields):
    asked = {"question": f"What of {question_id}?", "options": ["yes", "no"], "answer_index": 0}
    return {"question_id": question_id, "benchmark": benchmark, "labels": labels(*pairs), **asked, **fields}


def video(video_id, pairs, questions, **fields):
    record = {"video_id": video_id, "duration": 10, "labels": labels(*pairs), **fields}
    return {"video": record, "layers": ["qa"] if questions else [], "qa": questions}


@pytest.fixture
def corpus():
    first = [
        question("a1", "MME", ("topic", "Counting"), ("topic", "Film, TV"), capability="A5"),
        question("a2", "MME", ("topic", "Straße")),
        question("a3", "other", ("topic", "Counting"), ("duration", "short")),
    ]
    second = [question("b1", "other", source_type="ref_ocr", evidence=[{"start": 1, "end": 5}], tier="T2")]
    videos = [
        video("a", [("duration", "Long")], first),
        video("b", [("duration", "short")], second),
        video("c", [("Duration", "long")], [], domain="sports"),
    ]
    write_videos("kairos", videos)
    return open_corpus()


def question_ids(selected):
    return sorted(row["question_id"] for row in selected.rows("qa"))


@pytest.mark.parametrize(
    ("filters", "videos", "questions"),
    [
        ({"benchmark": "mme"}, "a", "a1 a2"),
        ({"benchmark": ["OTHER", "mme"]}, "a b", "a1 a2 a3 b1"),
        ({"labels": {"DURATION": "LONG"}}, "a c", "a1 a2"),
        ({"labels": {"duration": "short"}}, "a b", "a3 b1"),
        ({"labels": {"topic": ["film, tv", "STRASSE"]}}, "a", "a1 a2"),
        ({"labels": {"topic": "counting", "duration": "long"}}, "a", "a1"),
        ({"labels": {"capability": "a5"}}, "a", "a1"),
        ({"labels": {"tier": "t2", "source_type": "ref_ocr"}}, "b", "b1"),
        ({"benchmark": "other", "labels": {"capability": "A5"}}, "", ""),
        ({"benchmark": "mme", "domain": "sports"}, "", ""),
        ({"labels": {}}, "a b c", "a1 a2 a3 b1"),
    ],
)
def test_every_reader_gives_the_selected_videos_and_questions(corpus, filters, videos, questions):
    selected = corpus.select(**filters)
    assert sorted(selected.video_ids) == videos.split()
    assert question_ids(selected) == questions.split()
    assert sorted(selected.scan("qa").collect()["question_id"]) == questions.split()
    assert sum(len(batch) for batch in selected.batches("qa", columns="question")) == len(questions.split())
    assert selected.stats()["questions"]["count"] == len(questions.split())
    assert question_ids(pickle.loads(pickle.dumps(selected))) == questions.split()


def test_datasets_and_videos_give_the_selected_questions(corpus, on_disk):
    for benchmark, expected in (("mme", ["a1", "a2"]), ("other", ["a3", "b1"])):
        for streaming in (False, True):
            dataset = load_dataset("kairos", "qa", split="all", streaming=streaming, benchmark=benchmark)
            assert [row["question_id"] for row in dataset] == expected
        videos = corpus.select(benchmark=benchmark)
        assert [question.question_id for video in videos for question in video.questions] == expected


def test_a_selection_can_be_narrowed_again(corpus):
    counting = corpus.select(labels={"topic": "counting"})
    assert question_ids(counting.select(labels={"topic": "Film, TV"})) == ["a1"]
    assert question_ids(counting.select(benchmark="other")) == ["a3"]
    assert question_ids(counting) == ["a1", "a3"]


def test_unknown_names_list_the_choices(corpus):
    with pytest.raises(InvalidInput, match=r"Unknown benchmark 'mmee'.*Choose from: MME, other"):
        corpus.select(benchmark="mmee")
    with pytest.raises(InvalidInput, match=r"Unknown label 'topics'.*capability, .*source_type, tier, topic"):
        corpus.select(labels={"topics": "Counting"})
    with pytest.raises(InvalidInput, match=r"Unknown topic label 'count'.*Counting, Film, TV, Straße"):
        corpus.select(labels={"topic": "count"})
    with pytest.raises(InvalidInput, match="takes names and values"):
        corpus.select(labels="topic=Counting")


def test_copies_hold_only_the_selected_questions_and_writers_lose_none(corpus, monkeypatch):
    # Shards that are not small are otherwise copied whole.
    monkeypatch.setattr("kairos_datasets.corpus.write.copying.is_small", lambda shard: False)
    before = content()["qa"]
    selected = corpus.select(benchmark="other")
    selected.subset("part")
    assert column("qa", "question_id", "part") == ["a3", "b1"]
    assert open_corpus("part").validate().ok
    selected.export("parquet", "questions.parquet", "qa")
    assert pq.read_table(Path("questions.parquet"))["question_id"].to_pylist() == ["a3", "b1"]
    selected.split({"test": 1})
    merge_corpora(selected, into="kairos", replace=True)
    assert content()["qa"] == before
    assert selected.validate().ok


def test_a_reader_keeps_its_filter_while_the_corpus_changes(corpus):
    rows = corpus.select(benchmark="other").rows("qa")
    write_videos("kairos", [video("d", [], [question("d1", "other")])])
    assert [row["question_id"] for row in rows] == ["a3", "b1"]


def test_the_command_line_selects_alike(corpus, kairos):
    def count(*options):
        return kairos("stats", "--json", *options)["questions"]["count"]

    assert count("--benchmark", "mme,other") == 4
    assert count("--label", "topic=Film, TV", "--label", "Topic=straße") == 2
    assert count("--label", "topic=counting", "--benchmark", "other") == 1
    assert "NAME=VALUE" in kairos("stats", "--label", "topic", code=1)


def test_random_filters_agree_with_a_plain_loop():
    rng = random.Random(0)

    def some_labels():
        return [(rng.choice("xy"), rng.choice("012")) for _ in range(rng.randint(0, 3))]

    videos = []
    for number in range(40):
        questions = [question(f"{number}-{n}", rng.choice("pq"), *some_labels()) for n in range(rng.randint(0, 4))]
        videos.append(video(f"v{number}", some_labels(), questions, domain=rng.choice(["sports", "arts"])))
    write_videos("kairos", videos)

    def values(row, name):
        return {label["value"] for label in row["labels"] if label["name"] == name}

    for _ in range(20):
        wanted = {name: set(rng.sample("012", rng.randint(1, 2))) for name in rng.sample("xy", rng.randint(1, 2))}
        some = rng.sample(videos, 25)
        expected = [
            row["question_id"]
            for one in some
            for row in one["qa"]
            if all((values(row, name) or values(one["video"], name)) & wanted[name] for name in wanted)
        ]
        selected = open_corpus().select(labels=wanted, video_ids=[one["video"]["video_id"] for one in some])
        assert question_ids(selected) == sorted(expected)
