import struct
import zlib

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from PIL.ExifTags import IFD, Base

from hf_pose3d.core.images import photo_camera, to_rgb
from hf_pose3d.formats.images import list_photos, read_image


def difference(first, second):
    return np.abs(np.asarray(first, float) - np.asarray(second, float)).mean()


@pytest.mark.parametrize(
    ("mode", "suffix"), [("L", "png"), ("LA", "png"), ("RGBA", "png"), ("P", "gif"), ("CMYK", "jpg")]
)
def test_every_mode_reads_as_it_looks(photo, tmp_path, mode, suffix):
    (photo.quantize() if mode == "P" else photo.convert(mode)).save(path := tmp_path / f"photo.{suffix}")
    assert difference(read_image(path), photo.convert("L").convert("RGB") if "L" in mode else photo) < 6


@pytest.mark.parametrize("suffix", ["png", "tiff"])
def test_16_bits_are_scaled_and_not_clipped(photo, tmp_path, suffix):
    grey = photo.convert("L")
    Image.fromarray(np.asarray(grey, np.uint16) * 257).save(path := tmp_path / f"deep.{suffix}")
    assert difference(read_image(path), grey.convert("RGB")) == 0


@pytest.mark.parametrize("suffix", ["png", "jpg", "tiff", "webp"])
def test_exif_rotation_is_applied_once(photo, tmp_path, suffix):
    exif = Image.Exif()
    exif[0x0112] = 6
    photo.rotate(90, expand=True).save(path := tmp_path / f"sideways.{suffix}", exif=exif, quality=95)
    assert difference(to_rgb(read_image(path)), photo) < 4
    assert difference(to_rgb(Image.open(path)), photo) < 4


@pytest.mark.parametrize("orientation", range(2, 9))
def test_every_orientation_beside_a_tag_of_the_wrong_type(photo, tmp_path, orientation):
    exif = Image.Exif()
    exif.update({Base.Orientation: orientation, Base.Make: "72"})
    photo.crop((0, 0, 40, 30)).save(path := tmp_path / "a.jpg", exif=exif)
    expected = ImageOps.exif_transpose(Image.open(path))
    make, resolution = (struct.pack(">HH", tag, 2) for tag in (Base.Make, Base.XResolution))
    assert make in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(make, resolution))
    assert difference(read_image(path), expected) == 0


FULL_FRAME = {Base.FocalLengthIn35mmFilm: 120, Base.ExifImageWidth: 6000, Base.ExifImageHeight: 4000}
# 6000 pixels over 22.5 mm, with no 35 mm equivalent.
APS_C = FULL_FRAME | {
    Base.FocalLengthIn35mmFilm: 0,
    Base.FocalLength: 45,
    Base.FocalPlaneXResolution: 6000 / 22.5 * 25.4,
}


@pytest.mark.parametrize(
    ("tags", "size", "focal_length"),
    [
        (FULL_FRAME, (90, 60), 300),
        (FULL_FRAME, (60, 90), 300),
        (APS_C, (90, 60), 180),
        ({Base.FocalLengthIn35mmFilm: 26}, (80, 60), 26 * 100 / 43.27),
        (FULL_FRAME, (80, 60), None),
        ({Base.FocalLengthIn35mmFilm: 26}, (90, 80), None),
        (APS_C | {Base.ExifImageWidth: 900, Base.ExifImageHeight: 600}, (90, 60), None),
        ({Base.FocalLengthIn35mmFilm: 26}, (300, 60), None),
        ({Base.FocalLength: 4.2}, (90, 60), None),
    ],
)
@pytest.mark.parametrize("orientation", [1, 6])
def test_the_exif_focal_length_follows_a_resize_but_not_a_crop(tmp_path, tags, size, focal_length, orientation):
    exif = Image.Exif()
    exif[Base.Orientation] = orientation
    exif.get_ifd(IFD.Exif).update(tags)
    Image.new("L", size).save(tmp_path / "a.jpg", exif=exif)
    picture = to_rgb(read_image(tmp_path / "a.jpg"))
    camera = photo_camera(picture)
    assert (camera.from_exif, camera.assumed) == (bool(focal_length), not focal_length)
    assert camera.fx == pytest.approx(focal_length or max(size), rel=1e-3)
    assert photo_camera(picture, (5, 5, 1, 1)).fx == 5


def test_transparency_hides_what_is_under_it():
    assert to_rgb(Image.new("RGBA", (1, 1), (200, 0, 0, 0))).getpixel((0, 0)) == (255, 255, 255)


@pytest.mark.parametrize(
    "change",
    [
        lambda array: array / 255,
        lambda array: array.astype(np.float32),
        lambda array: array.astype(np.int64),
        lambda array: array.astype(np.uint16) * 257,
        lambda array: array.transpose(2, 0, 1),
        lambda array: torch.tensor(array).permute(2, 0, 1) / 255,
    ],
)
def test_arrays_in_any_usual_range_and_order(photo, change):
    assert difference(to_rgb(change(np.asarray(photo))), photo) == 0


@pytest.mark.parametrize(
    "array", [np.zeros(9), np.zeros((9, 9, 7)), np.zeros((0, 9, 3)), np.full((9, 9), np.nan), -np.ones((9, 9)), None]
)
def test_what_is_no_image_is_refused(array):
    with pytest.raises(ValueError, match="must"):
        to_rgb(array)


def test_corrupt_files_are_named(photo, tmp_path):
    photo.save(path := tmp_path / "cut.jpg")
    for content in (path.read_bytes()[:5000], b"", b"text"):
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"cut\.jpg"):
            read_image(path)


@pytest.mark.parametrize("side", [12_000, 60_000])
def test_a_huge_image_is_refused_from_its_header(tmp_path, side):
    Image.new("L", (1, 1)).save(path := tmp_path / "huge.png")
    content = bytearray(path.read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    path.write_bytes(content)
    with pytest.raises(ValueError, match="120 megapixels"):
        read_image(path)


def test_a_folder_lists_photos_in_any_letter_case(tmp_path):
    for name in ("b.JPG", "a.png", "._a.png", "notes.txt"):
        (tmp_path / name).touch()
    assert [path.name for path in list_photos(tmp_path)] == ["a.png", "b.JPG"]
