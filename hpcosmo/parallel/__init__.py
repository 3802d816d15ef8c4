"""Threads, MPI work sharing, failures and gradient exchange."""
