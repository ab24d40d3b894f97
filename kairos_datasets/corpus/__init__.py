"""Storing annotations, and reading them back as tables and views."""
