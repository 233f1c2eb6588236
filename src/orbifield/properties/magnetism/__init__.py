"""From a network's spins on each site to the moments of a real magnet."""
