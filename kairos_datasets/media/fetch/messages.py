"""What yt-dlp's failures mean. No exception class says "removed", so the wording has to."""

import re
from collections.abc import Sequence
from enum import Enum


class FailureKind(Enum):
    BLOCK = "block"
    """The platform refuses this client, whatever the video."""
    OUTAGE = "outage"
    """The platform cannot be reached."""
    TRANSFER = "transfer"
    """The video exists, but its bytes did not arrive. Extracting again often helps."""
    CLIENT = "client"
    """yt-dlp and the platform disagree, on this video or on all."""
    RESTRICTED = "restricted"
    REMOVED = "removed"
    """A definite sentence, to be believed if another video is up."""
    AMBIGUOUS = "ambiguous"
    """Words that removals share with blocks; they need a second opinion."""
    MISMATCH = "mismatch"
    """The platform has another cut than the annotated one."""
    OTHER = "other"


# The first match wins: the words of a removal also occur inside blocks and restrictions.
_PATTERNS = {
    FailureKind.BLOCK: (
        r"this content isn't available",
        r"confirm you're not a bot",
        r"hit the request limit|rate.limit",
        r"captcha",
        r"all player responses are invalid",
        r"failed to extract any player response",
        r"http error (429|412)",
    ),
    FailureKind.TRANSFER: (
        r"unable to download video data",
        r"got error:|giving up after|fragment \d+ not found",
        r"did not get any data blocks|downloaded file is empty|content too short",
    ),
    FailureKind.CLIENT: (
        r"no video formats found|requested format is not available",
        r"page needs to be reloaded|not available on this app|error code: 152",
        r"playback on other websites",
    ),
    FailureKind.RESTRICTED: (
        r"in your country|from your location",
        r"confirm your age|inappropriate for some users",
        r"members-only|channel's members|premium members|payment|supporter-only",
        r"workspace administrator|drm protected|registered users",
        r"^(video unavailable\. )?please sign in",
    ),
    FailureKind.REMOVED: (
        r"has been removed by the (uploader|user)",
        r"account associated with this video has been terminated",
        r"has been removed for violating",
        r"no longer available due to a copyright claim",
        r"^(video unavailable\. )?(private video|this video is private)",
    ),
    FailureKind.AMBIGUOUS: (
        r"^((video unavailable|this video is (unavailable|not available))\.? ?)+$",
        r"who has blocked it on copyright grounds",
        # Nothing confirms this wording, so it is not trusted alone.
        r"uploader has closed their youtube account",
        r"may be deleted or geo-restricted|keyerror\('(bvid|videoinfo)'\)",
        r"unable to extract initial state|unable to download webpage: http error 404|page has no streams",
    ),
    FailureKind.OUTAGE: (r"unable to download (api page|webpage|json metadata)",),
}
# Bilibili's page had no video, and the API that yt-dlp then tries failed. That API may be closed while pages are open.
_ONLY_THE_API_FAILED = "failed to download redirection url"
_BLOCK_IN_WARNING = re.compile(r"http error (429|412)|unable to download video info: -?(352|401|412|509|799)")
_OUTAGE_IN_WARNING = re.compile(r"transporterror|proxyerror|sslerror|http error 5\d\d")


def classify(reason: str, warnings: Sequence[str]) -> FailureKind:
    """``reason`` is without the id, which may itself contain ``429`` or ``bot``."""
    text = _normalised(reason)
    warning_text = _normalised(" ".join(warnings))
    if _ONLY_THE_API_FAILED in text:
        return FailureKind.AMBIGUOUS
    kind = _first_match(text)
    # The real cause is often only a warning.
    if kind is not FailureKind.TRANSFER and _BLOCK_IN_WARNING.search(warning_text):
        return FailureKind.BLOCK
    may_be_outage = kind is FailureKind.CLIENT or "any player response" in text
    if may_be_outage and _OUTAGE_IN_WARNING.search(warning_text):
        return FailureKind.OUTAGE
    return kind


def _normalised(text: str) -> str:
    text = text.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return " ".join(text.split())


def _first_match(text: str) -> FailureKind:
    for kind, patterns in _PATTERNS.items():
        if any(re.search(pattern, text) for pattern in patterns):
            return kind
    return FailureKind.OTHER
