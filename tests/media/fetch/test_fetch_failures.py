"""Every known failure, through the real extractors: what it is called, and that a held file survives it."""

import pytest

from helpers import list_videos, stored_media
from kairos_datasets import VideoUnavailable
from platforms import BOT, REMOVED, made_up_ids

# This id holds words that also occur in the messages of a block.
Y = "a429bot403x"
B = "BV1ab411c7mD"
UNAVAILABLE = "Video unavailable"


def says(reason, subreason=None, **more):
    behaviour = {"reason": reason, **more}
    if subreason:
        behaviour["subreason"] = subreason
    return behaviour


# Id, the platform's behaviour, status, words of the reason, and whether the platform pauses.
CASES = [
    (Y, says(UNAVAILABLE, "This content isn't available, try again later."), "blocked", "rate-limited", True),
    (Y, says("This content isn\u2019t available, try again later."), "blocked", "try again later", True),
    (Y, says(UNAVAILABLE, "This content isn\u2019t available."), "blocked", "This content", True),
    (Y, BOT, "blocked", "not a bot", True),
    (Y, says("You\u2019ve hit the request limit"), "blocked", "request limit", True),
    (Y, REMOVED | {"captcha": True}, "blocked", "captcha", True),
    (Y, {"answers_as": "another-one"}, "blocked", "All player responses are invalid", True),
    (Y, {"http": {"/": 429}}, "blocked", "Failed to extract any player response", True),
    (Y, {"http": {"/youtubei/v1/player": 429}, "formats": []}, "blocked", "No video formats", True),
    (Y, {"offline": "No route to host"}, "blocked", "", True),
    (Y, {"http": {"/": 503}}, "blocked", "", True),
    (Y, {"formats": []}, "blocked", "No video formats", False),
    (Y, says("The page needs to be reloaded."), "blocked", "reloaded", False),
    (Y, says("The following content is not available on this app."), "blocked", "this app", False),
    (Y, says("This video is unavailable", "Error code: 152 - 18"), "blocked", "152", False),
    (
        Y,
        says(UNAVAILABLE, "Playback on other websites has been disabled by the video owner"),
        "blocked",
        "Playback",
        False,
    ),
    (Y, {"http": {"/media": 403}}, "blocked", "HTTP Error 403", False),
    (Y, {"http": {"/media": 404}}, "blocked", "HTTP Error 404", False),
    (Y, {"http": {"/media": 503}}, "blocked", "Giving up after 10 retries", False),
    (Y, {"body": "empty"}, "blocked", "data blocks", False),
    (Y, {"body": "html"}, "blocked", "HTML page", False),
    (Y, {"body": "cut"}, ("blocked", "unknown"), "truncated", False),
    (Y, {"hole": [2, 3]}, "blocked", "hole of 4 s", False),
    (Y, {"seconds": 20}, "unknown", "lasts 20 s and the annotations need 10 s", False),
    (Y, {"seconds": 4, "listed": 10}, "unknown", "preview", False),
    (
        Y,
        says(UNAVAILABLE, "The uploader has not made this video available in your country"),
        "restricted",
        "country",
        False,
    ),
    (Y, says("The uploader has not made this video available in your country"), "restricted", "country", False),
    (
        Y,
        says(UNAVAILABLE, "It has content from X, who has blocked it in your country on copyright grounds"),
        "restricted",
        "copyright",
        False,
    ),
    (
        Y,
        says("Sign in to confirm your age", "This video may be inappropriate for some users."),
        "restricted",
        "age",
        False,
    ),
    (Y, says("Join this channel to get access to members-only content"), "restricted", "members", False),
    (Y, says("This video is available to this channel's members on level: 2"), "restricted", "members", False),
    (Y, says("This video is only available to Music Premium members"), "restricted", "Premium", False),
    (Y, says("This video requires payment to watch"), "restricted", "payment", False),
    (
        Y,
        says(UNAVAILABLE, "This video is restricted. Please check the Google Workspace administrator"),
        "restricted",
        "Workspace",
        False,
    ),
    (Y, says("Please sign in"), "restricted", "sign in", False),
    (Y, says("This video is DRM protected"), "restricted", "DRM", False),
    (Y, REMOVED, "gone", "removed by the uploader", False),
    (Y, says("This video has been removed by the user", oembed=200), "gone", "by the user", False),
    (
        Y,
        says(UNAVAILABLE, "The YouTube account associated with this video has been terminated."),
        "gone",
        "terminated",
        False,
    ),
    (Y, says("This video has been removed for violating YouTube's Terms of Service"), "gone", "violating", False),
    (
        Y,
        says(UNAVAILABLE, "This video is no longer available due to a copyright claim by X"),
        "gone",
        "copyright",
        False,
    ),
    (Y, says("Private video", "Sign in if you've been granted access to this video"), "gone", "Private", False),
    (Y, says(UNAVAILABLE, "This video is private"), "gone", "private", False),
    *(
        (Y, says(*words, oembed=oembed), status, "oEmbed", False)
        for words in (
            [UNAVAILABLE],
            ["This video is unavailable"],
            [UNAVAILABLE, "This video is not available"],
            [UNAVAILABLE, "It has content from X, who has blocked it on copyright grounds."],
            [UNAVAILABLE, "The uploader has closed their YouTube account."],
        )
        for oembed, status in ((404, "gone"), (200, "unknown"))
    ),
    *(
        (Y, says(UNAVAILABLE, oembed=oembed), "unknown", "oEmbed", False)
        for oembed in (400, 401, 403, 500, "Forbidden")
    ),
    (Y, says(UNAVAILABLE, oembed=429), "blocked", "429", True),
    (Y, says("Words that nobody has seen before"), "unknown", "nobody", False),
    (B, {"page_code": -404, "api": -404}, "unknown", "deleted or geo-restricted", False),
    (B, {"page_code": -404, "api": -688}, "restricted", "-688", False),
    (B, {"page_code": -404, "api": -412}, "unknown", "-412", False),
    (B, {"page_code": 62002, "http": {"/x/web-interface/wbi/view": 412}}, "unknown", "-412", False),
    (B, {"page": "<html></html>", "http": {"/x/web-interface/wbi/view": 412}}, "unknown", "-412", False),
    (B, {"page_code": 62004, "api": 62004}, "unknown", "KeyError", False),
    (B, {"page_code": 62002, "api": 62002}, "gone", "62002", False),
    (B, {"page": "<html></html>"}, "unknown", "initial state", False),
    (B, {"http": {"/video": 404}}, "unknown", "404", False),
    (B, {"page_code": -403}, "restricted", "registered users", False),
    (B, {"supporters": True, "no_streams": True}, "restricted", "supporter-only", False),
    (B, {"supporters": True, "preview": True, "seconds": 3, "listed": 10}, "restricted", "only the preview", False),
    (B, {"http": {"/video": 412}}, "blocked", "412", True),
    (B, {"page": '<script>window._riskdata_ = {"v_voucher": "x"}</script>'}, "blocked", "rate limit", True),
    (B, {"play_code": -352}, "blocked", "No video formats", True),
    (B, {"no_streams": True}, "blocked", "No video formats", False),
    (f"{B}_p9", {}, "gone", "lists no page 9", False),
]


