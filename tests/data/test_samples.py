import numpy as np
import pytest
from helpers import BODY, random_people, scene, walking, write_coco, write_joint_pairs, write_motion_dataset
from PIL import Image
from scipy.spatial.transform import Rotation

from hf_pose3d import Camera, DCGCTConfig, DCGCTModel, EDDImageProcessor, Skeleton, get_skeleton
from hf_pose3d.core.camera import fit_root
from hf_pose3d.data import (
    ImageAugmentation,
    ImageSamples,
    PoseAugmentation,
    SequenceSamples,
    open_images,
    open_sequences,
)
from hf_pose3d.data.batches import Samples, StepBatches, batch_shares
from hf_pose3d.data.canvases import Look, Tile, pack, paint
from hf_pose3d.data.schemas import IMAGES, rows_to_dataset
from hf_pose3d.motion.body import bones_of
from hf_pose3d.motion.segments import unit


def lifter(**fields):
    return DCGCTModel(DCGCTConfig(skeleton="body", hidden_size=40, camera_rays=True, use_joint_mask=True, **fields))


class Indices(Samples):
    def __init__(self, sizes):
        self.sizes = sizes

    def build(self, indices, rng, share):
        return indices[share]


def visits(sizes, steps, weights=()):
    samples = Indices(sizes)
    ranks = [StepBatches(samples, 4, 0, batch_shares(4, rank, 2, 2), weights) for rank in range(2)]
    return np.bincount(np.ravel([rank[step] for step in range(steps) for rank in ranks]))


def test_each_epoch_visits_every_sample_once_across_processes():
    assert visits([7, 3], steps=5).tolist() == [2] * 10


def test_weights_set_each_datasets_share():
    assert visits([10, 2], steps=15, weights=[1, 2]).tolist() == [2] * 10 + [20] * 2


def test_projected_capture_is_upright_and_projects_onto_its_keypoints(tmp_path, rng):
    augmentation = PoseAugmentation(bone_scales={"knee": [0.9, 1.2]}, joint_dropout=0.5, truncation=0.5)
    samples = SequenceSamples([open_sequences(write_motion_dataset(tmp_path))["train"]], lifter(), augmentation)
    batch = {name: values.numpy() for name, values in samples.build(np.arange(60), rng).items()}
    poses, seen = batch["labels"], batch["joint_mask"]
    rays = np.where(seen[..., None], np.insert(batch["keypoints"], 2, 1, axis=-1), np.nan)
    points = poses + fit_root(poses, rays)[:, None]
    np.testing.assert_allclose((points / points[..., 2:])[seen], rays[seen], atol=1e-4)
    assert (poses[:, BODY.index("head_top"), 1] < -0.4).all() and 0.5 < seen.mean() < 0.95
    # A mirror image that kept its joints' names would face backwards.
    forward = np.cross(poses[:, 5] - poses[:, 6], poses[:, 19])
    assert ((forward * (poses[:, 0] - poses[:, 3:5].mean(1))).sum(1) > 0).all()


@pytest.mark.parametrize(
    ("fps", "rows"), [(30, [[0, 0, 1], [3, 4, 4], [0, 0, 1]]), (None, [[0] * 3, [4] * 3, [0] * 3])]
)
def test_windows_stay_within_their_clip(tmp_path, rng, fps, rows):
    path = write_joint_pairs(tmp_path / "pairs.npz", rows=5, fps=lambda _: fps)
    samples = SequenceSamples([open_sequences(path)["train"]] * 2, lifter(num_frames=3))
    _, pixels, _ = samples.observe(np.array([0, 4, 5]), rng)
    np.testing.assert_allclose(pixels[:, :, :17], np.load(path)["keypoints_2d"][rows], rtol=1e-6)


