"""What a photo's EXIF says of its orientation and focal length."""

import struct
from numbers import Real
from typing import Any

from PIL import Image
from PIL.ExifTags import IFD, Base

from .camera import same_shape

_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_CAMERA_TAGS = (
    Base.FocalLengthIn35mmFilm,
    Base.FocalLength,
    Base.FocalPlaneXResolution,
    Base.FocalPlaneResolutionUnit,
    Base.ExifImageWidth,
    Base.ExifImageHeight,
)
_MILLIMETRES = {2: 25.4, 3: 10, 4: 1}  # in each FocalPlaneResolutionUnit
# The shapes of a single, whole shot. Phones fill their screens with anything from 16:9 to 21:9.
_SHAPES = ((1, 1), (4, 5), (3, 4), (2, 3))
_WIDE_SHAPES = (1.76, 2.4)


def apply_exif(image: Image.Image) -> Image.Image:
    """The image turned upright. A turned one keeps only the camera's tags, so that it is never turned again."""
    tags = _read_tags(image)
    if (method := _UPRIGHT.get(int(tags.get(Base.Orientation, 1)))) is None:
        return image
    # Pillow's own function writes every tag again, and fails on those that a camera stored with the wrong type.
    upright = image.transpose(method)
    upright.info = {key: value for key, value in image.info.items() if key in ("transparency", "icc_profile")}
    upright.info["camera_tags"] = {tag: tags[tag] for tag in _CAMERA_TAGS if tag in tags}
    return upright


def exif_focal_length(image: Image.Image) -> float | None:
    """In pixels of the image. None if it is not recorded, or if the image is seen to be cropped or stitched."""
    tags = image.info.get("camera_tags") or _read_tags(image)
    sides = sorted(image.size)
    recorded = sorted(tags[tag] for tag in (Base.ExifImageWidth, Base.ExifImageHeight) if tag in tags)
    is_wide = _WIDE_SHAPES[0] < sides[1] / sides[0] < _WIDE_SHAPES[1]
    is_whole = is_wide or any(same_shape(sides, shape) for shape in _SHAPES)
    if not is_whole or (len(recorded) == 2 and not same_shape(sides, recorded)):
        return None
    if Base.FocalLengthIn35mmFilm in tags:
        # The equivalent is by the diagonal: 36 mm wide at 3:2, and 34.6 mm at 4:3. Other shapes are cut from those.
        return tags[Base.FocalLengthIn35mmFilm] * sides[1] / (34.6 if same_shape(sides, (3, 4)) else 36)
    if len(recorded) == 2 and {Base.FocalLength, Base.FocalPlaneXResolution} <= tags.keys():
        unit = _MILLIMETRES.get(int(tags.get(Base.FocalPlaneResolutionUnit, 2)), 0)
        sensor_width = recorded[1] / tags[Base.FocalPlaneXResolution] * unit
        # An editor that resizes leaves this resolution as it was, which shows as a sensor of no usual size.
        if 21 < sensor_width < 45:
            return tags[Base.FocalLength] * sides[1] / sensor_width
    return None


def _read_tags(image: Image.Image) -> dict[int, Any]:
    """The tags that hold a positive number. A damaged EXIF block is no reason to refuse a photo."""
    image.load()  # Pillow turns a TIFF as it loads it, and then drops the orientation.
    try:
        exif = image.getexif()
        tags = exif.get_ifd(IFD.Exif) | {Base.Orientation: exif.get(Base.Orientation)}
    except LookupError, OSError, SyntaxError, TypeError, ValueError, struct.error:
        return {}
    return {tag: float(value) for tag, value in tags.items() if isinstance(value, Real) and 0 < float(value) < 1e9}
