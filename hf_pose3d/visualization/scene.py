"""The 3D view: everyone at their place, seen from above and to one side, over a grid."""

import numpy as np
from PIL import Image, ImageDraw
from scipy.spatial.transform import Rotation

from ..core import Poses
from ..motion import to_world
from .figures import draw_figure, draw_label, person_colour

# From the world to the canvas: x right, y down, z away.
_VIEW = np.diag([1, -1, -1]) @ Rotation.from_euler("yx", [35, 18], degrees=True).as_matrix()
_BACKGROUND, _GRID, _SHADOW, _TEXT = (250, 250, 250), (215, 215, 215), (190, 190, 190), (90, 90, 90)


class Scene:
    """One view that holds all of `poses`, so that it stays still from frame to frame."""

    def __init__(self, poses: Poses, side: int) -> None:
        self.poses, self.side, self.points = poses, side, to_world(poses)
        self.backdrop = Image.new("RGB", (side, side), _BACKGROUND)
        draw, self.text_size = ImageDraw.Draw(self.backdrop), side / 36
        if not len(poses):
            draw_label(draw, (side / 2, side / 2), "Nobody in view", _TEXT, self.text_size)
            return

        # In a long clip, a few wild frames must not shrink all the others.
        outline = np.concatenate([self.points, self.points * (1, 0, 1)], 1) @ _VIEW[:2].T
        share = 2 if poses.num_frames > 50 else 0
        low, high = np.percentile(outline.min(1), share, axis=0), np.percentile(outline.max(1), 100 - share, axis=0)
        self.scale, self.centre = 0.8 * side / max(*(high - low), 1), (low + high) / 2

        spacing = float(2.0 ** np.ceil(np.log2(max(side / self.scale / 12, 0.5))))
        ticks = np.arange(-16, 17) * spacing
        for tick in ticks:
            for ends in ([(tick, 0, ticks[0]), (tick, 0, ticks[-1])], [(ticks[0], 0, tick), (ticks[-1], 0, tick)]):
                draw.line(self._on_canvas(np.array(ends)).ravel().tolist(), _GRID, max(1, side // 500))
        caption = f"Distances from the camera; {spacing:g} m grid"
        draw_label(draw, (side / 2, side - self.text_size / 2), caption, _TEXT, self.text_size)

    def draw(self, rows: np.ndarray) -> Image.Image:
        picture, poses = self.backdrop.copy(), self.poses
        draw = ImageDraw.Draw(picture)
        for row in rows:
            shadow = self._on_canvas(self.points[row] * (1, 0, 1))
            draw_figure(draw, shadow, np.zeros(len(shadow)), poses.skeleton, _SHADOW, self.side / 200)
        for place in np.argsort(-self.points[rows].mean(1) @ _VIEW[2]):
            row = rows[place]
            figure, colour = self._on_canvas(self.points[row]), person_colour(poses.track_id[row], place)
            width = float(np.clip(self.scale * 0.022, self.side / 300, self.side / 110))
            draw_figure(draw, figure, poses.keypoint_scores[row], poses.skeleton, colour, width)
            label = (
                f"#{poses.track_id[row]} " * int(poses.track_id[row] >= 0) + f"{np.linalg.norm(poses.root[row]):.1f} m"
            )
            x, y = figure[figure[:, 1].argmin()].clip(-self.side, 2 * self.side)
            draw_label(draw, (x, y - 2 * width), label, colour, self.text_size)
        return picture

    def _on_canvas(self, points: np.ndarray) -> np.ndarray:
        return (points @ _VIEW[:2].T - self.centre) * self.scale + self.side / 2
