"""When each point of a foot rests on the ground, as a still camera sees it."""

import numpy as np
from scipy.ndimage import grey_closing, grey_opening

from .segments import unit

FOOT_PARTS = ("ankle", "heel", "big_toe")
_STILL, _MOVING = 0.3, 0.6  # m/s
_DEPTH_TRUST = 0.35  # speed along the line of sight counts for less, since it is so uncertain
_LOW, _LIFTED = 0.08, 0.16  # metres above the lowest point of either foot
_SHORTEST = 0.1, 0.17  # seconds of a contact and of a step; at the top of a jump, feet are still for less
_LONGEST_STEP = 0.21  # seconds between frames, beyond which a foot may have moved unseen


def find_contacts(feet: np.ndarray, heights: np.ndarray, is_seen: np.ndarray, times: np.ndarray) -> np.ndarray:
    """(T - 1, F) from 0 to 1: how surely each point stays put from each frame to the next.

    Args:
        feet: (T, F, 3) in the camera's frame.
        heights: (T, F) above where each point is while its foot is flat on the floor.
    """
    steps = np.diff(times)
    velocities, sight = np.diff(feet, axis=0) / steps[:, None, None], unit(feet[1:])
    along = np.vecdot(velocities, sight)[..., None] * sight
    speeds = np.linalg.norm(velocities - (1 - _DEPTH_TRUST) * along, axis=-1)
    lifts = heights - heights.min(1, keepdims=True)
    is_low = np.interp(lifts, [_LOW, _LIFTED], [1, 0]) * is_seen
    contacts = np.interp(speeds, [_STILL, _MOVING], [1, 0]) * np.minimum(is_low[1:], is_low[:-1])
    shortest_contact, shortest_lift = (max(round(span / np.median(steps)), 1) for span in _SHORTEST)
    contacts = grey_opening(contacts, (shortest_contact, 1), mode="constant")
    return grey_closing(contacts, (shortest_lift, 1)) * (steps[:, None] <= _LONGEST_STEP)
