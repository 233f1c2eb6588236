"""How each bundled model is made. `train_bundled_models.py` runs these."""
