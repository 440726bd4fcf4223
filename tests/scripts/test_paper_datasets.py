"""Each script on small files in its dataset's layout, and on through training and evaluation."""

import json

import h5py
import numpy as np
import pytest
from helpers import BODY, ROOT, STANDING, TINY_BACKBONE, TINY_EDD, random_people, read_log, run_script, write_coco
from PIL import Image
from scipy.io import savemat
from scipy.spatial.transform import Rotation

from hf_pose3d import Camera, get_skeleton
from hf_pose3d.data import open_images, open_sequences
from hf_pose3d.evaluation import evaluate
from hf_pose3d.training.__main__ import main as train
from hf_pose3d_cli import main as cli

H36M, MUPOTS, MPI15 = map(get_skeleton, ("h36m17", "mupots17", "mpi15"))
STUDIO = Camera.for_image((2048, 2048), (1500, 1490, 1017, 1043))
SMALL = Camera.for_image((160, 120), (150, 150, 82, 61))


def people(count, skeleton, seed=0):
    return BODY.convert(random_people(count, np.random.default_rng(seed)), skeleton, derive=True)


def write_h36m(folder, layout=H36M, spoil=lambda views: views):
    """Someone who stands in the middle of the studio, whose z is up."""
    calibration = np.genfromtxt(ROOT / "datasets_scripts/h36m_cameras.csv", delimiter=",", names=True, dtype=None)
    body = (
        Rotation.from_euler("x", -90, degrees=True).apply(STANDING)
        + np.linspace([0, 0, 0.9], [0.2, 0, 0.9], 12)[:, None]
    )
    world = np.zeros((12, 32, 3), np.float32)
    world[:, [0, 1, 2, 3, 6, 7, 8, 12, 13, 14, 15, 17, 18, 19, 25, 26, 27]] = BODY.convert(body, H36M)
    points, pixels = {}, {}
    for subject, takes in {
        "S1": ["Walking 1"],
        "S9": ["Sitting", "SittingDown 2"],
        "S11": ["Directions", "Photo"],
    }.items():
        views = []
        for _, _, width, height, *intrinsics, w, x, y, z, px, py, pz in calibration[
            calibration["subject"] == subject
        ].tolist():
            seen = (
                Rotation.from_quat([x, y, z, w]).inv().apply((body - (px, py, pz)).reshape(-1, 3)).reshape(body.shape)
            )
            view = BODY.convert(Camera(*intrinsics, width, height).project(seen), layout)
            # Upright and in view, or the calibration is not being read as it was meant.
            assert (view > 0).all() and (view < 1000).all() and (seen[:, 20, 1] < seen[:, 15, 1] - 1.4).all()
            views.append(np.concatenate([view, view[:2]]).astype(np.float32))
        points[subject], pixels[subject] = dict.fromkeys(takes, world), {take: spoil(list(views)) for take in takes}
    np.savez_compressed(folder / "3d.npz", positions_3d=points)
    metadata = {"num_joints": len(layout), "keypoints_symmetry": np.transpose(layout.mirror_pairs).tolist()}
    np.savez_compressed(folder / "2d.npz", positions_2d=pixels, metadata=metadata)
    return (
        "datasets_scripts/prepare_h36m.py",
        "--poses-3d",
        folder / "3d.npz",
        "--poses-2d",
        folder / "2d.npz",
        "--output-dir",
        folder / "h36m",
    )


