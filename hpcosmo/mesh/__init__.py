"""Mass assignment and FFTs on a periodic mesh."""
