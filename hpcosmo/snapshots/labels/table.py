"""Tables of simulations' parameters, as people keep them."""

import math
from pathlib import Path
from typing import NamedTuple

from hpcosmo.core.errors import UserError
from hpcosmo.core.text_table import Row, count_numbers, plain_name, read_table
from hpcosmo.snapshots.labels.names import standard_name, standard_parameters

# Headings that declare a column to be the simulations' names or numbers, the surest first.
_NAME_HEADINGS = (
    "name simname simulationname root sim simulation simid simulationid id run runid realization "
    "realisation snapshot file filename path folder dir directory"
)
# These usually name simulations too, but may also be labels.
_LIKELY_HEADINGS = ("model", "modelid", "cosmology", "cosmo", "node", "case")
# These may only count the rows.
_INDEX_HEADINGS = ("index", "idx", "number", "num", "no", "row", "unnamed0", "")


class Identifier(NamedTuple):
    """A column of words or whole numbers, which may say whose each row is."""

    heading: str  # in the form of `plain_name`
    cells: list[str]
    is_text: bool
    is_likely: bool  # it comes first, after any index, or has a heading such as 'model'

    @property
    def is_index(self) -> bool:
        return self.heading in _INDEX_HEADINGS

    @property
    def is_declared(self) -> bool:
        return self.heading in _NAME_HEADINGS.split()


class ParameterTable:
    """One row for each simulation.

    `names` is the column that the table presents as its names or numbers, if there is one.
    `identifiers` holds that one first, and then every other that could serve.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._layout, self._rows = read_table(path)
        headings = self._layout.names
        if not headings:
            raise UserError(
                f"{path}: has no headings; add a line that names its {self._layout.width} columns, "
                "such as 'Omega_m sigma_8'"
            )
        columns = [[row.cells[n] for row in self._rows] for n in range(len(headings))]
        numeric = [2 * count_numbers(cells) > len(cells) for cells in columns]
        naming = self._layout.find_column([*_NAME_HEADINGS.split(), *_INDEX_HEADINGS[:-1]])
        # Otherwise a first column of words names the rows, or one without a heading (pandas).
        if naming is None and not (numeric[0] and plain_name(headings[0])):
            naming = None if standard_name(headings[0]) else 0
        self.names = None if naming is None else columns[naming]
        self._labels = [
            n
            for n, heading in enumerate(headings)
            if n != naming and plain_name(heading) and (numeric[n] or standard_name(heading))
        ]
        if len({headings[n] for n in self._labels}) < len(self._labels):
            raise UserError(f"{path}: has two columns with the same heading; rename one")

        first = int(plain_name(headings[0]) in _INDEX_HEADINGS)
        self.identifiers: list[Identifier] = []
        for n in sorted(range(len(headings)), key=lambda n: n != naming):
            cells = self._whole_numbers(n) if numeric[n] else columns[n]
            varies = 2 * len(set(cells)) > len(cells) or (n == first and len(set(cells)) > 1)
            if n == naming or (varies and not standard_name(headings[n])):
                heading, is_text = plain_name(headings[n]), not (numeric[n] and cells)
                is_likely = n == first or heading in _LIKELY_HEADINGS
                self.identifiers.append(
                    Identifier(heading, cells or columns[n], is_text, is_likely=is_likely)
                )

    def __len__(self) -> int:
        return len(self._rows)

    def place(self, row: int) -> str:
        return f"{self.path}, line {self._rows[row].line}"

    def parameters(self, row: int) -> dict[str, float]:
        """A row's numbers, under the project's names and units where those are known."""
        given = {}
        for n in self._labels:
            name, with_unit = self._layout.names[n], self._layout.headings[n]
            value = self._value(self._rows[row], n)
            if not math.isfinite(value):
                raise UserError(f"{self.place(row)}: {name} is {value}; give it a number")
            given[with_unit if standard_name(with_unit) else name] = value
        return standard_parameters(self.place(row), given)

    def _whole_numbers(self, column: int) -> list[str]:
        """A column's cells as plain integers, also if written like 2.0; none if any cannot count.

        Cells that are no numbers are left as they are.
        """
        cells = []
        for row in self._rows:
            try:
                value = self._layout.number(row, column)
            except UserError:
                cells.append(row.cells[column])
                continue
            if not value.is_integer() or value < 0:
                return []
            cells.append(str(int(value)))
        return cells

    def _value(self, row: Row, column: int) -> float:
        layout, cell = self._layout, row.cells[column]
        if layout.names[column] in ("omega_ncdm", "m_ncdm") and layout.decimal_mark == ".":
            # CLASS lists one value for each neutrino species.
            species = [Row(row.line, [part] * len(row.cells)) for part in cell.split(",")]
            return sum(layout.number(one, column) for one in species)
        return layout.number(row, column)
