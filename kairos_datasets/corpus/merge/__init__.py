"""Combining what a corpus holds with what a write brings."""
