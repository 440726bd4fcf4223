import av
import numpy as np
import pytest
import skimage.data
from PIL import Image

from hf_pose3d import Poses
from hf_pose3d.cli import main
from hf_pose3d.formats.video import VideoReader
from hf_pose3d.pipelines.footage import IncompleteVideoWarning, estimate_video
from hf_pose3d.pipelines.motion_steps import MotionSteps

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


@pytest.mark.parametrize("suffix", CODECS)
def test_every_container_with_a_range_and_a_stride(tmp_path, suffix):
    path = write_clip(tmp_path / f"clip.{suffix}", [Image.new("RGB", (32, 16), (20 * n,) * 3) for n in range(10)])
    frames = list(VideoReader(path, start=0.2, end=0.8, stride=2))
    assert [(frame.number, round(frame.time, 3)) for frame in frames] == [(2, 0.2), (4, 0.4), (6, 0.6)]
    assert frames[1].image.getpixel((8, 8))[0] == pytest.approx(80, abs=6)
    assert len(list(whole := VideoReader(path))) == 10 and whole.problem is None


def test_rotation_is_applied_and_uneven_timestamps_are_kept(tmp_path):
    upright = pan(1)[0]
    frames = list(
        VideoReader(write_clip(tmp_path / "phone.mov", [upright.rotate(90, expand=True)] * 3, [0, 1, 5], -90))
    )
    assert [frame.time for frame in frames] == pytest.approx([0, 0.1, 0.5])
    assert np.abs(np.asarray(frames[0].image, float) - np.asarray(upright)).mean() < 5


def test_tags_that_are_not_utf8_do_no_harm(tmp_path):
    path = write_clip(tmp_path / "old.avi", pan(2))
    path.write_bytes(path.read_bytes().replace(b"Lavf", "Läuf".encode("latin-1")))
    assert len(list(VideoReader(path))) == 2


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
    assert "The frames before that are kept" in capsys.readouterr().err
    assert 2 <= len(poses) < 8 and not poses.sources[0].is_complete


def test_ctrl_c_keeps_what_was_done(estimate, tmp_path):
    seen = []

    def interrupted(image):
        if len(seen) == 3:
            raise KeyboardInterrupt
        seen.append(image)
        return estimate(image, size=SMALL)

    with pytest.warns(IncompleteVideoWarning, match="interrupted at 0.2 s"):
        assert (
            len(estimate_video(interrupted, VideoReader(write_clip(tmp_path / "clip.mp4", pan(8))), MotionSteps())) == 3
        )


def test_a_playlist_in_disguise_is_not_followed(tmp_path):
    write_clip(tmp_path / "private.mkv", pan(1))
    (tmp_path / "clip.mp4").write_text("ffconcat version 1.0\nfile private.mkv\n")
    with pytest.raises(ValueError, match="not a readable video"):
        VideoReader(tmp_path / "clip.mp4")