def test_straightening_opens_the_elbow_and_keeps_the_bones(rng):
    points = random_people(50, rng)[:, None]
    varied = PoseAugmentation(straightening={"wrist": 1}).vary_body(points, BODY, np.full(len(points), ""), rng)
    arm = [BODY.index(f"left_{part}") for part in ("shoulder", "elbow", "wrist")]
    before, after = (np.diff(own[:, 0, arm], axis=1) for own in (points, varied))
    np.testing.assert_allclose(np.linalg.norm(after, axis=-1), np.linalg.norm(before, axis=-1), atol=1e-6)
    assert (after.prod(1).sum(-1) > before.prod(1).sum(-1)).all()


def bones_after(augmentation, points, rng, inputs=""):
    varied = augmentation.vary_body(points, BODY, np.resize(inputs, len(points)), rng)
    return [
        dict(zip(BODY.joint_names, bones_of(own[:, 0], BODY).swapaxes(0, 1), strict=True)) for own in (points, varied)
    ]


def test_an_input_skeleton_has_proportions_of_its_own(rng):
    augmentation = PoseAugmentation(
        bone_scales={"knee": [1.1, 1.1]},
        input_bone_scales={"mupots17": {"knee": [1.3, 1.3]}},
        input_skeletons={"mupots17": 0.5},
    )
    points = random_people(4, rng)[:, None]
    before, after = bones_after(augmentation, points, rng, ["mupots17", ""])
    np.testing.assert_allclose(after["left_knee"], before["left_knee"] * [[1.3], [1.1], [1.3], [1.1]], atol=1e-5)
    pixels = augmentation.detect(points[..., :2], BODY, np.array(["mupots17", ""] * 2), rng)
    assert np.isnan(pixels[:, 0, BODY.index("nose"), 0]).tolist() == [True, False] * 2


def test_a_share_of_the_samples_keeps_only_the_limbs(rng):
    pixels = random_people(400, rng)[:, None, :, :2]
    seen = np.isfinite(PoseAugmentation(limbs_only=0.25).detect(pixels, BODY, np.full(400, ""), rng)[:, 0, :, 0])
    is_reduced = ~seen.all(1)
    assert 0.18 < is_reduced.mean() < 0.32
    assert (seen[is_reduced] == np.isin(BODY.joint_names, get_skeleton("coco17").joint_names[5:])).all()


def test_seated_thighs_point_ahead_and_shins_down(rng):
    upright = walking(200)[:, None] * (1, -1, -1)
    before, after = bones_after(PoseAugmentation(seated=1), upright, rng)
    ahead = np.cross(before["left_hip"] - before["right_hip"], (0, 1, 0))
    assert np.median(np.vecdot(unit(after["right_knee"]), unit(ahead))) > 0.9
    assert np.median(unit(after["right_ankle"])[:, 1]) < -0.75
    np.testing.assert_allclose(*(np.linalg.norm(own["left_knee"], axis=1) for own in (before, after)), atol=1e-5)


def test_borrowed_arms_turn_with_the_chest(rng):
    person = random_people(1, rng)[:, None]
    same_pose = np.concatenate([person, person @ Rotation.random(rng=rng).as_matrix()])
    before, after = bones_after(PoseAugmentation(other_arms=1), same_pose, rng)
    np.testing.assert_allclose(after["left_wrist"], before["left_wrist"], atol=1e-5)
    same_pose[1, 0, BODY.index("left_wrist")] += 0.1
    _, after = bones_after(PoseAugmentation(other_arms=1), same_pose, rng)
    assert np.abs(after["left_wrist"][0] - before["left_wrist"][0]).max() > 0.05


def test_a_turned_bone_takes_along_what_hangs_on_it(rng):
    before, after = bones_after(PoseAugmentation(bone_turns={"elbow": 30}), random_people(9, rng)[:, None], rng)
    assert np.abs(after["left_elbow"] - before["left_elbow"]).max() > 0.05
    np.testing.assert_allclose(*(np.vecdot(own["left_elbow"], own["left_wrist"]) for own in (before, after)), atol=1e-5)
    np.testing.assert_allclose(after["left_knee"], before["left_knee"], atol=1e-5)


