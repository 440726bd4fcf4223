"""Stick figures. A person keeps one colour; their right side is paler, and inferred limbs are thin."""

import numpy as np
from PIL import ImageDraw, ImageFont

from ..core import Skeleton

Colour = tuple[int, ...]
_PALETTE = [(230, 57, 70), (0, 122, 220), (22, 163, 74), (245, 140, 0), (160, 70, 220), (0, 165, 175), (220, 60, 160)]
_SEEN = 0.15  # the keypoint score from which a joint is drawn as seen
_REACH = 1e5  # Pillow walks a line's whole length, on the canvas or not


def person_colour(person: int) -> Colour:
    return _PALETTE[person % len(_PALETTE)]


def draw_figure(
    draw: ImageDraw.ImageDraw, points: np.ndarray, scores: np.ndarray, skeleton: Skeleton, colour: Colour, width: float
) -> None:
    points = points.clip(-_REACH, _REACH)
    pale = tuple((channel + 255) // 2 for channel in colour)
    for parent, child in skeleton.bones:
        fill = pale if skeleton.joint_names[child].startswith("right_") else colour
        is_seen = min(scores[parent], scores[child]) >= _SEEN
        thickness = width * (1 if is_seen else 0.35) * (0.5 if skeleton.part_names[child] in ("eye", "ear") else 1)
        draw.line(points[[parent, child]].ravel().tolist(), fill, max(2, round(thickness)))
        if is_seen:
            draw.circle(points[child].tolist(), 0.8 * thickness, fill)


def draw_label(draw: ImageDraw.ImageDraw, place: tuple[float, float], text: str, colour: Colour, size: float) -> None:
    """Centred above `place`."""
    font = ImageFont.load_default(max(size, 8))
    draw.text(place, text, colour, font, anchor="md", stroke_width=max(1, round(size / 10)), stroke_fill="white")
