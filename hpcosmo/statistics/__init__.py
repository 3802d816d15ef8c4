"""Power spectra and summaries of the density field."""
