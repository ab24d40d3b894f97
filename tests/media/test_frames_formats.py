"""Files whose timestamps are missing or misleading, and files that have lost frames."""

import importlib.util
import random
import re
import shutil
from pathlib import Path

import av
import numpy as np
import pytest
import simplejpeg

from clips import clip, converted, ffmpeg, numbers, write_fields
from kairos_datasets import UnreadableVideo, iter_frames, read_frames, read_sound
from kairos_datasets.media.packets.probe import probe, quick_duration

DATA = Path(__file__).parents[1] / "data" / "frames"
H264 = "-c:v libx264 -preset veryfast -g 25 -x264-params b-adapt=0:scenecut=0"
HEVC = "-c:v libx265 -preset ultrafast -x265-params log-level=0:keyint=25:pools=1"
MPEG2 = "-c:v mpeg2video -bf 2 -q:v 4"
XVID = "-c:v libxvid -bf 2 -q:v 4"
VP9 = "-c:v libvpx-vp9 -deadline realtime -cpu-used 8 -g 25 -cluster_time_limit 300"
SWEEP = "-f lavfi -i aevalsrc=sin(2*PI*(100*t+40*t*t))/2:s=48000:d=6"


def middles(count):
    return (np.arange(count) + 0.5) / 25


def assert_plays(path, expected, read_numbers=numbers):
    """Every way of reading it gives these frames, at 25 a second."""
    expected = list(expected)
    times = middles(len(expected))
    together = read_frames(path, times=times)
    assert read_numbers(together.data) == expected
    np.testing.assert_allclose(together.seconds, times - 0.02, atol=1e-6)
    assert read_numbers([frame.data for frame in iter_frames(path, fps=25)]) == expected
    alone = [read_frames(path, times=[time], threads=1).data[0] for time in times[::2]]
    assert read_numbers(alone) == expected[::2]
    assert probe(path).duration == quick_duration(path) == pytest.approx(len(expected) / 25)


def bars(frames):
    return ((np.asarray(frames)[:, 32, 8::16, 1] > 128) @ (1 << np.arange(8))).tolist()


def joined(name, *parts):
    Path(name).write_bytes(b"".join(part.read_bytes() for part in parts))
    return Path(name)


@pytest.mark.parametrize("name", ["joined.ts", "tiny.mpg", "even.gif", "raw.h264"])
def test_small_awkward_files(name):
    assert bars(read_frames(DATA / name, count=4).data) == [12, 37, 62, 87]
    assert_plays(DATA / name, range(100), bars)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.m2ts", f"{H264} -flags +ildct"),
        ("wraps.ts", f"{H264} -output_ts_offset 95440"),
        ("a.vob", MPEG2),
        ("a.m2v", MPEG2),
        ("a.mxf", MPEG2),
        ("h264.mpg", H264),
        ("a.hevc", HEVC),
        ("a.wmv", "-q:v 4"),
        ("a.asf", H264),
        ("a.flv", "-q:v 4"),
        ("a.ogv", "-q:v 6"),
        ("a.dv", "-s 720x576 -pix_fmt yuv420p"),
    ],
)
def test_containers_and_codecs(name, options):
    path = converted(name, f"-frames:v 60 {options}")
    assert_plays(path, range(60))
    if importlib.util.find_spec("decord"):
        try:
            assert numbers(read_frames(path, times=middles(60)[3::19], decoder="decord")) == [3, 22, 41]
        except UnreadableVideo as error:
            assert "Try the default decoder" in str(error)


@pytest.mark.parametrize("name", ["packed.avi", "copied.mp4"])
def test_xvid_with_b_frames(name):
    path = ffmpeg("-i", converted("a.avi", XVID), "-c copy", name)
    # The encoder never gives up its last frames.
    with av.open(path) as file:
        count = sum(1 for _ in file.decode(video=0))
    assert count >= 146
    assert_plays(path, range(count))


def test_a_stream_copied_out_of_an_avi_has_its_frames_in_order():
    assert_plays(ffmpeg("-i", converted("a.avi", f"-frames:v 60 {H264}"), "-c copy a.mp4"), range(60))


def test_hidden_vp8_frames_are_not_counted():
    options = "-c:v libvpx -auto-alt-ref 1 -lag-in-frames 16 -cpu-used 5"
    converted("first.webm", f"{options} -pass 1")
    path = converted("a.webm", f"{options} -pass 2")
    assert_plays(path, range(150))


@pytest.mark.parametrize("suffix", ["h264", "mts"])
def test_two_fields_make_one_frame(suffix):
    path = write_fields("a.h264", range(20, 220, 5))
    if suffix == "mts":
        path = ffmpeg("-i", path, "-c copy -bsf:v setts=ts=N*1800 -f mpegts a.mts")

    def levels(frames):
        return np.round((np.asarray(frames)[..., 1].mean(axis=(1, 2)) * 219 / 255 - 4) / 5).tolist()

    assert_plays(path, range(40), levels)