def test_capture_without_feet_trains_a_lifter_with_them(tmp_path, rng):
    model, augmentation = lifter().with_skeleton("body_feet"), PoseAugmentation(seated=0.5, unusual_pose_repeats=1)
    samples = SequenceSamples([open_sequences(write_motion_dataset(tmp_path))["train"]], model, augmentation)
    batch = samples.build(np.arange(20), rng)
    assert batch["labels"][:, 21:].isnan().all() and not batch["joint_mask"][:, 21:].any()
    assert batch["labels"][:, :21].isfinite().all() and model(**batch).loss.isfinite()


def test_interrupted_windows_are_of_every_kind_and_keep_a_pose(rng):
    seen = np.isfinite(PoseAugmentation(gaps=0.5, short_windows=0.5).interrupt(np.ones((400, 27, 21, 2)), rng)[..., 0])
    frames = seen.any(2)
    assert seen.all((1, 2)).any() and (frames.sum(1) == 1).any()
    assert (frames[:, :14].all(1) & ~frames[:, 14:].any(1)).any() and (seen.any(1).sum(1) >= 10).all()


def painted(tiles, look=None):
    pictures, _ = paint(pack([tiles], [look or Look()]), tiles[-1].box[2:].tolist())
    return 255 * pictures[0].permute(1, 2, 0).numpy()


def augmented(augmentation, image, people, side, rng):
    tile = Tile(image, *augmentation.draw_view(image.size, people.boxes, np.array([0, 0, side, side]), rng))
    return painted([tile]), people.transformed(tile.affine, BODY)


def test_tiles_are_warped_as_pillow_warps_them(rng):
    tiles = []
    for box, size in [((0, 0, 20, 48), (40, 30)), ((20, 0, 64, 48), (25, 60))]:
        image = Image.fromarray(rng.integers(0, 255, (*size[::-1], 3), np.uint8))
        tiles.append(
            Tile(image, np.column_stack([rng.normal(0, 0.3, (2, 2)) + 1.4 * np.eye(2), box[:2]]), np.array(box))
        )
    found = painted(tiles, Look(fill=(0, 0, 1)))
    for image, affine, (left, _, right, _) in tiles:
        inverse = np.linalg.inv(np.vstack([affine, [0, 0, 1]]))[:2].ravel().tolist()
        expected = image.transform(
            (64, 48), Image.Transform.AFFINE, inverse, Image.Resampling.BILINEAR, fillcolor="blue"
        )
        np.testing.assert_allclose(found[:, left:right], np.asarray(expected)[:, left:right], atol=1.01)


def test_a_mosaic_of_turned_tiles_shows_each_joint_where_its_label_says(tmp_path, rng):
    image, entry = scene(random_people(1, rng, 0, (3, 3)), (200, 200))
    person = entry["annotations"][0] | {"iscrowd": 0}
    pelvis = np.reshape(person["keypoints"], (-1, 3))[BODY.root, :2]
    image.paste("black", (0, 0, 200, 200))
    image.paste("white", (*(pelvis - 4).round().astype(int), *(pelvis + 4).round().astype(int)))
    image.save(tmp_path / "dot.png")
    person = {name: np.ravel(person[name]).tolist() for name in ("keypoints", "keypoints_3d", "bbox")}
    dataset = rows_to_dataset([{"image": {"path": str(tmp_path / "dot.png")}, "annotations": [person]}], IMAGES, BODY)
    augmentation = ImageAugmentation([192], mosaic=1, full_turn=1, colour=0)
    samples = ImageSamples([dataset], EDDImageProcessor("body"), augmentation, None)
    batch = samples.prepare(samples.build(np.zeros(8, int), rng))
    assert max(len(labels["areas"]) for labels in batch["labels"]) == 4
    for pixels, labels in zip(batch["pixel_values"], batch["labels"], strict=True):
        columns, rows = (192 * labels["keypoints"][labels["visibility"][:, BODY.root] > 0, BODY.root]).long().T
        assert len(rows) and (pixels[:, rows, columns] > 1.5).all()


