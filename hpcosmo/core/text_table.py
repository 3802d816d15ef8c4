"""Tables in text files as people save them: any usual separator, titles, comments, empty rows."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np

from hpcosmo.core.errors import UserError

MAX_TABLE_BYTES = 100_000_000

# A spreadsheet's #N/A or #DIV/0! is a faulty cell, and no comment.
_COMMENT = re.compile(r'"?(#(?!N/A|[A-Z/0]+[!?])|%|!|//)')
_UNIT = re.compile(
    r"[-–]*|1|[\[(].*|[^a-z]*(h[^a-z]*)?([cp]?[kmg]pc|km|msun)(?![a-gi-z]).*|(c?m/)?s|m|kg|m?ev"
    r"|arc(min|sec)|deg|rad|none|dimensionless|1e-?\d+",
    re.IGNORECASE,
)
_SEPARATORS = ("\t", ";", "|", ",", " ")
_LINES_TO_INSPECT = 500
_REAL = r"[-+−]?(?:[.,]?\d[\d.,]*(?:[ed][-+]?\d+)?|nan|inf)"
_COMPLEX = re.compile(rf"\(?({_REAL})[-+]{_REAL}j\)?", re.IGNORECASE)
_SPACED_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}([\s'’]\d{3})+([.,]\d*)?")
_NUMBER = re.compile(f"{_REAL}|{_COMPLEX.pattern}|{_SPACED_THOUSANDS.pattern}", re.IGNORECASE)
# Cutting '0,5 1,5' at its commas leaves '5 1'; cutting '0.5, 1.5' at its spaces leaves '0.5,'.
_MISCUT = re.compile(r"[-+\d.,e]*\d[\s;|]+[-+\d][-+\d.,e\s;|]*|[-+\d.e]*[,;|]", re.IGNORECASE)
# Cutting '0.5,1 200' at its spaces leaves '0.5,1', which is no number like 1.200,5.
_MIXED_MARKS = re.compile(r"(?![-+]?[1-9]\d{0,2}(\.\d{3})+,\d*$)[-+\d]*\.\d*,[\d.,]*")
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Layout:
    """How one file is written, worked out from its first lines."""

    path: Path
    separator: str
    decimal_mark: str  # empty if no number in the first lines settles it
    preamble: list[str]  # the lines above the first row of data
    names: list[str]  # of the columns, if the preamble has a line of headings
    headings: list[str]  # the same with their units, whether those stand beside or below them
    width: int
    sample: list[list[str]]  # the first rows of data

    def rows(self, lines: Iterable[str], first_line: int) -> Iterator[Row]:
        for line, text in enumerate(lines, first_line):
            cells = _cells(text, self.separator)
            if not cells or cells[: self.width] == self.names:  # joined files repeat their names
                continue
            if len(cells) < self.width or any(cells[self.width :]):
                raise UserError(
                    f"{self.path}, line {line}: has {len(cells)} columns where the first row has "
                    f"{self.width}; complete the line, or start it with #"
                )
            yield Row(line, cells[: self.width])

    def number(self, row: Row, column: int) -> float:
        cell = row.cells[column]
        place = f"{self.path}, line {row.line}, column {column + 1}"
        text = cell.lower().replace("−", "-").replace("d", "e")  # Fortran writes 1d3
        if _SPACED_THOUSANDS.fullmatch(text):
            text = re.sub(r"[\s'’]", "", text)
        grouping = "." if self.decimal_mark == "," else ","
        if grouping in text:
            if not self.decimal_mark or not _is_grouped(text.split(self.decimal_mark)[0], grouping):
                raise UserError(f"{place}: '{cell}' is ambiguous; write numbers like 1234.5")
            text = text.replace(grouping, "")
        try:
            return float(text.replace(",", "."))
        except ValueError:
            raise UserError(f"{place}: '{cell}' is not a number") from None

    def is_heading(self, line: str) -> bool:
        """Whether this is the line that names the columns."""
        names = ".*".join(re.escape(name) for name in self.names if name)
        return bool(names and re.match(rf"[\W\d]*{names}", line))

    def find_column(self, spellings: Iterable[str]) -> int | None:
        """The column headed by one of the spellings, which are in the form of `plain_name`."""
        headings = [plain_name(name) for name in self.names]
        return next((headings.index(name) for name in spellings if name in headings), None)

    def numbers(self, rows: Iterable[Row], columns: list[int]) -> np.ndarray:
        values = [[self.number(row, column) for column in columns] for row in rows]
        return np.array(values).reshape(-1, len(columns))

    def finite_numbers(self, rows: list[Row], columns: list[int]) -> np.ndarray:
        values = self.numbers(rows, columns)
        for row, column in np.argwhere(~np.isfinite(values))[:1]:
            place = f"{self.path}, line {rows[row].line}, column {columns[column] + 1}"
            raise UserError(f"{place}: is {values[row, column]}; give it a number, or drop the row")
        return values


def plain_name(heading: str) -> str:
    """A heading without case, punctuation or units: 'P(k) [Mpc^3]' gives 'p'."""
    return re.sub(r"[\W_]", "", re.split(r"[\[(]", heading.lower())[0])


def real_part(cell: str) -> str:
    """'2.5' of the complex number '2.5+0j', and any other cell as it is."""
    found = _COMPLEX.fullmatch(cell)
    return found[1] if found else cell


def open_text(path: Path) -> TextIO:
    return path.open(encoding="utf-8-sig", errors="replace")


def read_table(path: Path) -> tuple[Layout, list[Row]]:
    """All the rows of data. A spreadsheet's closing row of totals is not one."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise UserError(f"{path}: is over {MAX_TABLE_BYTES // 10**6} MB, too large for a table")
    layout = inspect_layout(path)
    with open_text(path) as file:
        skipped = len(layout.preamble)
        lines = list(islice(file, skipped, None))
    while not _cells(lines[-1], layout.separator):
        lines.pop()
    if len(lines) > 1 and _TOTAL.fullmatch(_cells(lines[-1], layout.separator)[0]):
        lines.pop()
    return layout, list(layout.rows(lines, skipped + 1))


