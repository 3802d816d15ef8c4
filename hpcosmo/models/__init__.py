"""A fitted model: its file, its calibration, and the snapshots that it applies to."""
