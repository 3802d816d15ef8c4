"""Posteriors from a Gaussian model of summaries. It knows no cosmology."""