def test_without_augmentation_a_batch_is_what_the_processor_gives(tmp_path):
    dataset = open_images(write_coco(tmp_path, 2, with_3d=True))["train"]
    processor = EDDImageProcessor("body", size={"longest_edge": 128})
    found = ImageSamples([dataset], processor, None, None).collate([0, 1])
    expected = processor([row["image"] for row in dataset], list(dataset["annotations"]), return_tensors="pt")
    np.testing.assert_allclose(found["pixel_values"], expected["pixel_values"], atol=1e-3)
    np.testing.assert_allclose(found["labels"][1]["keypoints"], expected["labels"][1]["keypoints"], atol=1e-6)


def test_labels_follow_the_pixels_through_augmentation(rng):
    person, processor = random_people(1, rng, 0, (3, 3)), EDDImageProcessor("body")
    image, entry = scene(person, (300, 300))
    marked = Camera.for_image(image.size).project(person)[0, BODY.index("left_knee")]
    image.paste("black", (0, 0, 300, 300))
    image.paste("white", (*(marked - 3).round().astype(int), *(marked + 3).round().astype(int)))
    people = processor.read_people(entry, image.size)
    for flip, knee in [(0, "left_knee"), (1, "right_knee")] * 10:
        crop, moved = augmented(ImageAugmentation(person_size=[0.3, 0.6], flip=flip), image, people, 256, rng)
        bright = np.argwhere(np.asarray(crop).min(-1) > 200).mean(0)[::-1] + 0.5
        np.testing.assert_allclose(moved.keypoints[0, BODY.index(knee)], bright, atol=1.2)
        assert moved.depths[0, BODY.index(knee)] == people.depths[0, BODY.index("left_knee")]
        metres = moved.metres_per_pixel * np.linalg.norm(moved.keypoints[0, 20] - moved.keypoints[0, 17])
        assert metres == pytest.approx(0.78, rel=0.06)


def test_a_shrunken_crop_does_not_alias_and_keeps_its_labels_in_place(rng):
    image, entry = scene(random_people(1, rng, 0, (3, 3)), (400, 400))
    people, knee = EDDImageProcessor("body").read_people(entry, image.size), BODY.index("left_knee")
    distances = np.linalg.norm(np.indices((400, 400)).T + 0.5 - people.keypoints[0, knee], axis=-1)
    stripes = np.broadcast_to(np.arange(400) % 2 * 100, (400, 400))
    image = Image.fromarray(np.where(distances < 14, 255, stripes).astype(np.uint8)).convert("RGB")
    augmentation = ImageAugmentation(zoom=[0.3, 0.3], flip=0, colour=0, rotation=0)
    for _ in range(5):
        crop, moved = augmented(augmentation, image, people, 96, rng)
        values = np.asarray(crop)[..., 0]
        np.testing.assert_allclose(np.argwhere(values > 200).mean(0)[::-1] + 0.5, moved.keypoints[0, knee], atol=0.5)
        assert np.ptp(values[10:30, 10:86]) < 20


def test_an_image_is_visited_once_for_each_person_up_to_the_limit(tmp_path):
    def with_crowds(content):
        person = content["annotations"][0]
        owners = [image["id"] for image, count in zip(content["images"], (0, 2, 5), strict=True) for _ in range(count)]
        content["annotations"] = [person | {"id": n, "image_id": owner} for n, owner in enumerate(owners)]

    dataset = open_images(write_coco(tmp_path, 3, change=with_crowds))["train"]
    samples = ImageSamples([dataset], EDDImageProcessor("body"), ImageAugmentation(crowd_visits=3), None)
    assert [len(row["annotations"]) for row in samples.dataset] == [0, 2, 2, 5, 5, 5]
    assert len(samples) == 6


