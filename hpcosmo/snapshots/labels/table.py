"""Tables of simulations' parameters, as people keep them."""

import math
from pathlib import Path

from hpcosmo.core.errors import UserError
from hpcosmo.core.text_table import Row, count_numbers, plain_name, read_table
from hpcosmo.snapshots.labels.names import standard_name, standard_parameters

_NAME_HEADINGS = (
    "name simname simulationname root sim simulation simid simulationid id run runid realization "
    "realisation snapshot file filename path folder dir directory index idx number num no row"
)


class ParameterTable:
    """One row for each simulation. `names` is its column of names or numbers, if it has one."""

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
        naming = self._layout.find_column(_NAME_HEADINGS.split())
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

    def __len__(self) -> int:
        return len(self._rows)

    def place(self, row: int) -> str:
        return f"{self.path}, line {self._rows[row].line}"

    def parameters(self, row: int) -> dict[str, float]:
        given = {self._layout.names[n]: self._value(self._rows[row], n) for n in self._labels}
        for heading, value in given.items():
            if not math.isfinite(value):
                raise UserError(f"{self.place(row)}: {heading} is {value}; give it a number")
        return standard_parameters(self.place(row), given)

    def _value(self, row: Row, column: int) -> float:
        layout, cell = self._layout, row.cells[column]
        if layout.names[column] == "omega_ncdm" and layout.decimal_mark == ".":
            # CLASS lists one density for each neutrino species.
            species = [Row(row.line, [part] * len(row.cells)) for part in cell.split(",")]
            return sum(layout.number(one, column) for one in species)
        return layout.number(row, column)
