"""Whether some bytes are the file that an entry describes."""

import hashlib

from kairos_datasets.importers.catalogue.entry import PublishedFile


def has_checksum_of(content: bytes, file: PublishedFile) -> bool:
    """True also if the entry has no checksum to compare."""
    if file.sha256:
        return hashlib.sha256(content).hexdigest() == file.sha256
    if file.git_blob:
        return hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest() == file.git_blob
    return True
