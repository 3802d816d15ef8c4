"""Readers of particle snapshots, one module per format."""
