"""How a column says which group it is in."""

# A column's group, and the group that it joins where all of that one's columns are zero
Label = tuple[str, str]

ABSENT_PAIRS = "orbital pairs that it lacks"
