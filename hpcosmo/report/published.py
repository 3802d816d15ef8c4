"""Figures of Ravanbakhsh et al. 2016 (§2 and §3.3), to set beside a run's own."""

BOX_SIZE = 512.0  # Mpc/h

MEAN_RELATIVE_ERRORS = {
    "likelihood": {"omega_m": 0.072, "sigma_8": 0.013},
    "conv-net": {"omega_m": 0.028, "sigma_8": 0.012},
}

# Standard deviations of the conv-net's estimates.
SPREAD = {
    "sub-cubes": {"omega_m": 0.0032, "sigma_8": 0.0044},
    "symmetries": {"omega_m": 0.0013, "sigma_8": 0.0017},
}
