"""The trained model: its predictions, its applicability domain and its file."""
