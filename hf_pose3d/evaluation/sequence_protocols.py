"""Protocols for lifters: Human3.6M's, MPI-INF-3DHP's, and a plain one for other data."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .joint_errors import auc, joint_errors, mpjpe, n_mpjpe, pa_mpjpe, pck, velocity_error
from .report import Table, with_mean


class Clip(NamedTuple):
    """Root-relative (T, J, 3) poses. The truth is NaN in frames that are not scored."""

    group: str
    predicted: np.ndarray
    truth: np.ndarray
    is_sequence: bool = True


def _by_group(clips: Sequence[Clip], measure: Callable[[Sequence[Clip]], dict[str, float]]) -> Table:
    groups = sorted({clip.group for clip in clips})
    return {group: measure([clip for clip in clips if clip.group == group]) for group in groups}


def _pooled(clips: Sequence[Clip]) -> tuple[np.ndarray, np.ndarray]:
    return np.concatenate([clip.predicted for clip in clips]), np.concatenate([clip.truth for clip in clips])


def _position_errors(clips: Sequence[Clip]) -> dict[str, float]:
    poses = _pooled(clips)
    # A frame of NaN after each clip keeps velocities from spanning two.
    gap = np.full_like(clips[0].truth[:1], np.nan)
    spaced = [part for clip in clips if clip.is_sequence for part in (clip, Clip("", gap, gap))]
    velocity = velocity_error(*_pooled(spaced)) if spaced else np.nan
    return {"mpjpe": mpjpe(*poses), "pa_mpjpe": pa_mpjpe(*poses), "n_mpjpe": n_mpjpe(*poses), "velocity": velocity}


def _pck_errors(clips: Sequence[Clip]) -> dict[str, float]:
    predicted, truth = _pooled(clips)
    errors = joint_errors(predicted, truth)[np.isfinite(truth).all((1, 2)), :14]
    return {"pck": pck(errors), "auc": auc(errors), "mpjpe": mpjpe(predicted, truth)}


def human36m(clips: Sequence[Clip]) -> Table:
    """Frames are pooled within an action; the headline is the unweighted mean of the actions."""
    return with_mean(_by_group(clips, _position_errors))


def mpi_inf_3dhp(clips: Sequence[Clip]) -> Table:
    """Clips in mupots17 order, grouped by scene. The headline pools all frames."""
    return _by_group(clips, _pck_errors) | {"all": _pck_errors(clips)}


def pooled_errors(clips: Sequence[Clip]) -> Table:
    return {"all": _position_errors(clips)}
