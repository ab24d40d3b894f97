"""Questions as a benchmark: reading answers, and finding questions that need no video."""

from kairos_datasets.bench.answers import parse_answer

__all__ = ["parse_answer"]
