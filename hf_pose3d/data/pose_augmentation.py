"""Turns one performer's motion capture into many bodies, cameras and detectors. Points are (N, T, J, D)."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from huggingface_hub.dataclasses import strict
from scipy.spatial.transform import Rotation

from ..core import Skeleton, get_skeleton
from ..motion.body import bones_of
from .pose_variation import seated, turned, with_other_arms

_SHORT_KINDS = (0.5, 0.2, 0.2, 0.1)  # live, cut short, of a low rate, a single frame
_NOISE_FIELDS = ["flip", "low_pose_repeats", "unusual_pose_repeats", "focal_error", "pixel_noise", "joint_dropout"]
_NOISE_FIELDS += ["truncation", "hidden_legs", "limbs_only", "gaps", "short_windows"]


@strict
@dataclass
class PoseAugmentation:
    """Ranges are [low, high]. Joints are named without their side.

    The fields from `bone_scales` to `distance` apply only to motion capture, which has no 2D of its own.

    Attributes:
        flip: The chance of a mirror image.
        bone_scales: A range of factors on the bone that ends at each joint.
        input_bone_scales: For one of the `input_skeletons`, ranges that replace some of those. Each dataset has its
            own idea of where a hip is, and the model can tell the datasets apart by the joints that they have.
        bone_turns: A deviation in degrees by which the bone that ends at each joint turns, with all beyond it.
        other_arms: The chance of the arms of another frame.
        seated: The chance that the legs are bent to sit.
        straightening: The chance that the bone that ends at each joint turns most of the way into line with its
            parent. Retargeted capture seldom has a quite straight limb, and real people often do.
        joint_shifts: A range of metres by which a joint alone slides along its bone: datasets disagree on its place.
        joint_jitter: Deviation of each joint, in metres.
        loose_joints: Larger deviations, for joints that no landmark of the body pins down.
        lean: Deviation of the camera's roll and extra pitch for people who lean or lie.
        lean_chance: The share of the samples to which that applies.
        low_pose_repeats: Extra visits per epoch to frames with the pelvis under 0.6 m above the lowest joint.
        unusual_pose_repeats: Extra visits to the sixth of the frames whose joints are at the least usual heights.
        pitch: Mean and deviation of the camera's downward tilt, in degrees.
        roll: Deviation in degrees.
        distance: Range in metres, drawn log-uniformly.
        focal_error: Deviation of the log of the assumed focal length over the true one.
        pixel_noise: The largest 2D deviation, as a share of the pose's spread.
        input_skeletons: The chance of seeing only the joints of a named skeleton.
        joint_dropout: The chance of losing some joints at random.
        truncation: The chance of losing all joints beyond a line, mostly the lower ones.
        hidden_legs: The chance of losing the knees and all below them wherever they are, as behind a table.
        limbs_only: The chance of losing the head and the middle of the trunk, and with them the sign of which of the
            `input_skeletons` this is.
        speed: Deviation of the log of the playback speed. This and the next two need a model with a `frame_rate`.
        gaps: The chance that joints, or the whole person, are lost for stretches of a window.
        short_windows: The chance that a window lacks its future, as when live, or its ends, or most frames, as in
            video of a low rate.
    """

    flip: float | int = 0.5
    bone_scales: dict[str, list[float | int]] = field(default_factory=dict)
    input_bone_scales: dict[str, dict[str, list[float | int]]] = field(default_factory=dict)
    bone_turns: dict[str, float | int] = field(default_factory=dict)
    other_arms: float | int = 0.0
    seated: float | int = 0.0
    straightening: dict[str, float | int] = field(default_factory=dict)
    joint_shifts: dict[str, list[float | int]] = field(default_factory=dict)
    joint_jitter: float | int = 0.0
    loose_joints: dict[str, float | int] = field(default_factory=dict)
    lean: float | int = 0.0
    lean_chance: float | int = 0.1
    low_pose_repeats: int = 0
    unusual_pose_repeats: int = 0
    pitch: list[float | int] = field(default_factory=lambda: [5, 13])
    roll: float | int = 4.0
    distance: list[float | int] = field(default_factory=lambda: [2, 9])
    focal_error: float | int = 0.0
    pixel_noise: float | int = 0.0
    input_skeletons: dict[str, float | int] = field(default_factory=dict)
    joint_dropout: float | int = 0.0
    truncation: float | int = 0.0
    hidden_legs: float | int = 0.0
    limbs_only: float | int = 0.0
    speed: float | int = 0.0
    gaps: float | int = 0.0
    short_windows: float | int = 0.0

    def validate_ranges(self) -> None:
        camera = {"pitch": self.pitch, "distance": self.distance}
        sections = camera, self.bone_scales, self.joint_shifts, *self.input_bone_scales.values()
        for name, pair in (item for section in sections for item in section.items()):
            if len(pair) != 2:
                raise ValueError(f"{name} needs two numbers, got {pair}.")
        for name, value in vars(self).items():
            if isinstance(value, float | int) and not value >= 0:
                raise ValueError(f"{name} must not be negative.")
        for name in self.input_skeletons:
            get_skeleton(name)
        if unused := self.input_bone_scales.keys() - self.input_skeletons.keys():
            raise ValueError(f"input_bone_scales names {min(unused)}, which is not one of the input_skeletons.")
        if min(self.distance) <= 0 or sum(self.input_skeletons.values()) > 1 + 1e-9:
            raise ValueError("distance must be positive, and the chances of input_skeletons add up to at most 1.")

    def without_noise(self) -> Self:
        """For validation: motion capture still gets varied bodies and cameras, but each keypoint is exact."""
        return replace(self, **dict.fromkeys(_NOISE_FIELDS, 0))  # type: ignore[arg-type]

    def vary_speed(self, rates: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rates * np.exp(rng.normal(0, self.speed, len(rates))) if self.speed else rates

    def draw_inputs(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """The name of each sample's input skeleton, or an empty one for all joints."""
        chances = list(self.input_skeletons.values())
        if not chances:
            return np.full(count, "")
        return rng.choice([*self.input_skeletons, ""], count, p=[*chances, max(0, 1 - sum(chances))])

    def vary_pose(self, bones: np.ndarray, skeleton: Skeleton, rng: np.random.Generator) -> np.ndarray:
        if self.other_arms and (chosen := rng.random(len(bones)) < self.other_arms).any():
            bones[chosen] = with_other_arms(bones[chosen], skeleton)
        if self.seated and (chosen := rng.random(len(bones)) < self.seated).any():
            bones[chosen] = seated(bones[chosen], skeleton, rng)
        return turned(bones, skeleton, self.bone_turns, rng) if self.bone_turns else bones

    def vary_body(
        self, points: np.ndarray, skeleton: Skeleton, inputs: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        count, bones = len(points), self.vary_pose(bones_of(points, skeleton), skeleton, rng)
        scales = {part: rng.uniform(low, high, (count, 1, 1)) for part, (low, high) in self.bone_scales.items()}
        for name, ranges in self.input_bone_scales.items():
            for part, (low, high) in ranges.items():
                own = rng.uniform(low, high, (count, 1, 1))
                scales[part] = np.where(inputs[:, None, None] == name, own, scales.get(part, 1))
        shifts = {part: rng.uniform(low, high, (count, 1, 1)) for part, (low, high) in self.joint_shifts.items()}
        pulls = {
            part: rng.uniform(0.4, 1, (count, 1, 1)) * (rng.random((count, 1, 1)) < chance)
            for part, chance in self.straightening.items()
        }
        varied, slides = points.copy(), np.zeros_like(points)
        for parent, child in skeleton.bones:
            part = skeleton.part_names[child]
            bone = bones[:, :, child]
            if part in pulls:
                bone = _turned_towards(bone, bones[:, :, parent], pulls[part])
            varied[:, :, child] = varied[:, :, parent] + bone * scales.get(part, 1)
            slides[:, :, child] = shifts.get(part, 0) * bone / _length(bone)
        # Some datasets' joints are cleaner than others'.
        deviations = np.array([[self.loose_joints.get(part, self.joint_jitter)] for part in skeleton.part_names])
        jitter = deviations * rng.uniform(0.3, 1.5, (count, 1, 1, 1))
        return varied + slides + jitter * rng.standard_normal((count, 1, len(skeleton), 3))

    def to_random_camera(self, points: np.ndarray, skeleton: Skeleton, rng: np.random.Generator) -> np.ndarray:
        """From a y-up world to the frame of a random camera that has the person in view."""
        count = len(points)
        lean = self.lean * (rng.random(count) < self.lean_chance)
        heading = rng.uniform(0, 360, count)
        pitch, roll = rng.normal(self.pitch[0], self.pitch[1] + lean / 2), rng.normal(0, self.roll + lean)
        # The half turn about x takes y from up to down.
        rotation = Rotation.from_euler("yxz", np.column_stack([heading, 180 + pitch, roll]), degrees=True).as_matrix()
        distance = np.exp(rng.uniform(np.log(self.distance[0]), np.log(self.distance[1]), (count, 1)))
        position = distance * np.column_stack([rng.uniform(-0.15, 0.15, (count, 2)), np.ones(count)])
        centred = points - skeleton.origin(points[:, [points.shape[1] // 2]])
        return centred @ rotation[:, None].swapaxes(-1, -2) + position[:, None, None]

    def detect(
        self, pixels: np.ndarray, skeleton: Skeleton, inputs: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Add a detector's noise, and make the joints that it would not report NaN."""
        losses = self.joint_dropout, self.truncation, self.hidden_legs, self.limbs_only
        if not (self.pixel_noise or self.input_skeletons or any(losses)):
            return pixels
        count, frames, joints, _ = pixels.shape
        middle = np.ma.masked_invalid(pixels[:, frames // 2])
        spread = np.sqrt(middle.var(1).sum(-1).filled(0))[:, None, None, None]
        noise = self.pixel_noise * rng.random((count, 1, 1, 1)) ** 3 * rng.standard_t(4, pixels.shape)

        reported = np.ones((count, joints), bool)
        for name in self.input_skeletons:
            reported[inputs == name] = np.isin(skeleton.joint_names, get_skeleton(name).joint_names)

        loss_rate = rng.uniform(0, 0.35, (count, 1)) * (rng.random((count, 1)) < self.joint_dropout)
        # Photos often show no face point, or those of one side.
        is_face = np.isin(skeleton.part_names, ["nose", "eye", "ear"])
        face_loss_rate = rng.uniform(0, 1.4, (count, 1)) * (loss_rate > 0)
        kept = rng.random((count, joints)) >= np.where(is_face, face_loss_rate, loss_rate)

        angle = np.where(rng.random(count) < 0.8, rng.normal(0, 0.1, count), rng.uniform(0, 2 * np.pi, count))
        along = np.einsum("njd,dn->nj", pixels[:, frames // 2], [np.sin(angle), np.cos(angle)])
        nearest, farthest = np.fmin.reduce(along, 1), np.fmax.reduce(along, 1)
        edge = nearest + (farthest - nearest) * rng.uniform(0.22, 0.95, count)
        kept &= (along <= edge[:, None]) | (rng.random((count, 1)) >= self.truncation)
        if self.hidden_legs:
            is_low = np.isin(skeleton.part_names, ["knee", "ankle"]) | skeleton.is_on_foot
            kept &= ~is_low | (rng.random((count, 1)) >= self.hidden_legs)
        if self.limbs_only:
            is_central = is_face | np.isin(skeleton.part_names, ["pelvis", "spine", "neck", "head_top"])
            kept &= ~is_central | (rng.random((count, 1)) >= self.limbs_only)

        enough = (reported & kept & np.isfinite(along)).sum(1, keepdims=True) >= 4
        seen = reported & (kept | ~enough)
        return np.where(seen[:, None, :, None], pixels + spread * noise, np.nan)

    def interrupt(self, pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Make NaN what real video would lack of each window."""
        if not (self.gaps or self.short_windows):
            return pixels
        count, frames, joints, _ = pixels.shape
        slots = np.arange(frames) - frames // 2

        def stretches(chances: np.ndarray, width: int) -> np.ndarray:
            centres = rng.uniform(slots[0], slots[-1], (count, 1, width))
            reach = rng.exponential(2.5, (count, 1, width)) * (rng.random((count, 1, width)) < chances)
            return np.abs(slots[:, None] - centres) < reach

        rate = rng.random((count, 1, 1)) * (rng.random((count, 1, 1)) < self.gaps)
        lost = stretches(rate, joints) | stretches(rate, joints) | stretches(rate / 2, 1)
        kind = np.where(rng.random((count, 1)) < self.short_windows, rng.choice(4, (count, 1), p=_SHORT_KINDS), -1)
        first, last = rng.integers(0, frames // 2 + 1, (2, count, 1)) * (kind == 1)
        steps = rng.uniform(1, 6, (count, 1))
        absent = (kind == 0) & (slots > 0) | (kind == 3) & (slots != 0)
        absent |= (kind == 1) & ((slots < -first) | (slots > last * (rng.random((count, 1)) < 0.7)))
        absent |= (kind == 2) & (np.round(np.round(slots / steps) * steps) != slots)
        is_kept = ~(lost | absent[..., None])
        # Something must be left to lift.
        is_kept[:, frames // 2] |= is_kept.any(1).sum(1, keepdims=True) < joints // 2
        return np.where(is_kept[..., None], pixels, np.nan)


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9


def _turned_towards(bone: np.ndarray, target: np.ndarray, share: np.ndarray) -> np.ndarray:
    between = (1 - share) * bone / _length(bone) + share * target / _length(target)
    return between * _length(bone) / _length(between)
