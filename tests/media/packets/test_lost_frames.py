"""Telling frames that are lost from a picture that stands still."""

import random

import pytest

from clips import H264, MPEG2, RISING_TONE, VP9, converted, numbers
from kairos_datasets import UnreadableVideo, iter_frames, read_frames, read_sound
from kairos_datasets.media.packets.probe import quick_duration


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.webm", VP9),
        ("a.mkv", H264),
        ("a.mp4", H264),
        ("a.ts", H264),
        ("keyframes.ts", "-c:v libx264 -g 1"),
        ("a.flv", H264),
        ("a.wmv", ""),
        ("a.avi", ""),
        ("a.ogv", "-fps_mode cfr"),
    ],
)
def test_a_long_still_picture_stays_readable(name, options):
    sound = "-f lavfi -i sine=d=26:r=44100"
    path = converted(name, f"{sound} -vf setpts=PTS+gte(N\\,50)*20/TB -fps_mode vfr {options}")
    assert numbers(read_frames(path, times=[5, 21.9])) == [49, 49]
    assert numbers(read_frames(path, times=[23.02]))[0] in (74, 75)
    assert quick_duration(path) == pytest.approx(26, abs=0.1)


@pytest.mark.parametrize("filling", ["zeros", "noise"])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.webm", VP9),
        ("a.mkv", f"{H264} -cluster_time_limit 300"),
        ("a.ts", f"{H264} -muxrate 1M"),
        ("a.avi", "-c:v mjpeg"),
        ("b.avi", "-c:v mpeg4 -bf 2 -q:v 2"),
        ("a.wmv", "-q:v 2"),
        ("a.ogv", "-q:v 6 -page_duration 200000"),
        ("a.mxf", MPEG2),
        ("a.vob", MPEG2),
    ],
)
def test_lost_frames_are_an_error_and_the_rest_is_right(name, options, filling):
    path = converted(name, options)
    content = bytearray(path.read_bytes())
    third = len(content) // 3
    content[third : 2 * third] = bytes(third) if filling == "zeros" else random.Random(1).randbytes(third)
    path.write_bytes(content)
    refused = []
    for number in range(0, 150, 3):
        try:
            assert numbers(read_frames(path, times=[(number + 0.5) / 25], threads=1)) == [number]
        except UnreadableVideo as error:
            assert path.name in str(error)
            refused.append(number)
    assert 75 in refused
    assert not {0, 147} & set(refused)
    with pytest.raises(UnreadableVideo):
        list(iter_frames(path, fps=5))


def test_lost_sound_is_not_taken_for_silence():
    path = converted("a.webm", f"{RISING_TONE} {VP9}")
    content = bytearray(path.read_bytes())
    third = len(content) // 3
    content[third : 2 * third] = bytes(third)
    path.write_bytes(content)
    for start, end in [(0, None), (2.9, 3.1)]:
        with pytest.raises(UnreadableVideo, match="corrupt"):
            read_sound(path, start, end)
    assert read_sound(path, 5, 5.5).data.std() == pytest.approx(0.35, abs=0.02)


def test_a_webm_that_has_lost_its_start_is_not_read_from_later_on():
    path = converted("a.webm", VP9)
    content = bytearray(path.read_bytes())
    cluster = content.index(bytes.fromhex("1f43b675"))
    content[cluster + 8 : cluster + 108] = bytes(100)
    path.write_bytes(content)
    with pytest.raises(UnreadableVideo, match="first frames are lost"):
        read_frames(path, times=[0])


@pytest.mark.parametrize(("name", "options"), [("a.mxf", MPEG2), ("a.avi", "-q:v 2"), ("untagged.webm", VP9)])
def test_a_truncated_file_keeps_its_length_and_its_first_frames(name, options):
    path = converted(name, options)
    content = path.read_bytes().replace(b"DURATION", b"DURATIOM")
    path.write_bytes(content[: len(content) * 2 // 3])
    assert numbers(read_frames(path, times=[1.02])) == [25]
    with pytest.raises(UnreadableVideo, match="truncated"):
        read_frames(path, count=8)


def test_a_bare_stream_has_no_times_after_a_loss():
    path = converted("a.h264", "-c:v libx264 -g 10 -bf 0 -qp 5")
    content = bytearray(path.read_bytes())
    middle = len(content) // 2
    content[middle : middle + 5000] = bytes(5000)
    path.write_bytes(content)
    assert numbers(read_frames(path, times=[0.5])) == [12]
    with pytest.raises(UnreadableVideo):
        read_frames(path, times=[4.5])
