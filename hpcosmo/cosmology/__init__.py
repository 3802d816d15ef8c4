"""Parameters, priors, growth and CAMB spectra."""
