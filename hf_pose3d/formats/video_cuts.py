"""Cuts between a video's shots, found on thumbnails."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, product

import numpy as np
from scipy import fft, ndimage

THUMBNAIL = 48  # pixels a side
_REACH = 10  # thumbnail pixels that a pan may move between frames
_ALIKE = 0.45  # correlation from which two thumbnails show one scene
_BLACK = 20  # grey level
_BLANK = 1.0  # grey levels of detail, below which a frame shows nothing
_FLASH = 3  # frames for which a scene may vanish and come back with no cut


def flag_cuts[T](frames: Iterable[tuple[T, np.ndarray]]) -> Iterator[tuple[T, bool]]:
    """For each (frame, grey thumbnail), whether a new shot starts there. It reads a few frames ahead.

    A cut lies between two steady shots that look unlike at any shift and brightness. So a pan, a flash, or someone
    who runs past the camera is no cut; nor is a dissolve, or a jump in time before the same background.
    """
    past: deque[np.ndarray] = deque(maxlen=_FLASH + 1)
    ahead: deque[tuple[T, np.ndarray | None]] = deque()
    for item in chain(frames, [None] * _FLASH):
        if item is not None:
            ahead.append((item[0], _spectrum(item[1])))
        if len(ahead) > (0 if item is None else _FLASH):
            frame, spectrum = ahead.popleft()
            if spectrum is None:
                yield frame, False
                continue
            yield frame, _is_cut(list(past), [spectrum, *(later for _, later in ahead if later is not None)])
            past.append(spectrum)


def _is_cut(before: list[np.ndarray], after: list[np.ndarray]) -> bool:
    if not before or any(_likeness(*pair) > _ALIKE for pair in product(reversed(before), after)):
        return False
    return all(len(shot) == 2 and _likeness(*shot) > _ALIKE for shot in (before[-2:], after[:2]))


def _spectrum(thumbnail: np.ndarray) -> np.ndarray | None:
    """Of the picture's detail, at unit energy. None for a blank frame."""
    # The edges of black bars would be common to all shots, so the detail is taken inside them.
    rows, columns = (np.flatnonzero(thumbnail.max(axis) > _BLACK) for axis in (1, 0))
    if min(len(rows), len(columns)) < 3:
        return None
    inside = np.s_[rows[0] + 1 : rows[-1], columns[0] + 1 : columns[-1]]
    grey, detail = thumbnail[inside].astype(np.float32), np.zeros(thumbnail.shape, np.float32)
    detail[inside] = ndimage.uniform_filter(grey, 2) - ndimage.uniform_filter(grey, 6)
    if detail.std() < _BLANK:
        return None
    # Capping the contrast keeps a logo or one fast limb from deciding.
    detail = np.tanh(detail / _BLANK / 4)
    return fft.rfft2(detail / np.linalg.norm(detail), (THUMBNAIL + 16,) * 2)


def _likeness(first: np.ndarray, second: np.ndarray) -> float:
    """The best correlation over the shifts within reach."""
    shifts = np.arange(-_REACH, _REACH + 1)
    overlap = 1 - np.abs(shifts) / THUMBNAIL
    return float((fft.irfft2(first * second.conj())[np.ix_(shifts, shifts)] / np.outer(overlap, overlap)).max())
