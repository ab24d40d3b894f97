"""All that touches the `datasets` library."""
