"""DC-GCT's configuration."""

from typing import Any, Literal

from huggingface_hub.dataclasses import strict
from transformers import PreTrainedConfig

from ...core import Skeleton, get_skeleton, skeleton_to_config
from ..joint_transfer import joint_labels
from ..mixins import CheckpointMixin


@strict
class DCGCTConfig(CheckpointMixin, PreTrainedConfig):
    """The defaults are the paper's single-frame Human3.6M model.

    Args:
        skeleton: A skeleton's name, a `Skeleton`, or its `to_dict()`. The graph is built from it.
        num_frames: Odd length of the input window. Above 1, the video embedding (Eq. 15) is used.
        sequence_embedding_size: Width of the window's part of the video embedding.
        chain_ratio: How the channels are split between the local-to-global and the global-to-local chain.
            With a 0, there is a single chain.
        chain_length: 1 keeps only each chain's first module.
        use_interaction: FIM between the two modules.
        use_refinement: Add the refinement module of Cai et al.
        dropout: After attention and in the MLPs.
        graph_dropout: In the graph blocks.
        drop_path: Stochastic depth of the first and the last layer; linear in between.
        joint_weights: The loss weight of each joint (Eq. 16). By default the authors' weights, by joint name.
        camera_rays: The input is rays of a camera that faces the person (the processor's `"rays"`), and the model
            takes out the pose's apparent size. Not in the paper.
        use_joint_mask: Missing joints are replaced by a learned embedding. Not in the paper.
        frame_rate: The window's frames a second, to which any clip is resampled. Such a model bridges gaps, and sees
            the other frames as motion relative to the middle one. Needs the two fields above. Not in the paper.
    """

    model_type = "dcgct"
    auto_classes = {"AutoConfig": "DCGCTConfig", "AutoModel": "DCGCTModel", "AutoModelForPoseEstimation": "DCGCTModel"}  # noqa: RUF012

    skeleton: str | dict | Skeleton = "h36m17"
    num_frames: int = 1
    hidden_size: int = 160
    num_hidden_layers: int = 3
    num_attention_heads: int = 8
    sequence_embedding_size: int = 1024
    chain_ratio: list[int] | tuple[int, ...] = (1, 4)
    chain_length: Literal[1, 2] = 2
    use_interaction: bool = True
    use_refinement: bool = False
    dropout: float | int = 0.1
    graph_dropout: float | int = 0.05
    drop_path: list[float | int] | tuple[float | int, ...] = (0.1, 0.3)
    joint_weights: list[float | int] | None = None
    camera_rays: bool = False
    use_joint_mask: bool = False
    frame_rate: float | int | None = None

    def __post_init__(self, **kwargs: Any) -> None:
        self.skeleton = skeleton_to_config(self.skeleton)
        self.update(joint_labels(self.skeleton))
        super().__post_init__(**kwargs)

    @property
    def chain_sizes(self) -> tuple[int, int]:
        first = self.hidden_size * self.chain_ratio[0] // sum(self.chain_ratio)
        return first, self.hidden_size - first

    def validate_architecture(self) -> None:
        if self.num_frames < 1 or self.num_frames % 2 == 0:
            raise ValueError(f"num_frames must be odd, so that a window has a middle frame; got {self.num_frames}.")
        if len(self.chain_ratio) != 2 or min(self.chain_ratio) < 0 or not sum(self.chain_ratio):
            raise ValueError(f"chain_ratio is two shares, such as [1, 4]; got {self.chain_ratio}.")
        if self.use_refinement and (self.camera_rays or self.use_joint_mask):
            raise ValueError(
                "use_refinement is for the paper's input: it goes with neither camera_rays nor use_joint_mask."
            )
        is_video_of_rays = self.num_frames > 1 and self.camera_rays and self.use_joint_mask
        if self.frame_rate is not None and not (self.frame_rate > 0 and is_video_of_rays):
            raise ValueError("frame_rate must be positive, and needs num_frames > 1, camera_rays and use_joint_mask.")
        if any(size % self.num_attention_heads for size in self.chain_sizes):
            raise ValueError(
                f"hidden_size {self.hidden_size} splits into chains of {self.chain_sizes} channels, "
                f"which must both be multiples of num_attention_heads ({self.num_attention_heads})."
            )
        if self.joint_weights is not None and len(self.joint_weights) != len(get_skeleton(self.skeleton)):
            raise ValueError("joint_weights needs one weight per joint of the skeleton.")
