"""The statistics of a corpus as a page and as charts."""
