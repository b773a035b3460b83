"""Images as people have them, turned into the pixels that a model takes."""

import warnings
from os import PathLike

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError
from pillow_heif import register_heif_opener

from pc.errors import UnreadableImage

ImageLike = str | PathLike[str] | Image.Image | np.ndarray
MAX_PIXELS = 250_000_000  # above the largest phone camera's
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "AVIF", "PPM", "HEIF")  # none starts another program
_DRAFT_SIDE = 672  # a JPEG is decoded no smaller than this

register_heif_opener(thumbnails=False)
Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS or 0, MAX_PIXELS)
# Past the limit we refuse the image ourselves.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def pixels_of(image: ImageLike, shape: tuple[int, int, int], drawing: bool = False) -> np.ndarray:
    """uint8 (height, width, channel): the whole picture, squeezed to that shape."""
    height, width, channels = shape
    picture = read_image(image, 3 * max(height, width)).convert("L" if channels == 1 else "RGB")
    if not drawing:
        return np.atleast_3d(np.asarray(picture.resize((width, height), Image.Resampling.LANCZOS)))
    grey = np.asarray(picture)
    if np.median(np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]])) > 127:  # the paper is light
        picture = ImageOps.invert(picture)
    ink = np.asarray(picture.convert("F").resize((width, height), Image.Resampling.LANCZOS))
    return np.atleast_3d(np.rint(ink.clip(0, 255)).astype(np.uint8))


def read_image(image: ImageLike, side: int = 0) -> Image.Image:
    """Upright, opaque and in 8-bit RGB. A large JPEG may come back smaller, but no smaller than `side`."""
    name = "an image in memory" if isinstance(image, Image.Image | np.ndarray) else str(image)
    try:
        if isinstance(image, Image.Image | np.ndarray):
            return _plain(_from_array(image) if isinstance(image, np.ndarray) else image)
        with Image.open(image, formats=FORMATS) as opened:
            if opened.width * opened.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if opened.format in ("JPEG", "MPO"):
                opened.draft(None, (max(side, _DRAFT_SIDE),) * 2)
            return _plain(opened)
    except Image.DecompressionBombError as error:
        raise UnreadableImage(name, f"it is over the limit of {MAX_PIXELS:,} pixels") from error
    except UnidentifiedImageError as error:
        raise UnreadableImage(name, "it is not an image in a known format") from error
    except Exception as error:  # each decoder has errors of its own
        cause = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
        raise UnreadableImage(name, cause) from error


def _from_array(values: np.ndarray) -> Image.Image:
    if values.dtype != np.uint8:
        # Floats and wide integers do not state their range, so we take the smallest usual one that fits.
        ranges = (65535,) if (values.dtype.kind, values.itemsize) == ("u", 2) else (1, 255, 65535)
        values = np.nan_to_num(values.astype(np.float32))
        white = next((top for top in ranges if values.max() <= top), values.max())
        values = np.rint((values * (255 / white)).clip(0, 255)).astype(np.uint8)
    return Image.fromarray(values[:, :, 0] if values.shape[2:] == (1,) else values)


def _plain(image: Image.Image) -> Image.Image:
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # converting would clip these, not scale them
        image = _from_array(np.asarray(image))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
