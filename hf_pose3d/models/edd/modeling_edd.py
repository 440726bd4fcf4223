"""EDD: Wang et al., "End-to-end 3D Human Pose Estimation using Dual Decoders"."""

import copy
import re
from typing import Any, Self

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers import initialization as init
from transformers.utils import can_return_tuple

from ...core import SkeletonLike, get_skeleton
from ..joint_transfer import JointAxis, transfer_joints
from ..mixins import ModelCheckpointMixin, Origin
from .configuration_edd import EDDConfig
from .decoders import EDDJointDecoder, EDDPoseLayer
from .encoder import EDDEncoder, EDDHeatmapBranch
from .first_references import EDDLearnedReferences, EDDProposals
from .image_processing_edd import EDDImageProcessor
from .linear import EDDZeroLinear
from .loss import EDDLoss
from .outputs import EDDModelOutput, EDDPose3DOutput, EDDStage
from .pose_geometry import EDDHeatmapSnap
from .pretrained_backbone import load_pretrained_backbone
from .targets import EDDTargets, Labels
from .vision_transformer import is_plain_transformer

# Every parameter that counts joints.
_JOINT_AXES = {
    r"heatmap_branch\.head\.|\.snap\.|joint_decoder\.queries": JointAxis(),
    r"pose_layers\.\d+\.cross_attention\.attention\.(offsets|weights)\.": JointAxis(),
    r"(first_references|pose_layers\.\d+)\.pose\.4\.": JointAxis(widths=(2,)),
    r"first_references\.poses": JointAxis(axis=1, widths=(2,)),
    r"\.context\.pose\.0\.weight": JointAxis(axis=1, widths=(2, 1), is_input=True),
    r"\.depth\.4\.": JointAxis(tail=1),
}
_BACKBONE_PARTS = r"encoder\.(backbone|neck\.(projections|split_patches))\."


class EDDPreTrainedModel(ModelCheckpointMixin, PreTrainedModel):
    config: EDDConfig
    base_model_prefix = "model"
    main_input_name = "pixel_values"
    supports_gradient_checkpointing = True
    _supports_sdpa = True

    def default_processor(self) -> EDDImageProcessor:
        return EDDImageProcessor(self.config.skeleton)

    def with_skeleton(self, skeleton: SkeletonLike) -> Self:
        """This model on another skeleton. Joints that it knows keep their weights, by name."""
        return transfer_joints(self, skeleton, _JOINT_AXES, oks_sigmas=None)

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, EDDZeroLinear):
            init.zeros_(module.weight)
            init.copy_(module.bias, torch.tensor(module.initial_bias))
        elif isinstance(module, nn.Linear):
            init.xavier_uniform_(module.weight)
            init.zeros_(module.bias)
        elif isinstance(module, EDDHeatmapSnap):
            init.zeros_(module.log_sharpness)
            init.zeros_(module.log_stiffness)
        elif isinstance(module, nn.Conv2d | nn.Embedding | nn.LayerNorm | nn.GroupNorm | nn.BatchNorm2d):
            module.reset_parameters()


class EDDModel(EDDPreTrainedModel):
    """The backbone, the encoder and the pose decoder, whose layers refine the poses that they attend to."""

    def __init__(self, config: EDDConfig) -> None:
        super().__init__(config)
        self.skeleton = get_skeleton(config.skeleton)
        self.encoder = EDDEncoder(config)
        self.heatmap_branch = EDDHeatmapBranch(config, len(self.skeleton))
        references = EDDLearnedReferences if config.first_references == "learned" else EDDProposals
        self.first_references = references(config, len(self.skeleton))
        self.pose_layers = nn.ModuleList(
            EDDPoseLayer(config, self.skeleton, self.encoder.num_levels, index)
            for index in range(config.decoder_layers)
        )
        self.post_init()

    @can_return_tuple
    def forward(
        self,
        pixel_values: Tensor,
        pixel_mask: Tensor | None = None,
        output_heatmaps: bool = False,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
    ) -> EDDModelOutput:
        """
        Args:
            pixel_values: (batch, 3, height, width), from `EDDImageProcessor`.
            pixel_mask: (batch, height, width), false on the padding at the right and the bottom.
        """
        if pixel_values.ndim != 4 or pixel_values.shape[1] != 3:
            raise ValueError(
                f"pixel_values must have shape (batch, 3, height, width), got {tuple(pixel_values.shape)}."
            )
        features = self.encoder(pixel_values.to(self.dtype), pixel_mask)
        heatmaps = self.heatmap_branch(features) if output_heatmaps or self.config.heatmap_snap else None
        queries, proposals = self.first_references(features)
        if output_hidden_states is None:
            output_hidden_states = self.config.output_hidden_states
        if output_attentions is None:
            output_attentions = self.config.output_attentions
        stages: list[EDDStage] = []
        hidden_states = [queries.hidden]
        attentions: list[Tensor] | None = [] if output_attentions else None
        for layer in self.pose_layers:
            queries, stage = layer(queries, stages[-1].depths if stages else None, features, heatmaps, attentions)
            stages.append(stage)
            hidden_states.append(queries.hidden)
        return EDDModelOutput(
            last_hidden_state=queries.hidden,
            pose_stages=tuple(stages),
            proposals=proposals,
            heatmaps=heatmaps,
            features=features,
            hidden_states=tuple(hidden_states) if output_hidden_states else None,
            attentions=tuple(attentions) if attentions else None,
        )


