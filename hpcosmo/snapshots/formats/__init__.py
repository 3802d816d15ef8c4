"""One module for each snapshot format."""
