"""Dataset schemas, checks, augmentation and batching."""

from .image_augmentation import ImageAugmentation
from .images import ImageSamples
from .pose_augmentation import PoseAugmentation
from .sequences import SequenceSamples
from .sources import open_images, open_sequences

__all__ = ["ImageAugmentation", "ImageSamples", "PoseAugmentation", "SequenceSamples", "open_images", "open_sequences"]
