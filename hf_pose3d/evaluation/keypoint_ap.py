"""COCO keypoint AP, by pycocotools."""

import io
from collections.abc import Iterable, Mapping, Sequence
from contextlib import redirect_stdout
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from ..core import Poses, Skeleton, SkeletonLike, get_skeleton
from ..models.edd.targets import oks_sigmas

_METRICS = ("ap", "ap50", "ap75", "ap_medium", "ap_large", "ar")


def scored_joints(skeleton: Skeleton) -> Skeleton:
    """The joints that AP is taken on: `body`'s extra ones are model-labelled, so for it only COCO's count."""
    return get_skeleton("coco17") if skeleton == get_skeleton("body") else skeleton


def keypoint_ap(
    images: Iterable[tuple[Poses, Sequence[Mapping[str, Any]], Skeleton]], joints: SkeletonLike = "coco17"
) -> dict[str, float]:
    """Percentages on `joints`, from each image's predictions, its COCO annotations and their skeleton."""
    scored = get_skeleton(joints)
    image_ids: list[dict[str, int]] = []
    truths: list[dict[str, Any]] = []
    results = []
    for image_id, (poses, annotations, skeleton) in enumerate(images, 1):
        image_ids.append({"id": image_id})
        shared = {"image_id": image_id, "category_id": 1}
        for person in annotations:
            flagged = np.nan_to_num(skeleton.convert(np.reshape(person["keypoints"], (-1, 3)), scored))
            labelled = {"keypoints": flagged.ravel().tolist(), "num_keypoints": int((flagged[:, 2] > 0).sum())}
            truths.append({**person, **shared, **labelled, "id": len(truths) + 1})
        pixels = np.nan_to_num(poses.skeleton.convert(poses.keypoints_2d, scored, derive=True))
        for points, score in zip(np.insert(pixels, 2, 1, axis=-1), poses.scores, strict=True):
            results.append({**shared, "keypoints": points.ravel().tolist(), "score": float(score)})
    if not results:
        return dict.fromkeys(_METRICS, 0.0)

    with redirect_stdout(io.StringIO()):
        truth = COCO()
        truth.dataset = {"info": {}, "images": image_ids, "annotations": truths, "categories": [{"id": 1}]}
        truth.createIndex()
        evaluation = COCOeval(truth, truth.loadRes(results), "keypoints")
        evaluation.params.kpt_oks_sigmas = np.array(oks_sigmas(scored))
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return {name: 100 * float(value) for name, value in zip(_METRICS, evaluation.stats, strict=False) if value >= 0}
