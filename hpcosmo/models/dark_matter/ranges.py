"""What the shipped model covers."""

# Its flat prior: the range of Quijote's Latin hypercube, and the redshifts.
RANGES = {
    "omega_m": (0.1, 0.5),
    "sigma_8": (0.6, 1.0),
    "omega_b": (0.03, 0.07),
    "h": (0.5, 0.9),
    "n_s": (0.8, 1.2),
    "redshift": (0.0, 2.0),
}
SMALLEST_BOX = 64.0  # Mpc/h
WIDEST_SPACING = 2.0  # Mpc/h between particles
