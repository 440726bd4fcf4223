"""EDD's configuration."""

from typing import Any, Literal

from huggingface_hub.dataclasses import strict
from transformers import AutoConfig, PreTrainedConfig
from transformers.configuration_utils import SubConfigSpec

from ...core import Skeleton, skeleton_to_config
from ..joint_transfer import joint_labels
from ..mixins import CheckpointMixin


@strict
class EDDConfig(CheckpointMixin, PreTrainedConfig):
    """The defaults are the paper's model, with PETR's values where the paper gives none.

    Args:
        backbone_config: Any transformers backbone. Each of its `out_features` is one level, finest first.
        skeleton: A skeleton's name, a `Skeleton`, or its `to_dict()`.
        num_points: Samples per head and level in the encoder and the joint decoder.
        training_tokens_per_query: In training, take at most one query for so many tokens, since a small crop holds
            few people. It needs `"peaks"`, whose queries have no weights of their own.
        first_references: Where the pose decoder starts. `"proposals"`: the best poses of the encoder's tokens, as in
            PETR. `"learned"`: parameters, as in the paper's text. `"peaks"`: proposals trained one-to-many and taken
            at local maxima of their score; each query is told its pose and how it overlaps better ones.
        iterative_depth: Each layer adds to the last layer's depths instead of predicting its own.
        pin_root_depth: Subtract the pelvis's depth from the others'. Table 2's first row has no pelvis: it is this off,
            on the `mpi14` skeleton.
        direct_3d: The joint decoder also predicts x and y in metres, which replace back-projection (section 5.2).
        feature_pyramid: Fuse the levels with convolutions, which is cheap enough to replace the encoder's layers.
        patch_pyramid: For a plain vision transformer, whose `out_features` all have one size: make them into three
            levels, with cells of half, one and two patches. Its patch size should divide 32.
        training_image_sides: A range in pixels. In training, a vision transformer's position embeddings are those of
            a random window in an image with such sides, so that small crops prepare it for whole photos.
        relative_coordinates: Pose updates and the L1 loss are in units of the person's size, not the image's. Such a
            model can train on small crops and run on whole photos, and it places joints outside the frame.
        heatmap_snap: Each pose layer first moves the joints towards nearby evidence in the heatmaps.
        heatmap_layers: Deformable layers in the heatmap branch.
        quality_scores: A person's score is trained towards the pose's OKS instead of 1.
        bone_depth_loss: The depth loss also counts each joint's error relative to its parent's.
        unseen_joint_weight: The L1 and depth weight of joints that have a position but are not in view.
        oks_sigmas: One per joint. By default COCO's, by joint name.
    """

    model_type = "edd"
    auto_classes = {"AutoConfig": "EDDConfig", "AutoModel": "EDDModel", "AutoModelForPoseEstimation": "EDDForPose3D"}  # noqa: RUF012
    sub_configs_defaults = {  # noqa: RUF012
        "backbone_config": SubConfigSpec(AutoConfig, "resnet", {"out_features": ["stage2", "stage3", "stage4"]})
    }

    backbone_config: dict | PreTrainedConfig | None = None
    skeleton: str | dict | Skeleton = "mpi15"
    hidden_size: int = 256
    intermediate_size: int = 1024
    num_attention_heads: int = 8
    num_points: int = 4
    num_queries: int = 100
    training_tokens_per_query: int = 0
    encoder_layers: int = 6
    decoder_layers: int = 3
    joint_decoder_layers: int = 2
    heatmap_layers: int = 1
    dropout: float | int = 0.1

    first_references: Literal["proposals", "learned", "peaks"] = "proposals"
    iterative_depth: bool = False
    pin_root_depth: bool = True
    direct_3d: bool = False
    feature_pyramid: bool = False
    patch_pyramid: bool = False
    training_image_sides: list[int] | None = None
    relative_coordinates: bool = False
    heatmap_snap: bool = False
    quality_scores: bool = False
    bone_depth_loss: bool = False

    class_loss_weight: float | int = 2
    l1_loss_weight: float | int = 70
    oks_loss_weight: float | int = 2
    joint_l1_loss_weight: float | int = 80
    joint_oks_loss_weight: float | int = 3
    depth_loss_weight: float | int = 5
    root_depth_loss_weight: float | int = 1
    confidence_loss_weight: float | int = 1
    heatmap_loss_weight: float | int = 4
    oks_cost_weight: float | int = 7
    unseen_joint_weight: float | int = 0.25
    oks_sigmas: list[float] | None = None

    def __post_init__(self, **kwargs: Any) -> None:
        self.skeleton = skeleton_to_config(self.skeleton)
        self.__dict__.update(joint_labels(self.skeleton))
        kwargs.pop("num_labels", None)
        super().__post_init__(**kwargs)

    def validate_architecture(self) -> None:
        if self.hidden_size % self.num_attention_heads or self.hidden_size % 4:
            raise ValueError(f"hidden_size ({self.hidden_size}) must be a multiple of 4 and of num_attention_heads.")
        if min(self.decoder_layers, self.joint_decoder_layers, self.num_queries) < 1:
            raise ValueError("decoder_layers, joint_decoder_layers and num_queries must be at least 1.")
        if self.training_tokens_per_query > 0 and self.first_references != "peaks":
            raise ValueError("training_tokens_per_query needs first_references: peaks.")
