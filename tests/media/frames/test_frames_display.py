"""The colours and the shape that a player shows."""

import struct
from pathlib import Path

import av
import numpy as np
import pytest

from clips import converted, ffmpeg, numbers
from kairos_datasets import UnreadableVideo, read_frames
from kairos_datasets.media.excerpt import write_excerpt
from kairos_datasets.media.local.own_videos import VideoFile

COLOURS = np.array([(255, 255, 255), (255, 0, 0), (0, 192, 0), (128, 128, 128), (200, 150, 120), (0, 0, 0)], np.uint8)
FROM_RGB = "zscale=rin=full:min=gbr:tin=bt709:pin=bt709:r=limited:agamma=0"
WIDE = "m=2020_ncl:p=2020"


def stripes(filters, shape=(192, 32), name="a.mp4"):
    width, height = shape
    Path("stripes.rgb").write_bytes(COLOURS.tobytes())
    source = "-f rawvideo -pix_fmt rgb24 -s 6x1 -i stripes.rgb"
    return ffmpeg(source, f"-vf scale={width}:{height}:flags=neighbor,format=gbrp,{filters} -qp 0", name)


def colours(path, **options):
    (picture,) = read_frames(path, count=1, **options).data
    return picture[len(picture) // 2, (np.arange(6) * 2 + 1) * picture.shape[1] // 12].astype(int)


def untagged(matrix, shape):
    return stripes(f"scale=out_color_matrix={matrix},format=yuv420p,setparams=colorspace=unknown", shape)


@pytest.mark.parametrize(("matrix", "weights"), [(1, (0.2126, 0.0722)), (6, (0.299, 0.114)), (9, (0.2627, 0.0593))])
@pytest.mark.parametrize("is_full", [False, True])
@pytest.mark.parametrize(("codec", "name"), [("libx264", "a.mp4"), ("libvpx-vp9", "a.webm")])
def test_colour_matrix_and_range(matrix, weights, is_full, codec, name):
    red, green, blue = colour = np.array([200, 40, 90])
    luma = weights[0] * red + (1 - sum(weights)) * green + weights[1] * blue
    yuv = np.array([luma, (blue - luma) / (2 - 2 * weights[1]), (red - luma) / (2 - 2 * weights[0])])
    if not is_full:
        yuv = yuv * [219, 224, 224] / 255
    y, u, v = np.round(yuv + np.array([0 if is_full else 16, 128, 128]))
    with av.open(name, "w") as file:
        stream = file.add_stream(codec, rate=1, options={"crf": "1"})
        stream.cctx.width = stream.cctx.height = 64
        frame = av.VideoFrame.from_ndarray(
            np.repeat(np.uint8([y, u, v]), [4096, 1024, 1024]).reshape(96, 64), "yuv420p"
        )
        for target in (stream.cctx, frame):
            target.colorspace = matrix
            target.color_range = 2 if is_full else 1
        file.mux([*stream.encode(frame), *stream.encode()])
    for size in (None, 40):
        assert np.abs(read_frames(name, count=1, size=size).data - colour).max() <= 3


@pytest.mark.parametrize(
    ("shape", "matrix"), [((1280, 720), "bt709"), ((960, 720), "bt709"), ((1280, 536), "bt709"), ((720, 576), "bt601")]
)
def test_untagged_colours_follow_the_stored_size(shape, matrix):
    path = untagged(matrix, shape)
    for size in (None, 120):
        assert np.abs(colours(path, size=size) - COLOURS).max() <= 4


@pytest.mark.parametrize("transfer", ["smpte2084", "arib-std-b67"])
@pytest.mark.parametrize("size", [None, 96])
def test_hdr_looks_like_the_picture_that_it_was_made_from(transfer, size):
    shown = colours(stripes(f"{FROM_RGB}:{WIDE}:t={transfer}:npl=203,format=yuv420p10le"), size=size)
    assert shown[0].min() >= 238
    assert shown[1, 0] >= 230
    assert shown[1, 1:].max() <= 30
    assert np.abs(shown[3:] - COLOURS[3:]).max() <= 8


def test_hdr_highlights_stay_brighter_than_white():
    white, highlight = (
        colours(stripes(f"{FROM_RGB}:{WIDE}:t=smpte2084:npl={nits},format=yuv420p10le"))[0, 1] for nits in (203, 1000)
    )
    assert white + 8 < highlight < 255


def test_a_wide_gamut_is_not_washed_out():
    shown = colours(stripes(f"{FROM_RGB}:{WIDE}:t=2020_10,format=yuv420p10le"))
    assert np.abs(shown.max(axis=1) - COLOURS.max(axis=1)).max() <= 3
    assert np.abs(shown[3:] - COLOURS[3:]).max() <= 3
    assert shown[1, 1:].max() <= 25


def test_decord_refuses_colours_that_it_would_get_wrong():
    pytest.importorskip("decord")
    with pytest.raises(UnreadableVideo, match=r"BT\.709.*default decoder"):
        colours(untagged("bt709", (1280, 720)), decoder="decord")
    with pytest.raises(UnreadableVideo, match=r"HDR.*default decoder"):
        colours(stripes(f"{FROM_RGB}:{WIDE}:t=smpte2084,format=yuv420p10le"), decoder="decord")
    for matrix, scale in [("bt709", "tv"), ("bt709", "pc"), ("smpte170m", "pc")]:
        tags = f"setparams=colorspace={matrix}:range={scale}"
        tagged = stripes(f"scale=out_color_matrix={matrix}:out_range={scale},format=yuv420p,{tags}", (1280, 720))
        assert np.abs(colours(tagged, decoder="decord") - COLOURS).max() <= 4


@pytest.mark.parametrize("long_side", [320, 1280])
def test_an_excerpt_keeps_its_colours_at_any_size(long_side):
    path = untagged("bt709", (1280, 720))
    write_excerpt(VideoFile(path, 0, path), None, Path("excerpt.mp4"), fps=25, long_side=long_side)
    assert np.abs(colours("excerpt.mp4") - COLOURS).max() <= 6


@pytest.mark.parametrize(
    ("stored", "aspect", "shape"), [("720x576", "16:9", (576, 1024)), ("720x480", "4:3", (480, 640))]
)
@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.vob"])
def test_pixels_are_made_square(stored, aspect, shape, name):
    shown = read_frames(converted(name, f"-frames:v 6 -s {stored} -aspect {aspect}"), times=[0.21])
    assert shown.data.shape == (1, *shape, 3)
    assert numbers(shown) == [5]


def test_pixels_are_made_square_before_the_picture_is_turned():
    stored = converted("a.mp4", "-frames:v 6 -aspect 3:1")
    with av.open(stored) as source, av.open("turned.mp4", "w") as file:
        stream = file.add_stream_from_template(source.streams.video[0])
        stream.set_display_rotation(90)
        for packet in source.demux():
            if packet.size:
                packet.stream = stream
                file.mux(packet)
    shown = read_frames("turned.mp4", count=3).data
    assert shown.shape == (3, 192, 64, 3)
    assert np.array_equal(shown, np.rot90(read_frames(stored, count=3).data, axes=(1, 2)))


def test_the_containers_cropping_is_applied():
    whole = converted("a.mov", "-frames:v 3 -vf setsar=1")
    # A clean aperture of 48 by 32, which is 8 right of the centre, goes into the sample description.
    content = bytearray(whole.read_bytes())
    aperture = struct.pack(">I4s8i", 40, b"clap", 48, 1, 32, 1, 8, 1, 0, 1)
    position = content.rindex(b"avcC") - 4
    for box in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1"):
        start = content.rindex(box, 0, position) - 4
        struct.pack_into(">I", content, start, struct.unpack_from(">I", content, start)[0] + len(aperture))
    Path("cropped.mov").write_bytes(content[:position] + aperture + content[position:])
    assert np.array_equal(read_frames("cropped.mov", count=1).data, read_frames(whole, count=1).data[:, 16:48, 32:80])
    assert read_frames("cropped.mov", count=1, size=25).data.shape == (1, 17, 25, 3)
