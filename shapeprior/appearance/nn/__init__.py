"""Neural networks and their optimiser, in numpy and numba."""
