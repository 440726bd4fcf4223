"""`pipeline("pose-estimation-3d")`"""

from ..inference import EDDEstimator, EstimationOptions, Lifter
from .base import PosePipeline


class PoseEstimation3DPipeline(PosePipeline):
    """Photos and videos to the 3D poses of everyone in them. A call takes the options of `EstimationOptions`.

    A path, a URL, a PIL image or an array gives `Poses`; so does a folder, with a frame per photo, and a video file,
    with tracked people. A list of images gives a list, and a generator or a dataset's column gives an iterator.

    The settings `crop_refinement`, `lifted_share` and `depth_lifter` are those of `EDDEstimator`.
    """

    inference_class = EDDEstimator
    options_class = EstimationOptions
    processor_attribute = "image_processor"

    @property
    def depth_lifter(self) -> Lifter | None:
        return self.inference.depth_lifter
