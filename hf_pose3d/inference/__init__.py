"""Each step from an input to `Poses`, once. The pipelines and the command are thin users of it."""

from .edd import EDDEstimator
from .estimator import Estimator
from .lifter import Lifter
from .options import EstimationOptions, LiftingOptions, MotionOptions
from .top_down import TopDownPose3D

__all__ = [
    "EDDEstimator",
    "EstimationOptions",
    "Estimator",
    "Lifter",
    "LiftingOptions",
    "MotionOptions",
    "TopDownPose3D",
]
