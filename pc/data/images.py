"""Images as people have them, turned into the pixels that a model takes."""

__lazy_modules__ = ["pc.data.tiffs"]

import io
import threading
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import IO

import numpy as np
from PIL import ExifTags, Image, ImageOps, TiffImagePlugin, UnidentifiedImageError

from pc.data.decoding import MAX_PIXELS, decode
from pc.data.levels import FAINT, to_bytes
from pc.data.tiffs import unusable_bands
from pc.util.errors import UnreadableImage

ImageLike = str | PathLike[str] | bytes | bytearray | memoryview | IO[bytes] | Image.Image | np.ndarray
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_PALE = 215  # ink that is lighter hardly shows on white
_CALLERS_FILE = threading.Lock()  # the same open file may be given twice, and read by two threads


def pixels_of(image: ImageLike, shape: tuple[int, int, int], drawing: bool = False) -> np.ndarray:
    """Give uint8 (height, width, channel): the whole picture, squeezed to that shape."""
    height, width, channels = shape
    picture = read_image(image, 3 * max(height, width))
    pixels = squeezed(picture.convert("L") if channels == 1 else picture, (width, height), drawing)
    if _is_flat(pixels) and _contrast(picture) >= 2 * FAINT:
        form = f"{width}×{height} {'grey ' if channels == 1 else ''}pixels"
        raise UnreadableImage(_name(image), f"nothing of its picture is left in {form}")
    return pixels


def read_image(image: ImageLike, side: int = 0) -> Image.Image:
    """Read it upright, opaque and in 8-bit RGB. A large JPEG may shrink, but not below `side`."""
    try:
        if isinstance(image, str | PathLike):
            # Given a path, Pillow maps an uncompressed TIFF into memory, and scrambles one that is turned.
            with Path(image).open("rb") as file:
                return _plain(decode(file if file.seekable() else io.BytesIO(file.read()), side))
        if isinstance(image, np.ndarray):
            return _plain(_from_array(image))
        if isinstance(image, Image.Image):
            return _plain(_loaded(image)).copy()
        return _plain(decode(io.BytesIO(_content(image)), side))
    except Image.DecompressionBombError as error:
        raise UnreadableImage(_name(image), f"it is over the limit of {MAX_PIXELS:,} pixels") from error
    except UnidentifiedImageError as error:
        raise UnreadableImage(_name(image), "it is not an image in a known format") from error
    except Exception as error:  # each decoder has errors of its own
        cause = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
        raise UnreadableImage(_name(image), cause) from error


def _name(image: ImageLike) -> str:
    name = image if isinstance(image, str | PathLike) else getattr(image, "name", None)
    return str(name) if isinstance(name, str | PathLike) else "an image in memory"


def _content(image: bytes | bytearray | memoryview | IO[bytes]) -> bytes:
    if isinstance(image, bytes | bytearray | memoryview):
        return bytes(image)
    if isinstance(image, io.TextIOBase):
        raise ValueError("it is open as text. Open it with 'rb'")
    if not hasattr(image, "read"):
        kinds = "a path, bytes, an open file, a Pillow image or a NumPy array"
        raise ValueError(f"it is of the type {type(image).__name__}, not {kinds}")
    with _CALLERS_FILE:
        with suppress(AttributeError, OSError):  # a stream cannot go back
            image.seek(0)
        return image.read()


def _loaded(image: Image.Image) -> Image.Image:
    with _CALLERS_FILE:
        if isinstance(image, TiffImagePlugin.TiffImageFile):
            name, image.filename = image.filename, ""  # so that it is not mapped into memory
            try:
                image.load()
            finally:
                image.filename = name
        image.load()
    return image


def _from_array(values: np.ndarray) -> Image.Image:
    if values.ndim not in (2, 3) or not values.size:
        raise ValueError(f"its shape is {values.shape}, not (height, width) or (height, width, band)")
    if values.ndim == 3 and values.shape[2] > 4:
        if values.shape[0] <= 4:
            raise ValueError(f"its shape is {values.shape}, but the bands must come last")
        raise unusable_bands(values.shape[2])
    pixels = to_bytes(values)
    return Image.fromarray(pixels[:, :, 0] if pixels.shape[2:] == (1,) else pixels)


def _plain(image: Image.Image) -> Image.Image:
    turn = None
    with suppress(Exception):  # damaged metadata can raise anything
        turn = _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    if turn is not None:
        image = image.transpose(turn)
    if image.mode.startswith(("I", "F")):  # converting would clip these, not scale them
        image = _from_array(np.asarray(image))
    if image.has_transparency_data:
        return _opaque(image.convert("LA" if image.mode == "La" else "RGBA").convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _opaque(image: Image.Image) -> Image.Image:
    """On white paper. Where that shows nothing, the shape is in the alpha channel, and is drawn in black."""
    on_white = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    darkest = np.min(on_white.getextrema())
    alpha = image.getchannel("A")
    is_blank = darkest > 255 - FAINT
    if _contrast(alpha) and (is_blank or (darkest > _PALE and _has_one_colour(on_white, alpha))):
        return ImageOps.invert(ImageOps.autocontrast(alpha)).convert("RGB")
    if not is_blank:
        return on_white
    if _contrast(image.convert("RGB")) >= FAINT:
        raise ValueError("its picture is wholly transparent. Save it without the alpha channel")
    return on_white


def _has_one_colour(picture: Image.Image, alpha: Image.Image) -> bool:
    """Tell whether the most opaque pixels are all alike."""
    opacity = np.asarray(alpha)
    return np.ptp(np.asarray(picture)[opacity == opacity.max()], axis=0).max() < FAINT


def squeezed(picture: Image.Image, size: tuple[int, int], drawing: bool) -> np.ndarray:
    """Give uint8 (height, width, channel) of the size (width, height). A drawing's ink becomes bright."""
    if not drawing:
        return np.atleast_3d(np.asarray(picture.resize(size, Image.Resampling.LANCZOS)))
    grey = np.asarray(picture)
    if np.median(np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]])) > 127:  # the paper is light
        picture = ImageOps.invert(picture)
    ink = np.asarray(picture.convert("F").resize(size, Image.Resampling.LANCZOS))
    return np.atleast_3d(np.rint(ink.clip(0, 255)).astype(np.uint8))


def _is_flat(pixels: np.ndarray) -> bool:
    corner = pixels[0, 0]
    if corner[0] != pixels[-1, -1, 0]:  # which settles most photos at once
        return False
    return pixels.tobytes() == corner.tobytes() * (pixels.size // corner.size)


def _contrast(picture: Image.Image) -> int:
    """The widest span of any one band."""
    return int(np.ptp(picture.getextrema(), axis=-1).max())
