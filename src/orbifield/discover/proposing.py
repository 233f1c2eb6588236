"""Proposed structures as results: with their ids, their stability, and what to be wary of."""

from dataclasses import replace

import numpy as np

from orbifield.learning.flags import Flag, Level
from orbifield.learning.model.domain import SEEN
from orbifield.learning.model.model import Model
from orbifield.learning.model.predicting import predict_together
from orbifield.learning.model.stand_ins import LIKELY_STRUCTURE
from orbifield.properties.structure_types.proposals import Proposals
from orbifield.structures import Structures
from orbifield.structures.composition import formulas

UNLIKELY = Flag(Level.FAR, "no known structure type is likely")
NARROWED = Flag(Level.INFO, "the probabilities assume this space group")
MIXED = Flag(Level.INFO, "the probability is rough")


def with_keys(
    found: Proposals, rows: Structures, stability: Model, is_narrowed: bool, n_jobs: int | None
) -> Structures:
    """The cells, with the keys that `propose` documents. `rows` are their owners."""
    cells = found.cells
    answer = predict_together([stability], cells, n_jobs).by_model[0].answer
    assert answer.prediction.interval is not None
    flags = answer.flags.without([SEEN])
    is_first = found.ranks == 1
    totals = np.bincount(found.owners, found.probabilities)[found.owners]
    flags.add(is_first & (totals < LIKELY_STRUCTURE), UNLIKELY)
    flags.add(is_first & cells.is_disordered, MIXED)
    flags.add(is_first & is_narrowed, NARROWED)
    inputs = rows.ids[found.owners]
    info: dict[str, np.ndarray] = {
        "input": inputs,
        "formula": formulas(cells),
        "rank": found.ranks,
        "probability": found.probabilities,
        "space_group": found.space_groups.astype(np.int64),
        "type": found.names,
        "volume": cells.volumes / cells.n_atoms,
        "predicted_energy": found.energies,
        "stability": answer.prediction.value,
        "stability_low": answer.prediction.interval[:, 0],
        "stability_high": answer.prediction.interval[:, 1],
        **{
            key: answer.extras[key] for key in ("p_stable", "decomposition") if key in answer.extras
        },
        "note": flags.notes(),
    }
    return replace(cells, ids=inputs + "_" + found.ranks.astype(str).astype(object), info=info)
