"""The names by which users choose a detector."""

from pathlib import Path

from kairos_datasets.errors import InvalidInput


def transnet_file(detector: str) -> str | None:
    """The file that ``transnetv2:FILE`` names, or None for ``adaptive``. Any other name is refused."""
    if detector == "adaptive":
        return None
    kind, _, file = detector.partition(":")
    if kind != "transnetv2" or not Path(file).is_file():
        raise InvalidInput(
            f"The detector must be adaptive, or transnetv2:FILE.onnx with an existing file, not {detector!r}."
        )
    return file
