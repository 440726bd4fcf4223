"""Tables and arrays keep their ids, frames and times, and doubtful ones are refused."""

import tracemalloc

import numpy as np
import pytest
from helpers import random_people
from keypoint_files import COCO, FLAT, FLAT_OTHER, NAMES, OTHER, SIZE, TITLES, WALK, assert_places, lines, load

from hf_pose3d import Camera
from hf_pose3d.formats.keypoints import load_keypoints

PAIR = [[frame, track, *rows[frame]] for frame in range(12) for track, rows in ((3, FLAT), (7, FLAT_OTHER))]
XY = [title for title in TITLES if "score" not in title]
WHOLE = (WALK[..., :2] + (900, 0)).round().astype(int)


def with_column(title, cells, rows=FLAT):
    return lines([[title, *TITLES], *([cell, *row] for cell, row in zip(cells, rows, strict=True))])


@pytest.mark.parametrize(
    "titles", [("frame_idx", "id"), ("Frame Number", "Subject"), ("frame_no", "track"), ("frameIndex", "Person ID")]
)
@pytest.mark.parametrize("rows", [PAIR, sorted(PAIR, key=lambda row: row[1])])
def test_frames_and_ids_in_any_spelling(tmp_path, titles, rows):
    [clip] = load(tmp_path, lines([[*titles, "weather", *TITLES], *([*row[:2], "dry", *row[2:]] for row in rows)]))
    assert clip.is_sequence and clip.frames[clip.track_ids == 7].tolist() == list(range(12))
    assert_places(clip, OTHER, clip.track_ids == 7)
    assert clip.notes == ("These columns of input are not used: weather.",)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([TITLES, *(row[2:] for row in PAIR)], "take turns"),
        ([["Bild", "wer", *TITLES], *sorted(PAIR, key=lambda row: row[1])], "column Bild"),
        ([["frame", "wer", *TITLES], *sorted(PAIR, key=lambda row: row[1])], "start again"),
        ([["person", *TITLES], *(row[1:] for row in PAIR)], "no frame or time column"),
        ([["time", *TITLES], *([frame // 3 / 10, *row] for frame, row in enumerate(FLAT))], "the same person"),
    ],
)
def test_people_or_frames_are_never_guessed(tmp_path, rows, cause):
    with pytest.raises(ValueError, match=f"several people or several frames.*{cause}"):
        load(tmp_path, lines(rows), fps=30)
    assert len(load(tmp_path, lines(rows), is_sequence=False)[0].keypoints) == len(rows) - 1


def test_an_id_that_counts_the_rows_is_no_track(tmp_path):
    [clip] = load(tmp_path, with_column("id", range(12)))
    assert clip.is_sequence and not clip.track_ids.any()


def test_each_video_of_a_table_is_a_clip(tmp_path):
    rows = [[f"{'ab'[row[1] == 7]}.mp4", row[0], *row[2:]] for row in PAIR]
    first, second = load(tmp_path, lines([["file", "frame", *TITLES], *rows]))
    assert (first.name, second.name) == ("input:a.mp4", "input:b.mp4")
    assert_places(second, OTHER)


def test_one_bad_id_leaves_the_others(tmp_path):
    rows = [*PAIR[:4], PAIR[3], [2, -1, *FLAT[2]], *PAIR[5:]]
    [clip] = load(tmp_path, lines([["frame", "track_id", *TITLES], *rows]))
    assert clip.track_ids.tolist() == [3, 7, 3, 7, -1, 7, *[3, 7] * 9]
    assert "id 7 twice in frame 1" in clip.notes[0]


@pytest.mark.parametrize("blank", ["", "nan", "#DIV/0!"])
@pytest.mark.parametrize("header", [[TITLES], []])
def test_a_row_of_nobody_keeps_its_frame(tmp_path, blank, header):
    rows = [[blank] * 51 if frame in (0, 1, 5) else row for frame, row in enumerate(FLAT)]
    [clip] = load(tmp_path, lines([*header, *rows, [""] * 51]), skeleton="coco17")
    assert clip.frames.tolist() == list(range(12))
    assert np.flatnonzero(~clip.keypoints.any((1, 2))).tolist() == [0, 1, 5]
    assert_places(clip, WALK[6:], slice(6, None))


@pytest.mark.parametrize(
    ("title", "cells"),
    [
        ("Time (s)", [n / 25 for n in range(12)]),
        ("timestamp_ms", [40 * n for n in range(12)]),
        ("time", [40 * n for n in range(12)]),
        ("timestamp", [1_700_000_000 + n / 25 for n in range(12)]),
        ("timestamp", [1_700_000_000_000_000 + 40_000 * n for n in range(12)]),
        ("time", [f"0:00:00.{4 * n:02d}" for n in range(12)]),
        ("time", [f"2026-03-01 10:00:00.{4 * n:02d}" for n in range(12)]),
    ],
)
def test_times_are_seconds_from_the_start(tmp_path, title, cells):
    np.testing.assert_allclose(load(tmp_path, with_column(title, cells))[0].times, np.arange(12) / 25, atol=1e-6)


def test_a_unit_below_the_title_and_a_gap_are_kept(tmp_path):
    rows = [[n + 30 * (n > 5), *row] for n, row in enumerate(FLAT)]
    [clip] = load(tmp_path, lines([["time", *TITLES], ["ms", *["px", "px", ""] * 17], *rows]))
    assert clip.frames[5:7].tolist() == [5, 36] and clip.times[5:7] == pytest.approx([0.005, 0.036])


def test_rounded_times_need_the_frame_rate(tmp_path):
    text = lines([["frame", "time", *TITLES], *([n, round(n / 30, 1), *row] for n, row in enumerate(FLAT))])
    with pytest.raises(ValueError, match=r"does not advance at frame 1.*--fps"):
        load(tmp_path, text)
    assert load(tmp_path, text, fps=30)[0].times is None


@pytest.mark.parametrize(
    "text",
    [
        lines([XY, *([f'"{value:,}"' for value in row.ravel()] for row in WHOLE)]),
        lines([XY, *([f"{value:,.1f}" for value in row.ravel()] for row in WHOLE)], ";"),
        lines([XY, *([f"{value:_.1f}" for value in row.ravel()] for row in WHOLE)], ";")
        .replace(".", ",")
        .replace("1_", "1."),
        lines([XY, *([f"{value:.3f}" for value in row.ravel()] for row in WHOLE)], "\t").replace(".", ","),
        "# " + lines([XY[::-1], *WHOLE.reshape(12, -1)[:, ::-1]], " "),
        "# " + lines([XY[::-1], *WHOLE.reshape(12, -1)[:, ::-1]]),
        lines([XY, "-" * 34, *WHOLE.reshape(12, -1), ["Total", *[9] * 33]]),
        lines([["Trial 3"], ["size", 1280, 720, *[""] * 31], XY, *WHOLE.reshape(12, -1)]),
        lines([[name if axis == "x" else "" for name in NAMES for axis in "xy"], "xy" * 17, *WHOLE.reshape(12, -1)]),
        lines([[title.replace("_", "") for title in XY], *WHOLE.reshape(12, -1)]),
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    assert_places(load(tmp_path, text)[0], WHOLE)


@pytest.mark.parametrize(
    "rows",
    [
        [[*row, ""] for row in FLAT],
        [["Trial 3", *[""] * 50], [""] * 51, *FLAT],
        [["", *range(51)], *([n, *row] for n, row in enumerate(FLAT))],
        [["frame", *range(51), "label"], *([n, *row, "walk"] for n, row in enumerate(FLAT))],
        [[f"{axis}{n}" for n in range(1, 18) for axis in "xyc"], *FLAT],
        [[f"{n}.jpg", *row] for n, row in enumerate(FLAT)],
    ],
)
def test_unnamed_joints_are_cut_by_the_skeleton(tmp_path, rows):
    with pytest.raises(ValueError, match="--skeleton coco17 or h36m17"):
        load(tmp_path, lines(rows))
    assert_places(load(tmp_path, lines(rows), skeleton="coco17")[0], WALK)


def test_numbered_columns_are_ordered_by_number(tmp_path):
    titles = np.array([f"kp{n}_{axis}" for n in range(17) for axis in ("x", "y", "conf")])
    order = titles.argsort()
    assert_places(load(tmp_path, lines([titles[order], *np.array(FLAT)[:, order]]), skeleton="coco17")[0], WALK)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (lines([XY, *([f"{value:,}" for value in row.ravel()] for row in WHOLE)], ";").replace(",", "."), "thousands"),
        (lines([TITLES * 2, FLAT[0] * 2]), "nose_x twice"),
        (lines([TITLES + [f"{title}.1" for title in TITLES], FLAT[0] * 2]), "nose twice"),
        (lines([[f"p{n}_{title}" for n in (1, 2) for title in TITLES], FLAT[0] * 2]), "nose twice"),
        (lines([TITLES, FLAT[0], FLAT[1][:20]]), "line 3 has 20 cells"),
        (lines([TITLES, FLAT[0], ["about 3", *FLAT[1][1:]]]), "line 3 has 'about 3'"),
        (with_column("frame", [0, "", *range(2, 12)]), "keypoints but no frame"),
        (with_column("frame", [0.5] * 12), "frame must be a whole number"),
    ],
)
def test_doubtful_tables_are_refused(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        load(tmp_path, text)


def test_what_is_not_matched_is_named(tmp_path):
    titles = [
        t.replace("left_wrist", "leftwrist").replace("left_knee", "LKNEE").replace("nose", "snout") for t in TITLES
    ]
    [clip] = load(tmp_path, lines([titles[:-2], *(row[:-2] for row in FLAT)]), fps=30)
    assert clip.skeleton.joint_names[1:] == COCO.joint_names[1:] and not clip.keypoints[:, -1].any()
    assert [note.split(": ")[1] for note in clip.notes] == ["right_ankle_x.", "snout."]


def test_the_file_wins_over_an_option(tmp_path):
    assert_places(load(tmp_path, lines([TITLES[::-1], *(row[::-1] for row in FLAT)]), skeleton="coco17")[0], WALK)
    arrays = {"keypoints": WALK, "joint_names": np.array(NAMES), "image_size": np.array(SIZE)}
    with pytest.raises(ValueError, match="Leave --skeleton out"):
        load(tmp_path, arrays, skeleton="h36m17")
    with pytest.raises(ValueError, match="as 1280x720, and --image-size says 1920x1080"):
        load(tmp_path, arrays, image_size=(1920, 1080))


def test_named_photos_are_not_a_clip(tmp_path, rng):
    photos = load(tmp_path, with_column("image", [f"{name}.jpg" for name in NAMES[:12]]), fps=30)
    assert [(photo.name, photo.is_sequence) for photo in photos[:2]] == [("nose.jpg", False), ("left_eye.jpg", False)]
    [clip] = load(tmp_path, with_column("image", [f"{name}.jpg" for name in NAMES[:12]]), is_sequence=True)
    assert_places(clip, WALK)
    assert len(load(tmp_path, with_column("image", [f"pick{n * n}.jpg" for n in range(12)]))) == 12
    [clip] = load(tmp_path, with_column("image", [f"shot_{n}.jpg" for n in range(60, 72)]))
    assert clip.frames[0] == 60 and "taken as a clip" in clip.notes[0]

    # Everyone stands on the same spot, in a pose of their own.
    studio = Camera.for_image(SIZE).project(random_people(12, rng, 0, (5, 5)) + rng.normal(0, 0.06, (12, 21, 3)))
    rows = np.insert(studio[:, :17], 2, 1, axis=-1).reshape(12, -1)
    assert not load(tmp_path, with_column("frame", range(12), rows))[0].is_sequence


def test_missing_joints_and_percentages(tmp_path):
    values = WALK * (1, 1, 100)
    values[:, 9], values[:, 10, 2] = (-1, -1, 90), 1
    [clip] = load(tmp_path, values, skeleton="coco17")
    assert clip.keypoints[0, 8:11, 2] == pytest.approx([0.9, 0, 0.01])


def test_fractions_become_pixels_but_other_small_numbers_do_not(tmp_path):
    fractions = WALK / (*SIZE, 1)
    assert_places(load(tmp_path, fractions, skeleton="coco17")[0], WALK)
    for values, message in [
        (fractions * (2, 2, 1) - (1, 1, 0), "both sides of 0"),
        (fractions[..., [1, 0, 2]], "MoveNet"),
        (fractions[:, None, None], "MoveNet"),
        ([{"keypoints": person} for person in fractions[..., [1, 0, 2]].tolist()], "MoveNet"),
        (fractions - (0, 0, 1.2), "3D"),
    ]:
        with pytest.raises(ValueError, match=message):
            load(tmp_path, values, skeleton="coco17")


def test_someone_who_lies_down_is_read_where_the_axes_have_titles(tmp_path):
    lying = (WALK / 1280)[..., [1, 0, 2]]
    rows = [[frame, n, name, *lying[frame, n, :2], 0.9] for frame in range(12) for n, name in enumerate(NAMES)]
    titles = ["frame", "keypoint_id", "keypoint_name", "x", "y", "conf"]
    assert_places(load(tmp_path, lines([titles, *rows]))[0], lying * (*SIZE, 1))
    titles[2] = "remark"
    assert_places(load(tmp_path, lines([titles, *rows]), skeleton="coco17")[0], lying * (*SIZE, 1))


def test_an_npz_gives_all_that_it_holds(tmp_path):
    arrays = {
        "keypoints": np.stack([WALK, OTHER], 1)[..., :2],
        "scores": np.full((12, 2, 17), 0.5),
        "skeleton": "coco17",
    }
    arrays |= {
        "frame": np.arange(5, 17),
        "track_id": [3, 7],
        "fps": 25,
        "intrinsics": [2000, 2000, 640, 360],
        "more": 1,
    }
    [clip] = load(tmp_path, arrays)
    assert_places(clip, OTHER, clip.track_ids == 7)
    assert (clip.times[0], clip.intrinsics[0], clip.keypoints[0, 0, 2]) == (0.2, 2000, 0.5)
    assert clip.notes == ("These arrays of input are not used: more.",)
    with pytest.raises(ValueError, match=r"input cannot be read.*fps must be above 0"):
        load(tmp_path, arrays | {"fps": 0})


def peak_bytes(path, **options):
    tracemalloc.start()
    try:
        load_keypoints(path, image_size=SIZE, **options)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_memory_follows_the_size_of_the_file(tmp_path):
    (table := tmp_path / "long.csv").write_text(lines([TITLES, *FLAT * 150]))
    assert peak_bytes(table) < 6 * table.stat().st_size
    np.save(crowd := tmp_path / "crowd.npy", np.tile(WALK[:2, None], (1, 2000, 1, 1)))
    assert peak_bytes(crowd, skeleton="coco17") < 10 * crowd.stat().st_size