@pytest.mark.parametrize("layout", ["h36m17", "coco17"])
def test_human36m_by_action(tmp_path, capsys, layout):
    run_script(*write_h36m(tmp_path, get_skeleton(layout)))
    assert "test: 12 clips, 144 poses" in capsys.readouterr().out
    assert (
        cli(["evaluate", "--model", "dcgct-body", "--data", str(tmp_path / "h36m"), "-o", str(tmp_path / "out.json")])
        == 0
    )
    assert "protocol 2" in capsys.readouterr().out
    table = json.loads((tmp_path / "out.json").read_text())["tables"]["errors"]
    assert (
        list(table) == ["Photo", "Sitting", "SittingDown", "mean"]
        and table["mean"]["pa_mpjpe"] < table["mean"]["mpjpe"] < 70
    )


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda views: views[::-1], "S1/Walking 1/54138969.* do not project"),
        (lambda views: [view[:5] for view in views], "S1/Walking 1 has 2D of shape"),
        (lambda _: print, "not an array"),
    ],
)
def test_wrong_human36m_files_leave_nothing(tmp_path, spoil, message):
    with pytest.raises(SystemExit, match=message):
        run_script(*write_h36m(tmp_path, spoil=spoil))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["2d.npz", "3d.npz"]


def test_the_papers_lifters_start_from_single_frame_weights(tmp_path):
    run_script(*write_h36m(tmp_path))

    shared = f"--data {tmp_path}/h36m --batch-size 16"

    def run(recipe, options):
        train(f"--recipe {recipe} {shared} --output-dir {tmp_path}/{recipe} {options}".split())
        return evaluate(str(tmp_path / recipe), tmp_path / "h36m").tables

    single = run("dcgct-h36m", "--epochs 2 --log-every 1 --config.hidden-size 40")["errors"]["mean"]
    assert len(read_log(tmp_path / "dcgct-h36m", "loss")) == 6
    video = run("dcgct-h36m-27f", f"--model {tmp_path}/dcgct-h36m --max-steps 1 --learning-rate 0 --freeze-batch-norm")
    assert video["errors"]["mean"] == pytest.approx(single, rel=1e-3)
    estimated, true = run("dcgct-h36m-refined", f"--model {tmp_path}/dcgct-h36m --max-steps 2").values()
    assert true["mean"]["mpjpe"] < estimated["mean"]["mpjpe"]


def test_3dhp_train_and_test(tmp_path):
    points = 1000 * people(6, MUPOTS)
    of_28 = np.ones((6, 28, 3))
    of_28[:, [7, 5, 14, 15, 16, 9, 10, 11, 23, 24, 25, 18, 19, 20, 4, 3, 6]] = points
    cells = np.empty((3, 14, 1), object)
    for index in np.ndindex(cells.shape):
        cells[index] = (of_28 if index[0] else STUDIO.project(of_28)).reshape(6, -1)
    (tmp_path / "S1" / "Seq2").mkdir(parents=True)
    savemat(
        tmp_path / "S1/Seq2/annot.mat",
        dict(zip(["annot2", "annot3", "univ_annot3"], cells, strict=True), cameras=np.arange(14)),
    )
    for name, scale in (("TS1", 1), ("TS5", 2)):
        (tmp_path / name).mkdir()
        with h5py.File(tmp_path / name / "annot_data.mat", "w") as file:
            valid = np.array([[1.0], [0], [1], [1], [1], [1]])
            file.update(annot2=STUDIO.project(points)[:, None], valid_frame=valid)
            file.update(annot3=(points * valid[..., None])[:, None], univ_annot3=scale * points[:, None])
    run_script(
        "datasets_scripts/prepare_3dhp.py", "--train", tmp_path, "--test", tmp_path, "--output-dir", tmp_path / "out"
    )

    clips = open_sequences(tmp_path / "out")["train"]
    assert (len(clips), clips[0]["fps"]) == (8, 50) and clips[0]["intrinsics"] == pytest.approx(STUDIO.intrinsics)
    table = evaluate("dcgct-body", tmp_path / "out").tables["errors"]
    assert table["GS"]["pck"] > 95 and table["Outdoor"]["pck"] < 30


