"""What EDD's parts hand on. B images, Q queries, J joints, T tokens in L levels."""

from dataclasses import dataclass

from torch import Tensor
from transformers.utils import ModelOutput


@dataclass
class EDDFeatures:
    """Multi-scale features, flattened. Sizes are (width, height), and leave out the padding.

    Attributes:
        tokens: (B, T, hidden_size), finest level first.
        shapes: Each level's padded (height, width).
        level_sizes: (B, L, 2) in cells.
        image_sizes: (B, 2) in pixels.
        centres: (B, T, 2) each token's place, as a fraction of its image.
        cell_sizes: (B, T, 2) each token's size, likewise.
        valid: (B, T) false on padding; None if there is none.
    """

    tokens: Tensor
    shapes: list[tuple[int, int]]
    level_sizes: Tensor
    image_sizes: Tensor
    centres: Tensor
    cell_sizes: Tensor
    valid: Tensor | None

    @property
    def level_lengths(self) -> list[int]:
        return [height * width for height, width in self.shapes]


@dataclass
class EDDStage(ModelOutput):
    """One layer's prediction. Proposals have no depths; joint layers have confidences, but no logits or root depths.

    Attributes:
        keypoints: (B, Q, J, 2) fractions of the unpadded image.
        logits: (B, Q).
        depths: (B, Q, J) metres behind the pelvis.
        root_depths: (B, Q) the pelvis's depth in metres if the focal length were sqrt(width x height).
        confidence_logits: (B, Q, J).
        offsets: (B, Q, J, 2) x and y in metres from the pelvis, with `direct_3d`.
    """

    keypoints: Tensor
    logits: Tensor | None = None
    depths: Tensor | None = None
    root_depths: Tensor | None = None
    confidence_logits: Tensor | None = None
    offsets: Tensor | None = None


@dataclass
class EDDModelOutput(ModelOutput):
    """
    Attributes:
        last_hidden_state: (B, Q, hidden_size) the pose queries.
        pose_stages: Each pose layer's prediction.
        proposals: Every token's prediction, unless the first references are learned.
        heatmaps: (B, J, height, width) logits on the finest level, if they were needed or asked for.
        features: The encoder's output.
        hidden_states: If asked for, the pose queries before the first pose layer and after each.
        attentions: If asked for, each pose layer's (B, heads, Q, Q) self-attention weights.
    """

    last_hidden_state: Tensor
    pose_stages: tuple[EDDStage, ...] | None = None
    proposals: EDDStage | None = None
    heatmaps: Tensor | None = None
    features: EDDFeatures | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None


@dataclass
class EDDPose3DOutput(ModelOutput):
    """The final prediction, in the units of `EDDStage`.

    Attributes:
        loss: The sum of `loss_dict`, when `labels` are given.
        loss_dict: Each weighted term, summed over the layers.
        logits: (B, Q) that a query is a person.
        pred_keypoints: (B, Q, J, 2).
        pred_depths: (B, Q, J).
        pred_root_depths: (B, Q).
        pred_keypoint_scores: (B, Q, J) from 0 to 1: the joint is in view and well placed.
        pred_offsets: (B, Q, J, 2), with `direct_3d`.
        input_sizes: (B, 2) each input's unpadded (width, height).
        hidden_states: As in `EDDModelOutput`.
        attentions: Likewise.
    """

    loss: Tensor | None = None
    loss_dict: dict[str, Tensor] | None = None
    logits: Tensor | None = None
    pred_keypoints: Tensor | None = None
    pred_depths: Tensor | None = None
    pred_root_depths: Tensor | None = None
    pred_keypoint_scores: Tensor | None = None
    pred_offsets: Tensor | None = None
    input_sizes: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None
