"""Reading and writing snapshots, in the project's units."""
