"""`pipeline("pose-lifting")`"""

from typing import Any

from ..inference import Lifter, LiftingOptions
from ..inference.loading import DEFAULT_SEQUENCE_LIFTER
from .base import PosePipeline


class DefaultLifterPath(str):
    """transformers hands on the default checkpoint as if the user had named it; this type tells the two apart."""


class PoseLiftingPipeline(PosePipeline):
    """2D keypoints to 3D poses. A call takes the options of `LiftingOptions`.

    (N, J, 2) or (J, 2) pixels, with an optional third column of confidences, give one row per input row, in order.
    The path of a keypoint file or folder gives its people. With no model named, clips go to `dcgct-body-27f` and
    single poses to `dcgct-body`.
    """

    inference_class = Lifter
    options_class = LiftingOptions
    processor_attribute = "feature_extractor"

    def _stored_settings(self, name: str, hub_options: dict[str, Any]) -> dict[str, Any]:
        if isinstance(name, DefaultLifterPath):
            return {"sequence_lifter": DEFAULT_SEQUENCE_LIFTER}
        return super()._stored_settings(name, hub_options)
