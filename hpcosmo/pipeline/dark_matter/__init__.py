"""Making the shipped dark-matter model: its simulations, and the emulators fitted to them."""
