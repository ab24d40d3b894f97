"""What yt-dlp's failures mean. No exception class says "removed", so the wording has to."""

import re
from collections.abc import Sequence
from enum import Enum


class Kind(Enum):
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
    BARE = "bare"
    """Words that removals share with blocks; they need a second signal."""
    MISMATCH = "mismatch"
    """The platform has another cut than the annotated one."""
    OTHER = "other"


# The first match wins: the words of a removal also occur inside blocks and restrictions.
_PATTERNS = {
    Kind.BLOCK: (
        r"this content isn't available",
        r"confirm you're not a bot",
        r"hit the request limit|rate.limit",
        r"captcha",
        r"all player responses are invalid",
        r"failed to extract any player response",
        r"http error (429|412)",
    ),
    Kind.TRANSFER: (
        r"unable to download video data",
        r"got error:|giving up after|fragment \d+ not found",
        r"did not get any data blocks|downloaded file is empty|content too short",
    ),
    Kind.CLIENT: (
        r"no video formats found|requested format is not available",
        r"page needs to be reloaded|not available on this app|error code: 152",
        r"playback on other websites",
    ),
    Kind.RESTRICTED: (
        r"in your country|from your location",
        r"confirm your age|inappropriate for some users",
        r"members-only|channel's members|premium members|payment|supporter-only",
        r"workspace administrator|drm protected|registered users",
        r"^(video unavailable\. )?please sign in",
    ),
    Kind.REMOVED: (
        r"has been removed by the (uploader|user)",
        r"account associated with this video has been terminated",
        r"has been removed for violating",
        r"no longer available due to a copyright claim",
        r"^(video unavailable\. )?(private video|this video is private)",
    ),
    Kind.BARE: (
        r"^((video unavailable|this video is (unavailable|not available))\.? ?)+$",
        r"who has blocked it on copyright grounds",
        # Nothing confirms this wording, so it is not trusted alone.
        r"uploader has closed their youtube account",
        r"may be deleted or geo-restricted|keyerror\('(bvid|videoinfo)'\)",
        r"unable to extract initial state|unable to download webpage: http error 404|page has no streams",
    ),
    Kind.OUTAGE: (r"unable to download (api page|webpage|json metadata)",),
}
# Bilibili's page had no video, and the API that yt-dlp then tries failed. That API may be closed while pages are open.
_ONLY_THE_API_FAILED = "failed to download redirection url"
_BLOCK_IN_WARNING = re.compile(r"http error (429|412)|unable to download video info: -?(352|401|412|509|799)")
_OUTAGE_IN_WARNING = re.compile(r"transporterror|proxyerror|sslerror|http error 5\d\d")


def classify(reason: str, warnings: Sequence[str]) -> Kind:
    """``reason`` is without the id, which may itself contain ``429`` or ``bot``."""
    text, warned = (
        " ".join(words.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").split())
        for words in (reason, " ".join(warnings))
    )
    if _ONLY_THE_API_FAILED in text:
        return Kind.BARE
    kind = next((kind for kind, patterns in _PATTERNS.items() if re.search("|".join(patterns), text)), Kind.OTHER)
    # The real cause is often only a warning.
    if kind is not Kind.TRANSFER and _BLOCK_IN_WARNING.search(warned):
        return Kind.BLOCK
    if _OUTAGE_IN_WARNING.search(warned) and (kind is Kind.CLIENT or "any player response" in text):
        return Kind.OUTAGE
    return kind
