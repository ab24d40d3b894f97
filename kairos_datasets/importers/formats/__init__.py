"""A module for each format that can be imported."""
