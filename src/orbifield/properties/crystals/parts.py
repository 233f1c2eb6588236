"""The parts of the crystal models in a model file. See `learning.model.schema`."""

from orbifield.learning.model.kinds import NUMBER, WHOLE, array, list_of, optional
from orbifield.learning.model.migration import Fields, name_outputs
from orbifield.learning.model.schema import Part, model_part, part
from orbifield.structures.elements import SYMBOLS

PARTS = {
    "relaxed-model": model_part(
        "properties.network_model.NetworkModel", featurizer=part("relaxation")
    ),
    "stability-model": model_part(
        "properties.crystals.stability.StabilityModel",
        featurizer=part("relaxation"),
        odds=array("f", 2, 2),
        deepest=NUMBER,
        known_floor=NUMBER,
        exact_ensemble=part("ensemble"),
        exact_odds=array("f", 2, 2),
    ),
    "band-gap-model": model_part(
        "properties.crystals.band_gap.BandGapModel",
        featurizer=part("relaxation"),
        odds=array("f", 4),
    ),
    "relaxation-featurizer": Part(
        "relaxation",
        "properties.crystals.relaxation.RelaxationFeaturizer",
        {
            "networks": part("networks"),
            "hull": optional(part("hull")),
            "reference": optional(part("reference")),
        },
    ),
    "moduli-featurizer": Part(
        "relaxation",
        "properties.crystals.moduli.ModuliFeaturizer",
        {"networks": part("networks"), "small_networks": part("networks")},
    ),
    "learned-hull": Part(
        "hull", "properties.crystals.learned_hull.LearnedHull", {"networks": part("networks")}
    ),
    "reference": Part(
        "reference",
        "properties.crystals.reference.Reference",
        {
            "formulas": array("O", "phases"),
            "amounts": array("f", "phases", len(SYMBOLS), sparse=True),
            "energies": array("f", "phases"),
            "elements": list_of(WHOLE),
        },
    ),
}


def _readout(old: Fields) -> Fields:
    terms = {"volume": 1 / 3, "log_volume": 1} if old["is_volume"] else {"energy": 1, "hull": -1}
    fields = {
        "terms": {"dict": terms},
        "error": f"{next(iter(terms))}_error",
        "widening": {"dict": {"unrelaxed": old["caution"]}},
        "other_errors": {"dict": {"hull_error": old["hull_caution"]}},
    }
    return {"readout": fields}


FROM_FORMAT_2 = {
    "readout": _readout,
    "relaxation-featurizer": lambda old: {
        "relaxation-featurizer": name_outputs(old, "energy", "volume", "distance", "unrelaxed")
    },
    "stability-model": lambda old: {
        "stability-model": old | {key: {"float": "-inf"} for key in ["deepest", "known_floor"]}
    },
    "learned-hull": lambda old: {"learned-hull": name_outputs(old, "hull")},
}
