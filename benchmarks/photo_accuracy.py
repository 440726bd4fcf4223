"""The figures on the photo model's card."""

import argparse
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy.optimize import linear_sum_assignment

from hf_pose3d import Poses, get_skeleton
from hf_pose3d.data import open_images
from hf_pose3d.data.schemas import skeleton_of
from hf_pose3d.evaluation import keypoint_ap, mpjpe, pa_mpjpe
from hf_pose3d.formats.annotations import AnnotatedImage, read_annotations
from hf_pose3d.formats.images import list_photos, read_image
from hf_pose3d.inference import EDDEstimator
from hf_pose3d.models.edd.targets import oks_sigmas

COCO, BODY = get_skeleton("coco17"), get_skeleton("body")
FOUND = 0.25  # a pose finds a person if its joints are, on average, within this share of the root of their area
FRAME, DISTANT_HEIGHT = (1920, 1080), 200
LIFTED_SHARES = (0, 0.5, 1)
Estimator = Callable[..., Poses]
People = list[dict[str, Any]]


def labelled(annotations: People) -> People:
    return [person for person in annotations if not person.get("iscrowd") and any(person["keypoints"][2::3])]


def coco_joints(people: People) -> np.ndarray:
    return np.reshape([person["keypoints"][: 3 * len(COCO)] for person in people], (-1, len(COCO), 3))


