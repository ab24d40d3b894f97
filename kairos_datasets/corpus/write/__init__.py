"""Changing a corpus, whole or not at all."""
