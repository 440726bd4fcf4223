"""Generated model cards."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from huggingface_hub import EvalResult, ModelCardData
from transformers import PreTrainedConfig

from ..core import get_skeleton

REPO_PLACEHOLDER = "YOUR_NAME/YOUR_MODEL"  # replaced at each push
_USAGE = {
    "edd": (
        "An EDD model: a photo in, the 3D poses of everyone in it out.",
        "pose-estimation-3d",
        '"photo.jpg"',
    ),
    "dcgct": (
        "A DC-GCT model: 2D keypoints in, 3D poses out.",
        "pose-lifting",
        "keypoints, skeleton=predict.model.skeleton, image_size=(width, height)",
    ),
}
_METRIC_NAMES = {
    "ap": "Keypoint AP (%)",
    "mpjpe": "MPJPE (mm)",
    "pa_mpjpe": "PA-MPJPE (mm)",
    "depth_error": "Joint depth error (mm)",
    "distance_error": "Median distance error (%)",
    "lifted_depth_error": "Joint depth error against model-labelled depth (mm)",
    "lifted_distance_error": "Median distance error against model-labelled depth (%)",
}


@dataclass
class Provenance:
    """What a card says of where the weights came from. Names must not be local paths."""

    base_model: str | None = None
    data: Sequence[str] = ()
    validation_data: Sequence[str] = ()
    steps: int = 0
    license: str = "other"
    metrics: Mapping[str, float] = field(default_factory=dict)


def model_card(config: PreTrainedConfig, provenance: Provenance) -> str:
    summary, task, arguments = _USAGE[config.model_type]
    metrics = {name: round(value, 2) for name, value in provenance.metrics.items() if name in _METRIC_NAMES}
    validation = ", ".join(provenance.validation_data)
    results = [
        EvalResult("keypoint-detection", "custom", validation, name, value, metric_name=_METRIC_NAMES[name])
        for name, value in metrics.items()
    ]
    metadata = ModelCardData(
        library_name="transformers",
        license=provenance.license,
        tags=["hf_pose3d", task],
        model_name=REPO_PLACEHOLDER,
        eval_results=results or None,
    )

    facts = [f"Joints, in order: {_listed(get_skeleton(config.skeleton).joint_names)}."]
    if provenance.base_model:
        facts.append(f"Started from {_as_text(provenance.base_model)}.")
    if provenance.data:
        facts.append(f"Trained for {provenance.steps} steps on {_listed(provenance.data)}.")
    facts.append(f"Licence: {_as_text(provenance.license)}. The terms of the starting weights and of the data apply.")
    facts.append("Results are in metres. Scale and distance from one camera are estimates.")
    sections = [
        f"---\n{metadata.to_yaml()}\n---",
        f"# {REPO_PLACEHOLDER}",
        f"{summary} It needs the `hf_pose3d` package.",
        "```python\nimport hf_pose3d\nfrom transformers import pipeline\n\n"
        f'predict = pipeline("{task}", model="{REPO_PLACEHOLDER}")\nposes = predict({arguments})\n```',
        "\n".join(f"- {fact}" for fact in facts),
    ]
    if metrics:
        rows = "\n".join(f"| {_METRIC_NAMES[name]} | {value} |" for name, value in metrics.items())
        sections += [f"## Results on {_listed(provenance.validation_data)}", f"| Measure | Value |\n|---|---|\n{rows}"]
    return "\n\n".join(sections) + "\n"


def _as_text(name: str) -> str:
    """A code span, in which no Markdown or HTML takes effect."""
    return "`" + re.sub(r"[`\s]+", " ", name) + "`"


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(_as_text, names))
