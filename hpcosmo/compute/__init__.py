"""One node: compiled kernels, SIMD, threads and GPUs."""
