"""Write api.md from the docstrings."""

import inspect
import re
from collections.abc import Iterator
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

import hf_pose3d
from hf_pose3d import data, inference, pipelines
from hf_pose3d.models import mixins

PAGE = Path(__file__).with_name("api.md")
_INTRODUCTION = """# API reference

This page is made from the docstrings by `python docs/make_api.py`. The configs, processors, models and pipelines also
have the methods of their transformers base classes, such as `from_pretrained` and `save_pretrained`."""


def render() -> str:
    blocks, listed = [_INTRODUCTION], set()
    for module in (hf_pose3d, pipelines, inference, data):
        names = [name for name in module.__all__ if name not in listed and callable(getattr(module, name))]
        listed.update(names)
        blocks.append(f"## `{module.__name__}`")
        for name in names:
            blocks += _describe(name, getattr(module, name))
    blocks += ["## Pushing to the Hub"]
    for owner, cls in (("model", mixins.ModelCheckpointMixin), ("processor", mixins.CheckpointMixin)):
        blocks += _describe(f"{owner}.push_to_hub", cls.push_to_hub)
    return "\n\n".join(blocks) + "\n"


def _describe(name: str, item: Any) -> Iterator[str]:
    yield f"### `{name}`"
    yield f"```text\n{name}{_signature(item)}\n```"
    yield from _paragraphs(item)
    for member_name, member in _members(item).items():
        if paragraphs := _paragraphs(member):
            yield f"#### `{name}.{member_name}{_signature(member) if callable(member) else ''}`"
            yield from paragraphs


def _members(item: Any) -> dict[str, Any]:
    """The public methods and properties that are written in this package, but for the mixins'."""
    names = [name for base in getattr(item, "__mro__", ()) for name in vars(base)]
    members = {name: getattr(item, name) for name in names if name == "__call__" or not name.startswith("_")}
    homes = {name: getattr(getattr(own, "fget", own), "__module__", None) or "" for name, own in members.items()}
    ours = [name for name, home in homes.items() if home.startswith("hf_pose3d") and home != mixins.__name__]
    return {
        name: members[name]
        for name in ours
        if inspect.isroutine(members[name]) or inspect.isdatadescriptor(members[name])
    }


def _signature(item: Any) -> str:
    """Without annotations, and without the fields that a config has from transformers."""
    parameters = dict(inspect.signature(item).parameters)
    if is_dataclass(item):
        bases = [base for base in inspect.getmro(item) if base.__module__.startswith("hf_pose3d")]  # type: ignore[arg-type]
        own = {name for base in bases for name in inspect.get_annotations(base)}
        parameters = {name: parameter for name, parameter in parameters.items() if name in own}
    texts = [str(own.replace(annotation=own.empty)) for name, own in parameters.items() if name != "self"]
    return f"({', '.join(texts)})".replace("<factory>", "...")


def _paragraphs(item: Any) -> list[str]:
    """The docstring as Markdown: each `Args:` or `Attributes:` section becomes a list."""
    text = inspect.cleandoc(item.__doc__ or "")
    if is_dataclass(item) and text.startswith(f"{item.__name__}("):  # type: ignore[union-attr]
        return []  # what `dataclass` makes up for a class with no docstring
    text = re.sub(r"(?m)^(Args|Attributes):\n", "\n", text)
    text = re.sub(r"(?m)^    (\*{0,2}\w+(?:, \w+)*): ", r"- `\1`: ", text)
    text = re.sub(r"\n {8}", " ", text)
    return [paragraph.strip("\n") for paragraph in re.split(r"\n\n+", text) if paragraph.strip()]


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
