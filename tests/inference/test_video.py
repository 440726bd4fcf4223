import av
import numpy as np
import pytest
import skimage.data
from PIL import Image

from hf_pose3d import Poses
from hf_pose3d.core.errors import IncompleteVideoWarning
from hf_pose3d.formats.video import VideoReader
from hf_pose3d_cli import main

CODECS = {"mp4": "libx264", "mov": "libx264", "mkv": "libx264", "avi": "mpeg4", "webm": "libvpx-vp9"}
SMALL = {"longest_edge": 256}


def pan(count):
    photo = Image.fromarray(skimage.data.camera()).convert("RGB").resize((256, 256))
    return [photo.crop((-2 * frame, 0, 320 - 2 * frame, 256)) for frame in range(count)]


def write_clip(path, images, stamps=None, rotation=0):
    """At 10 frames a second, unless `stamps` say which tenths."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(CODECS[path.suffix[1:]], 10, {"g": "2"})
        stream.cctx.width, stream.cctx.height = images[0].size
        if rotation:
            stream.set_display_rotation(rotation)
        for stamp, image in zip(stamps or range(len(images)), images, strict=True):
            frame = av.VideoFrame.from_image(image)
            frame.pts = stamp
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def test_a_video_becomes_one_track_and_a_movie_of_it(estimate, tmp_path):
    poses = estimate(write_clip(tmp_path / "clip.mp4", pan(8)), size=SMALL)
    assert (poses.track_id.tolist(), poses.time.tolist()) == ([0] * 8, pytest.approx(np.arange(8) / 10))
    assert poses.keypoints_2d[-1, 0, 0] - poses.keypoints_2d[0, 0, 0] == pytest.approx(14, abs=4)
    poses.save(tmp_path / "out.mp4")
    assert [(round(frame.time, 3), frame.image.size) for frame in VideoReader(tmp_path / "out.mp4")] == [
        (n / 10, (1216, 540)) for n in range(8)
    ]
    with pytest.raises(ValueError, match="The tracks are: 0"):
        estimate(tmp_path / "clip.mp4", end=0.3, tracks=[3], size=SMALL)


def test_live_frames_come_back_one_by_one(estimate):
    taken = []
    results = estimate((taken.append(image) or image for image in pan(3)), fps=10, size=SMALL)
    first = next(results)
    assert (first.track_id.tolist(), len(taken)) == ([0], 1)
    whole = Poses.concatenate([first, *results])
    assert (whole.frame.tolist(), whole.time.tolist(), whole.track_id.tolist()) == ([0, 1, 2], [0, 0.1, 0.2], [0] * 3)
    assert len(whole.sources) == 1


@pytest.mark.parametrize("suffix", ["mkv", "avi"])
def test_a_truncated_video_keeps_its_start_and_says_so(tmp_path, capsys, suffix):
    path = write_clip(tmp_path / f"clip.{suffix}", pan(24))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert main(["predict", str(path), "--stride", "3", "-o", f"{tmp_path}/out.npz"]) == 1
    poses = Poses.load(tmp_path / "out.npz")
    assert "are kept" in capsys.readouterr().err
    assert 2 <= len(poses) < 8 and not poses.sources[0].is_complete


def test_ctrl_c_keeps_what_was_done(estimate, tmp_path):
    passes = []

    def interrupt(*_):
        passes.append(None)
        if len(passes) == 4:
            raise KeyboardInterrupt

    with estimate.model.register_forward_pre_hook(interrupt), pytest.warns(IncompleteVideoWarning, match="at 0.2 s"):
        assert len(estimate(write_clip(tmp_path / "clip.mp4", pan(8)), size=SMALL)) == 3
