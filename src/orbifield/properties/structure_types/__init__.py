"""From a composition to the crystal structures that it is likely to have."""
