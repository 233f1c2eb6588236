"""Numba kernels on plain arrays: neighbour search, Voronoi faces, spherical harmonics."""
