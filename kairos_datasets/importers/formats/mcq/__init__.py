"""``mcq``: any table of questions."""
