"""``kairos``: the layout of the paper's authors, a folder for each video."""
