"""Make the bundled models: train_bundled_models.py DATA_DIR WORK_DIR [NAME...]

WORK_DIR keeps each long stage. A later run reuses those whose data and settings are the same.
"""

import logging
import sys
from pathlib import Path

from bundled import elements, magnets, phases, sites, stability
from bundled.types import making as types

from orbifield import Model, ModelSet
from orbifield.learning.bundled import FOLDER
from orbifield.properties.catalogue import BUNDLED, GROUPS

# The names of some models, and the function of the two folders that makes them
MAKERS = {
    stability.NAMES: stability.make,
    (sites.NAME,): sites.make,  # it needs `volume`
    (elements.NAME,): elements.make,  # before the Curie model, which starts from it
    magnets.NAMES: magnets.make,
    (types.NAME,): types.make,  # it needs `formation-energy` and `volume`
    (phases.NAME,): phases.make,  # it needs the types
}


def save(models: list[Model]) -> None:
    """Models that are made together share their networks, and so one file."""
    if len(models) > 1:
        group = next(key for key, own in GROUPS.items() if BUNDLED[models[0].name] in own)
        ModelSet(models).save(FOLDER / f"{group}.orbi")
    elif models:
        models[0].save(FOLDER / f"{models[0].name}.orbi")
    print(*models, sep="\n")


def main(data: Path, work: Path, wanted: set[str]) -> None:
    if unknown := wanted.difference(*MAKERS):
        sys.exit(f"There is no bundled model {min(unknown)}")
    work.mkdir(parents=True, exist_ok=True)
    for names, make in MAKERS.items():
        if not wanted or wanted.intersection(names):
            save(make(data, work))


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    main(Path(sys.argv[1]), Path(sys.argv[2]), set(sys.argv[3:]))
