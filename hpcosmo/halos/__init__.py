"""Friends-of-friends halos, their catalogues, their galaxies and cluster masses."""
