"""The type of a row of the ``seconds`` view."""

from typing import NotRequired, TypedDict


class SecondRow(TypedDict):
    """One second of a video. A list is empty when nothing is there, and None when the video lacks that layer."""

    video_id: str
    """The video's id."""
    domain: str
    """The slug of its domain."""
    category: str | None
    """Its category within the domain."""
    scenario: str | None
    """Its scenario within the category."""
    second: int
    """The row is about the picture that is on screen at this time."""
    shot_id: int | None
    """The shot that the description names, or else the one on screen."""
    is_reference: bool | None
    """Whether the description is a full one, and not a delta."""
    description: str | None
    """What is seen, or what has changed. An empty delta means that nothing changed."""
    reference: str | None
    """The latest full description. It governs an undescribed second only within its shot."""
    reference_second: int | None
    """The second of that description."""
    transition: str | None
    """On the first second of a shot, how it follows from the one before."""
    entities: list[str] | None
    """The labels of the entities that appear from the reference up to this second."""
    speech: list[str] | None
    """Sentences. Each is given once: on the first whole second inside it, or else on the second in which it starts."""
    ambient: list[str] | None
    """The descriptions of sound that cover this second."""
    captions: list[str] | None
    """The captions that cover this second."""
    history: NotRequired[list[str] | None]
    """On request, the deltas since the reference that are not empty, this second's included."""
