"""Video files: where they come from, where they are kept and what is in them."""
