"""A local web page for looking through a corpus."""
