"""Mass assignment, Fourier transforms and power spectra."""
