"""Named joints, the tree that joins them, and conversion between joint sets."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

# Joints that a source may lack, as weighted sums of joints that it may have. The first rule that fits is used.
_SHOULDERS, _HIPS = ("left_shoulder", "right_shoulder"), ("left_hip", "right_hip")
_DERIVED_JOINTS: dict[str, list[dict[str, float]]] = {
    "pelvis": [dict.fromkeys(_HIPS, 0.5)],
    "spine": [dict.fromkeys(_SHOULDERS + _HIPS, 0.25)],
    "neck": [dict.fromkeys(_SHOULDERS, 0.55) | dict.fromkeys(_HIPS, -0.05)],
    "head": [{"left_ear": 0.5, "right_ear": 0.5}, {"nose": 1.0}, {"head_top": 0.5, "neck": 0.5}],
    "head_top": [{"left_ear": 0.85, "right_ear": 0.85} | dict.fromkeys(_SHOULDERS, -0.35)],
    "nose": [{"head": 1.0}, {"head_top": 0.5, "neck": 0.5}],
}


@dataclass(frozen=True)
class Skeleton:
    """A tree of named joints.

    Args:
        joint_names: One unique name per joint.
        parents: Each joint's parent index; -1 for the one root.
        mirror_pairs: (left, right) indices. By default, names that differ only in `left_` and `right_`.
        name: A label for messages; it plays no part in equality.
    """

    joint_names: tuple[str, ...]
    parents: tuple[int, ...]
    mirror_pairs: tuple[tuple[int, int], ...] = ()
    name: str = field(default="custom", compare=False)

    def __post_init__(self) -> None:
        names = tuple(str(name) for name in self.joint_names)
        pairs = self.mirror_pairs or [
            (index, names.index(twin))
            for index, name in enumerate(names)
            if name.startswith("left_") and (twin := "right_" + name.removeprefix("left_")) in names
        ]
        object.__setattr__(self, "joint_names", names)
        object.__setattr__(self, "parents", tuple(int(parent) for parent in self.parents))
        object.__setattr__(self, "mirror_pairs", tuple((int(left), int(right)) for left, right in pairs))

        if len(set(names)) != len(names):
            raise ValueError("A skeleton's joint names must be unique.")
        if len(self.parents) != len(names) or self.parents.count(-1) != 1 or len(self.root_first) != len(names):
            raise ValueError("A skeleton needs one parent index per joint, forming one tree whose root has parent -1.")
        paired = [joint for pair in self.mirror_pairs for joint in pair]
        if len(set(paired)) != len(paired) or not set(paired) <= set(range(len(names))):
            raise ValueError("A skeleton's mirror pairs must be joint indices, each used once.")

    @classmethod
    def from_tree(cls, parent_of: Mapping[str, str | None], name: str = "custom") -> Skeleton:
        """Build from `{joint: parent}` in joint order, with `None` as the root's parent."""
        names = tuple(parent_of)
        if unknown := set(parent_of.values()) - {*names, None}:
            raise ValueError(f"These parents are not joints of the skeleton: {sorted(map(str, unknown))}.")
        parents = tuple(-1 if parent is None else names.index(parent) for parent in parent_of.values())
        return cls(names, parents, name=name)

    def to_dict(self) -> dict[str, Any]:
        return {
            "joint_names": list(self.joint_names),
            "parents": list(self.parents),
            "mirror_pairs": [list(pair) for pair in self.mirror_pairs],
        }

    def __len__(self) -> int:
        return len(self.joint_names)

    def index(self, joint_name: str) -> int:
        if joint_name not in self.joint_names:
            raise ValueError(f"The {self.name} skeleton has no joint named {joint_name!r}.")
        return self.joint_names.index(joint_name)

    @property
    def part_names(self) -> list[str]:
        """The joints' names without their side."""
        return [name.removeprefix("left_").removeprefix("right_") for name in self.joint_names]

    @property
    def is_on_foot(self) -> np.ndarray:
        """(J,) true for the toes and heels, which many datasets and detectors lack."""
        return np.isin(self.part_names, ["big_toe", "small_toe", "heel"])

    @property
    def root(self) -> int:
        return self.parents.index(-1)

    @property
    def root_first(self) -> list[int]:
        """Joint indices, each after its parent."""
        order = [self.root]
        for parent in order:
            order.extend(joint for joint, candidate in enumerate(self.parents) if candidate == parent)
        return order

    @property
    def bones(self) -> list[tuple[int, int]]:
        """(parent, child) indices, from the root outwards."""
        return [(self.parents[joint], joint) for joint in self.root_first[1:]]

    @property
    def mirror_order(self) -> list[int]:
        """The permutation that swaps left and right."""
        order = list(range(len(self)))
        for left, right in self.mirror_pairs:
            order[left], order[right] = right, left
        return order

    @property
    def origin_joints(self) -> list[int]:
        """The joints whose mean is the origin of 3D poses: the pelvis, else the hips, else the root."""
        for names in (("pelvis",), _HIPS):
            if set(names) <= set(self.joint_names):
                return [self.index(name) for name in names]
        return [self.root]

    def origin(self, points: np.ndarray) -> np.ndarray:
        """(..., J, D) to (..., 1, D)."""
        return points[..., self.origin_joints, :].mean(-2, keepdims=True)

    def require_joints_for(self, target: Skeleton) -> None:
        """Raise unless every joint of `target` is here, or can be derived."""
        is_lacking = np.isnan(self.convert(np.zeros((len(self), 1)), target, derive=True)[:, 0])
        if missing := np.array(target.joint_names)[is_lacking].tolist():
            listed = ", ".join(missing[:6]) + (", ..." if len(missing) > 6 else "")
            raise ValueError(f"{target.name} needs joints that {self.name} poses do not have: {listed}.")

    def convert(self, points: np.ndarray, target: Skeleton, derive: bool = False) -> np.ndarray:
        """Reorder (..., J, D) points into `target`'s joints by name; those that this skeleton lacks are NaN.

        With `derive`, the pelvis, spine, neck and head joints are estimated from their neighbours instead.
        """
        own = {name: index for index, name in enumerate(self.joint_names)}
        points = points.astype(np.result_type(points, "f4"), copy=False)
        converted = points.take([own.get(name, 0) for name in target.joint_names], axis=-2)
        for index, name in enumerate(target.joint_names):
            if name not in own:
                rules = _DERIVED_JOINTS.get(name, []) if derive else []
                rule = next((rule for rule in rules if rule.keys() <= own.keys()), {})
                terms = [weight * points[..., own[part], :] for part, weight in rule.items()]
                converted[..., index, :] = sum(terms) if terms else np.nan
        return converted
