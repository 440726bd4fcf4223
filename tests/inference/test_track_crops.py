from dataclasses import replace

import numpy as np
import pytest
from helpers import STANDING, pan, poses_of
from PIL import Image, ImageDraw

from hf_pose3d import Camera
from hf_pose3d.inference.inputs import Photo
from hf_pose3d.inference.track_crops import estimate_in_track_crops

SIZE = (1920, 1080)
CAMERA = Camera.for_image(SIZE)


def frame_with_dots(people):
    """Each nose is a red dot. The model's copy is stretched a little, as a decoded frame's is."""
    image = Image.new("RGB", SIZE)
    for nose, depth in zip(CAMERA.project(people[:, 0]), people[:, 0, 2], strict=True):
        ImageDraw.Draw(image).circle(nose - 0.5, 120 / depth, "red")
    return Photo("", image.resize((960, 544)), CAMERA, lambda: image)


@pytest.mark.parametrize("seed", range(6))
def test_people_come_back_in_the_frames_pixels_from_a_canvas_that_shows_them(seed):
    rng, canvases = np.random.default_rng(seed), []
    places = np.column_stack([[-0.45, 0.05, 0.4], rng.uniform(-0.05, 0.05, 3), np.ones(3)])
    people = STANDING + (places * rng.uniform(5, 8 + 4 * seed, (3, 1)))[:, None]

    def oracle(canvas, cameras):
        canvases.append(canvas)
        for camera, person in zip(cameras, people, strict=True):
            assert canvas.getpixel(tuple(camera.project(person)[0])) == (255, 0, 0)
        return [replace(poses_of(people), keypoints_2d=camera.project(people)) for camera in cameras]

    known = poses_of(people, size=SIZE)
    last_seen = replace(known, keypoints_2d=known.keypoints_2d + 5)
    found = estimate_in_track_crops(last_seen, frame_with_dots(people), 960 * 544, oracle)
    np.testing.assert_allclose(found.keypoints_2d, known.keypoints_2d, atol=0.01)
    [canvas] = canvases
    assert canvas.width % 32 == canvas.height % 32 == 0 and canvas.width * canvas.height < 0.35 * 960 * 544


@pytest.mark.parametrize(("x", "most_pixels"), [(0, 128 * 128), (9, 960 * 544)])
def test_crops_that_would_cost_more_or_lie_outside_are_left_to_the_whole_frame(x, most_pixels):
    people = (STANDING + np.array([x, 0, 6]))[None]
    assert estimate_in_track_crops(poses_of(people, size=SIZE), frame_with_dots(people), most_pixels, None) is None


def test_a_newcomer_is_found_within_a_third_of_a_second(estimate):
    man, frames, widths = pan(1)[0].resize((200, 160)), [], []
    for number in range(5):
        frames.append(Image.new("RGB", (640, 256), "silver"))
        for left in (0, 420)[: 1 + (number > 0)]:
            frames[-1].paste(man, (left, 50))
    with estimate.model.register_forward_hook(lambda _, __, outputs: widths.append(outputs.input_sizes[0, 0].item())):
        results = list(estimate(frames, fps=10, track_crops=True, smooth=False))
    assert [people.track_id.tolist() for people in results[:3]] == [[0]] * 3 and set(results[3].track_id) == {0, 1}
    assert widths.count(640) == 2 and len(widths) == 7
    noses, whole = results[-1].keypoints_2d[:, 0], estimate(frames[-1]).keypoints_2d[:, 0]
    np.testing.assert_allclose(np.sort(noses, 0), np.sort(whole, 0), atol=5)