def test_the_lifter_labels_depth_only_where_there_is_none(tmp_path):
    def people(folder, **options):
        dataset = open_images(write_coco(tmp_path / folder, 2, **options))["train"]
        return ImageSamples([dataset], EDDImageProcessor("body")).read(dataset[1])[1]

    true, lifted = people("3d", with_3d=True), people("2d", skeleton=get_skeleton("coco17"))
    assert 0 < np.abs(lifted.depths - true.depths).mean() < 0.06
    np.testing.assert_allclose(lifted.metres_per_pixel, true.metres_per_pixel, rtol=0.1)
    np.testing.assert_allclose(lifted.keypoints, true.keypoints, atol=2)
    assert np.isnan(lifted.visibility[:, 17:]).all()


def test_the_lifter_does_not_guess_feet_for_a_model_that_sees_them(tmp_path):
    dataset = open_images(write_coco(tmp_path, 2, get_skeleton("coco17")))["train"]
    _, people = ImageSamples([dataset], EDDImageProcessor("body_feet")).read(dataset[1])
    assert np.isfinite(people.keypoints[:, :21]).all() and np.isnan(people.keypoints[:, 21:]).all()


def test_photos_of_nobody_serve_beside_others_but_not_alone(tmp_path, rng):
    people = open_images(write_coco(tmp_path / "people", 2))["train"]
    nobody = open_images(write_coco(tmp_path / "nobody", 2, change=lambda content: content["annotations"].clear()))
    samples = ImageSamples([people, nobody["train"]], EDDImageProcessor("body", size=96), None, None)
    assert [len(own["areas"]) for own in samples.build(np.arange(4), rng)["labels"]] == [1, 2, 0, 0]
    with pytest.raises(ValueError, match="need others of people"):
        ImageSamples([nobody["train"]], EDDImageProcessor("body"), None, None)


def test_joints_without_sides_are_not_mirrored(tmp_path, rng):
    dataset = open_images(write_coco(tmp_path, 1))["train"]
    processor = EDDImageProcessor(Skeleton.from_tree({"pelvis": None, "left_hip": "pelvis", "neck": "pelvis"}))
    samples = ImageSamples([dataset], processor, ImageAugmentation(flip=1, rotation=0, person_size=[0.5, 0.5]), None)
    [[pelvis, left_hip, _]] = samples.build(np.array([0]), rng)["labels"][0]["keypoints"]
    assert left_hip[0] > pelvis[0]


def test_a_joint_that_is_never_labelled_is_not_taught_as_hidden(tmp_path, rng):
    def without_faces(content):
        for person in content["annotations"]:
            person["keypoints"][:15] = [0] * 15

    dataset = open_images(write_coco(tmp_path, 2, change=without_faces))["train"]
    samples = ImageSamples([dataset], EDDImageProcessor("body"), ImageAugmentation(zoom=[2, 2]), None)
    [labels] = samples.build(np.array([0]), rng)["labels"]
    assert labels["visibility"][0].isnan().tolist() == [True] * 5 + [False] * 16


def test_a_large_photo_is_cropped_at_the_size_that_the_model_sees(tmp_path, rng):
    dataset = open_images(write_coco(tmp_path, 1, with_3d=True))["train"]
    unzoomed = ImageAugmentation(crop_sizes=[128], zoom=[1, 1])
    areas = [
        ImageSamples([dataset], EDDImageProcessor("body", size_divisor=8, size={"longest_edge": edge}), unzoomed, None)
        .build(np.array([0]), rng)["labels"][0]["areas"]
        .item()
        for edge in (96, 84)
    ]
    assert areas[1] / areas[0] == pytest.approx(80 * 56 / (96 * 64))
