"""Tables with a row per person, or a row per joint, as scripts, spreadsheets and SLEAP write them."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from ...core.foreign_skeletons import FILLER_WORDS, human_joint
from ..delimited import Table
from .joints import read_joints
from .rows import IMAGE_NAME, as_names, from_rows, is_blank
from .sequence import KeypointSequence, group_rows
from .spellings import JOINT_TITLES, find_fields, joint_and_axis, squash, time_unit, unused_note


def read_plain_table(name: str, table: Table) -> list[KeypointSequence]:
    titles, units = _header(table)
    if not len(table):
        raise ValueError("it has no rows of numbers")
    joints = _joint_columns(titles)
    is_long = len(joints) == 1 and set(joints) <= {"", *FILLER_WORDS}
    joints = {joint: axes for joint, axes in joints.items() if joint or is_long}
    left = dict(enumerate(titles))
    for column in (column for axes in joints.values() if {0, 1} <= set(axes) for column in axes.values()):
        del left[column]
    label_column = _label_column(table, left) if is_long else None
    labels = None if label_column is None else table.column(label_column)
    left = {column: title for column, title in left.items() if column != label_column}

    columns = {field: titles.index(title) for field, title in find_fields(left.values()).items()}
    fields = {field: table.column(column) for field, column in columns.items()}
    if "track" in fields and squash(titles[columns["track"]]) == "id" and _counts_rows(fields["track"]):
        del fields["track"], columns["track"]
    time_title = units.get(columns["time"], titles[columns["time"]]) if "time" in columns else ""
    unused = {column: title for column, title in left.items() if column not in columns.values()}

    known: dict[str, Any]
    if not joints:
        keypoints, known = _bare_values(table, titles, unused, fields), {}
    elif is_long:
        keypoints, names, fields = _gather_people(_values(table, joints)[:, 0], labels, fields)
        keypoints, known = read_joints(name, names, keypoints)
    else:
        keypoints, known = read_joints(name, list(joints), _values(table, joints))
    known["notes"] = unused_note(name, "columns", unused.values()) + known.get("notes", ())
    sequences = from_rows(
        name, keypoints, fields, time_title, is_table=not is_long, has_titled_axes=bool(joints), **known
    )
    if not {"frame", "time", "image"} & set(fields) and (title := _hidden_frames(table, unused)):
        return [
            replace(own, doubt=f"its column {title} may number frames that several rows share") for own in sequences
        ]
    return sequences


def _header(table: Table) -> tuple[list[str], dict[int, str]]:
    """The titles of the columns, and the units of time that a later row gives."""
    # Narrow rows are titles of the whole. Of the wide ones, another may group the columns or give their units.
    wide = [row for row in table.above if 4 * sum(map(bool, row)) > table.values.shape[1]]
    if not wide:
        return [], {}
    index = max(range(len(wide)), key=lambda n: len({found for cell in wide[n] if (found := joint_and_axis(cell))}))
    titles, above = wide[index], wide[index - 1] if index else []
    if titles.count("x") + titles.count("X") > 1 and above:
        # A joint's name stands over its x, y and confidence.
        joint, titles = "", list(titles)
        for column, title in enumerate(titles):
            joint = (above[column] if column < len(above) else "") or joint
            titles[column] = f"{joint} {title}" if joint_and_axis(title) else title or joint
    return titles, {column: cell for row in wide[index + 1 :] for column, cell in enumerate(row) if time_unit(cell)}


def _joint_columns(titles: list[str]) -> dict[str, dict[int, int]]:
    """For each joint that has an x or a y, the column of each of its axes."""
    joints: dict[str, dict[int, int]] = {}
    for column, title in enumerate(titles):
        if found := joint_and_axis(title):
            first = joints.setdefault(found[0], {}).setdefault(found[1], column)
            if first != column and found[1] < 2 and found[0] and squash(titles[first]) == squash(title):
                raise ValueError(f"it has {title} twice in a row; give each person a row of their own, with a track_id")
    others = re.compile(r"(^|_)(world|b?box|3_d)(_|$)")
    return {joint: axes for joint, axes in joints.items() if {0, 1} & set(axes) and not others.search(joint)}


def _values(table: Table, joints: dict[str, dict[int, int]]) -> np.ndarray:
    """(rows, joints, 3 or 4) of x, y, confidence and any z."""
    depth = 4 if any(3 in axes for axes in joints.values()) else 3
    values = np.full((len(table), len(joints), depth), np.nan, np.float32)
    for index, axes in enumerate(joints.values()):
        values[:, index, list(axes)] = table.numbers(list(axes.values()))
    return values


def _counts_rows(column: np.ndarray) -> bool:
    return len(set(as_names(column))) == len(column)


def _label_column(table: Table, titles: dict[int, str]) -> int | None:
    """Of those that may say which joint a row is, one with the names of joints comes before one with numbers."""
    columns = {squash(title): column for column, title in titles.items()}
    fitting = [columns[title] for title in JOINT_TITLES if title in columns]
    return max(fitting, key=lambda column: any(map(human_joint, table.texts.get(column, [])[:50])), default=None)


def _gather_people(
    points: np.ndarray, labels: np.ndarray | None, fields: dict[str, np.ndarray]
) -> tuple[np.ndarray, list[str], dict[str, np.ndarray]]:
    """From a row per joint to (people, joints, values), the joints' labels, and each person's fields."""
    # Scripts may stamp each joint with the clock, so the time groups rows only where nothing else does.
    keys = [
        field
        for field in fields
        if field in ("video", "image", "frame", "track") or (field == "time" and "frame" not in fields)
    ]
    groups = group_rows(zip(*(as_names(fields[key]) for key in keys), [0] * len(points), strict=True))
    if labels is None:
        if len(sizes := {len(rows) for rows in groups.values()}) > 1 or max(sizes) > 133:
            raise ValueError("it has a row per joint, but no column such as landmark or joint that says which")
        labels = np.zeros(len(points))
        for rows in groups.values():
            labels[rows] = np.arange(len(rows))
    names, is_unlabelled = as_names(labels), is_blank(labels)
    slots = {label: slot for slot, label in enumerate(dict.fromkeys(np.array(names, object)[~is_unlabelled]))}
    person_of, first_rows = np.full(len(points), -1), list[int]()
    for rows in groups.values():
        taken = set[str]()
        for row in rows[~is_unlabelled[rows]].tolist():
            # A joint that comes again starts the next person.
            if not taken or names[row] in taken:
                taken = set()
                first_rows.append(row)
            taken.add(names[row])
            person_of[row] = len(first_rows) - 1
    if not first_rows or len(first_rows) * len(slots) > 5 * len(points):
        raise ValueError("it has a row per joint, but its rows do not make up whole people; add frame and track_id")
    values = np.full((len(first_rows), len(slots), points.shape[1]), np.nan, np.float32)
    used = np.flatnonzero(person_of >= 0)
    values[person_of[used], [slots[names[row]] for row in used]] = points[used]
    return values, list(slots), {field: column[first_rows] for field, column in fields.items()}


def _bare_values(table: Table, titles: list[str], unused: dict[int, str], fields: dict[str, np.ndarray]) -> np.ndarray:
    """The columns that are only numbered, or have no titles. What else is found moves from `unused` to `fields`."""
    columns = list(range(table.lengths.max()))
    if titles:
        columns = [column for column, title in unused.items() if re.fullmatch(r"[^\d:]*\d+", title)]
        if len(columns) < 6:
            raise ValueError("its header has no pairs of columns such as nose_x and nose_y")
    for column in [column for column in columns if column in table.texts and all(table.texts[column])]:
        columns.remove(column)
        if IMAGE_NAME.fullmatch(table.texts[column][0]):
            fields["image"] = table.column(column)
        else:
            unused[column] = f"column {column + 1}"
    # A separator at the end of each row makes one empty column.
    if len(columns) > 1 and np.isnan(table.values[:, columns[-2:]]).all(0).tolist() == [False, True]:
        columns.pop()
    values = table.numbers(columns)
    for column in columns:
        unused.pop(column, None)
    first = values[np.isfinite(values[:, :1]).any(1), :1].ravel()
    if len(first) > 2 and (np.diff(first) == 1).all() and (first[0] <= 1 or len(first) > 9) and first[0] % 1 == 0:
        fields.setdefault("frame", values[:, 0])
        values = values[:, 1:]
    return values.astype(np.float32)


def _hidden_frames(table: Table, unused: dict[int, str]) -> str:
    """The title of an unused column that counts up evenly, each number on a few rows."""
    for column, title in unused.items():
        if column < table.values.shape[1]:
            numbers = np.unique(table.values[:, column])
            if max(4, len(table) / 10) <= len(numbers) <= 0.75 * len(table) and (np.diff(numbers) == 1).all():
                return title
    return ""
