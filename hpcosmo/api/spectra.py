"""Fitting power spectra."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from hpcosmo.core.agreement import stated_or_given
from hpcosmo.core.errors import UserError
from hpcosmo.cosmology.boltzmann import Matter
from hpcosmo.cosmology.parameters import require_physical
from hpcosmo.models.prediction import Prediction
from hpcosmo.pipeline.fit import fit_spectrum
from hpcosmo.statistics.shells import Spectrum
from hpcosmo.statistics.stated_spectrum import of_arrays, read_spectrum

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


def fit(
    k: ArrayLike | Spectrum | os.PathLike[str] | str,
    power: ArrayLike | None = None,
    box_size: float | None = None,
    *,
    modes: ArrayLike | None = None,
    shot_noise: float | None = None,
    matter: Matter | None = None,
    k_max: float = 0.5,
    theory: str | None = None,
    column: str | None = None,
    length_unit: str | None = None,
    comm: Intracomm | None = None,
    **parameters: float,
) -> Prediction:
    """Fit Ωm and σ8 to a matter power spectrum, as `hpcosmo fit` does.

    - `k`, `power`: arrays in h/Mpc and (Mpc/h)³. Or give only `k`: a `Spectrum`, or a file's path
    - `box_size`: in Mpc/h. It sets the errors, and the largest scale that counts
    - `modes`: of each bin of the arrays; by default those of the box
    - `shot_noise`: in (Mpc/h)³, and still in `power`
    - `matter`: with massive neutrinos, whether the spectrum is the "total" (the default) or the
      "cold" matter's
    - `k_max`: the largest k to fit, in h/Mpc
    - `theory`: "simulated", "hmcode", "halofit" or "linear". By default it is the first within
      the shipped model's range, and the second outside it
    - `column`, `length_unit`: of a file, the power's heading or number, and a unit that it omits
    - `comm`: ranks that share the CAMB runs
    - `parameters`: `redshift`, `omega_b`, `h`, `n_s`, `w_0`, `w_a` and `m_nu`, to hold fixed.
      With the simulated theory, an unknown Ωb, h or n_s is marginalised

    Whatever a `Spectrum` or a file states is used, and an argument that contradicts it is refused.
    The result is a `Prediction` of `"omega_m"` and `"sigma_8"`. Both count any massive neutrinos.
    """
    require_physical(**parameters)
    if targets := sorted(parameters.keys() & {"omega_m", "sigma_8"}):
        raise UserError(f"{targets[0]} is what the fit finds; leave it out")
    given = stated_or_given("", {}, parameters | {"box_size": box_size, "shot_noise": shot_noise})
    is_file = isinstance(k, str | os.PathLike)
    if not is_file and (column or length_unit):
        raise UserError("column and length_unit are for files; give arrays in h/Mpc and (Mpc/h)³")
    if not isinstance(k, str | os.PathLike | Spectrum):
        if power is None:
            raise UserError("give the power as well as k")
        spectrum = replace(of_arrays("the spectrum", k, power, modes), facts=given)
    elif power is not None or modes is not None:
        raise UserError("a Spectrum or a file holds its own power and modes; name box_size=…")
    elif isinstance(k, Spectrum):
        # A ready-made grid's shot noise is unknown, and stands as 0.
        own = {"box_size": k.box_size, "shot_noise": k.shot_noise}
        stated = k.parameters | {name: value for name, value in own.items() if value}
        spectrum = of_arrays("the spectrum", k.k, k.power, k.modes)
        facts = stated_or_given(spectrum.source, stated, given)
        spectrum = replace(spectrum, facts=facts, matter=k.matter)
    else:
        spectrum = read_spectrum(Path(k), given, length_unit, column)
    return fit_spectrum(spectrum, k_max, theory, matter, comm)