def match(poses: Poses, people: People) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the poses that found someone, and whom."""
    truth, sizes = coco_joints(people), np.sqrt([person["area"] for person in people])
    is_labelled = truth[..., 2] > 0
    gaps = np.linalg.norm(poses.keypoints_2d[:, None, : len(COCO)] - truth[..., :2], axis=-1)
    costs = ((gaps * is_labelled).sum(-1) / is_labelled.sum(-1) / sizes).clip(max=FOUND)
    rows, columns = linear_sum_assignment(costs)
    return rows[costs[rows, columns] < FOUND], columns[costs[rows, columns] < FOUND]


def measure_photos(estimate: Estimator, images: list[AnnotatedImage], threshold: float) -> None:
    results = [estimate(image.path, threshold=0) for image in images]
    for least in (0, threshold):
        kept = (poses[poses.scores > least] for poses in results)
        metrics = keypoint_ap((poses, image.annotations, COCO) for poses, image in zip(kept, images, strict=True))
        print(f"threshold {least}: " + ", ".join(f"{name} {value:.1f}" for name, value in metrics.items()))

    scores, is_right, total = [], [], 0
    for poses, image in zip(results, images, strict=True):
        poses, people = poses[poses.scores > threshold], labelled(image.annotations)
        rows, columns = match(poses, people)
        truth, total = coco_joints(people)[columns], total + len(people)
        variances = np.square(2 * np.array(oks_sigmas(COCO))) * np.array([[p["area"]] for p in people])[columns]
        similarities = np.exp(
            -np.square(poses.keypoints_2d[rows, : len(COCO)] - truth[..., :2]).sum(-1) / variances / 2
        )
        scores.append(poses.keypoint_scores[rows, : len(COCO)])
        is_right.append((similarities > 0.5) & (truth[..., 2] > 0))
    score, right = np.concatenate(scores), np.concatenate(is_right)
    print(
        f"found {len(score)} of {total} labelled people. Their joints that are labelled and have a similarity over 0.5:"
    )
    for low in np.arange(0, 1, 0.2):
        if (own := (score >= low) & (score < low + 0.2)).any():
            print(f"  scores {low:.1f} to {low + 0.2:.1f}, mean {score[own].mean():.2f}: {right[own].mean():.2f}")


def measure_turned_photos(estimate: Estimator, images: list[AnnotatedImage]) -> None:
    """The poses are turned back, and scored against the upright labels."""
    for quarters in (1, 2):
        results = []
        for image in images:
            photo = read_image(image.path).rotate(90 * quarters, expand=True)
            poses, (width, height) = estimate(photo, threshold=0), photo.size
            x, y = np.moveaxis(poses.keypoints_2d, -1, 0)
            upright = np.stack([height - y, x] if quarters == 1 else [width - x, height - y], -1)
            results.append((replace(poses, keypoints_2d=upright), image.annotations, COCO))
        print(f"turned by {90 * quarters} degrees: ap {keypoint_ap(results)['ap']:.1f}")


def measure_distant_people(estimate: Estimator, images: list[AnnotatedImage]) -> None:
    """Each upright person with a face point and both ankles labelled, their photo scaled into a grey 1080p frame."""
    rng, found = np.random.default_rng(0), []
    for image in images:
        for person in labelled(image.annotations):
            [joints], (left, top, width, height) = coco_joints([person]), person["bbox"]
            if not (joints[:5, 2].any() and joints[-2:, 2].all() and height > max(2 * width, DISTANT_HEIGHT / 2)):
                continue
            scale, photo, frame = DISTANT_HEIGHT / height, read_image(image.path), Image.new("RGB", FRAME, "grey")
            corner = (rng.uniform(0.1, 0.7, 2) * FRAME - scale * np.array([left, top])).round()
            frame.paste(photo.resize((round(scale * photo.width), round(scale * photo.height))), (*corner.astype(int),))
            moved = (joints * (scale, scale, 1) + (*corner, 0)).ravel()
            found.append(len(match(estimate(frame), [{"keypoints": moved, "area": person["area"] * scale**2}])[0]))
    print(f"found {sum(found)} of {len(found)} people {DISTANT_HEIGHT} px tall in a 1080p frame")


def measure_scenes(estimate: Estimator, model: EDDEstimator, data: str) -> None:
    """Every labelled person who is found, however hidden, on all 21 joints, with the true intrinsics."""
    total = 0
    pairs: dict[str, list[np.ndarray]] = {}
    for row in open_images(data)["validation"]:
        own, people = estimate(row["image"], intrinsics=row["intrinsics"], lifted_share=0), labelled(row["annotations"])
        (rows, columns), total = match(own, people), total + len(people)
        skeleton = skeleton_of(row)
        truth = np.reshape([person["keypoints_3d"] for person in people], (-1, len(skeleton), 3))[columns]
        truth = skeleton.convert(truth, BODY)
        for share in LIFTED_SHARES:
            poses = model.with_lifted_depth(own[rows], share).to_skeleton(BODY)
            points = np.stack([poses.keypoints_3d + poses.root[:, None], truth])
            pairs.setdefault(f"lifted share {share}", []).append(points)
    for name, parts in pairs.items():
        roots = BODY.origin(points := np.concatenate(parts, 1))
        errors = f"MPJPE {mpjpe(*points - roots):.1f}, PA-MPJPE {pa_mpjpe(*points):.1f}"
        depth_error = 100 * np.median(np.abs(roots[0, ..., 2] / roots[1, ..., 2] - 1))
        print(f"{name}: {errors}, root depth {depth_error:.1f} %, on {points.shape[1]} of {total} people")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--coco", type=Path, help="a person_keypoints.json")
    parser.add_argument("--turned", type=Path, help="a person_keypoints.json, whose photos are turned")
    parser.add_argument("--distant", type=Path, help="a person_keypoints.json, whose people are put in 1080p frames")
    parser.add_argument("--empty-photos", type=Path, nargs="+", default=[], help="folders of photos of nobody")
    parser.add_argument("--scenes", help="a dataset from render_scenes.py")
    parser.add_argument("--model", default="edd-small")
    parser.add_argument("--runtime", default="torch")
    parser.add_argument("--size", type=int, help="the longer side at which the model sees an image")
    args = parser.parse_args()
    pipeline = EDDEstimator.from_pretrained(args.model, runtime=args.runtime)
    estimator = partial(pipeline, size=args.size and {"longest_edge": args.size})
    if args.coco:
        measure_photos(estimator, read_annotations(args.coco)[1], pipeline.processor.threshold)
    if args.turned:
        measure_turned_photos(estimator, read_annotations(args.turned)[1])
    if args.distant:
        measure_distant_people(estimator, read_annotations(args.distant)[1])
    for folder in args.empty_photos:
        counts = [len(estimator(photo)) for photo in list_photos(folder)]
        print(f"{folder}: {sum(counts)} false people, in {np.count_nonzero(counts)} of {len(counts)} photos")
    if args.scenes:
        measure_scenes(estimator, pipeline, args.scenes)
