"""What the lifter and the EDD estimator share: a model, its processor, a runtime and saved settings."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

from ..runtimes import make_runner
from .loading import (
    SETTINGS_NAME,
    check_model_type,
    default_device,
    load_model,
    load_processor,
    read_settings,
    write_settings,
)

type Runtime = str | PathLike[str]


class ModelRunner:
    """A subclass takes its `setting_names` as arguments. One whose name ends in `lifter` is a lifter of its own, which
    is saved in a subfolder of that name.
    """

    model_type: ClassVar[str]
    setting_names: ClassVar[tuple[str, ...]]

    def __init__(self, model: Any, processor: Any, runtime: Runtime = "torch") -> None:
        check_model_type(model, self.model_type)
        self.model, self.processor, self.runtime = model, processor, runtime
        self.runner: Callable[..., Any] = make_runner(model, runtime)

    @classmethod
    def load(cls, name: str, device: Any = None, runtime: Runtime = "torch", **hub_options: Any) -> Self:
        model = load_model(name, cls.model_type, **hub_options).to(default_device() if device is None else device)
        return cls(model, load_processor(name, **hub_options), runtime, **cls.stored_settings(name, **hub_options))

    @classmethod
    def stored_settings(cls, name: str, **hub_options: Any) -> dict[str, Any]:
        from .lifter import Lifter  # a subclass

        settings = read_settings(name, **hub_options)
        if unknown := set(settings) - set(cls.setting_names):
            raise ValueError(f"The {SETTINGS_NAME} of {name} has an unknown setting: {', '.join(sorted(unknown))}.")
        for key, value in settings.items():
            if key.endswith("lifter") and value == key:
                subfolder = Path(hub_options.get("subfolder", ""), key).as_posix()
                settings[key] = Lifter.load(name, "cpu", **hub_options | {"subfolder": subfolder})
        return settings

    @property
    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.setting_names}

    def save_settings(self, folder: str | PathLike[str]) -> None:
        settings = {name: value for name, value in self.settings.items() if value is not None}
        for name, value in settings.items():
            if isinstance(value, ModelRunner):
                value.model.save_pretrained(Path(folder, name))
                value.processor.save_pretrained(Path(folder, name))
                settings[name] = name
        if settings or Path(folder, SETTINGS_NAME).exists():
            write_settings(folder, settings)
