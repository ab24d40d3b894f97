"""Reading a published corpus, from the Hub or an fsspec URL."""
