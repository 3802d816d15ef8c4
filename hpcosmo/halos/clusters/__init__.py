"""Galaxy clusters: mock observations and dynamical masses."""
