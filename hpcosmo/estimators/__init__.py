"""Estimators of cosmological parameters, behind one protocol."""
