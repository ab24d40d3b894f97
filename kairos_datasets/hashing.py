"""Names and orders that are the same on every machine and with every library version."""

import hashlib


def text_hash(text: str, digits: int = 64) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:digits]
