"""Stick figures. A person keeps one colour; their right side is paler, and inferred limbs are thin."""

from functools import cache

import numpy as np
from PIL import ImageDraw, ImageFont

from ..core import Skeleton

Colour = tuple[int, ...]
PALETTE = [(230, 57, 70), (0, 122, 220), (22, 163, 74), (245, 140, 0), (160, 70, 220), (0, 165, 175), (220, 60, 160)]
SEEN = 0.15  # the keypoint score from which a joint is drawn as seen
_font = cache(ImageFont.load_default)
_REACH = 1e5  # Pillow walks a line's whole length, on the canvas or not


def person_colour(track_id: int, place_in_frame: int) -> Colour:
    return PALETTE[(track_id if track_id >= 0 else place_in_frame) % len(PALETTE)]


def draw_figure(
    draw: ImageDraw.ImageDraw, points: np.ndarray, scores: np.ndarray, skeleton: Skeleton, colour: Colour, width: float
) -> None:
    points = points.clip(-_REACH, _REACH)
    pale = tuple((channel + 255) // 2 for channel in colour)
    parts = skeleton.part_names
    for parent, child in skeleton.bones:
        fill = pale if skeleton.joint_names[child].startswith("right_") else colour
        is_seen = min(scores[parent], scores[child]) >= SEEN
        thickness = width * (1 if is_seen else 0.35) * (0.5 if parts[child] in ("eye", "ear") else 1)
        draw.line(points[[parent, child]].ravel().tolist(), fill, max(2, round(thickness)))
        if is_seen:
            draw.circle(points[child].tolist(), 0.8 * thickness, fill)


def draw_label(draw: ImageDraw.ImageDraw, place: tuple[float, float], text: str, colour: Colour, size: float) -> None:
    """Centred above `place`."""
    font = _font(max(size, 8))
    draw.text(place, text, colour, font, anchor="md", stroke_width=max(1, round(size / 10)), stroke_fill="white")
