"""A checkpoint on a dataset, under a named protocol."""

from collections.abc import Iterator
from os import PathLike
from typing import Any

import numpy as np
from datasets import Dataset
from tqdm import tqdm

from ..checkpoints import load_config
from ..core import Poses
from ..data import open_images, open_sequences
from ..data.schemas import scored_frames, skeleton_of
from ..formats.annotations import is_export
from ..inference import EDDEstimator, Lifter
from . import mupots, sequence_protocols
from .keypoint_ap import keypoint_ap, scored_joints
from .report import Report, Table
from .sequence_protocols import Clip

_FLIPPED = "Predictions are averaged with their mirror image's."
PROTOCOLS = {
    "h36m": "Root-relative errors in mm over all 17 joints, root included. mpjpe is protocol 1; pa_mpjpe, after a "
    "similarity fit, is protocol 2; n_mpjpe fits scale only; velocity is in mm a frame. Frames are pooled within an "
    f"action, and `mean` is the unweighted mean of the actions. {_FLIPPED}",
    "3dhp": "Valid frames, against the universal skeleton minus its pelvis, with no scaling or alignment. pck (below "
    f"150 mm) and auc (0 to 150 mm) cover 14 joints; mpjpe covers 17. `all` pools the frames. {_FLIPPED}",
    "joints": f"Root-relative errors in mm over the data's labelled joints, with all frames pooled. {_FLIPPED}",
    "mupots": "People above the threshold are matched greedily in 2D (40 px), and their bones rescaled to the "
    "universal skeleton's. PCK is below 150 mm over 14 joints; unmatched people count as wrong except in `_matched`. "
    "`mean` is the unweighted mean of the sequences; the joints pool all frames. The root depth is estimated.",
    "coco": "Keypoint AP and AR in percent, by pycocotools, from each image's 20 best poses with no threshold.",
}
_SEQUENCE_TABLES = {
    "h36m": sequence_protocols.human36m,
    "3dhp": sequence_protocols.mpi_inf_3dhp,
    "joints": sequence_protocols.pooled_errors,
}


def evaluate(
    model: str,
    data: str | PathLike[str],
    split: str | None = None,
    protocol: str | None = None,
    device: Any = None,
    runtime: str = "torch",
) -> Report:
    """
    Args:
        model: A bundled name, a folder or a Hub name.
        data: Anything that training takes. A file is used whole.
        split: By default `test`, else `validation`.
        protocol: By default the one that the dataset was prepared for, else `joints` or `coco`.
        runtime: As for the pipelines, to measure what a faster one costs in accuracy.
    """
    is_lifter = load_config(model).model_type == "dcgct"
    splits = (open_sequences if is_lifter else open_images)(data)
    is_file = list(splits) == ["train"] and is_export(data)
    split = split or ("train" if is_file else "test" if "test" in splits else "validation")
    if split not in splits:
        raise ValueError(f"{data} has no {split} split. Name one with --split: {', '.join(splits)}.")
    dataset = splits[split]

    suitable = [name for name in PROTOCOLS if (name in _SEQUENCE_TABLES) == is_lifter]
    protocol = protocol or dataset["protocol"][0] or suitable[-1]
    if protocol not in suitable:
        raise ValueError(f"This model is evaluated with {' or '.join(suitable)}, not {protocol}.")
    predict = (Lifter if is_lifter else EDDEstimator).from_pretrained(model, device, runtime)
    tables = _lifter_tables(predict, dataset, protocol) if is_lifter else _image_tables(predict, dataset, protocol)
    return Report(protocol, PROTOCOLS[protocol], tables)


def _lifter_tables(lift: Any, dataset: Dataset, protocol: str) -> dict[str, Table]:
    if not lift.model.config.use_refinement:
        return {"errors": _SEQUENCE_TABLES[protocol](list(_clips(lift, dataset, protocol, False)))}
    titles = {"refined with the estimated root depth": False, "refined with the true root depth, as in the paper": True}
    return {
        title: _SEQUENCE_TABLES[protocol](list(_clips(lift, dataset, protocol, true))) for title, true in titles.items()
    }


def _clips(lift: Any, dataset: Dataset, protocol: str, with_true_root: bool) -> Iterator[Clip]:
    for row in tqdm(dataset.with_format("numpy"), total=len(dataset), unit="clip", disable=None):
        skeleton, truth = skeleton_of(row), row["keypoints_3d_universal" if protocol == "3dhp" else "keypoints_3d"]
        if row["keypoints_2d"] is None or truth is None:
            raise ValueError(
                f"Clip {row['name']} lacks the 2D input or the 3D truth that the {protocol} protocol needs."
            )
        truth, pixels = truth.reshape(-1, len(skeleton), 3), row["keypoints_2d"].reshape(-1, len(skeleton), 2)
        fps = row["fps"] if row["fps"] is not None and row["fps"] > 0 else None
        options = {"image_size": row["image_size"], "intrinsics": row["intrinsics"], "fps": fps, "smooth": False}
        if with_true_root:
            options["root_depths"] = skeleton.origin(row["keypoints_3d"].reshape(truth.shape))[:, 0, 2]
        predicted = lift(pixels, skeleton=skeleton, check=False, **options).to_skeleton(skeleton).keypoints_3d
        truth = np.where(scored_frames(row, len(truth))[:, None, None], truth - skeleton.origin(truth), np.nan)
        yield Clip(str(row["group"]), predicted, truth, fps is not None)


def _image_tables(estimate: Any, dataset: Dataset, protocol: str) -> dict[str, Table]:
    rows = tqdm(dataset, unit="image", disable=None)
    if protocol == "mupots":
        return mupots.mupots(_mupots_frame(row, estimate(row["image"], intrinsics=row["intrinsics"])) for row in rows)
    images = ((estimate(row["image"], threshold=0), row["annotations"], skeleton_of(row)) for row in rows)
    return {"keypoints": {"all": keypoint_ap(images, scored_joints(skeleton_of(dataset[0])))}}


def _mupots_frame(row: dict[str, Any], poses: Poses) -> mupots.Frame:
    people = [person for person in row["annotations"] if person["keypoints_3d_universal"]]
    if not people or skeleton_of(row) != mupots.SKELETON:
        raise ValueError(f"{row['name']} has no universal 3D joints. Prepare the data with prepare_mupots.py.")
    flagged, points = (
        np.reshape([p[key] for p in people], (-1, 17, 3)) for key in ("keypoints", "keypoints_3d_universal")
    )
    return mupots.Frame(row["group"], poses, flagged[..., :2], points)