def short_id(value):
    return str(value)[:50]


def cases_after_fetching():
    """The first case of each outcome on each platform is in the default run, and the rest are slow."""
    seen = set()
    for name, behaviour, status, _, pauses in CASES:
        if behaviour:
            outcome = (name, status, pauses)
            yield pytest.param(name, behaviour, status, marks=[pytest.mark.slow] if outcome in seen else [])
            seen.add(outcome)


@pytest.mark.parametrize(("name", "behaviour", "status", "words", "pauses"), CASES, ids=short_id)
def test_failure(world, name, behaviour, status, words, pauses):
    corpus = list_videos(name)
    world.set(name[:12], **behaviour)
    coverage = corpus.fetch()
    (source,) = coverage.sources.values()
    assert coverage.videos[name] in status, source
    assert words in source["reason"]
    assert source["time"]
    assert source["next_step"]
    assert bool(coverage.paused) == pauses
    assert stored_media() == []
    with pytest.raises(VideoUnavailable) as raised:
        corpus.video(name).fetch()
    assert raised.value.status in status
    assert world.log("stray") == []


@pytest.mark.parametrize(("name", "behaviour", "status"), list(cases_after_fetching()), ids=short_id)
def test_only_a_confirmed_removal_deletes_a_fetched_file(world, later, name, behaviour, status):
    corpus = list_videos(name)
    path = corpus.video(name).fetch()
    world.set(name, **behaviour)
    for _ in range(3):
        assert corpus.check(all=True).videos[name] == ("gone" if status == "gone" else "available")
        later(days=2)
    assert path.exists() == (status != "gone" or name == B)


@pytest.mark.parametrize("behaviour", [BOT, REMOVED, says("Please sign in"), {"body": "html"}], ids=short_id)
def test_a_video_that_failed_is_fetched_once_it_is_up(world, behaviour):
    corpus = list_videos(Y)
    world.set(Y, **behaviour)
    assert corpus.fetch().usable == []
    world.set(Y)
    corpus.check(all=True)
    assert corpus.video(Y).fetch().exists()


@pytest.mark.parametrize(("closed", "status"), [({}, "gone"), ({"/x/web-interface/wbi/view": 412}, "unknown")])
def test_deleted_bilibili_videos_hold_up_no_others(world, closed, status):
    names = made_up_ids(6, "bilibili")
    world.set("bilibili", http=closed)
    for name in names[::2]:
        world.set(name, page_code=62002, api=62002)
    coverage = list_videos(*names).fetch()
    assert [coverage.videos[name] for name in names] == [status, "available"] * 3
    assert not coverage.paused


def test_bilibili_pauses_when_its_pages_are_closed_as_well_as_its_api(world):
    world.set("bilibili", page="<html></html>", api=-352)
    coverage = list_videos(B).fetch()
    assert (coverage.videos[B], bool(coverage.paused)) == ("blocked", True)
