"""Camera calibrations: OpenCV's and ROS's YAML, and the TOML of Pose2Sim and Anipose."""

import re
import tomllib
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import yaml

from ..core.camera import Calibration, Camera

_MOST_BYTES = 2**20
# Each program picks its own keys. These are in lower case, without separators.
_MATRIX = ("cameramatrix", "matrix", "k", "mtx", "intrinsicmatrix", "intrinsics", "intrinsic")
_DISTORTION = ("distortioncoefficients", "distortions", "distortion", "distcoeffs", "distcoeff", "dist", "d")
_SIZE = ("size", "imagesize", "resolution")
_SIDES = (("imagewidth", "width"), ("imageheight", "height"))
_FISHEYE = ("fisheye", "fisheyemodel")
_MODELS = {"plumbbob": False, "rationalpolynomial": False, "equidistant": True, "fisheye": True}


def read_calibration(path: str | PathLike[str]) -> Calibration:
    """`Calib.toml:cam02` picks one camera of a file that has several."""
    file, name = Path(path), None
    if not file.is_file() and (parts := re.fullmatch(r"(.+\.(?:toml|ya?ml)):(.+)", fspath(path), re.IGNORECASE)):
        file, name = Path(parts[1]), parts[2]
    if not file.is_file():
        raise FileNotFoundError(f"There is no file {file}.")
    try:
        cameras = _find_cameras(_parse(file))
        if not cameras:
            raise ValueError("it has no camera_matrix")
        if name is None and len(cameras) == 1:
            [name] = cameras
        if name in cameras:
            return _to_calibration(cameras[name])
    except (ValueError, TypeError, OverflowError, RecursionError, yaml.YAMLError) as error:
        reason = " ".join(str(error).split()).rstrip(".")
        raise ValueError(f"{file} is not a calibration in OpenCV's YAML or Pose2Sim's TOML: {reason}.") from error
    raise ValueError(f"{file} has the cameras {', '.join(cameras)}. Choose one, as in {file}:{next(iter(cameras))}")


def _parse(file: Path) -> Any:
    if file.stat().st_size > _MOST_BYTES:
        raise ValueError("it is larger than 1 MB")
    text = file.read_text(encoding="utf-8-sig", errors="replace")
    if file.suffix.lower() == ".toml":
        return tomllib.loads(text)
    # OpenCV's first line is not valid YAML. The base loader passes over its tags, and leaves numbers as text.
    return yaml.load(re.sub(r"(?m)^%YAML.*", "", text), yaml.BaseLoader)


def _find_cameras(content: Any) -> dict[str, dict[str, Any]]:
    """By name: the file itself, or else its tables."""
    tables = [("camera", content), *content.items()] if isinstance(content, dict) else []
    cameras: dict[str, dict[str, Any]] = {}
    for key, table in tables:
        fields = {_plain(field): value for field, value in table.items()} if isinstance(table, dict) else {}
        if fields.keys() & _MATRIX:
            name = fields["name"] if fields.get("name") and isinstance(fields["name"], str) else key
            cameras[key if name in cameras else name] = fields
    return cameras


def _to_calibration(fields: dict[str, Any]) -> Calibration:
    def first(keys: tuple[str, ...]) -> Any:
        return next((fields[key] for key in keys if key in fields), None)

    matrix = _numbers(first(_MATRIX))
    if len(matrix) != 9 or [matrix[3], *matrix[6:]] != [0, 0, 0, 1]:
        raise ValueError("its camera matrix is not [[fx, 0, cx], [0, fy, cy], [0, 0, 1]]")
    if first(_DISTORTION) is None and (unknown := [key for key in fields if re.search(r"dist|coef|^k\d", key)]):
        raise ValueError(f"name its distortion distortion_coefficients, not {unknown[0]}")
    model = _plain(fields.get("distortionmodel", "plumb_bob"))
    if model not in _MODELS:
        raise ValueError(f"its distortion model, {model}, is not one of OpenCV's")
    fisheye = _MODELS[model] or _plain(first(_FISHEYE)) in ("true", "1")

    sides = _numbers(first(_SIZE)) or [side for keys in _SIDES for side in _numbers(first(keys))]
    # Pose2Sim writes twice the centre where it does not know the size.
    size = (int(sides[0]), int(sides[1])) if len(sides) == 2 and all(side.is_integer() for side in sides) else None
    fx, _, cx, _, fy, cy = matrix[:6]
    checked = Camera(fx, fy, cx, cy, *(size or (1, 1)), distortion=tuple(_numbers(first(_DISTORTION))), fisheye=fisheye)
    return Calibration((fx, fy, cx, cy), size, checked.distortion, fisheye)


def _numbers(value: Any) -> list[float]:
    """Of a number, a list, a list of rows, or OpenCV's table with `data`."""
    value = value.get("data", value) if isinstance(value, dict) else value
    if not isinstance(value, list):
        return [] if value is None else [float(value)]
    rows = [row if isinstance(row, list) else [row] for row in value]
    if sum(map(len, rows)) > 14:
        raise ValueError("one of its lists has too many numbers")
    return [float(number) for row in rows for number in row]


def _plain(key: Any) -> str:
    return re.sub(r"[\W_]", "", str(key).lower()) if isinstance(key, str | int) else ""