class EDDForPose3D(EDDPreTrainedModel):
    """`EDDModel` with the joint decoder and the loss: an image in, everyone's 3D pose out."""

    def __init__(self, config: EDDConfig) -> None:
        super().__init__(config)
        self.model = EDDModel(config)
        self.joint_decoder = EDDJointDecoder(config, self.model.skeleton, self.model.encoder.num_levels)
        self.criterion = EDDLoss(config)
        self.post_init()

    @classmethod
    def from_pretrained_backbone(cls, name_or_path: str, **config_fields: Any) -> EDDForPose3D:
        """A new model on a transformers backbone or a timm ResNet.

        It takes the last three stages of a hierarchical backbone, and three layers of a plain vision transformer.
        """
        backbone = load_pretrained_backbone(name_or_path)
        config_fields = {"patch_pyramid": is_plain_transformer(backbone.config)} | config_fields
        model = cls(EDDConfig(backbone_config=backbone.config, **config_fields))
        model.model.encoder.backbone.load_state_dict(backbone.state_dict())
        model.origin = Origin.read(name_or_path).changed()
        return model

    def with_backbone(self, name_or_path: str) -> Self:
        """These decoders on another pretrained backbone, which then learn far sooner than new ones."""
        backbone = load_pretrained_backbone(name_or_path)
        config = copy.deepcopy(self.config)
        config.backbone_config, config.patch_pyramid = backbone.config, is_plain_transformer(backbone.config)
        model = type(self)(config)
        kept = {name: value for name, value in self.state_dict().items() if not re.search(_BACKBONE_PARTS, name)}
        model.load_state_dict(kept, strict=False)
        model.model.encoder.backbone.load_state_dict(backbone.state_dict())
        model.origin = self.origin and self.origin.changed()
        return model

    @can_return_tuple
    def forward(
        self,
        pixel_values: Tensor,
        pixel_mask: Tensor | None = None,
        labels: Labels | None = None,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
    ) -> EDDPose3DOutput:
        """As `EDDModel`, with `labels` from `EDDImageProcessor`.

        In training mode with labels, the joint decoder refines only the matched queries, and the output holds the
        pose decoder's poses without keypoint scores.
        """
        outputs = self.model(
            pixel_values, pixel_mask, labels is not None, output_hidden_states, output_attentions, return_dict=True
        )
        poses, features = outputs["pose_stages"][-1], outputs.features
        loss_dict = None if labels is None else self._losses(outputs, labels)
        final, keypoint_scores = poses, None
        if labels is None or not self.training:
            final = self.joint_decoder(poses, outputs.last_hidden_state, features)[-1]
            keypoint_scores = final.confidence_logits.sigmoid()
        return EDDPose3DOutput(
            loss=None if loss_dict is None else torch.stack(list(loss_dict.values())).sum(),
            loss_dict=loss_dict,
            logits=poses.logits,
            pred_keypoints=final.keypoints,
            pred_depths=final.depths,
            pred_root_depths=poses.root_depths,
            pred_keypoint_scores=keypoint_scores,
            pred_offsets=final.offsets,
            input_sizes=features.image_sizes,
            hidden_states=outputs.hidden_states,
            attentions=outputs.attentions,
        )

    def _losses(self, outputs: EDDModelOutput, labels: Labels) -> dict[str, Tensor]:
        poses, features = outputs["pose_stages"][-1], outputs["features"]
        targets = EDDTargets.from_labels(labels, features.image_sizes, self.config)
        matches = self.criterion.match(outputs, targets)
        [keypoints], [depths], [queries] = map(
            matches[-1].pick, (poses.keypoints, poses.depths, outputs.last_hidden_state)
        )
        joint_stages = self.joint_decoder(EDDStage(keypoints=keypoints, depths=depths), queries, features)
        return self.criterion(outputs, joint_stages, targets, matches)
