"""Metrics and protocols."""

from .checkpoints import PROTOCOLS, evaluate
from .joint_errors import auc, mpjpe, n_mpjpe, pa_mpjpe, pck, velocity_error
from .keypoint_ap import keypoint_ap
from .report import Report

__all__ = [
    "PROTOCOLS",
    "Report",
    "auc",
    "evaluate",
    "keypoint_ap",
    "mpjpe",
    "n_mpjpe",
    "pa_mpjpe",
    "pck",
    "velocity_error",
]
