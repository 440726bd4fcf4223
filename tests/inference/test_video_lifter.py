import numpy as np
import pytest
from helpers import BODY, walking, write_keypoint_table

from hf_pose3d import Camera, Poses
from hf_pose3d.evaluation import mpjpe, pa_mpjpe
from hf_pose3d.inference import Lifter
from hf_pose3d.models.dcgct.windows import NO_FRAME, window_frames
from hf_pose3d_cli import main

CAMERA = Camera.for_image((640, 480))
LAYOUT = {"skeleton": "coco17", "image_size": CAMERA.image_size, "smooth": False}


@pytest.fixture(scope="module")
def lift_video():
    return Lifter.from_pretrained("dcgct-body-27f", "cpu")


def projected(frames, fps=30):
    points = walking(frames, fps=fps)
    return CAMERA.project(points)[:, :17], points - BODY.origin(points)


@pytest.mark.parametrize(
    ("fps", "frame_rate", "causal", "expected"),
    [
        (50, None, False, [0, 0, 1, 2, 3, 4, 5]),
        (50, None, True, [0, 0, 1, 2, 2, 2, 2]),
        (30, 30, False, [NO_FRAME, 0, 1, 2, 3, 4, 5]),
        (60, 30, False, [NO_FRAME, NO_FRAME, 0, 2, 4, 6, NO_FRAME]),
        (10, 30, False, [1, NO_FRAME, NO_FRAME, 2, NO_FRAME, NO_FRAME, 3]),
        (30, 30, True, [NO_FRAME, 0, 1, 2, NO_FRAME, NO_FRAME, NO_FRAME]),
    ],
)
def test_the_window_round_frame_2_of_8(fps, frame_rate, causal, expected):
    assert window_frames(np.array([2]), 8, fps, 7, frame_rate, causal).tolist() == [expected]


def test_it_beats_single_frames_on_noisy_gappy_keypoints(lift, lift_video, rng):
    pixels, truth = projected(90)
    pixels = np.where(rng.random((90, 17, 1)) < 0.2, np.nan, pixels + rng.normal(0, 3, pixels.shape))
    results = (own(pixels, fps=30, **LAYOUT).to_skeleton(BODY) for own in (lift, lift_video))
    single, video = (pa_mpjpe(poses.keypoints_3d, truth) for poses in results)
    assert video < 0.8 * single


@pytest.mark.parametrize(("frames", "fps"), [(1, 30), (5, 30), (12, 6), (200, 240)])
def test_any_rate_and_length_gives_the_pose(lift_video, frames, fps):
    pixels, truth = projected(frames, fps)
    assert mpjpe(lift_video(pixels, fps=fps, **LAYOUT).to_skeleton(BODY).keypoints_3d, truth) < 90


@pytest.mark.parametrize("smooth", [False, True])
def test_causal_results_do_not_change_when_more_frames_come(lift_video, smooth):
    pixels, options = projected(40)[0], LAYOUT | {"fps": 30, "smooth": smooth}
    pixels[10] = np.nan
    early, late = (lift_video(pixels[:count], causal=True, **options) for count in (20, 40))
    np.testing.assert_allclose(early.keypoints_3d, late.keypoints_3d[:20], atol=1e-5)
    np.testing.assert_allclose(early.root, late.root[:20], atol=1e-3)
    assert np.abs(lift_video(pixels, **options).keypoints_3d[19] - early.keypoints_3d[19]).max() > 1e-3


def test_batches_and_the_processor_agree_with_the_pipeline(lift_video):
    pixels, layout = projected(40)[0], {"skeleton": "coco17", "image_size": CAMERA.image_size}
    whole = lift_video(pixels, fps=30, **LAYOUT)
    np.testing.assert_allclose(
        lift_video(pixels, batch_size=7, fps=30, **LAYOUT).keypoints_3d, whole.keypoints_3d, atol=1e-5
    )
    processor, window = lift_video.processor, pixels[None, 7:34]
    outputs = lift_video.model(**processor(window, **layout, return_tensors="pt"), flip_average=True)
    poses = processor.post_process_pose_estimation(outputs, window, **layout)
    np.testing.assert_allclose(poses.keypoints_3d[0], whole.keypoints_3d[20], atol=1e-5)


def test_a_files_rate_and_missing_frames_reach_the_model(lift_video, tmp_path):
    pixels, is_kept = projected(60, 60)[0], np.arange(60) % 20 < 15
    write_keypoint_table(tmp_path / "walk.csv", pixels[is_kept], frame=np.flatnonzero(is_kept))
    from_file = lift_video(tmp_path / "walk.csv", fps=60, **LAYOUT)
    expected = lift_video(np.where(is_kept[:, None, None], pixels, np.nan), fps=60, **LAYOUT)[is_kept]
    np.testing.assert_allclose(from_file.keypoints_3d, expected.keypoints_3d, atol=1e-4)


def test_the_command_takes_the_video_model_for_a_clip_only(lift, lift_video, tmp_path):
    np.save(path := tmp_path / "walk.npy", pixels := projected(20)[0])
    command = f"lift {path} --skeleton coco17 --image-size 640x480 --raw -o {tmp_path}/out.npz".split()
    for flag, expected in (
        ("--sequence", lift_video(pixels, fps=30, **LAYOUT)),
        ("--no-sequence", lift(pixels, **LAYOUT)),
    ):
        assert main([*command, flag]) == 0
        np.testing.assert_allclose(Poses.load(tmp_path / "out.npz").keypoints_3d, expected.keypoints_3d, atol=1e-4)


def test_two_people_in_changing_order_each_get_their_own_frames(lift_video, tmp_path):
    pixels = projected(20)[0]
    people = np.stack([pixels - (100, 0), pixels[::-1] + np.array([150, 0])], 1)
    expected = np.stack([lift_video(people[:, n], fps=30, **LAYOUT).keypoints_3d for n in range(2)], 1)
    people[1::2], expected[1::2] = people[1::2, ::-1].copy(), expected[1::2, ::-1].copy()
    np.save(tmp_path / "two.npy", people)
    poses = lift_video(tmp_path / "two.npy", fps=30, **LAYOUT)
    assert poses.track_id.tolist() == [0, 1, 1, 0] * 10
    np.testing.assert_allclose(poses.keypoints_3d, expected.reshape(40, -1, 3), atol=1e-4)
