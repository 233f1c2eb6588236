"""The Voronoi fingerprint, as a table and as a graph of sites."""
