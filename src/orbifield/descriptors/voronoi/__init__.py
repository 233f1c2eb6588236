"""The Voronoi faces of a batch, and the descriptors of Pham et al. that are built on them."""
