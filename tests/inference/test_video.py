import numpy as np
import pytest
from helpers import pan, write_clip
from PIL import Image

from hf_pose3d import Poses
from hf_pose3d.core.errors import IncompleteVideoWarning
from hf_pose3d.formats.video import VideoReader
from hf_pose3d_cli import main

SMALL = {"longest_edge": 256}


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


def test_a_truncated_video_keeps_its_start_and_says_so(tmp_path, capsys):
    path = write_clip(tmp_path / "clip.mkv", pan(24))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert (
        main(
            [
                "predict",
                str(path),
                "--stride",
                "3",
                "--model",
                "edd-small",
                "--size",
                "256",
                "-o",
                f"{tmp_path}/out.npz",
            ]
        )
        == 1
    )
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


def test_a_batch_of_frames_takes_one_pass_and_gives_the_same_people(estimate, tmp_path):
    path, batches = write_clip(tmp_path / "clip.mp4", pan(4)), []
    with estimate.model.register_forward_hook(lambda _, __, outputs: batches.append(len(outputs.logits))):
        together = estimate(path, size=SMALL, batch_size=3)
    assert batches == [3, 1]
    np.testing.assert_allclose(together.keypoints_3d, estimate(path, size=SMALL).keypoints_3d, atol=1e-3)


def test_a_stride_longer_than_a_tracks_memory_keeps_one_track(estimate, tmp_path):
    poses = estimate(write_clip(tmp_path / "clip.mp4", pan(1) * 51), stride=25, size=SMALL)
    assert (poses.frame.tolist(), poses.track_id.tolist()) == ([0, 25, 50], [0, 0, 0])


def test_tracks_end_at_a_cut(estimate, photo, tmp_path):
    other_shot = photo.resize((320, 256), Image.Resampling.BILINEAR)
    poses = estimate(write_clip(tmp_path / "clip.mp4", pan(1) * 4 + [other_shot] * 4), stride=2, size=SMALL)
    assert poses.track_id.tolist() == [0, 0, 1, 1]


def test_a_wrong_track_is_an_error_that_keeps_the_work(tmp_path, capsys):
    path = write_clip(tmp_path / "clip.mp4", pan(2))
    assert main(f"predict {path} --model edd-small --size 256 --track 1 -o {tmp_path}/out.json".split()) == 1
    assert "no track 1" in capsys.readouterr().err and Poses.load(tmp_path / "out.json").track_id.tolist() == [0, 0]
