"""A module for each format that a corpus can be written out in."""
