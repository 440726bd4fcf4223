"""Undoing frames in which a detector mistook left for right. Smoothing would average the two limbs into one."""

from dataclasses import replace

import numpy as np

from ..core import Poses

_LEG_PARTS = {"hip", "knee", "ankle", "heel", "big_toe", "small_toe"}
_SWAP_COST = 0.6  # metres a joint of jumping that a second of swapped frames must save


def with_steady_sides(track: Poses) -> Poses:
    """Swap the legs, and the rest of the body, in the frames where that makes one track's motion more continuous."""
    skeleton, mirror = track.skeleton, np.array(track.skeleton.mirror_order)
    joints, is_leg = np.arange(len(skeleton)), np.isin(skeleton.part_names, list(_LEG_PARTS))
    order = np.tile(joints, (len(track), 1))
    for group in (joints[(mirror != joints) & is_leg], joints[(mirror != joints) & ~is_leg]):
        if len(group) and len(track) > 2:
            # Depth follows the label that a limb was given, so only x and y can show a mistake.
            own, swapped = track.keypoints_3d[:, group, :2], track.keypoints_3d[:, mirror[group], :2]
            stay, change = (np.linalg.norm(other[1:] - own[:-1], axis=-1).mean(-1) for other in (own, swapped))
            is_swapped = _cheapest_swaps(stay, change, _SWAP_COST * np.median(np.diff(track.time)))
            order[np.ix_(is_swapped, group)] = mirror[group]
    rows = np.arange(len(track))[:, None]
    columns = ("keypoints_2d", "keypoints_3d", "keypoint_scores")
    return replace(track, **{name: getattr(track, name)[rows, order] for name in columns})


def _cheapest_swaps(stay: np.ndarray, change: np.ndarray, swap_cost: float) -> np.ndarray:
    """Viterbi over two states, given each step's cost if the state stays and if it changes."""
    plain, swapped, changes = 0.0, swap_cost, []
    for same, other in zip(stay.tolist(), change.tolist(), strict=True):
        changes.append((swapped + other < plain + same, plain + other < swapped + same))
        plain, swapped = min(plain + same, swapped + other), min(swapped + same, plain + other) + swap_cost
    states = [bool(swapped < plain)]
    for came_from_other in reversed(changes):
        states.append(states[-1] ^ bool(came_from_other[states[-1]]))
    return np.array(states[::-1])
