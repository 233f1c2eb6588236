"""A prediction's bonds, lengths, comparisons and what-ifs, as tables and in words."""
