"""MPI: ranks, sharing work, failures and gradient exchange."""
