"""Clothes, shoes, hair and a face, as a shift and a colour for each vertex."""

import numpy as np
from scipy.sparse import csr_array

from .bodies import BODY, Body, BodyModel
from .picture import vertex_normals

_SKIN = np.array([[0.96, 0.8, 0.7], [0.8, 0.58, 0.44], [0.55, 0.36, 0.25], [0.27, 0.17, 0.12]])
_HAIR = np.array([[0.05, 0.04, 0.04], [0.2, 0.12, 0.07], [0.42, 0.28, 0.15], [0.72, 0.6, 0.38], [0.65, 0.65, 0.65]])
# Shares of the limb's length. The trunk, the shoulders and the thighs are always covered.
SLEEVES, TROUSERS = (0.2, 0.35, 0.6, 0.97, 0.97), (0.36, 0.5, 1.0, 1.0, 1.0)
_DRAPE_STEPS = 25


class Wardrobe:
    def __init__(self, model: BodyModel) -> None:
        self.is_arm = model.share_of("Arm", "Hand", "Finger", "Thumb") > 0.5
        self.is_head = model.share_of("Head", "Neck") > 0.6
        self.faces = model.faces
        links = csr_array((np.ones(model.faces.size), (model.faces.ravel(), np.roll(model.faces, 1, 1).ravel())))
        self.neighbour_mean = csr_array(links / links.sum(1)[:, None])

    def dress(self, body: Body, photo: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """The dressed (V, 3) vertices, their colours from 0 to 1, and which of them are cloth.

        Patterned cloth is cut from the (H, W, 3) `photo`.
        """
        # The body is symmetric at rest, so both sides are measured against the left one's joints.
        points = np.column_stack([np.abs(body.rest_vertices[:, 0]), body.rest_vertices[:, 1:]])
        joint = dict(zip(BODY.joint_names, body.rest_joints, strict=True))
        down_arm = _share_along(points, joint["left_shoulder"], joint["left_wrist"])
        down_leg = _share_along(points, joint["left_hip"], joint["left_ankle"])
        is_lower = ~self.is_arm & (points[:, 1] < joint["pelvis"][1] + rng.uniform(-0.08, 0.13))
        top = ~is_lower & ~self.is_head & (~self.is_arm | (down_arm < rng.choice(SLEEVES)))
        bottom = is_lower & (down_leg < rng.choice(TROUSERS))
        shoes = is_lower & (down_leg > rng.uniform(0.92, 1))

        from_ear = points - joint["left_ear"]
        hairline = np.where(from_ear[:, 2] > 0, rng.uniform(0.04, 0.07), -rng.uniform(0.02, 0.12))
        hair = self.is_head & (from_ear[:, 1] > hairline * np.clip(np.abs(from_ear[:, 2]) / 0.04, 0, 1))

        tone = rng.uniform(0, len(_SKIN) - 1)
        skin = [np.interp(tone, range(len(_SKIN)), channel) for channel in _SKIN.T]
        colours, thickness = np.tile(skin, (len(points), 1)), np.zeros(len(points))
        for centre, radii, tint in (
            (joint["left_eye"], (0.014, 0.007, 0.03), (0.25, 0.25, 0.28)),
            (joint["left_eye"] + (0, 0.018, 0), (0.024, 0.005, 0.03), (0.45, 0.42, 0.4)),
            (joint["nose"] - (0, 0.035, 0), (0.025, 0.007, 0.04), (0.85, 0.6, 0.6)),
        ):
            colours[np.square((points - centre) / radii).sum(1) < 1] *= tint
        for region, colour, most in (
            (bottom, _cloth(body.rest_vertices, photo, rng), 0.028),
            (top, _cloth(body.rest_vertices, photo, rng), 0.032),
            (shoes, np.tile(_dye(rng), (len(points), 1)), 0.012),
            (hair, _HAIR[rng.integers(len(_HAIR))] * rng.uniform(0.75, 1.1, (len(points), 1)), 0.022),
        ):
            colours[region], thickness[region] = colour[region], rng.uniform(0.55, 1) * most
        folds = np.sin(body.rest_vertices @ rng.normal(0, 45, (3, 8)) + rng.uniform(0, 7, 8)).mean(1)
        # Cloth spans the body's details instead of following them.
        vertices, is_cloth = body.vertices, top | bottom
        # A shoe hides the toes. Draping the heel too would shrink it away from its label.
        is_draped = is_cloth | (shoes & (points[:, 2] > joint["left_ankle"][2] + 0.06))
        for _ in range(_DRAPE_STEPS):
            vertices = np.where(is_draped[:, None], self.neighbour_mean @ vertices, vertices)
        vertices = vertices + (thickness * (1 + 0.9 * folds))[:, None] * vertex_normals(vertices, self.faces)
        return vertices, colours.clip(0, 1), is_cloth


def _share_along(points: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    return (points - start) @ (end - start) / np.square(end - start).sum()


def _dye(rng: np.random.Generator) -> np.ndarray:
    """Mostly dull, and often near black or white, as real clothes are. Never the colour of skin."""
    hue = rng.random(3)
    colour = rng.beta(0.9, 1.1) * (1 - rng.beta(0.8, 1.2) * hue) + 0.04
    red, green, blue = colour
    return colour[::-1] if red > green > blue and 1.15 < red / blue < 2.6 else colour


def _cloth(points: np.ndarray, photo: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    places = (points[:, 1::-1] + points[:, 2:] * (0, 0.7)) * rng.uniform(40, 250) + rng.uniform(0, 1000, 2)
    rows, columns = (places.astype(int) % photo.shape[:2]).T
    patch, dye = photo[rows, columns] / 255, _dye(rng)
    kind = rng.random()
    if kind < 0.12:
        return np.where(np.sin(points[:, [rng.integers(2)]] * rng.uniform(30, 110)) > 0, dye, _dye(rng))
    return (dye + 2 * patch) / 3 if kind < 0.35 else dye * (0.85 + 0.3 * patch.mean(1, keepdims=True))
