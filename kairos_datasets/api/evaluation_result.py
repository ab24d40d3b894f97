"""What ``Corpus.evaluate`` returns. It joins the results of two packages, and loads no heavy library."""

from kairos_datasets.bench.evaluate.results import ScoredRun
from kairos_datasets.search.options import SearchMethod
from kairos_datasets.search.results import SearchRecord


class Evaluation(ScoredRun):
    """The scores of a model or a file of predictions, with how they were made."""

    select: SearchMethod | None
    """The method that chose the frames. None if they were uniform."""
    search: SearchRecord | None
    """That method's models and settings."""
