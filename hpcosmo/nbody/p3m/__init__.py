"""P³M: the mesh force on long range, and softened pairs on short range."""