def inspect_layout(path: Path) -> Layout:
    with open_text(path) as file:
        lines = [file.readline(100_000) for _ in range(_LINES_TO_INSPECT)]
    separator = max(_SEPARATORS, key=lambda mark: _fitness(lines, mark))
    rows = [_cells(line, separator) for line in lines]
    widths = [len(cells) for cells in rows if count_numbers(cells)]
    if not widths or "\0" in "".join(lines[:3]):
        raise UserError(f"{path}: is in no known format, and is no table of numbers in UTF-8 text")
    width = max(sorted(set(widths), reverse=True), key=widths.count)
    start = _first_data_row(rows, width)
    line, headings = _headings(lines[:start], separator, width)
    if headings:  # whatever follows the headings and their units is data, however faulty
        following = range(line + 1, start)
        start = next((n for n in following if _holds_data(rows[n])), start)
    marks = _decimal_mark(cell for cells in rows[start:] for cell in cells)
    sample = [cells for cells in rows[start:] if len(cells) == width]
    while not any(cells[width - 1] for cells in sample):  # a separator at the end of each line
        width -= 1
    preamble = lines[:start]
    line, headings = (line, headings) if headings else _headings(preamble, separator, width)
    if not headings and _labels_rows([cells[0] for cells in sample]):
        line, headings = _headings(preamble, separator, width - 1)
        headings = ["", *headings] if headings else []
    headings = headings[:width]
    names = [re.split(r" [\[(]", one)[0] if separator == " " else one for one in headings]
    headings = _with_units(headings, preamble[line + 1 :], separator)
    return Layout(path, separator, marks, preamble, names, headings, width, sample)


def _holds_data(cells: list[str]) -> bool:
    numbers = count_numbers(cells)
    is_units = all(map(_UNIT.fullmatch, cells)) and numbers < sum(map(bool, cells))
    return numbers > 0 and not is_units


