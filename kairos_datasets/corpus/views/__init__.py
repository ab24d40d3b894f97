"""Rows that are computed from the stored tables: seconds, windows and timed text."""
