"""Text tables as people and spreadsheets save them."""

import csv
import re
from pathlib import Path

import numpy as np

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_BLANKS = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}


def read_table(path: Path) -> tuple[list[list[str]], list[list[str]]]:
    """The rows above the numbers, such as a title and headers, and the rows from the first numbers on."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise ValueError("it is not UTF-8 text; save it as CSV UTF-8") from error
    lines = [line for line in lines if line.strip(' \t,;|"') and not line.lstrip().startswith("#")]
    middle = re.sub(r'"[^"]*"', "", lines[len(lines) // 2]) if lines else ""
    # Commas come last, since they are decimal signs where another separator is used.
    separator = next((mark for mark in "\t;|," if mark in middle), " ")
    csv.field_size_limit(2**31 - 1)
    parsed = csv.reader(
        (line.strip() if separator == " " else line for line in lines), delimiter=separator, skipinitialspace=True
    )
    rows = [[cell.strip() for cell in row] for row in parsed]
    first = next((index for index, row in enumerate(rows) if _is_data(row)), len(rows))
    return rows[:first], rows[first:]


def to_numbers(rows: list[list[str]], columns: list[int]) -> np.ndarray:
    """(rows, columns) floats, NaN for an empty cell."""
    table = np.empty((len(rows), len(columns)))
    for number, row in enumerate(rows):
        if len(row) <= max(columns):
            raise ValueError(f"data row {number + 1} has {len(row)} cells, where {max(columns) + 1} are expected")
        cells = [row[column] for column in columns]
        try:
            table[number] = [np.nan if cell.lower() in _BLANKS else float(cell.replace(",", ".")) for cell in cells]
        except ValueError as error:
            raise ValueError(f"data row {number + 1} has a cell that is not a number ({error})") from error
    return table


def _is_data(row: list[str]) -> bool:
    """Mostly numbers or blanks. The first cell may name the frame."""
    numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in row)
    return len(row) > 2 and numbers > 0 and sum(cell.lower() not in _BLANKS for cell in row[1:]) <= 1.2 * numbers
