"""Folders of images whose classes any model can tell apart: stripes of a colour and an angle."""

import colorsys

import numpy as np
from PIL import Image


def picture(kind, number, size=(48, 40)):
    random, (y, x) = np.random.default_rng([kind, number]), np.indices(size[::-1])
    wave = np.sin((x * np.cos(kind) + y * np.sin(kind)) * 20 / size[0] + random.uniform(0, 0.5))
    colour = np.array(colorsys.hsv_to_rgb(kind * 0.38 % 1, 0.8, 1))
    pixels = (120 + 100 * wave[..., None]) * colour + random.uniform(0, 30, (*size[::-1], 3))
    return Image.fromarray(pixels.astype(np.uint8))


def write_classes(folder, counts, first=0):
    """`counts` has each class's number of images, by its folder's name."""
    for kind, (name, count) in enumerate(counts.items()):
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number in range(first, first + count):
            picture(kind, number).save(folder / name / f"{number}.png")
    return folder
