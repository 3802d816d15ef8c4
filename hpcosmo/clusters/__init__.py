"""Galaxy clusters: halo catalogues, mock observations, dynamical masses and galaxy counts."""