def write_muco(folder, layout):
    Image.new("RGB", SMALL.image_size).save(folder / "0.jpg")
    if layout == "moon":
        points = np.pad(people(2, MUPOTS), ((0, 0), (0, 4), (0, 0)), "edge")
        image = {"id": 7, "file_name": "0.jpg", "width": 160, "height": 120, "f": [150, 150], "c": [82, 61]}
        person = {"image_id": 7, "bbox": [0, 0, 40, 80]}
        annotations = [
            person | {"keypoints_img": SMALL.project(p).tolist(), "keypoints_cam": (1000 * p).tolist()} for p in points
        ]
        content = {"images": [image], "annotations": annotations}
    else:
        points = 100 * people(2, MPI15)
        bodies = np.dstack(
            [SMALL.project(points), points[..., 2], np.full((2, 15), 2), points, np.tile(SMALL.intrinsics, (2, 15, 1))]
        )
        record = {"img_paths": "0.jpg", "img_width": 160, "img_height": 120, "dataset": "MuCo", "isValidation": 0}
        content = {"root": [record | {"bodys": bodies.tolist()}]}
    (folder / "muco.json").write_text(json.dumps(content))
    run_script("datasets_scripts/prepare_muco.py", folder / "muco.json", "--output-dir", folder / "muco")


@pytest.mark.parametrize(("layout", "skeleton"), [("moon", MUPOTS), ("smap", MPI15)])
def test_muco_is_in_metres(tmp_path, layout, skeleton):
    write_muco(tmp_path, layout)
    [row] = open_images(tmp_path / "muco")["train"]
    np.testing.assert_allclose(
        [person["keypoints_3d"] for person in row["annotations"]], people(2, skeleton).reshape(2, -1), atol=1e-5
    )


def test_edds_paper_recipe_from_coco_and_muco_to_mupots(tmp_path):
    write_muco(tmp_path, "moon")
    coco = write_coco(tmp_path / "raw", 2, get_skeleton("coco17"))
    run_script(
        "datasets_scripts/prepare_coco.py", "--train", coco, "--skeleton", "mpi15", "--output-dir", tmp_path / "coco"
    )
    neck, head_top, pelvis, *limbs = np.reshape(
        open_images(tmp_path / "coco")["train"][0]["annotations"][0]["keypoints"], (15, 3)
    )
    np.testing.assert_allclose(neck - pelvis, 1.185 * ((limbs[0] + limbs[6]) / 2 - pelvis), atol=1e-4)
    assert head_top[2] == 0

    (sequence := tmp_path / "TS3").mkdir()
    cells = np.empty((2, 2), object)
    for (frame, person), points in zip(np.ndindex(2, 2), 1000 * people(4, MUPOTS), strict=True):
        Image.new("RGB", SMALL.image_size).save(sequence / f"img_{frame:06d}.jpg")
        joints = {"annot2": SMALL.project(points).T, "annot3": points.T, "univ_annot3": points.T}
        cells[frame, person] = joints | {"isValidFrame": int(frame + person < 2)}
    savemat(sequence / "annot.mat", {"annotations": cells})
    run_script("datasets_scripts/prepare_mupots.py", tmp_path, "--output-dir", tmp_path / "mupots")
    assert [len(row["annotations"]) for row in open_images(tmp_path / "mupots")["test"]] == [2, 1]

    tiny = {
        "extends": "edd-resnet50",
        "backbone": None,
        "config": TINY_EDD | {"backbone_config": TINY_BACKBONE, "skeleton": "mpi15"},
        "augmentation": {"short_side": [64, 128]},
        "processor": {"size": {"longest_edge": 96}},
    }
    (tmp_path / "tiny.yaml").write_text(json.dumps(tiny))
    options = (
        f"--data {tmp_path}/coco {tmp_path}/muco --batch-size 3 --epochs 2 --num-workers 0 --output-dir {tmp_path}/run"
    )
    train(f"--recipe {tmp_path}/tiny.yaml {options}".split())
    assert read_log(tmp_path / "run", "joint_depth")[0] > 0
    report = evaluate(str(tmp_path / "run"), tmp_path / "mupots")
    assert (report.protocol, list(report.tables["by sequence"]), len(report.tables["by joint"])) == (
        "mupots",
        ["TS3", "mean"],
        15,
    )
    assert "ap50" in str(evaluate(str(tmp_path / "run"), coco))
