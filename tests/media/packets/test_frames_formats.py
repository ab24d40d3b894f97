"""Files whose timestamps are missing or misleading."""

import importlib.util
import re
import shutil
from pathlib import Path

import av
import numpy as np
import pytest
import simplejpeg

from clips import H264, HEVC, MPEG2, RISING_TONE, XVID, clip, converted, ffmpeg, numbers, write_fields
from kairos_datasets import UnreadableVideo, iter_frames, read_frames, read_sound
from kairos_datasets.media.packets.probe import probe, quick_duration

DATA = Path(__file__).parents[2] / "data" / "frames"


def middles(count):
    """A time inside each frame."""
    return (np.arange(count) + 0.5) / 25


def assert_plays(path, expected, read_numbers=numbers):
    """Every way of reading it gives these frames, at 25 a second."""
    expected = list(expected)
    times = middles(len(expected))
    together = read_frames(path, times=times)
    assert read_numbers(together.data) == expected
    np.testing.assert_allclose(together.seconds, times - 0.02, atol=1e-6)
    assert read_numbers([frame.data for frame in iter_frames(path, fps=25)]) == expected
    # No keyframe interval here is a multiple of 7, so this reaches many different positions in a group.
    alone = [read_frames(path, times=[time], threads=1).data[0] for time in times[::7]]
    assert read_numbers(alone) == expected[::7]
    assert probe(path).duration == quick_duration(path) == pytest.approx(len(expected) / 25)


def bars(frames):
    """The numbers in the files under ``DATA``, which show them as eight bars."""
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
    frames = read_frames(path, times=[0.05, 1.59, 1.6, 3.59, 3.65])
    assert numbers(frames) == [1, 2, 40, 40, 91]
    assert frames.seconds.tolist() == [0.04, 0.08, 1.6, 1.6, 3.64]


@pytest.mark.parametrize(("suffix", "codec"), [("ts", H264), ("mpg", MPEG2)])
@pytest.mark.parametrize("offsets_s", [(0, 0), (0, 2), (0, 500), (500, 0)])
def test_joined_recordings_play_in_turn_with_their_sound(suffix, codec, offsets_s):
    source = converted("source.mov", f"{RISING_TONE} -c:v copy -c:a pcm_s16le")
    first = ffmpeg("-i", source, f"-t 3 {codec} -output_ts_offset {offsets_s[0]} 1.{suffix}")
    second = ffmpeg("-ss 3 -i", source, f"{codec} -output_ts_offset {offsets_s[1]} 2.{suffix}")
    path = joined(f"a.{suffix}", first, second)
    assert_plays(path, range(150))
    for start in (0.3, 3.4, 5.2):
        assert_same_sound(path, source, start)


def assert_same_sound(path, source, start):
    samples = read_sound(path, start, start + 0.5).data
    match = np.correlate(read_sound(source, start - 0.2, start + 0.7).data, samples)
    assert match.argmax() / 16_000 == pytest.approx(0.2, abs=0.012)


def test_a_stray_timestamp_in_a_program_stream_moves_no_frame():
    path = converted("a.vob", MPEG2)
    content = bytearray(path.read_bytes())
    timestamp_positions = [match.end() for match in re.finditer(rb"(?s)\0\0\x01\xe0...[\x80\xc0].", content)]
    # This bit is worth a little over two frames.
    content[timestamp_positions[len(timestamp_positions) // 2] + 3] ^= 0x40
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
    source = converted("source.mov", f"{RISING_TONE} -c:v copy -c:a pcm_s16le")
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


@pytest.mark.parametrize("name", ["a.m3u8", "a.mts", "a.h264"])
def test_a_playlist_is_not_followed(name):
    shutil.copy(clip("ts").path, "other.ts")
    Path(name).write_text("#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\nother.ts\n#EXT-X-ENDLIST\n")
    with pytest.raises(UnreadableVideo):
        read_frames(name, count=1)
