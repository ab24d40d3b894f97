"""Turning decoded pictures into the RGB of an ordinary screen: BT.709 primaries, without high dynamic range."""

import functools

import av
import numpy as np
import numpy.typing as npt
from av.video.reformatter import ColorPrimaries, Colorspace, ColorTrc, VideoReformatter

from kairos_datasets.media.frames.sampling import Pixels

Light = npt.NDArray[np.float32]
"""Linear, with 1 for the white of paper and subtitles."""

_UNTAGGED_MATRIX = 2
_HD_WIDTH = 1280
_HD_HEIGHT = 720

_HDR_TRANSFERS = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)
# BT.2408 puts white here, on a display with this peak.
_WHITE_NITS = 203
_HLG_PEAK_NITS = 1000
_HLG_SYSTEM_GAMMA = 1.2
_DISPLAY_GAMMA = 2.4
# Light up to here is kept as it is. All that is brighter shares the rest of the range.
_KNEE = 0.75

# The x and y of red, green, blue and white.
_D65 = (0.3127, 0.3290)
_BT709 = ((0.640, 0.330), (0.300, 0.600), (0.150, 0.060), _D65)
_P3 = ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060), _D65)
_BT2020 = ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046), _D65)
_WIDE_GAMUTS: dict[int, tuple[tuple[float, float], ...]] = {
    ColorPrimaries.BT2020: _BT2020,
    ColorPrimaries.SMPTE431: _P3,
    ColorPrimaries.SMPTE432: _P3,
}
_BT2020_LUMINANCE = np.array([0.2627, 0.6780, 0.0593], np.float32)

_LEVELS = 1 << 16
# So many pixels at a time stay in the processor's cache through all steps.
_BATCH_PIXELS = 1 << 14


def to_rgb(picture: av.VideoFrame, shape: tuple[int, int], reformatter: VideoReformatter, interpolation: str) -> Pixels:
    """The picture as a player shows it, scaled to this (width, height)."""
    is_mapped = needs_mapping(picture)
    rgb = reformatter.reformat(
        picture,
        *shape,
        "rgb48le" if is_mapped else "rgb24",
        interpolation=interpolation,
        src_colorspace=assumed_matrix(picture),
        src_color_range=picture.color_range,
        threads=1,
    )
    # A picture that needed no conversion still lies in the decoder's memory.
    values = rgb.to_ndarray(copy=True if rgb is picture else None)
    if is_mapped:
        return _map_to_bt709(values.astype(np.uint16, copy=False), picture.color_trc, _primaries(picture))
    return values.astype(np.uint8, copy=False)


def needs_mapping(picture: av.VideoFrame) -> bool:
    """Whether it has a high dynamic range or a wide gamut."""
    return picture.color_trc in _HDR_TRANSFERS or picture.color_primaries in _WIDE_GAMUTS


def assumed_matrix(picture: av.VideoFrame) -> Colorspace | None:
    """What players assume for an untagged picture, where that is not FFmpeg's BT.601."""
    if picture.colorspace != _UNTAGGED_MATRIX or picture.format.is_rgb or picture.format.has_palette:
        return None
    if _primaries(picture) == ColorPrimaries.BT2020:
        return Colorspace.BT2020
    if picture.height >= _HD_HEIGHT or picture.width >= _HD_WIDTH:
        return Colorspace.ITU709
    return None


def _primaries(picture: av.VideoFrame) -> int:
    if picture.color_primaries == ColorPrimaries.UNSPECIFIED and picture.color_trc in _HDR_TRANSFERS:
        return ColorPrimaries.BT2020
    return picture.color_primaries


def _map_to_bt709(signal: npt.NDArray[np.uint16], transfer: int, primaries: int) -> Pixels:
    # FFmpeg's own mapping builds a table for each new scaler, which costs more than reading a few frames.
    source = signal.reshape(-1, 3)
    result = np.empty(source.shape, np.uint8)
    for first in range(0, len(source), _BATCH_PIXELS):
        batch = slice(first, first + _BATCH_PIXELS)
        light = _light_table(transfer).take(source[batch].T)
        if transfer == ColorTrc.ARIB_STD_B67:
            luminance = _BT2020_LUMINANCE @ light
            light *= luminance ** (_HLG_SYSTEM_GAMMA - 1) * (_HLG_PEAK_NITS / _WHITE_NITS)
        light = _to_bt709(primaries) @ light
        if transfer in _HDR_TRANSFERS:
            light *= _highlight_gain(light.max(axis=0))
        levels = (light.clip(0, 1) * (_LEVELS - 1) + 0.5).astype(np.uint16)
        result[batch] = _display_table().take(levels).T
    return result.reshape(signal.shape)


def _highlight_gain(brightest: Light) -> Light:
    """One factor for all three channels keeps the hue. A fixed curve keeps a frame the same however it is reached."""
    brightest = np.maximum(brightest, _KNEE)
    excess = (brightest - _KNEE) / (1 - _KNEE)
    return (_KNEE + (1 - _KNEE) * excess / (1 + excess)) / brightest


@functools.cache
def _light_table(transfer: int) -> Light:
    """The light for each level of the signal, by BT.2100 and BT.1886. For HLG it is the scene's, up to 1."""
    signal = np.linspace(0, 1, _LEVELS)
    if transfer == ColorTrc.SMPTE2084:
        power = signal ** (32 / 2523)
        ratio = np.maximum(power - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * power)
        light = ratio ** (8192 / 1305) * 10_000 / _WHITE_NITS
    elif transfer == ColorTrc.ARIB_STD_B67:
        upper = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        light = np.where(signal <= 0.5, signal**2 / 3, upper)
    else:
        light = signal**_DISPLAY_GAMMA
    return np.asarray(light, np.float32)


@functools.cache
def _display_table() -> Pixels:
    """The 8-bit signal for each level of light."""
    signal = np.linspace(0, 1, _LEVELS) ** (1 / _DISPLAY_GAMMA)
    return np.round(signal * 255).astype(np.uint8)


@functools.cache
def _to_bt709(primaries: int) -> Light:
    """The matrix from RGB with these primaries to RGB with those of BT.709."""
    gamut = _WIDE_GAMUTS.get(primaries, _BT709)
    return np.linalg.solve(_to_xyz(_BT709), _to_xyz(gamut)).astype(np.float32)


def _to_xyz(gamut: tuple[tuple[float, float], ...]) -> npt.NDArray[np.float64]:
    """The matrix from a gamut's RGB to CIE XYZ."""
    points = np.array([(x / y, 1, (1 - x - y) / y) for x, y in gamut]).T
    colours = points[:, :3]
    white = points[:, 3]
    return np.asarray(colours * np.linalg.solve(colours, white))
