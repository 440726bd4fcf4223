"""Adult bodies from `anny`, posed by BVH motion capture. Points are metres, y up, and face +z at rest."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from hf_pose3d.core import get_skeleton
from hf_pose3d.core.errors import import_extra

BODY = get_skeleton("body")
ADULT_AGES = (0.78, 0.84)  # on anny's scale, where 0.77 is 18 years and 0.83 is 64
_HEIGHTS = ((1.77, 0.07), (1.64, 0.065))  # mean and deviation, of men and of women
_Y_UP = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])
_LIMBS = {"Shoulder": "Collar", "Arm": "Shldr", "ForeArm": "ForeArm", "UpLeg": "Thigh", "Leg": "Shin", "Foot": "Foot"}
# The BVH joint that turns each of anny's bones. The others turn with their parent.
DRIVERS = {"Hips": "hip", "Spine": "abdomen", "Spine1": "chest", "Neck": "neck", "Head": "head"} | {
    side + bone: side[0].lower() + joint for side in ("Left", "Right") for bone, joint in _LIMBS.items()
}
_ARM_DROOP = 0.14  # the capture's arms rest 8 degrees below horizontal


@dataclass(frozen=True)
class Body:
    """(V, 3) vertices and `body`'s (J, 3) joints, posed and at rest."""

    vertices: np.ndarray
    joints: np.ndarray
    rest_vertices: np.ndarray
    rest_joints: np.ndarray


class BodyModel:
    def __init__(self) -> None:
        anny = import_extra("anny", "render")
        self.model = anny.Anny(rig="cmu_mb", pose_parameterization="world-orient", skinning_method="lbs").float()
        self.bones: list[str] = self.model.bone_labels
        self.faces: np.ndarray = self.model.faces.numpy()
        self.regressor = anny.KeypointsRegressor.coco(self.model, list(get_skeleton("coco17").joint_names))
        self.crown = int(self.model.template_vertices[:, 2].argmax())

    def share_of(self, *parts: str) -> np.ndarray:
        """How much each vertex belongs to the bones whose names contain one of `parts`."""
        is_named = np.array([any(part in bone for part in parts) for bone in self.bones])
        return (is_named[self.model.vertex_bone_indices.numpy()] * self.model.vertex_bone_weights.numpy()).sum(1)

    @torch.no_grad()
    def draw(self, turns: dict[str, np.ndarray], rng: np.random.Generator) -> Body:
        """A random adult, whose BVH joints have the world orientations `turns`."""
        sex = int(rng.integers(2))
        shape = {"gender": abs(sex - rng.uniform(0, 0.15)), "age": rng.uniform(*ADULT_AGES)}
        shape |= {"height": rng.uniform(0.25, 0.45), "muscle": rng.uniform(0.2, 0.9), "weight": rng.uniform(0.2, 1)}
        shape |= {"proportions": rng.uniform(0.1, 0.9)}
        rest = self.model(phenotype_kwargs=shape)
        poses = rest["rest_bone_poses"].clone()
        rotations = self._retarget(turns, poses[0, :, :3, 3].numpy() @ _Y_UP.T)
        poses[0, :, :3, :3] = torch.tensor(_Y_UP.T @ rotations @ _Y_UP).float() @ poses[0, :, :3, :3]
        posed = self.model(pose_parameters=poses, phenotype_kwargs=shape)

        scale = rng.normal(*_HEIGHTS[sex]) / np.ptp(rest["rest_vertices"][0, :, 2].numpy())
        parts = self._points(posed["vertices"], posed["bone_poses"])
        parts += self._points(rest["rest_vertices"], rest["rest_bone_poses"])
        return Body(*(scale * points @ _Y_UP.T for points in parts))

    def _retarget(self, turns: dict[str, np.ndarray], heads: np.ndarray) -> np.ndarray:
        """Each bone's turn from anny's rest, where the limbs are bent and spread, by way of the capture's T-pose."""
        straighten = {}
        for side, sign in (("Left", 1), ("Right", -1)):
            arm, leg = (
                np.diff([heads[self.bones.index(side + bone)] for bone in chain], axis=0)
                for chain in (("Arm", "ForeArm", "Hand"), ("UpLeg", "Leg", "Foot"))
            )
            outwards = np.array([sign, -_ARM_DROOP, 0])
            # In the T-pose an elbow bends forwards, which fixes the arm's twist.
            axes = [outwards, np.cross(outwards, [0, 0, 1])]
            for bone, direction in zip(("Arm", "ForeArm"), arm, strict=True):
                straighten[side + bone] = Rotation.align_vectors(axes, [direction, np.cross(*arm)], [np.inf, 1])[0]
            for bone, direction in zip(("UpLeg", "Leg"), leg, strict=True):
                straighten[side + bone] = Rotation.align_vectors([0, -1, 0], direction)[0]
        rotations: list[np.ndarray] = []
        for bone, parent in zip(self.bones, self.model.bone_parents, strict=True):
            offset = straighten[bone].as_matrix() if bone in straighten else np.eye(3)
            rotations.append(turns[DRIVERS[bone]] @ offset if bone in DRIVERS else rotations[parent])
        return np.array(rotations)

    def _points(self, vertices: torch.Tensor, bone_poses: torch.Tensor) -> tuple[np.ndarray, ...]:
        joints = dict(zip(self.regressor.labels, self.regressor({"vertices": vertices})[0].numpy(), strict=True))
        heads = dict(zip(self.bones, bone_poses[0, :, :3, 3].numpy(), strict=True))
        # Where the lifter's capture has them.
        joints["pelvis"] = (joints["left_hip"] + joints["right_hip"]) / 2
        joints["spine"] = (heads["LowerBack"] + heads["Spine"]) / 2
        joints["neck"] = (2 * heads["Neck"] + joints["left_shoulder"] + joints["right_shoulder"]) / 4
        joints["head_top"] = vertices[0, self.crown].numpy()
        return vertices[0].numpy(), np.array([joints[name] for name in BODY.joint_names])
