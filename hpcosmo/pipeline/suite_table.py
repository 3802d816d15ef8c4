"""A table of the cosmologies to simulate. Each of its columns is used, or refused."""

from collections.abc import Sequence
from pathlib import Path

from hpcosmo.core.agreement import agree
from hpcosmo.core.errors import UserError, naming
from hpcosmo.core.text_table import plain_name
from hpcosmo.cosmology.cosmology import Cosmology
from hpcosmo.cosmology.draws import AMPLITUDES, Draw
from hpcosmo.cosmology.parameters import flat_parameters
from hpcosmo.cosmology.prior import LIMITS, Prior
from hpcosmo.snapshots.labels.names import standard_name
from hpcosmo.snapshots.labels.table import ParameterTable

# Columns that the table's reader turns into another parameter, if the row gives it enough.
_CONVERTED = {
    "omega_m_h2": "omega_m",
    "omega_cdm": "omega_m",
    "omega_cdm_h2": "omega_m",
    "omega_b_h2": "omega_b",
    "omega_ncdm": "m_nu",
    "omega_ncdm_h2": "m_nu",
    "omega_lambda": "omega_k",
    "a_s": "ln_1e10_a_s",
    "sigma8_cb": "sigma_8",
}
# Physics that is not simulated, by plain name, with the value that the simulations have.
_ASSUMED = {"alphas": 0.0, "nrun": 0.0, "fnl": 0.0, "neff": 3.044, "tcmb": 2.7255}
_AMPLITUDES_AGREE = 0.02  # in σ8; codes differ in their neutrinos' masses, and in their accuracy


class SuiteTable:
    """`rows` holds what each row states of its cosmology, under the names of a prior's entries.

    `redshift` is the suite's, if it has a single output.
    """

    def __init__(
        self, path: Path, prior: Prior, ignored: Sequence[str], redshift: float | None
    ) -> None:
        self._table, self._prior, self._redshift = ParameterTable(path), prior, redshift
        names = {standard_name(heading) or heading for heading in ignored}
        if "a_s" in names:
            names.add(_CONVERTED["a_s"])
        self._ignored = set(map(plain_name, names))
        self.rows = [self._row(index) for index in range(len(self._table))]

    def require_one_amplitude(self) -> None:
        """Refuse a table whose σ8 and A_s disagree in its first row. This takes one CAMB run."""
        row = self.rows[0]
        if row.keys() >= set(AMPLITUDES):
            values = vars(Draw.of(self._prior.medians(row)).cosmology).items()
            shape = {name: value for name, value in values if name != "sigma_8"}
            sigma_8 = Cosmology.from_a_s(row["ln_1e10_a_s"], **shape).sigma_8
            if abs(sigma_8 / row["sigma_8"] - 1) > _AMPLITUDES_AGREE:
                raise UserError(
                    f"{self._table.place(0)}: has sigma_8 = {row['sigma_8']:g}, but its A_s gives "
                    f"{sigma_8:.4g}; name one of the two in suite.ignore_columns"
                )

    def _row(self, index: int) -> dict[str, float]:
        place, given = self._table.place(index), self._table.parameters(index)
        stated = {name: given[name] for name in given if plain_name(name) not in self._ignored}
        flat_parameters(place, stated)
        row = {name: stated[name] for name in LIMITS if name in stated}
        with naming(place):
            if not row:
                raise UserError("gives no cosmological parameter, such as Omega_m or sigma_8")
            self._require_all_used(stated)
            Draw.of(self._prior.medians(row))
        return row

    def _require_all_used(self, stated: dict[str, float]) -> None:
        redshift = stated.get("redshift")
        if redshift is not None and (self._redshift is None or not agree(redshift, self._redshift)):
            raise UserError(
                f"has redshift {redshift:g}, which is not the suite's one output; set "
                "suite.redshift to it, or name the column in suite.ignore_columns"
            )
        unused = [
            name
            for name, value in stated.items()
            if name not in (*LIMITS, "omega_k", "redshift")
            and _CONVERTED.get(name) not in stated
            and not agree(value, _ASSUMED.get(plain_name(name), float("nan")))
        ]
        if incomplete := [name for name in unused if name in _CONVERTED]:
            raise UserError(
                f"gives {incomplete[0]}, but not all that turns it into "
                f"{_CONVERTED[incomplete[0]]}; add that column, or those of h and omega_b"
            )
        if unused:
            names = ",".join(f'"{name}"' for name in unused)
            raise UserError(
                f"the simulations cannot follow its {', '.join(unused)}; to run them regardless, "
                f"add --set 'suite.ignore_columns=[{names}]'"
            )
