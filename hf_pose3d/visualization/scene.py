"""The 3D view: everyone at their place, seen from above and to one side, over a grid."""

import numpy as np
from PIL import Image, ImageDraw
from scipy.spatial.transform import Rotation

from ..core import Poses
from .figures import draw_figure, draw_label, person_colour

_VIEW = Rotation.from_euler("yx", [-40, 18], degrees=True).as_matrix()
_BACKGROUND, _GRID, _SHADOW, _TEXT = (250, 250, 250), (215, 215, 215), (190, 190, 190), (90, 90, 90)


def draw_scene(poses: Poses, side: int) -> Image.Image:
    scene = Image.new("RGB", (side, side), _BACKGROUND)
    draw, text_size = ImageDraw.Draw(scene), side / 36
    if not len(poses):
        draw_label(draw, (side / 2, side / 2), "Nobody in view", _TEXT, text_size)
        return scene

    points = poses.keypoints_3d + poses.root[:, None]
    low, high = points.min((0, 1)), points.max((0, 1))
    spacing = float(2.0 ** np.ceil(np.log2(max((high - low).max() / 12, 0.5))))
    xs, zs = (np.arange(low[axis] // spacing - 1, high[axis] // spacing + 2.5) * spacing for axis in (0, 2))
    floor = high[1] + 0.05
    lines = np.array(
        [[(x, floor, zs[0]), (x, floor, zs[-1])] for x in xs] + [[(xs[0], floor, z), (xs[-1], floor, z)] for z in zs]
    )

    shadows = points * (1, 0, 1) + (0, floor, 0)
    outline = np.concatenate([points, shadows]).reshape(-1, 3) @ _VIEW[:2].T
    scale = 0.78 * side / max(np.ptp(outline, axis=0).max(), 1)
    centre = (outline.min(0) + outline.max(0)) / 2

    def on_canvas(places: np.ndarray) -> np.ndarray:
        return (places @ _VIEW[:2].T - centre) * scale + side / 2

    for line in on_canvas(lines):
        draw.line(line.ravel().tolist(), _GRID, max(1, side // 500))
    width = float(np.clip(scale * 0.022, side / 300, side / 110))
    for shadow in on_canvas(shadows):
        draw_figure(draw, shadow, np.zeros(len(shadow)), poses.skeleton, _SHADOW, width)
    for person in np.argsort(-poses.root @ _VIEW[2]):
        figure, colour = on_canvas(points[person]), person_colour(person)
        draw_figure(draw, figure, poses.keypoint_scores[person], poses.skeleton, colour, width)
        top = figure[figure[:, 1].argmin()]
        draw_label(draw, (top[0], top[1] - 2 * width), f"{np.linalg.norm(poses.root[person]):.1f} m", colour, text_size)
    draw_label(
        draw, (side / 2, side - text_size / 2), f"Distances from the camera; {spacing:g} m grid", _TEXT, text_size
    )
    return scene
