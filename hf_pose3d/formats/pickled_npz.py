"""The .npz files of VideoPose3D, which hold pickled dicts of arrays. Nothing that the pickle names is run."""

import pickle
import zipfile
from os import PathLike
from typing import Any

import numpy as np


class _DType:
    """Stands in for numpy's, whose own state can make raw bytes pass for object pointers."""

    def __init__(self, name: str, *_: Any) -> None:
        self.value = np.dtype(str(name))

    def __setstate__(self, state: tuple) -> None:
        self.value = self.value.newbyteorder(state[1])


class _Array:
    def __init__(self, *_: Any) -> None:
        self.value: Any = None

    def __setstate__(self, state: tuple) -> None:
        _, shape, dtype, is_fortran, data = state
        if dtype.value.hasobject:
            for length in reversed(shape[1:]):
                data = [data[start : start + length] for start in range(0, len(data), length)]
            self.value = data if shape else data[0]
        else:
            self.value = np.frombuffer(data, dtype.value).reshape(shape, order="F" if is_fortran else "C")


def _scalar(dtype: _DType, data: bytes) -> Any:
    return np.frombuffer(data, dtype.value).item()


class _ArrayUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        allowed = {"_reconstruct": _Array, "ndarray": _Array, "dtype": _DType, "scalar": _scalar}
        if module.partition(".")[0] != "numpy" or name not in allowed:
            raise pickle.UnpicklingError(f"its pickle asks for {module}.{name}, which is not an array")
        return allowed[name]


def _unwrap(value: Any, done: dict[int, Any]) -> Any:
    """`done` holds what is unwrapped already, since a short pickle can refer to one list a billion times."""
    if id(value) not in done:
        if isinstance(value, dict):
            done[id(value)] = {key: _unwrap(item, done) for key, item in value.items()}
        elif isinstance(value, list | tuple):
            done[id(value)] = [_unwrap(item, done) for item in value]
        else:
            return _unwrap(value.value, done) if isinstance(value, _Array) else value
    return done[id(value)]


def read_pickled(path: str | PathLike[str], key: str) -> Any:
    """The object stored under `key`, as dicts, lists, plain values and numeric arrays."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open(f"{key}.npy") as file:
            np.lib.format.read_magic(file)
            if not np.lib.format.read_array_header_1_0(file)[2].hasobject:
                raise ValueError("it is a plain array, not a dict of them")
            return _unwrap(_ArrayUnpickler(file).load(), {})
    except OSError:
        raise
    except Exception as error:  # a damaged pickle fails in any way at all
        raise ValueError(f"Cannot read {key} from {path}: {error}.") from error
