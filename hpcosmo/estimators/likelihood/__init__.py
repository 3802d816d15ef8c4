"""Maximum-likelihood fits of Ωm and σ8 to a power spectrum."""
