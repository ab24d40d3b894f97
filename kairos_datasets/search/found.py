"""The name under which ``Video.search`` imports its result."""

from kairos_datasets.search.results import SearchResult

Found = SearchResult
