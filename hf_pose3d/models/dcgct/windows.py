"""Which frames of a clip a video model sees."""

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor

NO_FRAME = -1


def window_frames(
    frames: np.ndarray,
    length: ArrayLike,
    fps: ArrayLike,
    num_frames: int,
    frame_rate: float | None,
    causal: bool = False,
) -> np.ndarray:
    """The (N, num_frames) windows round (N,) `frames` of clips, which have one or N lengths and rates.

    The paper's models see consecutive frames, and the nearest one in place of any that there is not. A model with a
    `frame_rate` sees the frame nearest to each of its own instants, or `NO_FRAME`.
    """
    slots = np.arange(num_frames) - num_frames // 2
    last = frames[:, None] if causal else np.asarray(length)[..., None] - 1
    if frame_rate is None:
        return (frames[:, None] + slots).clip(0, last)
    step = np.asarray(fps)[..., None] / frame_rate
    offsets = np.round(slots * step).astype(int)
    windows = frames[:, None] + offsets
    # In a slow video a frame is nearest to several slots, and fills only the one that is nearest to it.
    is_own = (step >= 1) | (np.round(offsets / step) == slots)
    return np.where(is_own & (windows >= 0) & (windows <= last), windows, NO_FRAME)


def without_lone_frame(windows: Tensor) -> Tensor:
    """(N, 1, ...) windows as (N, ...) frames. `squeeze` would be exported for longer windows too, and fail there."""
    return windows[:, 0] if windows.shape[1] == 1 else windows
