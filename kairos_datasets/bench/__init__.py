"""Questions as a benchmark: writing them, finding those that need no video, and scoring models on them."""

from kairos_datasets.bench.answers import parse_answer

__all__ = ["parse_answer"]
