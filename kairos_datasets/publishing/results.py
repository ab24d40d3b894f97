"""What publishing returns, in a module that loads no library."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Publication:
    """What a publication did."""

    destination: str
    """The address, without credentials."""
    changed: bool
    """False if the destination was up to date."""
    files_uploaded: int
    """How many data files were sent."""
    bytes_uploaded: int
    """Their total size."""
    files_deleted: int
    """How many outdated files were removed from the destination."""
    videos: int
    """How many videos the destination now has."""
    private: bool | None
    """Whether the Hub repository is private. None elsewhere, where the storage decides."""
    license: str | None
    """The licence that the card names."""
    history_keeps_takedowns: bool
    """Whether earlier commits on the Hub still hold rows that this publication withdrew."""
    rows_removed: dict[str, int]
    """What the destination lost other than by takedowns, by table."""
