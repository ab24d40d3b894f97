"""Temporal search: finding the few frames that answer a question, and scoring what was found."""
