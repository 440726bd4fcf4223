"""The overlay beside the 3D view."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw
from PIL.PngImagePlugin import PngInfo

from ..core import Camera, Poses
from ..core.images import to_rgb
from ..formats.atomic import RESULT_MARK
from ..formats.images import PHOTO_SUFFIXES, read_image
from ..formats.video import is_video
from .figures import draw_figure, person_colour
from .scene import Scene

MAX_PICTURES = 100_000
_SUPERSAMPLING = 2  # Pillow does not smooth the edges of lines


def draw_poses(poses: Poses, image: Any = None, frame: int = 0, height: int = 640) -> Image.Image:
    """One frame's people over `image`, beside a 3D view.

    By default the image is the photo that they came from, or a blank one if there is no such file of the right size.
    """
    source, people = poses.source_of(frame), poses[poses.frame == frame]
    if image is None and Path(source.name).is_file() and Path(source.name).suffix.lower() in PHOTO_SUFFIXES:
        photo = read_image(source.name)
        # A loaded result has only the photo's name, which another photo may have too.
        image = photo if photo.size == source.camera.image_size else None
    scene = Scene(
        replace(people, frame=0 * people.frame, sources=(replace(source, num_frames=1),)), height * _SUPERSAMPLING
    )
    return side_by_side(people, image, source.camera, scene.draw(np.arange(len(people)))).reduce(_SUPERSAMPLING)


def side_by_side(people: Poses, image: Any, camera: Camera, scene: Image.Image) -> Image.Image:
    overlay = _draw_overlay(people, image, camera, scene.height)
    picture = Image.new("RGB", (overlay.width + scene.width, scene.height), "white")
    picture.paste(overlay, (0, (scene.height - overlay.height) // 2))
    picture.paste(scene, (overlay.width, 0))
    return picture


def write_pictures(poses: Poses, path: Path) -> None:
    """One frame goes to `path`; several go beside it, as `NAME_FRAME_PHOTO.png`.

    Every photo is drawn, but of a source with many frames only those with people.
    """
    if any(is_video(source.name) for source in poses.sources):
        raise ValueError("A video is drawn to .mp4 or .html, not to .png.")
    if (count := len(np.unique(poses.frame))) > MAX_PICTURES:
        raise ValueError(f"{count} frames are too many for pictures; the limit is {MAX_PICTURES}.")
    mark, digits, first_frame = PngInfo(), len(str(poses.num_frames - 1)), 0
    mark.add_text("Software", RESULT_MARK)
    for _, own in poses.by_source():
        photo_name = Path(own.sources[0].name).stem[:100]
        for frame, rows in (own.frames() or {0: np.empty(0, int)}).items():
            stem = "_".join(filter(None, [path.stem, str(first_frame + frame).zfill(digits), photo_name]))
            target = path if poses.num_frames == 1 else path.with_stem(stem)
            draw_poses(own[rows], frame=frame).save(target, "PNG", compress_level=1, pnginfo=mark)
        first_frame += own.num_frames


def _draw_overlay(people: Poses, image: Any, camera: Camera, side: int) -> Image.Image:
    scale = min(side / camera.height, 2.5 * side / camera.width)
    # Video needs an even width.
    size = 2 * max(1, round(camera.width * scale / 2)), max(1, round(camera.height * scale))
    if image is None:
        overlay = Image.new("RGB", size, (60, 60, 60))
    else:
        overlay = to_rgb(image).resize(size, Image.Resampling.BILINEAR, reducing_gap=2)
    draw = ImageDraw.Draw(overlay)
    for person in np.argsort(-people.root[:, 2]):
        points = people.keypoints_2d[person] * scale
        width = float(np.clip(np.ptp(points, axis=0).max() / 70, side / 300, side / 130))
        draw_figure(
            draw,
            points,
            people.keypoint_scores[person],
            people.skeleton,
            person_colour(people.track_id[person], person),
            width,
        )
    return overlay
