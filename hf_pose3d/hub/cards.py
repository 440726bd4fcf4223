"""Model cards: generating one, carrying terms over, and telling ours from one that a person wrote."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from huggingface_hub import EvalResult, ModelCardData
from huggingface_hub.repocard import REGEX_YAML_BLOCK
from transformers import PreTrainedConfig

from ..core import get_skeleton
from ..models.mixins import Origin

CARD = "README.md"
REPO_PLACEHOLDER = "YOUR_NAME/YOUR_MODEL"  # replaced at each push
_HUB_TASK = "keypoint-detection"  # the Hub takes only tasks from its own list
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
_TERMS_APPLY = "The terms of the starting weights and of the training data apply to these weights."
_ABOUT_TERMS = re.compile(r"(?<![/\w])(terms|licen[cs]e[sd]?|commercial(ly)?)\b", re.IGNORECASE)
_STAMP = "\n<!-- Written by hf_pose3d ({}). Once you edit this card, it is no longer replaced. -->\n"


@dataclass
class Provenance:
    """What a card says of where the weights came from. Names must not be local paths."""

    origin: Origin | None = None
    data: Sequence[str] = ()
    validation_data: Sequence[str] = ()
    steps: int = 0
    license: str | None = None  # by default the origin's
    metrics: Mapping[str, float] = field(default_factory=dict)


def model_card(config: PreTrainedConfig, provenance: Provenance) -> str:
    summary, task, arguments = _USAGE[config.model_type]
    metrics = {name: round(value, 2) for name, value in provenance.metrics.items() if name in _METRIC_NAMES}
    validation = ", ".join(provenance.validation_data)
    results = [
        EvalResult(_HUB_TASK, "custom", validation, name, value, metric_name=_METRIC_NAMES[name])
        for name, value in metrics.items()
    ]
    origin = provenance.origin
    inherited, _ = _split(origin.card if origin else "")
    licence = {name: value for name, value in inherited.items() if name in ("license", "license_name", "license_link")}
    if not licence or provenance.license not in (None, licence.get("license")):
        licence = {"license": provenance.license or "other"}
    metadata = ModelCardData(
        library_name="transformers",
        pipeline_tag=_HUB_TASK,
        base_model=origin.name if origin and origin.is_public else inherited.get("base_model"),
        tags=["hf_pose3d", task],
        model_name=REPO_PLACEHOLDER if results else None,
        eval_results=results or None,
        **licence,
    )

    facts = [f"Joints, in order: {_listed(get_skeleton(config.skeleton).joint_names)}."]
    if origin:
        facts.append(f"Started from {_as_text(origin.name)}.")
    if provenance.data:
        facts.append(f"Trained for {provenance.steps} steps on {_listed(provenance.data)}.")
    facts.append("Results are in metres. Scale and distance from one camera are estimates.")
    sections = [
        f"# {REPO_PLACEHOLDER}",
        f"{summary} It needs the `hf_pose3d` package.",
        "```python\nimport hf_pose3d\nfrom transformers import pipeline\n\n"
        f'predict = pipeline("{task}", model="{REPO_PLACEHOLDER}")\nposes = predict({arguments})\n```',
        "\n".join(f"- {fact}" for fact in facts),
    ]
    if metrics:
        rows = "\n".join(f"| {_METRIC_NAMES[name]} | {value} |" for name, value in metrics.items())
        sections += [f"## Results on {_listed(provenance.validation_data)}", f"| Measure | Value |\n|---|---|\n{rows}"]
    sections += ["## Terms", _TERMS_APPLY, *(_inherited_terms(origin) if origin else [])]
    return stamped(_join(metadata.to_dict(), "\n" + "\n\n".join(sections) + "\n"))


def write_card(folder: Path, card: str) -> None:
    if is_replaceable(read_card(folder)):
        (folder / CARD).write_text(card, encoding="utf-8")


def read_card(folder: Path) -> str:
    """The folder's card, or nothing."""
    return (folder / CARD).read_text("utf-8-sig", errors="replace") if (folder / CARD).is_file() else ""


def stamped(card: str) -> str:
    """`card` with a checksum at its end, by which any later edit shows."""
    return card + _STAMP.format(hashlib.sha256(card.encode()).hexdigest()[:12])


