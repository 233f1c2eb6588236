"""From models to new compounds: candidates, ranking, and what to try next."""