def _labels_rows(cells: list[str]) -> bool:
    """Whether a column may be row numbers or names, which R and pandas leave without a heading."""
    distinct = len(set(cells)) == len(cells) > 1
    return distinct and (all(map(str.isdecimal, cells)) or not count_numbers(cells))


def _first_data_row(rows: list[list[str]], width: int) -> int:
    """A title may hold a number, so this is the first row that is mostly numbers, or as usual."""
    usual = max(count_numbers(cells) for cells in rows if len(cells) == width)

    def is_data(cells: list[str]) -> bool:
        numbers = count_numbers(cells)
        return (len(cells), numbers) == (width, usual) or 2 * numbers > max(2, len(cells))

    return next(index for index, cells in enumerate(rows) if is_data(cells))


def _cells(line: str, separator: str) -> list[str]:
    """The cells of a line; none for a comment or an empty line."""
    line = line.strip(" \r\n\xa0")
    if _COMMENT.match(line):
        return []
    line = re.split(r"\s#", line)[0]
    if separator == " ":
        line = " ".join(line.split())
    cells = [
        cell.strip()
        for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    ]
    return cells if any(cells) else []


def count_numbers(cells: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)


def _fitness(lines: list[str], separator: str) -> int:
    """How many lines the separator cuts cleanly into cells, some of them numbers."""

    def is_miscut(cell: str) -> bool:
        spaced = _SPACED_THOUSANDS.fullmatch(cell) and (separator != "," or "." in cell)
        return bool((_MISCUT.fullmatch(cell) and not spaced) or _MIXED_MARKS.fullmatch(cell))

    rows = [_cells(line, separator) for line in lines]
    return sum(
        len(cells) > 1 and count_numbers(cells) > 0 and not any(map(is_miscut, cells))
        for cells in rows
    )


def _is_grouped(text: str, mark: str) -> bool:
    """Whether `mark` may be setting off thousands, as in 1,234."""
    return bool(re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+", text))


def _decimal_mark(cells: Iterable[str]) -> str:
    for cell in cells:
        marks = re.findall("[.,]", cell)
        if marks and _NUMBER.fullmatch(cell) and not _is_grouped(cell, marks[-1]):
            return marks[-1]
    return ""


def _headings(preamble: list[str], separator: str, width: int) -> tuple[int, list[str]]:
    """The last line above the data with a name for each column, commented out or not."""
    for index in reversed(range(len(preamble))):
        line = preamble[index].lstrip("#%!/ ")
        line = re.sub(r"(?<!\S)\d+:(?=[^\s\d])", "", line)  # CLASS numbers its columns: 1:k 2:P
        words = _cells(line, " ")
        cut = [] if separator == " " else _cells(line, separator)
        for headings in (cut, _join_units(words, bare=False), _join_units(words, bare=True)):
            is_names = not count_numbers(headings) and not all(map(_UNIT.fullmatch, headings))
            if len(headings) == width and is_names:
                return index, headings
    return 0, []


def _join_units(words: list[str], bare: bool) -> list[str]:
    """Each word with the brackets that follow it and, if `bare`, with a unit that has none."""
    joined = words[:1]
    for word in words[1:]:
        in_brackets = sum(map(joined[-1].count, "[(")) > sum(map(joined[-1].count, "])"))
        if in_brackets or word.startswith(("[", "(")):
            joined[-1] += f" {word}"
        elif bare and len(word) > 2 and _UNIT.fullmatch(word):
            joined[-1] += f" [{word}]"
        else:
            joined.append(word)
    return joined


def _with_units(headings: list[str], lines_below: list[str], separator: str) -> list[str]:
    """The headings with the cells of a row of units, if one follows them."""
    for line in lines_below:
        units = _cells(line.lstrip("#%!/ "), separator)
        if len(units) >= len(headings) and all(map(_UNIT.fullmatch, units)):
            return [
                f"{heading} [{unit.strip('[]')}]" if unit.strip("-–1[]()") else heading
                for heading, unit in zip(headings, units, strict=False)
            ]
    return headings
