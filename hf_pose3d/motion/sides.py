"""Undoing frames in which a model mistook left for right. Smoothing would average the two limbs into one.

From the side, a model may call whichever leg is behind "left", or put both legs on one. Only the limbs' momentum
shows that they crossed, so each pair is followed by Kalman filters, with a beam search over the frames' labels.
"""

from dataclasses import replace

import numpy as np

from ..core import Poses, Skeleton
from ..core.camera import NEAREST_DEPTH

_NOISE = 0.03  # metres in the picture
_ACCELERATION = 6.0  # its spectral density, m^2/s^3
_MOMENTUM = 0.5  # seconds for which a speed tends to last
_SAME_PLACE = 0.09  # metres within which a left and a right joint may be one joint found twice
_UNEXPECTED = 0.12  # and beyond which it is too far from where the limb was heading
_LIMB_SWAP_COST, _TRUNK_SWAP_COST = 0.13, 1.0  # what a swapped frame must gain in log-likelihood
_REPEAT_COST = 3.0
_BEAM, _DISTINCT = 4, 0.04


def with_steady_sides(track: Poses) -> tuple[Poses, np.ndarray]:
    """One track with its sides swapped where that makes the motion likelier. Its times must rise.

    Also gives a (T, J) mask of the limbs' joints that only repeat the other side's.
    """
    skeleton, rows = track.skeleton, np.arange(len(track))[:, None]
    order, is_repeat = np.tile(np.arange(len(skeleton)), (len(track), 1)), np.zeros(track.keypoint_scores.shape, bool)
    camera = track.source_of(track.frame[0]).camera
    rays, depths = track.keypoints_2d / camera.intrinsics[:2], np.maximum(track.root[:, 2], NEAREST_DEPTH)
    groups = _groups(skeleton)
    for name, pairs in groups.items():
        is_swapped, is_repeat[:, pairs] = _follow(rays[:, pairs], depths, track.time, name.startswith("below"))
        order[:, pairs] = np.where(is_swapped[:, None, None], pairs[::-1], pairs)

    pose = track.keypoints_3d[rows, order]
    # A model sets a limb's depth by the hip or shoulder that it hung it on.
    for base in ("hip", "shoulder"):
        if (limbs := groups.get(f"below_{base}")) is not None:
            sockets = np.array([[skeleton.index(f"{side}_{base}")] for side in ("left", "right")])
            hung_on = np.where(order[:, limbs] == limbs, sockets, sockets[::-1])
            pose[:, limbs, 2] += pose[:, sockets, 2] - track.keypoints_3d[rows[..., None], hung_on, 2]
    columns = {name: getattr(track, name)[rows, order] for name in ("keypoints_2d", "keypoint_scores")}
    return replace(track, keypoints_3d=pose, **columns), is_repeat


def _groups(skeleton: Skeleton) -> dict[str, np.ndarray]:
    """(2, n) left and right joints that are swapped together: the legs, the arms, the hips and the rest."""
    parts, names = skeleton.part_names, {}
    for parent, child in skeleton.bones:
        if parts[child] == "hip":
            names[child] = "hip"
        elif parts[parent] in ("hip", "shoulder") and skeleton.mirror_order[parent] != parent:
            names[child] = f"below_{parts[parent]}"
        elif parent in names:
            names[child] = names[parent]
    groups: dict[str, list[tuple[int, int]]] = {}
    for pair in skeleton.mirror_pairs:
        groups.setdefault(names.get(pair[0], "rest"), []).append(pair)
    return {name: np.transpose(pairs) for name, pairs in groups.items()}


def _follow(rays: np.ndarray, depths: np.ndarray, times: np.ndarray, is_limb: bool) -> tuple[np.ndarray, ...]:
    """Which frames of (T, 2, n, 2) rays to swap, and which joints are repeats once that is done."""
    options = np.stack([rays, rays[:, ::-1]], 1)
    is_double = (np.linalg.norm(rays[:, 0] - rays[:, 1], axis=-1) * depths[:, None] < _SAME_PLACE) & is_limb
    swap_cost = _LIMB_SWAP_COST if is_limb else _TRUNK_SWAP_COST
    steps = np.diff(times, prepend=times[0] - 1)
    # The hypotheses' filters. A covariance is in metres: of the place, of both, and of the speed.
    places, speeds, costs = options[0], np.zeros_like(options[0]), np.zeros(2)
    covariances, history = np.zeros((3, *places.shape[:-1])), []
    for found, doubles, depth, step in zip(options, is_double, depths, steps, strict=True):
        kept = np.exp(-step / _MOMENTUM)
        reach = _MOMENTUM * (1 - kept)
        transition = [[1, 2 * reach, reach**2], [0, kept, kept * reach], [0, 0, kept**2]]
        drift = _ACCELERATION * np.array([step * reach**2 / 3, reach**2 / 2, reach])
        covariances = (np.tensordot(transition, covariances, 1).T + drift).T[:, :, None]
        places, speeds = (places + reach * speeds)[:, None], kept * speeds[:, None]

        misses, variances = found - places, covariances[0] + _NOISE**2
        squares = np.vecdot(misses, misses) * depth**2
        is_repeat = doubles & (squares > np.maximum(squares[:, :, ::-1], _UNEXPECTED**2))
        # Negative log-likelihoods, with heavy tails.
        surprises = 3 * np.log1p(squares / variances / 4) + np.log(variances / _NOISE**2)
        surprises = np.where(is_repeat, _REPEAT_COST, surprises).mean(3).sum(2)
        costs = (costs[:, None] + surprises + [0, swap_cost]).ravel()
        gains = covariances[:2] / variances * ~is_repeat
        places, speeds = places + gains[0, ..., None] * misses, speeds + gains[1, ..., None] * misses
        covariances = covariances - gains[[0, 0, 1]] * covariances[[0, 1, 1]]

        best = _best_distinct(costs, depth * (places + 0.1 * speeds).reshape(len(costs), -1))
        costs, (parents, choices) = costs[best], np.divmod(best, 2)
        places, speeds, covariances = (
            places[parents, choices],
            speeds[parents, choices],
            covariances[:, parents, choices],
        )
        history.append((parents, choices, is_repeat[parents, choices]))

    path, survivor = [], 0
    for parents, choices, is_repeat in reversed(history):
        path.append((choices[survivor] == 1, is_repeat[survivor]))
        survivor = parents[survivor]
    return tuple(np.array(column) for column in zip(*path[::-1], strict=True))


def _best_distinct(costs: np.ndarray, states: np.ndarray) -> np.ndarray:
    """The cheapest hypotheses, less those that a cheaper one makes redundant."""
    order = costs.argsort(kind="stable")
    is_alike = np.abs(states[order, None] - states[order]).max(-1) < _DISTINCT
    return order[is_alike.argmax(0) == np.arange(len(order))][:_BEAM]
