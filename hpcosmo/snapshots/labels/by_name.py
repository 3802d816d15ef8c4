"""Finding a table's names in snapshots' paths."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, takewhile
from typing import NamedTuple

from hpcosmo.snapshots.labels.paths import SUFFIX, Located, Words, words

# What may follow a name's last number only in a longer name: sim_1b, or CAMELS' 1P_1_5, 1P_1_n5.
_CONTINUATION = re.compile(r"[a-z](?![a-z\d=])|[_-]n?\d(?![\d.])")


class _Match(NamedTuple):
    part: int  # of the path, in which the name ends
    rows: list[int]
    whole: bool  # whether nothing else stands in that part


def rows_by_name(snapshots: Sequence[Located], names: Sequence[str]) -> list[list[int]]:
    """For each snapshot, all the rows whose names its path holds."""
    index = _Names(names)
    matches = [
        [match for part in range(len(one.parts))[-one.own :] if (match := index.find(one, part))]
        for one in snapshots
    ]
    # Where names tell the paths apart, one in a folder that they all share is about something else.
    levels = zip(*[one.parts for one in snapshots], strict=False)
    shared = len(list(takewhile(lambda level: len(set(level)) == 1, levels)))
    if any(match.part >= shared for match in chain(*matches)):
        matches = [[match for match in found if match.part >= shared] for found in matches]
    # Beside folders that are named exactly, fiducial_ZA is another simulation than fiducial.
    exact = {match.part for match in chain(*matches) if match.whole}
    matches = [[one for one in found if one.whole or one.part not in exact] for found in matches]
    return [sorted({row for match in found for row in match.rows}) for found in matches]


class _Names:
    def __init__(self, names: Sequence[str]) -> None:
        self._rows: dict[Words, list[int]] = defaultdict(list)
        for row, text in enumerate(names):
            name = words(SUFFIX.sub("", text))
            # AbacusSummit's table says abacus_cosm000, and its folders c000.
            self._rows[("c", *name[2:]) if name[:2] == ("abacus", "cosm") else name].append(row)
        self._forms = {_form(name) for name in self._rows if name}

    def find(self, snapshot: Located, part: int) -> _Match | None:
        """The longest name that is some whole parts of the path up to this one, or within it."""
        for first in range(part + 1):
            run = words("/".join(snapshot.parts[first : part + 1]))
            if run and run in self._rows:
                return _Match(part, self._rows[run], whole=True)
        text = snapshot.parts[part]
        own = words(text)
        ends = [found.end() for found in re.finditer(r"\d+(?:\.\d+)?|[^\W\d_]+", text)]
        for length in range(len(own), 0, -1):
            runs = [(own[end - length : end], ends[end - 1]) for end in range(length, len(own) + 1)]
            # A run in the form of a name is this path's name, even if the table lacks it.
            if runs := [(run, end) for run, end in runs if _form(run) in self._forms]:
                rows = [
                    row
                    for run, end in runs
                    if isinstance(run[-1], str) or not _CONTINUATION.match(text, end)
                    for row in self._rows.get(run, ())
                ]
                return _Match(part, rows, whole=False) if rows else None
        return None


def _form(name: Words) -> Words:
    """The same for names that differ only in their numbers."""
    return tuple(word if isinstance(word, str) else "#" for word in name)
