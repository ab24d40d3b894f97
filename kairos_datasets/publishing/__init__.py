"""Putting a corpus where others can read it, and giving a published one a local name."""
