"""Estimators: tables or graphs in, predictions out. They know no structures."""
