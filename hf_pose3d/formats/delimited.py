"""Text tables as people and spreadsheets save them."""

import csv
import re
import sys
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

MAX_COLUMNS = 10_000
_HEAD_ROWS = 100  # the separator and the header are looked for in these
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
_BLANK = re.compile(r"|n/?a|<na>|null|none|undefined|-|#n/a|#[a-z/0]+[!?]", re.IGNORECASE)
# A number whose thousands are set off by the mark, and one in which the mark can only be the decimal sign.
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([^\d{mark}]\d*)?") for mark in ".,"}
_DECIMAL = {mark: re.compile(rf"[-+]?[\d{other}]*[{mark}]\d+([eE][-+]?\d+)?") for mark, other in (".,", ",.")}


@dataclass(frozen=True)
class Table:
    """
    Attributes:
        above: The rows above the data, such as a title, the header and units.
        values: (rows, columns) floats; NaN where a cell is blank, a spreadsheet's error or text.
        texts: For each column that holds any text, its cells by row; "" where a cell is not text.
        lines: Each row's line in the file.
        lengths: How many cells each row has.
    """

    above: list[list[str]]
    values: np.ndarray
    texts: dict[int, list[str]]
    lines: np.ndarray
    lengths: np.ndarray

    def __len__(self) -> int:
        return len(self.values)

    def numbers(self, columns: Sequence[int], dtype: type = float) -> np.ndarray:
        """Columns that must hold nothing but numbers and blanks."""
        needed = max(columns, default=-1) + 1
        # A stub, such as a frame number alone, is how scripts write a frame of nobody. Any other short row is damaged.
        for row in np.flatnonzero((self.lengths < needed) & (8 * self.lengths > needed))[:1]:
            raise ValueError(f"line {self.lines[row]} has {self.lengths[row]} cells, where {needed} are expected")
        numbers: np.ndarray = np.full((len(self), len(columns)), np.nan, dtype)
        for index, column in enumerate(columns):
            for line, text in zip(self.lines, self.texts.get(column, ()), strict=False):
                if text:
                    raise ValueError(f"line {line} has {text[:40]!r} in column {column + 1}, which is not a number")
            if column < self.values.shape[1]:
                numbers[:, index] = self.values[:, column]
        return numbers

    def column(self, index: int) -> np.ndarray:
        """Floats, or strings if the column holds any text."""
        if index not in self.texts:
            return self.numbers([index])[:, 0]
        cells = zip(self.texts[index], self.values[:, index].tolist(), strict=True)
        return np.array([text or (f"{value:.15g}" if value == value else "") for text, value in cells], object)


def read_table(path: Path) -> Table:
    """Rows are parsed as they are read, so memory is that of the numbers."""
    head = list(islice(_lines(path), _HEAD_ROWS))
    if any("\0" in line for line in head):
        raise ValueError("it is not UTF-8 text; save it as CSV UTF-8")
    longest = re.sub(r'"[^"]*"', "", max(head, key=len, default=""))
    # Commas come last, since they are decimal signs where another separator is used.
    separator = next((mark for mark in "\t;|," if longest.count(mark) > 1), " ")
    first_rows = [row for _, row in islice(_rows(path, separator), _HEAD_ROWS)]
    start = _count_header_rows(first_rows)
    above = [[row[0].lstrip("# "), *row[1:]] for row in first_rows[:start] if any(row)]

    def data() -> Iterator[tuple[int, list[str]]]:
        return ((line, row) for line, row in islice(_rows(path, separator), start, None) if not _is_comment(row))

    width = max((len(row) for row in first_rows), default=0)
    return build_table(above, data(), width, _decimal_sign((row for _, row in data()), separator))


