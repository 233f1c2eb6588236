"""The models that come with the package, with the physics of each."""

from orbifield.learning.bundled.physics import bundled_path

__all__ = ["bundled_path"]
