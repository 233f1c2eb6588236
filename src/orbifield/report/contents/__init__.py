"""What goes on each kind of report, and in which order."""
