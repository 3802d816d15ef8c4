"""The shipped model: emulated summaries and spectra of the dark matter, over a wide range."""
