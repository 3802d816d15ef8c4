"""What every layer needs: errors, files, settings, progress."""

__version__ = "0.4.0"
