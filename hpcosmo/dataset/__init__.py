"""The dataset.h5 layout, its splits, sub-cubes and symmetries."""
