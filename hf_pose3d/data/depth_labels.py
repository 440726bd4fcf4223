"""Model-labelled depth for people who have only 2D labels."""

from dataclasses import replace

import numpy as np

from ..core import Camera, Skeleton, get_skeleton
from ..inference import Lifter
from ..models.edd.people import DepthAxis, People, measure_depths

MIN_JOINTS_TO_LIFT = 5


class DepthLabeller:
    def __init__(self, name_or_path: str) -> None:
        self.lift = Lifter.from_pretrained(name_or_path, "cpu")
        self.skeleton: Skeleton = self.lift.skeleton

    def suits(self, skeleton: Skeleton) -> bool:
        """A part of the lifter's body, or a body with all its limbs. An animal shares only some of the names."""
        names = set(skeleton.joint_names)
        return names <= set(self.skeleton.joint_names) or names >= set(get_skeleton("coco17").joint_names[5:])

    def skeleton_for(self, source: Skeleton) -> Skeleton:
        """The joints that a dataset has once it is labelled."""
        is_without_feet = self.skeleton == get_skeleton("body_feet") and not source.is_on_foot.any()
        return get_skeleton("body") if is_without_feet else self.skeleton

    def points(self, pixels: np.ndarray, skeleton: Skeleton, camera: Camera) -> np.ndarray:
        """(N, J, 3) camera-frame joints that project onto the given (N, J, 2) pixels, and fill in the NaN ones.

        Joints that the lifter does not know, and people with too few joints, are NaN. So are feet without a pixel,
        since a guess would unteach a model that can see them.
        """
        poses = self.lift(pixels, skeleton=skeleton, intrinsics=camera, check=False)
        points = camera.back_project(poses.keypoints_2d, poses.keypoints_3d[..., 2] + poses.root[:, 2:])
        points[(poses.keypoint_scores == 0) & self.skeleton.is_on_foot] = np.nan
        points[(poses.keypoint_scores > 0).sum(1) < MIN_JOINTS_TO_LIFT] = np.nan
        return self.skeleton.convert(points, skeleton)

    def complete(self, people: People, skeleton: Skeleton, camera: Camera, axis: DepthAxis) -> People:
        """Give depth, and a place for their unlabelled joints, to the people who have no depth."""
        flat = np.isnan(people.depths).all(1)
        if not flat.any():
            return people
        keypoints, depths, scales = people.keypoints.copy(), people.depths.copy(), people.metres_per_pixel.copy()
        points = self.points(keypoints[flat], skeleton, camera)
        keypoints[flat] = np.where(np.isnan(keypoints[flat]), camera.project(points), keypoints[flat])
        depths[flat], scales[flat] = measure_depths(points, skeleton.origin(points), camera, axis)
        return replace(people, keypoints=keypoints, depths=depths, metres_per_pixel=scales)
