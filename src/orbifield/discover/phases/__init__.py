"""From some elements to the phases that they form."""