def is_replaceable(card: str) -> bool:
    """Whether `card` holds nothing that a person wrote."""
    return not card.strip() or card == stamped(_unstamped(card))


def card_to_push(card: str, on_hub: str, generated: str, repo_id: str, tags: Sequence[str]) -> str:
    """The card that a repository gets. Ours never replaces one that a person wrote.

    It is given what it lacks of the `generated` card: the fields that the Hub files it under, and the terms.
    """
    if is_replaceable(card) and not is_replaceable(on_hub):
        card, generated = on_hub, card_to_push(card, "", generated, repo_id, ())
    own, text = _split(_unstamped(card))
    ours, our_text = _split(_unstamped(generated))
    metadata = own | {name: value for name, value in ours.items() if name not in {*own, "model-index"}}
    if "license" in own:
        metadata = {name: value for name, value in metadata.items() if name in own or not name.startswith("license")}
    every_tag = [*_as_list(own.get("tags")), *_as_list(ours.get("tags")), *_as_list(_split(on_hub)[0].get("tags"))]
    metadata["tags"] = list(dict.fromkeys([*every_tag, *tags]))
    text = text if text.strip() else our_text
    if not _terms(text) and (terms := _terms(our_text)):
        text = "\n\n".join([text.rstrip(), "## Terms", *terms]) + "\n"
    result = _join(metadata, text).replace(REPO_PLACEHOLDER, repo_id)
    return stamped(result) if is_replaceable(card) else result


def shown_pictures(card: str, folder: Path) -> list[str]:
    """The pictures in `folder` that `card` shows."""
    names = re.findall(r"""(?:!\[[^\]]*\]\(|<img[^>]*src=["'])(?:\./)?([\w ./-]+\.(?:png|jpe?g|gif|webp|svg))""", card)
    inside = [name for name in names if (folder / name).resolve().is_relative_to(folder.resolve())]
    return [name for name in inside if (folder / name).is_file() and not name.startswith(("/", ".."))]


def _inherited_terms(origin: Origin) -> list[str]:
    metadata, text = _split(_unstamped(origin.card))
    licence = metadata.get("license_name") or metadata.get("license")
    stated = [f"The licence of {_as_text(origin.name)} is {_as_text(str(licence))}."] if licence else []
    return list(dict.fromkeys(stated + _terms(text)))


def _terms(text: str) -> list[str]:
    """The paragraphs and list items that speak of terms, or stand under a heading that does."""
    prose = re.sub(r"```.*?```", "", text, flags=re.DOTALL)
    found, is_section = [], False
    for block in map(str.strip, re.split(r"\n\s*\n|\n(?=[-*] |#)", re.sub(r"(?m)^(#.*)$", r"\1\n", prose))):
        if block.startswith("#"):
            is_section = bool(_ABOUT_TERMS.search(block))
        elif block not in ("", _TERMS_APPLY) and (is_section or _ABOUT_TERMS.search(block)):
            found.append(block)
    return found


def _unstamped(card: str) -> str:
    return card.rpartition(_STAMP.partition("{")[0])[0] if card.endswith(_STAMP.partition("}")[2]) else card


def _split(card: str) -> tuple[dict[str, Any], str]:
    """The metadata and the text. A header that is not a YAML mapping counts as text, and so is not lost."""
    header = REGEX_YAML_BLOCK.search(card)
    try:
        metadata = yaml.safe_load(header[2]) if header else None
    except yaml.YAMLError:
        metadata = None
    return (metadata, card[header.end() :]) if header and isinstance(metadata, dict) else ({}, card)


def _join(metadata: Mapping[str, Any], text: str) -> str:
    return f"---\n{yaml.safe_dump(metadata, sort_keys=False, allow_unicode=True)}---\n{text}"


def _as_list(tags: Any) -> list[str]:
    return tags if isinstance(tags, list) else [tags] if tags else []


def _as_text(name: str) -> str:
    """A code span, in which no Markdown or HTML takes effect."""
    return "`" + re.sub(r"[`\s]+", " ", name) + "`"


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(_as_text, names))
