"""Finding where shots begin, from a small copy of every frame."""
