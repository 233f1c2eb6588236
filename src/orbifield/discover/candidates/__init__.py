"""New candidates from known parents: replacements, insertions and their orderings."""
