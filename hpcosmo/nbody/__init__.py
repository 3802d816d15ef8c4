"""Initial conditions and N-body solvers."""
