"""The skeletons that can be asked for by name. Checkpoints store these names, so an order never changes."""

from collections.abc import Mapping
from typing import Any

from .skeleton import Skeleton

SkeletonLike = Skeleton | str | Mapping[str, Any]

_FINGERS = ("thumb", "index", "middle", "ring", "pinky")
_ARM, _LEG, _FOOT = "shoulder elbow wrist", "hip knee ankle", "big_toe small_toe heel"

# A joint hangs on the first of its candidates that the skeleton has, and is the root if it has none.
_PARENT_CANDIDATES = {
    "pelvis": "",
    "spine": "pelvis",
    "neck": "spine pelvis",
    "head": "neck",
    "head_top": "head neck",
    "nose": "neck",
    "eye": "nose",
    "ear": "eye",
    "shoulder": "neck nose",
    "elbow": "shoulder",
    "wrist": "elbow",
    "hip": "pelvis neck shoulder",
    "knee": "hip",
    "ankle": "knee",
    "hand": "wrist",
    **dict.fromkeys(_FOOT.split(), "ankle"),
    **dict.fromkeys(("eye_inner", "eye_outer"), "eye"),
    **dict.fromkeys(("mouth", *(f"face_{index}" for index in range(68))), "nose"),
    **dict.fromkeys(_FINGERS, "wrist"),
    **{f"{finger}_{n}": f"{finger}_{n - 1} hand" for finger in _FINGERS for n in range(1, 5)},
}


def _left(parts: str) -> list[str]:
    return [f"left_{part}" for part in parts.split()]


def _right(parts: str) -> list[str]:
    return [f"right_{part}" for part in parts.split()]


def _both(parts: str) -> list[str]:
    return [f"{side}_{part}" for part in parts.split() for side in ("left", "right")]


def human_parent(joint: str, joints: list[str]) -> str | None:
    """The one of `joints` on which `joint` hangs in a person, if any."""
    side = next((side for side in ("left_", "right_") if joint.startswith(side)), "")
    candidates = _PARENT_CANDIDATES.get(joint.removeprefix(side), "").split()
    return next((option for part in candidates for option in (side + part, part) if option in joints), None)


def _human(name: str, joints: list[str], **special_parents: str) -> Skeleton:
    return Skeleton.from_tree({joint: human_parent(joint, joints) for joint in joints} | special_parents, name)


def _wholebody() -> Skeleton:
    hand = " ".join(["hand", *(f"{finger}_{n}" for finger in _FINGERS for n in range(1, 5))])
    face = [f"face_{index}" for index in range(68)]
    tree = _human("wholebody133", [*_COCO, *_left(_FOOT), *_right(_FOOT), *face, *_left(hand), *_right(hand)])
    # The 68-point face: (index on the person's right, its mirror image, length of the run).
    runs = [(0, 16, 8), (17, 26, 5), (31, 35, 2), (36, 45, 4), (40, 47, 2), (48, 54, 3), (59, 55, 1), (58, 56, 1)]
    runs += [(60, 64, 2), (67, 65, 1)]
    first = tree.index("face_0")
    face_pairs = tuple((first + left - n, first + right + n) for right, left, length in runs for n in range(length))
    return Skeleton(tree.joint_names, tree.parents, tree.mirror_pairs + face_pairs, tree.name)


_COCO = ["nose", *_both(f"eye ear {_ARM} {_LEG}")]
_BODY = [*_COCO, "pelvis", "spine", "neck", "head_top"]
_ARMS, _LEGS = [*_right(_ARM), *_left(_ARM)], [*_right(_LEG), *_left(_LEG)]
_FEET = [*_left(_FOOT), *_right(_FOOT)]
_OPENPOSE_FACE = ["right_eye", "left_eye", "right_ear", "left_ear"]

SKELETONS: dict[str, Skeleton] = {
    skeleton.name: skeleton
    for skeleton in (
        _human("body", _BODY),
        _human("body_feet", [*_BODY, *_both("big_toe heel")]),
        _human("coco17", _COCO),
        _human(
            "h36m17",
            ["pelvis", *_LEGS, "spine", "neck", "nose", "head_top", *_left(_ARM), *_right(_ARM)],
            head_top="nose",
        ),
        _human("mpi15", ["neck", "head_top", "pelvis", *_left(f"{_ARM} {_LEG}"), *_right(f"{_ARM} {_LEG}")]),
        _human("mpi14", ["neck", "head_top", *_left(f"{_ARM} {_LEG}"), *_right(f"{_ARM} {_LEG}")]),
        _human("mupots17", ["head_top", "neck", *_ARMS, *_LEGS, "pelvis", "spine", "head"]),
        _human("body25", ["nose", "neck", *_ARMS, "pelvis", *_LEGS, *_OPENPOSE_FACE, *_FEET]),
        _human("body25b", [*_COCO, "neck", "head_top", *_FEET]),
        _human("openpose18", ["nose", "neck", *_ARMS, *_LEGS, *_OPENPOSE_FACE]),
        _human("halpe26", [*_COCO, "head_top", "neck", "pelvis", *_both(_FOOT)]),
        _wholebody(),
        _human(
            "mediapipe33",
            [
                "nose",
                *_left("eye_inner eye eye_outer"),
                *_right("eye_inner eye eye_outer"),
                *_both(f"ear mouth {_ARM} pinky index thumb {_LEG} heel big_toe"),
            ],
        ),
    )
}


def get_skeleton(skeleton: SkeletonLike) -> Skeleton:
    """A `Skeleton` from itself, its name, or its `to_dict()`."""
    if isinstance(skeleton, str):
        if skeleton.lower() not in SKELETONS:
            raise ValueError(f"Unknown skeleton {skeleton!r}. Choose one of: {', '.join(SKELETONS)}.")
        return SKELETONS[skeleton.lower()]
    if isinstance(skeleton, Skeleton):
        return skeleton
    if not {"joint_names", "parents"} <= set(skeleton) <= {"joint_names", "parents", "mirror_pairs", "name"}:
        raise ValueError("A custom skeleton has the keys joint_names, parents and, optionally, mirror_pairs and name.")
    built = Skeleton(**skeleton)
    return next((named for named in SKELETONS.values() if named == built), built)


def skeleton_to_config(skeleton: SkeletonLike) -> str | dict[str, Any]:
    """The JSON form that `get_skeleton` reads: a name where there is one."""
    resolved = get_skeleton(skeleton)
    return resolved.name if SKELETONS.get(resolved.name) == resolved else resolved.to_dict()
