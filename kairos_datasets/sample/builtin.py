"""The copy of the sample that the name ``kairos-sample`` opens."""

import hashlib
from pathlib import Path

from kairos_datasets.corpus.manifest import FORMAT_VERSION, MANIFEST_NAME
from kairos_datasets.home import kairos_home


def sample_folder() -> Path:
    """Where the sample of this release is cached. Any change to its scripts gives another folder."""
    code = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return kairos_home() / "sample" / f"{FORMAT_VERSION}-{hashlib.sha256(code).hexdigest()[:12]}"


def sample_corpus() -> Path:
    path = sample_folder() / "kairos-sample"
    if not (path / MANIFEST_NAME).exists():
        from kairos_datasets.sample.annotations import write_sample

        write_sample(path)
    return path