def test_a_gif_keeps_its_uneven_delays():
    path = converted("a.gif", "-vf select='lt(n,3)+eq(n,40)+between(n,90,99)' -fps_mode vfr")
    found = read_frames(path, times=[0.05, 1.59, 1.6, 3.59, 3.65])
    assert numbers(found) == [1, 2, 40, 40, 91]
    assert found.seconds.tolist() == [0.04, 0.08, 1.6, 1.6, 3.64]


@pytest.mark.parametrize(("suffix", "codec"), [("ts", H264), ("mpg", MPEG2)])
@pytest.mark.parametrize("offsets_s", [(0, 0), (0, 2), (0, 500), (500, 0)])
def test_joined_recordings_play_in_turn_with_their_sound(suffix, codec, offsets_s):
    source = converted("source.mov", f"{SWEEP} -c:v copy -c:a pcm_s16le")
    first = ffmpeg("-i", source, f"-t 3 {codec} -output_ts_offset {offsets_s[0]} 1.{suffix}")
    second = ffmpeg("-ss 3 -i", source, f"{codec} -output_ts_offset {offsets_s[1]} 2.{suffix}")
    path = joined(f"a.{suffix}", first, second)
    assert_plays(path, range(150))
    for start in (0.3, 3.4, 5.2):
        assert_same_sound(path, source, start)


def assert_same_sound(path, source, start):
    found = read_sound(path, start, start + 0.5).data
    match = np.correlate(read_sound(source, start - 0.2, start + 0.7).data, found)
    assert match.argmax() / 16_000 == pytest.approx(0.2, abs=0.012)


def test_a_stray_timestamp_in_a_program_stream_moves_no_frame():
    path = converted("a.vob", MPEG2)
    content = bytearray(path.read_bytes())
    stamps = [found.end() for found in re.finditer(rb"(?s)\0\0\x01\xe0...[\x80\xc0].", content)]
    # This bit is worth a little over two frames.
    content[stamps[len(stamps) // 2] + 3] ^= 0x40
    path.write_bytes(content)
    assert_plays(path, range(150))


def test_a_recording_that_just_stops_ends_before_the_frames_that_it_lacks():
    path = converted("a.ts", H264)
    with av.open(path) as file:
        packets = list(file.demux(video=0))
    # Frame 104 is decoded before 101 to 103.
    path.write_bytes(path.read_bytes()[: packets[102].pos])
    assert_plays(path, range(101))


def test_sound_in_a_program_stream_can_start_anywhere():
    source = converted("source.mov", f"{SWEEP} -c:v copy -c:a pcm_s16le")
    path = ffmpeg("-i", source, "a.mpg")
    for start in np.arange(0.25, 5.3, 0.35):
        assert_same_sound(path, source, start)


@pytest.mark.parametrize(("suffix", "codec"), [("ts", H264), ("mpg", MPEG2), ("m2v", MPEG2)])
def test_the_annotator_sees_joined_recordings_of_two_sizes_whole(suffix, codec):
    pytest.importorskip("scenedetect")
    from kairos_datasets.annotate.prepare import prepare

    first = converted(f"1.{suffix}", f"-t 3 {codec}")
    second = converted(f"2.{suffix}", f"-ss 3 -s 192x128 {codec}")
    path = joined(f"a.{suffix}", first, second)
    assert_plays(path, range(150))
    prepared = prepare(path, 1, 5, Path("prepared"), detector="adaptive", long_side=96)
    pictures = [simplejpeg.decode_jpeg(prepared.picture(second).content) for second in range(5)]
    assert numbers(pictures) == [25, 50, 75, 100, 125]
    assert (prepared.shots[0]["first_frame"], prepared.shots[-1]["last_frame"]) == (25, 149)


def test_appended_matroska_files_are_refused():
    path = joined("a.mkv", clip("mkv").path, clip("mkv").path)
    with pytest.raises(UnreadableVideo, match="clock goes back"):
        read_frames(path, count=4)


def test_a_file_that_is_replaced_is_indexed_again():
    path = Path(shutil.copy(DATA / "joined.ts", "a.ts"))
    assert quick_duration(path) == 4
    shutil.copy(clip("ts").path, path)
    assert numbers(read_frames(path, count=2)) == [37, 112]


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
    path = converted("a.webm", f"{SWEEP} {VP9}")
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


@pytest.mark.parametrize("name", ["a.m3u8", "a.mts", "a.h264"])
def test_a_playlist_is_not_followed(name):
    shutil.copy(clip("ts").path, "other.ts")
    Path(name).write_text("#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\nother.ts\n#EXT-X-ENDLIST\n")
    with pytest.raises(UnreadableVideo):
        read_frames(name, count=1)
