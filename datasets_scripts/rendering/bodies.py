"""Adult bodies from `anny`, posed by BVH motion capture. Points are metres, y up, and face +z at rest."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.spatial.transform import Rotation

from hf_pose3d.core import get_skeleton
from hf_pose3d.core.errors import import_extra

BODY = get_skeleton("body_feet")
ADULT_AGES = (0.78, 0.84)  # on anny's scale, where 0.77 is 18 years and 0.83 is 64
_HEIGHTS = (1.77, 1.64)  # the means of men and of women
_Y_UP = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])
_LIMBS = {"Shoulder": "Collar", "Arm": "Shldr", "ForeArm": "ForeArm", "UpLeg": "Thigh", "Leg": "Shin", "Foot": "Foot"}
# The BVH joint that turns each of anny's bones. The others turn with their parent.
DRIVERS = {"Hips": "hip", "Spine": "abdomen", "Spine1": "chest", "Neck": "neck", "Head": "head"} | {
    side + bone: side[0].lower() + joint for side in ("Left", "Right") for bone, joint in _LIMBS.items()
}
_ARM_DROOP = 0.14  # the capture's arms rest 8 degrees below horizontal
_BUILDS = 48  # shaping a body is slow, so so many are shaped, and each is stretched anew whenever it is drawn
_STRETCHED = ("UpLeg", "Leg", "Arm", "ForeArm")
_SOLE_VERTICES = 12  # a toe or a heel is the mean of so many, at that end of the sole
Turns = dict[str, np.ndarray]


@dataclass(frozen=True)
class Body:
    """(V, 3) vertices and `body_feet`'s (J, 3) joints, posed and at rest."""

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
        self.parents: list[int] = list(self.model.bone_parents)
        bones, weights = self.model.vertex_bone_indices.numpy(), self.model.vertex_bone_weights.numpy()
        vertices = np.arange(len(bones)).repeat(bones.shape[1])
        self.skin = csr_array((weights.ravel(), (vertices, bones.ravel())), (len(bones), len(self.bones)))
        self.feet = self._find_feet(self.model.template_vertices.numpy() @ _Y_UP.T)
        self._builds: dict[int, tuple[np.ndarray, np.ndarray, np.ndarray]] = {}

    def share_of(self, *parts: str) -> np.ndarray:
        """How much each vertex belongs to the bones whose names contain one of `parts`."""
        return self.skin @ np.array([any(part in bone for part in parts) for bone in self.bones], float)

    def draw(self, turns: Turns, rng: np.random.Generator) -> Body:
        """A random adult, whose BVH joints have the world orientations `turns`."""
        if (build := int(rng.integers(_BUILDS))) not in self._builds:
            self._builds[build] = self._shape(build % 2, rng)
        rest, heads, straighten = self._builds[build]
        stretches = dict(zip(_STRETCHED, np.exp(rng.normal(0, 0.04, len(_STRETCHED))), strict=True))
        rotations, linear, posed_heads = np.zeros_like(straighten), np.zeros_like(straighten), heads.copy()
        for bone, (name, parent) in enumerate(zip(self.bones, self.parents, strict=True)):
            rotations[bone] = turns[DRIVERS[name]] @ straighten[bone] if name in DRIVERS else rotations[parent]
            linear[bone] = rotations[bone]
            if stretch := stretches.get(name.removeprefix("Left").removeprefix("Right")):
                along = heads[self.parents.index(bone)] - heads[bone]
                linear[bone] = linear[bone] @ (np.eye(3) + (stretch - 1) * np.outer(along, along) / (along @ along))
            if parent >= 0:
                posed_heads[bone] = posed_heads[parent] + linear[parent] @ (heads[bone] - heads[parent])
        shifts = self.skin @ (posed_heads - np.matvec(linear, heads))
        posed = np.matvec((self.skin @ linear.reshape(-1, 9)).reshape(-1, 3, 3), rest) + shifts
        scale = rng.normal(1, 0.035)
        return Body(scale * posed, scale * self._joints(posed, posed_heads), rest, self._joints(rest, heads))

    @torch.no_grad()
    def _shape(self, sex: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A build at rest: its vertices, the heads of its bones, and each bone's turn into the capture's T-pose."""
        shape = {"gender": abs(sex - rng.uniform(0, 0.15)), "age": rng.uniform(*ADULT_AGES)}
        shape |= {"height": rng.uniform(0.25, 0.45), "muscle": rng.uniform(0.2, 0.9), "weight": rng.uniform(0.2, 1)}
        rest = self.model(phenotype_kwargs=shape | {"proportions": rng.uniform(0.1, 0.9)})
        vertices, heads = rest["rest_vertices"][0].numpy(), rest["rest_bone_poses"][0, :, :3, 3].numpy()
        to_world = _Y_UP.T * _HEIGHTS[sex] / np.ptp(vertices[:, 2])
        return vertices @ to_world, heads @ to_world, self._straighten(heads @ to_world)

    def _find_feet(self, rest: np.ndarray) -> dict[str, np.ndarray]:
        feet = {}
        for side in ("Left", "Right"):
            foot = np.flatnonzero(self.share_of(side + "Foot", side + "Toe") > 0.5)
            sole = foot[rest[foot, 1] < rest[foot, 1].min() + 0.04]
            back_to_front = sole[np.argsort(rest[sole, 2])]
            feet[f"{side.lower()}_heel"] = back_to_front[:_SOLE_VERTICES]
            feet[f"{side.lower()}_big_toe"] = back_to_front[-_SOLE_VERTICES:]
        return feet

    def _straighten(self, heads: np.ndarray) -> np.ndarray:
        """Each bone's turn from anny's rest, where the limbs are bent and spread, to the capture's T-pose."""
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
        return np.array([straighten.get(bone, Rotation.identity()).as_matrix() for bone in self.bones])

    def _joints(self, vertices: np.ndarray, bone_heads: np.ndarray) -> np.ndarray:
        [regressed] = self.regressor({"vertices": torch.tensor(vertices[None], dtype=torch.float32)}).numpy()
        joints = dict(zip(self.regressor.labels, regressed, strict=True))
        joints |= {name: vertices[indices].mean(0) for name, indices in self.feet.items()}
        heads = dict(zip(self.bones, bone_heads, strict=True))
        # Where the lifter's capture has them.
        joints["pelvis"] = (joints["left_hip"] + joints["right_hip"]) / 2
        joints["spine"] = (heads["LowerBack"] + heads["Spine"]) / 2
        joints["neck"] = (2 * heads["Neck"] + joints["left_shoulder"] + joints["right_shoulder"]) / 4
        joints["head_top"] = vertices[self.crown]
        return np.array([joints[name] for name in BODY.joint_names])