def build_table(above: list[list[str]], rows: Iterable[tuple[int, list[str]]], width: int, decimal: str = ".") -> Table:
    """From each row's line number and cells. Empty rows are kept, except at the end."""
    values, lines, lengths, texts = array("d"), array("q"), array("q"), dict[int, list[str]]()
    thousands, count, cells_read = "," if decimal == "." else ".", 0, 0
    for index, (line, row) in enumerate(rows):
        if any(row[width:]):
            raise ValueError(f"line {line} has {len(row)} cells, where {width} are expected")
        if index * width > 10**7 + 8 * (cells_read := cells_read + len(row)):
            raise ValueError(f"most of its rows have far fewer than the {width} cells that are expected")
        for column, cell in enumerate(row[:width]):
            try:
                if thousands in cell:
                    if not _GROUPED[thousands].fullmatch(cell):
                        raise ValueError
                    values.append(float(cell.replace(thousands, "").replace(",", ".")))
                else:
                    values.append(float(cell.replace(",", ".")))
            except ValueError:
                values.append(np.nan)
                if not _BLANK.fullmatch(cell):
                    own = texts.setdefault(column, [])
                    own += [""] * (index - len(own)) + [sys.intern(cell)]
        values.extend([np.nan] * (width - len(row)))
        lines.append(line)
        lengths.append(len(row) if any(row) else 0)
        count = index + 1 if any(row) else count
    for own in texts.values():
        own += [""] * (count - len(own))
    table = np.frombuffer(values, float, count * width).reshape(count, width)
    return Table(above, table, texts, np.array(lines[:count]), np.array(lengths[:count]))


def _lines(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8-sig", errors="backslashreplace") as file:
        yield from file


def _rows(path: Path, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row with its line number. A line with nothing on it, not even separators, is no row."""
    lines = _lines(path)
    if separator == " ":
        lines = (line.strip().removeprefix("# ") if "_" in line else line.strip() for line in lines)
    csv.field_size_limit(2**31 - 1)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for cells in reader:
        if len(cells) > MAX_COLUMNS:
            raise ValueError(f"line {reader.line_num} has more than {MAX_COLUMNS:,} cells")
        row = [cell.strip() for cell in cells]
        if len(row) > 1 or any(row):
            if any("\n" in cell for cell in row[-1:]) and row[-1].count(separator) > 1:
                raise ValueError(f"a quotation mark before line {reader.line_num} is never closed")
            yield reader.line_num, row


def _is_comment(row: list[str]) -> bool:
    """A remark, or a spreadsheet's row of sums."""
    is_remark = row[0].startswith(("#", "```")) and not _BLANK.fullmatch(row[0])
    return is_remark or row[0].lower() in ("total", "sum", "mean", "average")


def _count_header_rows(rows: list[list[str]]) -> int:
    """Up to the last row of titles before the first that is full of numbers. Rows of nobody may lie between."""
    width, last_wide, last_text = max(map(len, rows), default=0), 0, 0
    for count, row in enumerate(rows, 1):
        numbers = [cell for cell in row if _NUMBER.fullmatch(cell)]
        texts = sum(not _BLANK.fullmatch(cell) for cell in row) - len(numbers)
        # pandas numbers the columns that have no name.
        is_numbering = len(numbers) > 5 and numbers == [str(number) for number in range(len(numbers))]
        if len(numbers) >= max(2, width / 3) and not is_numbering and not _is_comment(row):
            break
        are_units = count == last_wide + 1 > 1 and not numbers and 2 * row.count("-") > width
        if is_numbering or are_units or 4 * texts > width:
            last_wide = count
        elif texts or (count == last_text + 1 > 1 and not any(row)):
            last_text = count
    return last_wide or last_text


def _decimal_sign(rows: Iterable[list[str]], separator: str) -> str:
    """One for the whole file, from numbers such as 0,5 and 12.25. Those such as 1.372 could be read either way."""
    sure, doubtful, example = Counter[str](), Counter[str](), ""
    for row in rows:
        for cell in row:
            for mark in ".,":
                if mark in cell and _DECIMAL[mark].fullmatch(cell):
                    # No image is 100,000 pixels wide, so 394.412 is sure too.
                    if _GROUPED[mark].fullmatch(cell) and len(cell.lstrip("+-")) < 7:
                        doubtful[mark] += 1
                        example = cell
                    else:
                        sure[mark] += 1
        if sure.total() > 100:
            break
    if not sure and doubtful and separator != ",":
        raise ValueError(f"{example} may have decimals or a thousands separator; save it without thousands separators")
    return "," if sure[","] > sure["."] else "."
