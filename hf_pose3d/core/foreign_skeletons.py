"""Skeletons from the joint names and links that other tools write."""

import re
from collections.abc import Iterable, Sequence

from .named_skeletons import SKELETONS, human_parent
from .skeleton import Skeleton

_SIDES = {"l": "left", "left": "left", "r": "right", "right": "right"}


def normalise_joint_name(name: str) -> str:
    """`LShoulder`, `Left Shoulder` and `shoulder.L` all become `left_shoulder`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    words = re.findall(r"[^\W_]+", spaced.lower())
    for end in (0, -1):
        if len(words) > 1 and words[end] in _SIDES:
            return "_".join([_SIDES[words.pop(end)], *words])
    return "_".join(words)


def skeleton_from_names(names: Sequence[str], links: Iterable[Sequence[int]] = ()) -> Skeleton:
    """The named skeleton with these joints in this order, or else a tree along the links between their indices.

    A joint that no link reaches hangs where it would on a person, or on the root.
    """
    joints = [normalise_joint_name(name) for name in names]
    if named := next((skeleton for skeleton in SKELETONS.values() if list(skeleton.joint_names) == joints), None):
        return named
    own_links = [(first, second) for first, second in links]
    if not joints or not all(0 <= index < len(joints) for link in own_links for index in link):
        raise ValueError(f"A skeleton needs joints, and links that stay within its {len(joints)} joints.")
    usual_links = [
        (n, joints.index(parent)) for n, joint in enumerate(joints) if (parent := human_parent(joint, joints))
    ]

    root = joints.index("pelvis") if "pelvis" in joints else 0
    parents = {root: -1}
    for candidates in (own_links, own_links + usual_links):
        reached = list(parents)
        for joint in reached:
            for neighbour in (sum(link) - joint for link in candidates if joint in link):
                if neighbour not in parents:
                    parents[neighbour] = joint
                    reached.append(neighbour)
    return Skeleton(tuple(joints), tuple(parents.get(joint, root) for joint in range(len(joints))))
