"""Time reading, statistics and importing beside stock `datasets` and Polars, on the synthetic corpus.

    python tools/benchmark_corpus.py --work FOLDER [--videos 19004] [--only rows,stats]

The corpus and the peers' ready-made files are kept in FOLDER; at full size they take about 10 GB.
"""

import argparse
import collections
import functools
import itertools
import os
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import datasets
import fsspec
import polars as pl
import pyarrow.parquet as pq
from fsspec.implementations.local import LocalFileSystem
from synthetic_corpus import FULL_SIZE, write_synthetic_corpus

from kairos_datasets import load_dataset, open_corpus

TOOLS = Path(__file__).parent
ROWS = 400_000
"""How many rows the cases that go row by row read."""
SMALL_SHARE = 20
"""The small corpus has one video in so many."""
CASES = ("rows", "batches", "stats", "second", "search", "remote", "imports", "view", "upkeep")
DELTA_COLUMNS = ["video_id", "second", "shot_id", "is_reference", "description"]


class Cost(NamedTuple):
    time_s: float
    peak_gb: float


def report(task: str, ours: float, peer: float, unit: str, note: str = "") -> None:
    ratio = ours / peer if "/s" in unit else peer / ours
    print(f"| {task} | {ours:.3g} {unit} | {peer:.3g} {unit} | {ratio:.1f}x | {note} |", flush=True)


def report_costs(task: str, costs: list[Cost]) -> None:
    cells = " | ".join(f"{cost.time_s:.2f} s, {cost.peak_gb:.2f} GB" for cost in costs)
    print(f"| {task} | {cells} |", flush=True)


def best_s(run: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def process(*arguments: object) -> Cost:
    """Run Python with these arguments."""
    # A child inherits its parent's peak, so a small process in between does the measuring.
    measure = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6)"
    )
    command = [sys.executable, "-c", measure, sys.executable, *map(str, arguments)]
    time_s, peak_gb = subprocess.check_output(command).split()
    return Cost(float(time_s), float(peak_gb))


def kairos(*arguments: object) -> Cost:
    return process("-m", "kairos_datasets", *arguments)


def gigabytes(paths: Iterable[Path]) -> float:
    return sum(path.stat().st_size for path in paths if path.is_file()) / 1e9


class CountingFileSystem(LocalFileSystem):
    """Stands in for a server, and notes the bytes of each request."""

    requests: list[int] = []  # noqa: RUF012

    @classmethod
    def _strip_protocol(cls, path: str) -> str:
        return super()._strip_protocol(path.removeprefix("counting://"))

    def cat_file(self, *arguments: object, **options: object) -> bytes:
        content = super().cat_file(*arguments, **options)
        self.requests.append(len(content))
        return content


