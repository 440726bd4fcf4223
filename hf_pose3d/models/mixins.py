"""What our configs, processors and models add to transformers' saving and loading."""

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path, PurePath
from typing import Any, ClassVar, Self

from transformers.utils import cached_file

_STUB = "hf_pose3d_stub"
_STUB_SOURCE = '''"""Lets transformers find the installed hf_pose3d package when it has not been imported."""

from hf_pose3d import DCGCTConfig, DCGCTModel, DCGCTProcessor, EDDConfig, EDDForPose3D, EDDImageProcessor, EDDModel
'''
_PUSH_OPTIONS = ("private", "token", "commit_message", "commit_description", "revision", "create_pr", "tags")
_LOOKUP_OPTIONS = ("cache_dir", "token", "revision", "local_files_only", "subfolder")
_BUNDLED = Path(__file__).resolve().parents[1] / "checkpoints"


@dataclass(frozen=True)
class Origin:
    """The checkpoint that weights came from, read when they are loaded, since it may be gone when they are shared.

    Attributes:
        name: A bundled or a Hub name, if `is_public`. Otherwise a folder's name without the folders above it.
        card: The text of its README.md, if it has one.
        processor: The text of its preprocessor_config.json, if it has one.
        pipeline: The text of its pipeline_config.json, if it has one.
        is_changed: Whether the weights may have been trained, or given other joints, since.
    """

    name: str
    is_public: bool
    card: str = ""
    processor: str = ""
    pipeline: str = ""
    is_changed: bool = False

    @classmethod
    def read(cls, name_or_path: str, **options: Any) -> Self:
        def text(name: str) -> str:
            with suppress(OSError, ValueError):
                return Path(cached_file(name_or_path, name, **options)).read_text("utf-8-sig", errors="replace")
            return ""

        path = Path(name_or_path).resolve()
        is_on_hub = not path.exists() and bool(text("config.json"))
        texts = text("README.md"), text("preprocessor_config.json"), text("pipeline_config.json")
        return cls(name_or_path if is_on_hub else path.name, is_on_hub or path.parent == _BUNDLED, *texts)

    def changed(self) -> Self:
        return replace(self, is_changed=True)


class CheckpointMixin:
    """Saved files hold no local path, and load through the Auto classes without an import of ours."""

    # Our class for each Auto class that reads this object's file.
    auto_classes: ClassVar[dict[str, str]] = {}
    # What writes cards and pushes. The package sets it when it registers these classes.
    sharing: ClassVar[Any]

    @classmethod
    def register_for_auto_class(cls, auto_class: Any = None) -> None:
        """Loading through the stub calls this. Going along would copy our source into every later save."""

    def to_json_string(self, *args: Any, **options: Any) -> str:
        text = super().to_json_string(*args, **options)  # type: ignore[misc]
        return json.dumps(json.loads(text, object_hook=_without_paths), indent=2) + "\n"

    def save_pretrained(self, save_directory: str | PathLike[str], *args: Any, **options: Any) -> Any:
        should_push, repo_id = options.pop("push_to_hub", False), options.pop("repo_id", Path(save_directory).name)
        push_options = {name: options.pop(name) for name in _PUSH_OPTIONS if name in options}
        if self.auto_classes:
            self.auto_map = {auto_class: f"{_STUB}.{ours}" for auto_class, ours in self.auto_classes.items()}
        result = super().save_pretrained(save_directory, *args, **options)  # type: ignore[misc]
        if self.auto_classes:
            Path(save_directory, f"{_STUB}.py").write_text(_STUB_SOURCE)
        if should_push:
            self.push_to_hub(repo_id, **push_options)
        return result

    def push_to_hub(self, repo_id: str, **options: Any) -> Any:
        """Push this object's file. Nothing is made public, or goes to a public repository, without `private=False`.

        It takes transformers' `private`, `token`, `tags`, `commit_message`, `commit_description`, `revision` and
        `create_pr`.
        """
        return self.sharing.push_settings(self, repo_id, **options).warn_and_return_commit()


class ModelCheckpointMixin(CheckpointMixin):
    """A model remembers where it came from, so that the terms and the processor of those weights stay with them."""

    origin: Origin | None = None

    def default_processor(self) -> Any:
        """The processor that follows from the config."""
        raise NotImplementedError

    @classmethod
    def from_pretrained(cls, *args: Any, **options: Any) -> Any:
        loaded = super().from_pretrained(*args, **options)  # type: ignore[misc]
        model = loaded[0] if options.get("output_loading_info") else loaded
        if options.get("state_dict") is None:
            lookup = {name: options[name] for name in _LOOKUP_OPTIONS if name in options}
            model.origin = Origin.read(model.name_or_path, **lookup)
        return loaded

    def save_pretrained(self, save_directory: str | PathLike[str], *args: Any, **options: Any) -> None:
        super().save_pretrained(save_directory, *args, **options)
        if self.origin and options.get("is_main_process", True):
            self.sharing.save_inherited(self, Path(save_directory))

    def train(self, mode: bool = True) -> Self:
        if mode and self.origin:
            self.origin = self.origin.changed()
        return super().train(mode)  # type: ignore[misc]

    def push_to_hub(self, repo_id: str, processor: Any = None, card: str | None = None, **options: Any) -> Any:
        """Push the weights, the config, a processor and a card, in one commit.

        Nothing is made public, or goes to a public repository, without `private=False`.

        Args:
            processor: By default, the repository keeps its own if that fits the model. Otherwise it gets the one that
                was saved with the model, or else the one that follows from the config.
            card: The text of the card. By default one is generated, unless the repository has one that a person wrote.
            options: transformers' `private`, `token`, `tags`, `commit_message`, `commit_description`, `revision`,
                `create_pr` and `max_shard_size`.
        """
        return self.sharing.push_model(self, repo_id, processor, card, **options).warn_and_return_commit()


def _without_paths(settings: dict[str, Any]) -> dict[str, Any]:
    return {
        name: PurePath(value).name if isinstance(value, str) and PurePath(value).is_absolute() else value
        for name, value in settings.items()
        if not name.endswith("name_or_path")
    }
