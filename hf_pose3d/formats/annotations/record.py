"""What every annotation reader gives, and the steps that they share."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...core.errors import note
from ...core.foreign_skeletons import human_joint

PERSON = re.compile(r"persons?|people|humans?", re.IGNORECASE)
_LIMB_JOINT = re.compile(r"(left|right)_(shoulder|elbow|wrist|hip|knee|ankle)")
_MOST_PARTS = 20  # of a path


@dataclass(frozen=True)
class AnnotatedImage:
    """`annotations` are as in COCO: flat `keypoints` of x, y and flag, and a `bbox` of x, y, width and height."""

    path: Path
    size: tuple[int, int] | None
    intrinsics: list[float] | None
    annotations: list[dict[str, Any]]
    in_fractions: bool = False  # of the width and height, rather than pixels


def looks_human(joint_names: Iterable[str]) -> bool:
    return sum(bool(_LIMB_JOINT.fullmatch(human_joint(name) or "")) for name in set(joint_names)) >= 4


def choose_classes(path: Path, joints: dict[str, Sequence[str]], wanted: Sequence[str]) -> list[str]:
    """Which of the classes, given with their joint names, to train on: those wanted, or else the people."""
    if unknown := set(wanted) - set(joints):
        raise ValueError(f"it has no joints for {', '.join(sorted(unknown))}, only for {', '.join(joints)}")
    chosen = list(wanted) or [name for name, names in joints.items() if looks_human(names)] or list(joints)
    if len({tuple(joints[name]) for name in chosen}) > 1:
        raise ValueError(
            f"{', '.join(chosen)} have different joints, and one model has one skeleton. "
            f"Choose one, as in {path}:{chosen[0]}"
        )
    if not wanted and (others := [name for name in joints if name not in chosen]):
        note(f"{path}: using {', '.join(chosen)}, and leaving out {', '.join(others)}.")
    return chosen


def locate(name: str | Path, folders: Sequence[Path]) -> Path | None:
    """Exports keep the paths of the machine that made them, so leading folders are dropped until the rest is found."""
    parts = Path(str(name).replace("\\", "/")).parts[-_MOST_PARTS:] or (".",)
    candidates = (folder.joinpath(*parts[first:]) for first in range(len(parts)) for folder in folders)
    return next((candidate for candidate in candidates if os.path.exists(candidate)), None)


def locate_images(path: Path, images: Iterable[AnnotatedImage], folders: Sequence[Path]) -> list[AnnotatedImage]:
    located, listed_as = [], dict[Path, Path]()
    for image in images:
        # Label Studio puts eight hex digits before the name of an upload.
        original = image.path.parent / re.sub(r"^[0-9a-f]{8}-", "", image.path.name)
        found = locate(image.path, folders) or locate(original, folders)
        if found is None or listed_as.setdefault(found, image.path) != image.path:
            places = " or ".join(map(str, folders))
            raise FileNotFoundError(f"{path} lists the image {image.path}, which is not in {places}.")
        located.append(replace(image, path=found))
    return located
