"""A dataset that needs no download: characters of matplotlib's font, distorted as if drawn by hand."""

from collections.abc import Iterator
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from pc.data.collection import Collection, Split

# A character that resembles one in any other line is left out: there is a Latin A, and so no Greek one.
SCRIPTS: dict[str, tuple[Split, str]] = {
    "Latin": ("train", "acefgikmrstwAGJLMQZN"),
    "Greek": ("train", "αβγδζθλμξπρχψηΓΔΛΞΣΩ"),
    "Cyrillic": ("train", "БДЖИЛЦЧЩЪЫЭЮЯЂЉЊѤФѪѬ"),
    "Mathematics": ("train", "∀≺⊞∛∞∡∮∴∿≅≎≗≠≦≬⊇⊠⊥⋈⋔"),
    "Signs": ("train", "₡₣₤#₧₨₪₫?₯₰₴₹¤¥§¶&%@"),
    "Armenian": ("val", "գՋթՊխճմնշչպռվփքֆԱԲԴԹ"),
    "Symbols": ("val", "☂★♪☍☽☿♀♁♃♄♅♆♇♉♊♋♌♍♎♒"),
    "Georgian": ("test", "აბდვზთლპჟრტუფქყჩძჭჯწ"),
    "Lao": ("test", "ກຂຄງຈຊຍຕຖທນປຜພຣລສຮຯະ"),
    "Tifinagh": ("test", "ⴲⴳⴴⴶⴻⴼⴽⴿⵁⵃⵄⵅⴹⵇⵒⵓⵖⵙⵞⵣ"),
}
DRAWINGS = 20
SIDE = 28
CANVAS = 2 * SIDE  # drawn at twice the size, then averaged down
GLYPH_SIDE = 40  # on the canvas

# Standard deviations. Lengths are in pixels of the canvas.
SHAPE_NOISE = 0.1  # of each entry of the matrix that turns, slants and stretches a drawing
SHIFT = 1.5
WOBBLE = 1.5  # of each point in a coarse grid that bends the strokes
WOBBLE_GRID = 6


def read() -> Collection:
    classes = {
        f"{script}/U+{ord(character):04X}": (script, character)
        for script, (_, characters) in SCRIPTS.items()
        for character in characters
    }

    def images() -> Iterator[tuple[str, int, np.ndarray]]:
        file = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
        font = ImageFont.truetype(file, 2 * CANVAS, layout_engine=ImageFont.Layout.BASIC)
        for name, (_, character) in classes.items():
            drawings = _by_hand(_printed(character, font), np.random.default_rng(ord(character)))
            yield from ((name, place, drawing) for place, drawing in enumerate(drawings))

    return Collection(
        counts=dict.fromkeys(classes, DRAWINGS),
        images=images(),
        split={name: SCRIPTS[script][0] for name, (script, _) in classes.items()},
        groups={name: script for name, (script, _) in classes.items()},
    )


def _printed(character: str, font: ImageFont.FreeTypeFont) -> np.ndarray:
    """The character in the middle of the canvas, with ink in [0, 1]."""
    page = Image.new("L", (4 * CANVAS, 4 * CANVAS))
    ImageDraw.Draw(page).text((2 * CANVAS, 2 * CANVAS), character, fill=255, font=font, anchor="mm")
    ink = page.crop(page.getbbox())
    width, height = (max(1, round(side * GLYPH_SIDE / max(ink.size))) for side in ink.size)
    canvas = Image.new("L", (CANVAS, CANVAS))
    corner = ((CANVAS - width) // 2, (CANVAS - height) // 2)
    canvas.paste(ink.resize((width, height), Image.Resampling.BOX), corner)
    return np.asarray(canvas) / 255


def _by_hand(printed: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """(drawing, height, width). Each has its own slant, size, place, wobble and width of pen."""
    middle = (CANVAS - 1) / 2
    grid = np.indices((CANVAS, CANVAS)).reshape(2, -1) - middle
    shape = np.eye(2) + random.normal(0, SHAPE_NOISE, (DRAWINGS, 2, 2))
    points = shape @ grid + middle + random.normal(0, SHIFT, (DRAWINGS, 2, 1))
    spline = ndimage.zoom(np.eye(WOBBLE_GRID), (CANVAS / WOBBLE_GRID, 1), mode="nearest")
    wobble = spline @ random.normal(0, WOBBLE, (DRAWINGS, 2, WOBBLE_GRID, WOBBLE_GRID)) @ spline.T
    points = points.reshape(wobble.shape) + wobble

    # Cutting a blurred stroke at a lower level makes it wider.
    blurred = ndimage.map_coordinates(ndimage.gaussian_filter(printed, 1), points.swapaxes(0, 1), order=1)
    ink = np.clip(4 * (blurred - random.uniform(0.15, 0.42, (DRAWINGS, 1, 1))), 0, 1)
    return np.rint(255 * ink.reshape(DRAWINGS, SIDE, 2, SIDE, 2).mean((2, 4))).astype(np.uint8)
