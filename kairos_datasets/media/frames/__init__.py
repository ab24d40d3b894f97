"""Exact frames: which times are meant, which packets they need, decoding those, and the frame cache."""
