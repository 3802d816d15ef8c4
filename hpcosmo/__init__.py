"""Cosmological parameters straight from the 3D dark-matter distribution.

Names load on first use, so importing the package starts neither torch, CAMB nor MPI.
"""

import lazy_loader

# The public names are listed in __init__.pyi, where type checkers read them too.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
