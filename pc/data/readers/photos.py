"""Photographs at 84 px."""

import io

import numpy as np
from PIL import Image

SIDE = 84


def decode(content: bytes) -> Image.Image:
    # ImageNet has grey and CMYK images, and a PNG that is named as a JPEG.
    return Image.open(io.BytesIO(content), formats=["JPEG", "PNG"]).convert("RGB")


def shrink(photo: Image.Image) -> np.ndarray:
    """The whole picture, squeezed to a square as in the published copies."""
    return np.asarray(photo.resize((SIDE, SIDE), Image.Resampling.LANCZOS))