class Benchmark:
    def __init__(self, work: Path, videos: int) -> None:
        self.work = work
        self.path = work / "corpus"
        if not self.path.exists():
            write_synthetic_corpus(self.path, videos)
        self.corpus = open_corpus(self.path)
        self.train = self.corpus.select(split="train")
        self.small = self.corpus.select(video_ids=self.corpus.video_ids[::SMALL_SHARE])

    def made(self, name: str, make: Callable[[Path], object]) -> Path:
        """A file or folder that is made once, and kept for later runs."""
        path = self.work / name
        if not path.exists():
            make(path)
        return path

    @functools.cached_property
    def flat(self) -> dict[str, list[Path]]:
        """The ``seconds`` view, ready-made: as we export it, and with Parquet's usual, quicker compression."""

        def recompress(folder: Path) -> None:
            folder.mkdir()
            for file in zstd.iterdir():
                pq.write_table(pq.read_table(file), folder / file.name, row_group_size=32_768)

        zstd = self.made("flat-zstd", lambda path: self.train.export("parquet", path, "seconds"))
        return {"zstd": sorted(zstd.iterdir()), "snappy": sorted(self.made("flat-snappy", recompress).iterdir())}

    def stock(self, kind: str, files: list[Path]) -> datasets.IterableDataset:
        return datasets.load_dataset(kind, data_files=list(map(str, files)), split="train", streaming=True)

    def ours(self) -> datasets.IterableDataset:
        return load_dataset(self.path, split="train", streaming=True)

    def rows(self) -> None:
        def rate(make: Callable[[], Iterable[dict]]) -> float:
            return ROWS / 1e3 / best_s(lambda: collections.deque(itertools.islice(make(), ROWS), 0))

        jsonl = self.made("flat.jsonl", lambda path: self.small.export("jsonl", path))
        parquet = max(rate(lambda files=files: self.stock("parquet", files)) for files in self.flat.values())
        best = max(parquet, rate(lambda: self.stock("json", [jsonl])))
        report('`corpus.rows("seconds")`', rate(self.train.rows), best, "k rows/s")
        report("Streamed, row by row", rate(self.ours), parquet, "k rows/s")

    def batches(self) -> None:
        def rate(stream: datasets.IterableDataset) -> float:
            start = time.perf_counter()
            row_count = sum(len(batch) for batch in stream.with_format("arrow").iter(10_000))
            return row_count / 1e6 / (time.perf_counter() - start)

        peers = {name: max(rate(self.stock("parquet", files)) for _ in range(2)) for name, files in self.flat.items()}
        sizes = ", ".join(
            f"{name} {gigabytes(files):.2f} GB at {peers[name]:.2f} M/s" for name, files in self.flat.items()
        )
        note = f"From {gigabytes(self.path.glob('data/*/*/train-*')):.2f} GB; flat: {sizes}"
        ours = max(rate(self.ours()) for _ in range(2))
        report("Streamed, Arrow batches", ours, max(peers.values()), "M rows/s", note)

    def stats(self) -> None:
        ours_s, ours_gb = min(kairos("stats", "--json", "--corpus", self.path) for _ in range(3))
        peer_s, peer_gb = process(TOOLS / "polars_stats.py", self.path / "data")
        report("`kairos stats`", ours_s, peer_s, "s", f"{ours_gb:.2f} GB against {peer_gb:.2f} GB")

    def second(self) -> None:
        def peer(files: list[Path]) -> None:
            rows = pl.scan_parquet(files)
            for video_id in picks:
                assert len(rows.filter(video_id=video_id, second=20).collect()) == 1

        picks = random.Random(0).sample(self.train.video_ids, min(20, len(self.train)))
        ours_s = best_s(lambda: [self.corpus.video(video_id).at(20) for video_id in picks], 1)
        peer_s = min(best_s(lambda files=files: peer(files), 1) for files in self.flat.values())
        report("One second of a random video", ours_s / len(picks) * 1e3, peer_s / len(picks) * 1e3, "ms")

    def search(self) -> None:
        shutil.rmtree(self.work / "home", ignore_errors=True)
        reference = self.corpus.video(self.corpus.video_ids[0]).at(0)["reference"]
        query = " ".join(reference.split()[:3])
        first, later = (kairos("search", query, "--corpus", self.path) for _ in range(2))
        in_python_s = best_s(lambda: self.corpus.search(query))
        note = f"The first takes {first.time_s:.0f} s, for {gigabytes((self.work / 'home').rglob('*')):.2f} GB of index"
        print(
            f"| `kairos search TEXT` | {later.time_s:.2f} s; in Python {in_python_s:.2f} s | | | {note} |", flush=True
        )

    def remote(self) -> None:
        fsspec.register_implementation("counting", CountingFileSystem)
        whole = {
            "frames": "second shot_id is_reference description",
            "shots": "shot_id start end transition",
            "entities": "label appearances",
            "audio": "kind start end text",
            "videos": "category scenario layers",
        }
        for name, columns, needed in (
            ("seconds", None, whole),
            ("frames", ["video_id", "description"], {"frames": "video_id description"}),
        ):
            shutil.rmtree(self.work / "home" / "downloads", ignore_errors=True)
            requests = CountingFileSystem.requests
            requests.clear()
            stream = load_dataset(
                f"counting://{self.path}", name, split="train", streaming=True, domain="sports", columns=columns
            )
            next(iter(stream))
            first = len(requests)
            collections.deque(stream.with_format("arrow").iter(10_000), 0)
            needed_bytes = sum(self.column_bytes(table, names.split()) for table, names in needed.items())
            read_bytes = sum(requests)
            cells = (
                f"{read_bytes / 1e6:.0f} MB | {needed_bytes / 1e6:.0f} MB | {read_bytes / needed_bytes:.2f}x the bytes"
            )
            print(f"| One domain of `{name}`, remote | {cells} | First row after {first} requests |", flush=True)

    def column_bytes(self, table: str, columns: list[str]) -> int:
        """What these columns take in the files of the sports training videos."""
        size_bytes = 0
        for file in self.path.glob(f"data/{table}/sports/train-*"):
            for group in pq.read_metadata(file).to_dict()["row_groups"]:
                for chunk in group["columns"]:
                    column, _, _ = chunk["path_in_schema"].partition(".")
                    if column in columns:
                        size_bytes += chunk["total_compressed_size"]
        return size_bytes

    def imports(self) -> None:
        def write(path: Path, unwanted: list[str]) -> None:
            self.small.export("kairos", path)
            for pattern in unwanted:
                for file in path.glob(f"*/{pattern}"):
                    file.unlink()

        lines = self.made("lines", lambda path: write(path, ["*.json"]))
        # Without video.json the folders are read as the authors' own.
        folders = self.made("folders", lambda path: write(path, ["video.json", "qa.json"]))
        exported = self.made("exported", lambda path: write(path, []))
        sources = {"descriptions": lines, "all of the authors' files": folders, "as we export them": exported}
        for task, source in sources.items():
            peer = TOOLS / "datasets_convert.py"
            peer_s = min(process(peer, source, self.scratch(), jobs).time_s for jobs in (1, os.cpu_count()) * 2)
            ours_s, ours_gb = min(kairos("import", "kairos", source, "--corpus", self.scratch()) for _ in range(2))
            note = f"{gigabytes(source.glob('*/*')):.2f} GB in; {ours_gb:.2f} GB of memory"
            report(f"`import kairos`, {task}", ours_s, peer_s, "s", note)

    def view(self) -> None:
        for name, columns in (("all columns", None), ("`description` and its ids", DELTA_COLUMNS)):
            cache = self.scratch()
            rows = load_dataset(self.path, split="test", columns=columns, cache_dir=cache)
            size_bytes = 1e9 * gigabytes(cache.rglob("*")) / len(rows)
            print(f"| `seconds` on disk, {name} | {size_bytes:.0f} bytes a row | | | |", flush=True)

    def upkeep(self) -> None:
        small = self.made("small", self.small.subset)
        one_video = self.work / "one.csv"
        one_video.write_text("url,duration,domain\nhttps://youtu.be/aaaaaaaaaaa,900,sports\n")
        out = self.scratch("out")
        commands = {
            "`validate`": ["validate"],
            "`subset`, of all": ["subset", out],
            "`split`": ["split"],
            "`publish`, to a folder": ["publish", out],
            "`export parquet`": ["export", "parquet", out],
            "`export kairos`, sports": ["export", "kairos", out, "--domain", "sports"],
            "`export vtt`, sports": ["export", "vtt", out, "--domain", "sports"],
            "`takedown`": ["takedown", self.small.select(split="train").video_ids[0]],
            "Adding one video": ["import", "videos", one_video],
        }
        print(f"\n| Command | {len(self.small):,} videos | {len(self.corpus):,} videos |\n|---|--:|--:|")
        for task, command in commands.items():
            report_costs(task, [self.on_a_copy(corpus, command) for corpus in (small, self.path)])
        report_costs("`--help`", [kairos("--help"), kairos("--help")])

    def on_a_copy(self, corpus: Path, command: list[object]) -> Cost:
        self.scratch("out")
        # Data files are never changed in place, so links to them make a copy.
        copy = shutil.copytree(corpus, self.scratch(), copy_function=os.link)
        return kairos(*command, "--corpus", copy)

    def scratch(self, name: str = "scratch") -> Path:
        """A path at which there is nothing."""
        path = self.work / name
        shutil.rmtree(path, ignore_errors=True)
        return path


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help="where the corpus and the peers' files are kept")
    parser.add_argument("--videos", type=int, default=FULL_SIZE, help="the size of a corpus that is not there yet")
    parser.add_argument("--only", default=",".join(CASES), help="which cases to run: %(default)s")
    arguments = parser.parse_args()
    os.environ["KAIROS_HOME"] = str(arguments.work.absolute() / "home")
    datasets.disable_progress_bars()
    benchmark = Benchmark(arguments.work.absolute(), arguments.videos)
    print("| Task | Ours | Peer | Ratio | |\n|---|--:|--:|--:|---|")
    for case in arguments.only.split(","):
        getattr(benchmark, case)()
