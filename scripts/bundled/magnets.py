"""The magnetic models, which share their spin networks and their trees, and so one file."""

import io
from dataclasses import fields, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import orbifield as of
from bundled import curie, magnet_scores, order, order_data, spin_models, spins
from bundled.magnet_data import N_FOLDS, read_magnets
from bundled.order_data import OrderRows
from bundled.stages import keep
from orbifield.estimators.features import TableFeatures
from orbifield.estimators.network.layers import Weights
from orbifield.estimators.network.pretrained import ON_ELEMENTS, read_pretrained
from orbifield.learning.data.compounds import compound_hashes
from orbifield.learning.data.targets import Target
from orbifield.learning.model.domain import Domain
from orbifield.learning.model.file import write_model
from orbifield.learning.model.space import fit_space
from orbifield.properties.magnetism.declarations import DECLARATIONS
from orbifield.properties.magnetism.models import MagnetizationModel, SiteMomentModel
from orbifield.properties.magnetism.order.featurizer import OrderFeaturizer
from orbifield.properties.magnetism.order.models import (
    CurieModel,
    OrderingTemperatureModel,
    OrderModel,
)
from orbifield.structures import Structures
from orbifield.structures.building import concatenate
from orbifield.structures.composition import elements_in

NAMES = tuple(each.name for each in DECLARATIONS)
RECIPE = "boosted trees on magnetic evidence"


def make(data: Path, work: Path) -> list[of.Model]:
    computed = read_magnets(data)
    magnetization, site_moment = spin_models.assemble(computed, train_spins(computed, work))
    sources = order_data.read_sources(data, computed)
    featurizer = order_data.lay_out(magnetization.featurizer.networks, sources.crystals[:1])
    rows = order_data.describe_rows(sources, featurizer)
    fitted = order.fit_all(rows, featurizer.n_formula_columns, order.PLANS)
    models = assemble(
        sources, featurizer, rows, fitted, (magnetization, site_moment), train_curie(data, work)
    )
    magnet_scores.log_moments(data, sources, models[2], fitted)
    magnet_scores.log_new_prototypes(sources.uranium, rows, featurizer.n_formula_columns)
    return models


def train_spins(computed: dict[str, Structures], work: Path) -> list[Weights]:
    known = cache(lambda: spins.prepare(computed))

    def train(fold: int) -> Weights:
        first = keep(
            work / f"spins-{fold}.npz", lambda: spins.train(known(), fold), computed, spins
        )
        second = keep(
            work / f"zeros-{fold}.npz",
            lambda: spins.teach_zeros(known(), first, fold),
            first,
            spins,
        )
        return keep(
            work / f"sites-{fold}.npz",
            lambda: spins.refine_sites(known(), second, fold),
            second,
            spins,
        )

    return list(map(train, range(N_FOLDS)))


def train_curie(data: Path, work: Path) -> of.Model:
    def train() -> Weights:
        write_model(curie.train(of.read(data / "curie.csv")), file := io.BytesIO())
        return {"archive": np.frombuffer(file.getbuffer(), np.uint8)}

    kept = keep(work / "curie.npz", train, data / "curie.csv", curie, read_pretrained(ON_ELEMENTS))
    (work / "curie.orbi").write_bytes(kept["archive"].tobytes())
    return of.load(work / "curie.orbi")


def assemble(
    sources: order_data.OrderSources,
    featurizer: OrderFeaturizer,
    rows: OrderRows,
    fitted: dict[int | None, order.Fitted],
    by_spins: tuple[MagnetizationModel, SiteMomentModel],
    by_formula: of.Model,
) -> list[Any]:
    """The models in the order of `NAMES`. `by_formula` is the Curie model that assumes an order."""
    scores, measured = (
        magnet_scores.score_rows(rows, fitted),
        concatenate([sources.formulas, sources.uranium]),
    )
    domain = Domain(
        elements_in(concatenate([measured, sources.computed])),
        unlabelled_elements=[],
        has_crystals=True,
        has_molecules=True,
        has_disorder=True,
        space=fit_space(TableFeatures(rows.table.astype(np.float64))),
        compounds=np.unique(compound_hashes(measured)),
    )

    def common(name: str) -> dict[str, Any]:
        own = {
            "name": name,
            "featurizer": featurizer,
            "domain": _in_half_precision(domain),
            "examples": None,
        }
        return own | {"recipe": RECIPE, "scores": {"recipe": RECIPE} | scores[name]}

    ordered, uranium = (
        OrderModel(
            target=Target("order", False, ["AFM", "FM", none], [], False, ""),
            ensemble=fitted[None].order,
            **common(name),
        )
        for name, none in (("magnetic-order", "NM"), ("uranium-order", "PM"))
    )
    by_formula = curie.shrink(replace(by_formula, domain=_in_half_precision(by_formula.domain)))
    curie_point = CurieModel(
        order=ordered, **{f.name: getattr(by_formula, f.name) for f in fields(by_formula)}
    )
    either_point = OrderingTemperatureModel(
        target=Target("ordering_temperature", False, [], [], False, "K"),
        ensemble=fitted[None].neel,
        curie=curie_point,
        **common("ordering-temperature"),
    )
    net, sizes = (
        replace(each, order=ordered, domain=_in_half_precision(each.domain)) for each in by_spins
    )
    return [ordered, either_point, net, curie_point, sizes, uranium]


def _in_half_precision(domain: Domain) -> Domain:
    """Changes its space in place, so that the file still holds those arrays once."""
    for name in ("axes", "clusters"):
        setattr(domain.space, name, getattr(domain.space, name).astype(np.float16, copy=False))
    return domain
