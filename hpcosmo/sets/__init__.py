"""Learning on sample sets and functions, as scikit-learn estimators. Knows no cosmology."""

import lazy_loader

# The public names are listed in __init__.pyi, where type checkers read them too.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
