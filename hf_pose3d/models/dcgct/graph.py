"""The four adjacency matrices of the local constraint."""

import numpy as np
from scipy.sparse.csgraph import shortest_path

from ...core import Skeleton

NUM_RELATIONS = 4


def build_adjacency(skeleton: Skeleton) -> np.ndarray:
    """(4, source, target) weights for: self, source farther from the centre, source nearer, mirror image.

    As in the authors' code, and unlike Eq. 4, each target's links are averaged over all four relations together.
    """
    bones, mirrors = np.zeros((2, len(skeleton), len(skeleton)), dtype=bool)
    for links, pairs in ((bones, skeleton.bones), (mirrors, skeleton.mirror_pairs)):
        for first, second in pairs:
            links[first, second] = links[second, first] = True
    centre = skeleton.index("spine") if "spine" in skeleton.joint_names else skeleton.root
    hops = shortest_path(bones, unweighted=True, indices=centre)
    farther = hops[:, None] > hops[None, :]
    relations = np.stack([np.eye(len(skeleton)), bones & farther, bones & ~farther, mirrors])
    return (relations / relations.sum((0, 1))).astype(np.float32)
