"""Figures, together with the protocol that they follow."""

from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import orjson

from ..formats.atomic import atomic_output, check_writable

Table = dict[str, dict[str, float]]  # row, then column


@dataclass
class Report:
    protocol: str
    description: str
    tables: dict[str, Table]

    def __str__(self) -> str:
        return "\n\n".join([f"Protocol {self.protocol}: {self.description}", *map(self._format, self.tables)])

    def save(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        """As JSON, with null for a figure that is not defined."""
        check_writable(Path(path), overwrite)
        with atomic_output(path) as staged:
            staged.write_bytes(orjson.dumps(asdict(self), option=orjson.OPT_INDENT_2))

    def _format(self, title: str) -> str:
        table = self.tables[title]
        rows = [["", *next(iter(table.values()))]]
        rows += [[name, *(f"{value:.1f}" for value in figures.values())] for name, figures in table.items()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:], strict=True)]) for name, *cells in rows
        ]
        return "\n".join([title, *lines])


def with_mean(table: Table) -> Table:
    """Add the unweighted mean of the rows that define each figure."""
    means = np.ma.masked_invalid([list(row.values()) for row in table.values()]).mean(0).filled(np.nan)
    return table | {"mean": dict(zip(next(iter(table.values())), means.tolist(), strict=True))}
