"""Skeletons from the joint names and links that other tools write."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

from .named_skeletons import SKELETONS, human_parent
from .skeleton import Skeleton

MAX_JOINTS = 1000
HUMAN_JOINTS = frozenset(name for skeleton in SKELETONS.values() for name in skeleton.joint_names)
# Words that scripts put round a joint's name or number.
FILLER_WORDS = {"pose", "body", "joint", "point", "position", "pos"}
FILLER_WORDS |= {"landmark", "landmarks", "lm", "keypoint", "keypoints", "kp", "kpt"}

_SIDES = {"l": "left", "left": "left", "r": "right", "right": "right"}
# Other names of a joint. The bones (forearm, up_leg, leg) are Apple Vision's, each for the joint at its top.
_OTHER_NAMES = {
    "pelvis": "root hip hips mid_hip hip_mid c_hip hip_center center_hip hip_centre",
    "neck": "thorax upper_neck",
    "nose": "head_joint neck_nose neck_base",
    "head_top": "top_head top_of_head",
    "shoulder": "sho",
    "elbow": "forearm elb",
    "wrist": "hand wri",
    "hip": "up_leg",
    "knee": "leg_joint",
    "ankle": "foot ank",
    "big_toe": "foot_index toe",
}


def _spellings() -> dict[str, str]:
    """Each human joint, by its spellings without separators."""
    spellings: dict[str, str] = {}
    for joint in sorted(HUMAN_JOINTS):
        side = next((side for side in ("left", "right") if joint.startswith(side)), "")
        part = joint.removeprefix(side).lstrip("_")
        for name in [] if part == "hand" else [part, *_OTHER_NAMES.get(part, "").split()]:
            for mark in (side, side[:1]):
                spellings |= dict.fromkeys([mark + name.replace("_", ""), name.replace("_", "") + mark], joint)
    return spellings


_SPELLINGS = _spellings()


def split_words(name: str) -> list[str]:
    """`LShoulder`, `L shoulder` and `l_shoulder` are the same two words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", unicodedata.normalize("NFC", name))
    return re.findall(r"[^\W_]+", spaced.lower())


def normalise_joint_name(name: str) -> str:
    """`LShoulder`, `Left Shoulder` and `shoulder.L` all become `left_shoulder`."""
    words = split_words(name)
    for end in (0, -1):
        if len(words) > 1 and words[end] in _SIDES:
            return "_".join([_SIDES[words.pop(end)], *words])
    return "_".join(words)


@lru_cache(4096)
def human_joint(name: str) -> str | None:
    """The joint that `name` would mean on a person, as in `LKNEE`, `pose_left_foot_index` or `neck_1_joint`."""
    if (plain := normalise_joint_name(name)) in HUMAN_JOINTS and not plain.endswith("_hand"):
        return plain
    words = [word for word in split_words(name) if not re.fullmatch(r"(p|person)?\d*", word)]
    forms = "".join(words), "".join(word for word in words if word not in FILLER_WORDS)
    return next((_SPELLINGS[form] for form in forms if form in _SPELLINGS), None)


def joint_names(names: Sequence[str]) -> list[str]:
    """In our spelling. On a person, another name stands for a joint if nothing else claims that joint."""
    plain, meant = [normalise_joint_name(name) for name in names], [human_joint(name) for name in names]
    if sum(joint is not None and joint.startswith(("left_", "right_")) for joint in meant) < 4:
        return plain
    # Beside a nose, the head is its top, as in Halpe and Sports2D.
    meant = ["head_top" if joint == "head" and "nose" in meant else joint for joint in meant]
    claims = Counter(meant)
    return [joint if joint and claims[joint] == 1 else name for name, joint in zip(plain, meant, strict=True)]


def skeleton_from_names(names: Sequence[str], links: Iterable[Sequence[int]] = ()) -> Skeleton:
    """The named skeleton with these joints in this order, or else a tree along the links between their indices.

    A joint that no link reaches hangs where it would on a person, or on the root.
    """
    if len(names) > MAX_JOINTS:
        raise ValueError(f"A skeleton has at most {MAX_JOINTS:,} joints, not {len(names):,}.")
    joints = joint_names(names)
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
