"""Whatever is done in whatever order, nothing of a removed source is served or on disk, and nothing else is lost.

Each source has a marker in its captions, its question, its file and all that a model says of it.
"""

import itertools
import json
import os
import random
from pathlib import Path

import pytest

from helpers import in_home, subtitles, traces, write
from kairos_datasets import annotate_videos, import_corpus, load_dataset, open_corpus
from plain_clips import shade_of, write_grey
from writers import text_of

UPLOADS = ["upload0000a", "upload0000b", "BV1ab411c7mD"]
FILES = {"film-a": 50, "film-b": 120, "film-c": 200}


def marker(name):
    return f"mark{name[-1]}{name[0]}mark"


def address(name):
    return f"https://www.bilibili.com/video/{name}" if name.startswith("BV") else f"https://youtu.be/{name}"


class Life:
    """The steps, and what they should have left."""

    def __init__(self, rng, chat):
        self.rng = rng
        self.chat = chat
        self.numbers = itertools.count()
        self.corpus = Path("corpus")
        self.published = f"memory://{Path.cwd().name}"
        self.paths = {name: write_grey(f"films/{name}.mp4", shade, title=marker(name)) for name, shade in FILES.items()}
        self.rows = {}  # For each video, the tables in which it should have rows.
        self.removed = set()
        self.addressed = set()  # Uploads whose address the corpus knows, so that they can be fetched.
        self.fetched = set()
        self.cached = set()
        self.asked = set()  # Each video, with what a model has been paid to say of it.
        self.readers = []  # Each half-read stream, with the videos that it still owes.
        self.add("film-a")
        self.add(UPLOADS[0])

    def open(self, **filters):
        return open_corpus(self.corpus).select(**filters)

    def some(self):
        return self.rng.choice(sorted(self.rows))

    def some_with_pictures(self):
        names = sorted(self.rows.keys() & {*FILES, *self.addressed})
        return self.rng.choice(names) if names else None

    def add(self, name=None):
        """A source comes by its file, its bare id or its address, also after it was taken down."""
        name = name or self.rng.choice([*UPLOADS, *FILES])
        if name in FILES:
            if name not in {*self.rows, *self.removed}:
                self.paths[name] = self.paths[name].rename(f"films/{name}.mp4")
            import_corpus("videos", self.paths[name], corpus=self.corpus)
        elif self.rng.random() < 0.6:
            listed = write("list.jsonl", [{"url": address(name), "duration": 10}])
            import_corpus("videos", listed, corpus=self.corpus)
            self.addressed.add(name)
        question = {
            "video_id": name,
            "question_id": name,
            "question": marker(name),
            "options": ["x", "y"],
            "answer": "A",
        }
        import_corpus("subtitles", subtitles(f"{name}.en.srt", marker(name)), corpus=self.corpus)
        import_corpus("mcq", write("questions.jsonl", [question]), corpus=self.corpus)
        if name not in self.removed:
            self.rows.setdefault(name, {"audio", "qa"})

    def rename_file(self):
        name = self.rng.choice(sorted(FILES))
        self.paths[name] = self.paths[name].rename(f"films/renamed-{next(self.numbers)}.mp4")

    def rename_corpus(self):
        # A reader knows its corpus by the path.
        self.readers.clear()
        self.corpus = self.corpus.rename(f"corpus-{next(self.numbers)}")

    def fetch(self):
        if name := self.some_with_pictures():
            assert self.open(video_ids=name).fetch().usable == [name]
            self.fetched.add(name)

    def cache(self):
        if name := self.some_with_pictures():
            assert self.open(video_ids=name).cache_frames()["cached"] == [name]
            rows = load_dataset(self.corpus, "qa", split="all", frames=1, video_ids=name)
            assert len(rows.map(lambda row: {"pixels": row["frames"]})) == 1
            self.fetched.add(name)
            self.cached.add(name)
        load_dataset(self.corpus, "audio")

    def annotate(self):
        if not (name := self.some_with_pictures()) or "frames" in self.rows[name]:
            return
        fails, first = self.rng.random() < 0.5, len(self.chat.log)

        def answer(request):
            if '"entities"' in text_of(request):
                return json.dumps({"description": marker(name), "entities": []})
            return (400, {"error": "Not now"}) if fails else marker(name)

        self.chat.answer = answer
        given = self.paths.get(name) or address(name)
        done = annotate_videos(given, corpus=self.corpus, model=self.chat.spec, skip_unchanged=False)
        assert (list(done.failed), done.annotated) == (([name], []) if fails else ([], [name]))
        # A reference is paid for once.
        references = ['"entities"' in text_of(call["json"]) for call in self.chat.log[first:]]
        assert any(references) == ((name, "reference") not in self.asked)
        self.asked.add((name, "reference"))
        self.fetched.add(name)
        self.rows[name] |= set() if fails else {"frames"}

    def ask(self):
        name = self.some()
        self.chat.answer = lambda request: f"A. {marker(name)}"
        usage = self.open(video_ids=name).evaluate(self.chat.spec, frames=0)["usage"]
        assert usage["calls"] == ((name, "question") not in self.asked)
        self.asked.add((name, "question"))

    def stream(self):
        rows = iter(load_dataset(self.corpus, "audio", split="all", streaming=True))
        self.readers.append((rows, self.rows.keys() - {next(rows)["video_id"]}))

    def finish_streams(self):
        while self.readers:
            rows, due = self.readers.pop()
            assert sorted(row["video_id"] for row in rows) == sorted(due - self.removed)

    def publish(self):
        self.open().publish(self.published)
        texts = [row["text"] for row in open_corpus(self.published).rows("audio")]
        assert sorted(texts) == sorted(map(marker, self.rows))

    def take_down(self):
        if len(self.rows) > 1:
            name = self.some()
            self.open().takedown(address(name) if name in UPLOADS and self.rng.random() < 0.5 else name)
            del self.rows[name]
            self.removed.add(name)

    def clean(self):
        everything = self.rng.random() < 0.5
        self.open().clean(caches=True, all=everything)
        self.cached.clear()
        if everything:
            self.fetched.clear()

    def check(self):
        corpus = self.open()
        assert corpus.validate().ok
        for name in self.removed:
            assert traces(marker(name), os.environ["KAIROS_HOME"], self.corpus) == []
        assert sorted(corpus.video_ids) == sorted(self.rows)
        for table in ("audio", "qa", "frames"):
            found = {row["video_id"] for row in corpus.rows(table) if marker(row["video_id"]) in repr(row)}
            assert found == {name for name, tables in self.rows.items() if table in tables}
        held = {name for name in UPLOADS for path in in_home("video.mp4") if name in path.parent.name}
        assert held == (self.fetched & {*UPLOADS}) - self.removed
        assert len(in_home("frames-*.arrow")) == len(self.cached - self.removed)
        assert len(in_home("seconds.arrow")) <= sum((name, "reference") in self.asked for name in self.rows)
        assert len(in_home("cache-*.arrow")) == 0 or self.cached - self.removed
        for name, shade in FILES.items():
            assert marker(name).encode() in self.paths[name].read_bytes()
            if name in self.rows:
                assert shade_of(corpus.video(name).frames(count=1)) == shade
        for name, _ in self.asked:
            assert name in self.removed or any("replies" in path.name for path in traces(marker(name)))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("KAIROS_TEST_LIVES", 2))))
def test_any_life_of_a_corpus(seed, world, chat, on_disk, wait_2_s):
    pytest.importorskip("cv2")
    rng = random.Random(seed)
    life = Life(rng, chat)
    steps = [life.add, life.add, life.add, life.take_down, life.rename_file, life.rename_corpus, life.fetch, life.cache]
    steps += [life.annotate, life.annotate, life.ask, life.stream, life.finish_streams, life.publish, life.clean]
    for step in (step for _ in range(2) for step in rng.sample(steps, len(steps))):
        print(step.__name__)
        step()
        wait_2_s()
        life.check()
    life.finish_streams()
    assert life.removed
