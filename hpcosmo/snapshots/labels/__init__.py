"""Tables of parameters, and matching their rows to snapshots."""
