"""Remote databases and published data sets."""

from orbifield.sources.datasets import fetch_dataset, stream_dataset
from orbifield.sources.materials_project import fetch_mp, stream_mp
from orbifield.sources.optimade import fetch_optimade, stream_optimade
from orbifield.sources.saving import Saved, save

__all__ = [
    "Saved",
    "fetch_dataset",
    "fetch_mp",
    "fetch_optimade",
    "save",
    "stream_dataset",
    "stream_mp",
    "stream_optimade",
]
