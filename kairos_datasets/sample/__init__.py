"""The built-in synthetic sample: one seeded script, from which both its annotations and its videos are made."""
