"""The evidence hit rate on NExT-GQA, on the half of its videos that no setting was chosen on.

    python tools/benchmark_search.py CORPUS [--embedder sentence-transformers/all-MiniLM-L6-v2]

CORPUS holds NExT-GQA and its 1 FPS captions, as in the README's first recipe.
"""

import argparse
import hashlib
from unittest import mock

from kairos_datasets import open_corpus

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--embedder")
    given = parser.parse_args()
    corpus = open_corpus(given.corpus)
    held_out = corpus.select(video_ids=[v for v in corpus.video_ids if hashlib.sha256(v.encode()).digest()[0] % 2])

    def row(title: str, method: str, **options: str) -> None:
        runs = [held_out.search_questions(method, k=k, **options) for k in (1, 4)]
        cells = ("{:.1%} ({:.1%} to {:.1%})".format(r["evidence_hit_rate"], *r["evidence_interval"]) for r in runs)
        print(f"| {title} | {runs[0]['evidence_questions']:,} |", " | ".join(cells), "|", flush=True)

    print("| Method | Questions | k=1 | k=4 |\n|---|---|---|---|")
    row("`uniform`", "uniform")
    row("`annotations`", "annotations")
    with mock.patch("kairos_datasets.search.ranking._TIME_WORDS", {}):
        row("The same, without time words", "annotations")
    if given.embedder:
        row(f"With `{given.embedder}`", "annotations", embedder=given.embedder)
