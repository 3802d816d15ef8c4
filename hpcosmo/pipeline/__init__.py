"""Stages, run folders and presets."""
