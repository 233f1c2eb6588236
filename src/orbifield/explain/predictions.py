"""`explain_predictions`: why a model says what it does about each structure."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from orbifield._files import PathLike
from orbifield._progress import track, tracking
from orbifield._sparse import dense
from orbifield._threads import blas_threads, map_ordered
from orbifield.descriptors.checks import find_geometry_failures, find_undescribed_elements
from orbifield.errors import Failure, OnFailure, OrbifieldError, StructureError, report_failures
from orbifield.estimators.trees.element_trees import ElementTrees, ElementTreesClassifier
from orbifield.explain import surroundings
from orbifield.explain.attribution.elements import formula_baseline, split_by_elements
from orbifield.explain.attribution.groups import group_columns
from orbifield.explain.attribution.hiding import HidingAttribution
from orbifield.explain.attribution.shares import Attribution
from orbifield.explain.attribution.spins import SpinAttribution
from orbifield.explain.reasons.comparisons import find_named
from orbifield.explain.reasons.inquiry import Inquiry, by_row
from orbifield.explain.reasons.knowledge import Knowledge
from orbifield.explain.results import Explanation
from orbifield.explain.rules import rules_met
from orbifield.learning.data.featurizers import reads_formulas
from orbifield.learning.data.inputs import at_values
from orbifield.learning.data.targets import Target
from orbifield.learning.ensemble.transform import measure_sizes
from orbifield.learning.flags import Level
from orbifield.learning.model.model import Model, Trained
from orbifield.learning.model.predicting import predict_together
from orbifield.learning.model.predictor import find_refusals
from orbifield.properties.catalogue import as_trained
from orbifield.properties.magnetism.spins import SpinFeaturizer
from orbifield.properties.network_model import NetworkModel
from orbifield.structures import Structures, as_structures
from orbifield.structures.composition import elements_in
from orbifield.structures.types import StructuresLike

MAX_STRUCTURES, MAX_SITES = 1000, 2000
REAL_ATOMS = "real atoms in place of averaged ones"

AnyAttribution = Attribution | HidingAttribution | SpinAttribution


def explain_predictions(
    model: Trained | PathLike,
    structures: StructuresLike,
    *,
    against: StructuresLike | str | None = None,
    inputs: Mapping[str, Any] | None = None,
    on_failure: OnFailure = None,
    n_jobs: int | None = None,
) -> list[Explanation]:
    """An `Explanation` of each structure, in input order; for several targets, target by target.

    Parameters
    ----------
    model : a Model, a model file or a bundled model's name
    structures : Structures, or ASE Atoms or pymatgen objects
        At most 1,000, of at most 2,000 sites each.
    against : one structure, or an id or formula
        What to compare with. An id or formula is looked up among `structures`, and then among the
        model's training rows. By default it is the nearest known compound, and for a site the other
        sites of its element.
    inputs : dict
        Values of the model's inputs, as for `Model.predict`.
    on_failure : function
        Told of each structure that the model refuses, which is then left out. By default they
        raise `StructureError`.
    n_jobs : int or None
        Threads; -1 is all cores.
    """
    models = as_trained(model).models
    structures = at_values(as_structures(structures), models[0].inputs, inputs)[0]
    if len(structures) > MAX_STRUCTURES:
        raise OrbifieldError(
            f"{len(structures):,} structures are too many to explain one by one (the limit is "
            f"{MAX_STRUCTURES:,}): pick some, or give a target for the importance of each group"
        )
    rival = _read_rival(models[0], against, structures)
    by_target = [_explain_all(models[0], structures, rival, on_failure, n_jobs)]
    told = on_failure and (lambda failure: None)  # the other targets refuse the same ones
    by_target += [_explain_all(other, structures, rival, told, n_jobs) for other in models[1:]]
    return [explanation for found in by_target for explanation in found]


def _read_rival(
    model: Model, against: StructuresLike | str | None, structures: Structures
) -> Structures | None:
    if against is None:
        return None
    is_name = isinstance(against, str)
    rival = find_named(model, str(against), structures) if is_name else as_structures(against)
    if len(rival) != 1:
        raise OrbifieldError(f"give one structure to compare with, not {len(rival):,}")
    report_failures(rival.failures(_find_failures(model, _with_inputs(model, rival))), None)
    return rival


def _with_inputs(model: Model, structures: Structures) -> Structures:
    """With typical inputs, since it takes those of whatever it is compared with."""
    return at_values(structures, model.inputs, {each.label: each.typical for each in model.inputs})[
        0
    ]


def _explain_all(
    model: Model,
    structures: Structures,
    against: Structures | None,
    on_failure: OnFailure,
    n_jobs: int | None,
) -> list[Explanation]:
    group_columns(model.featurizer, model.target, model.domain.elements)  # may refuse the model
    causes, knowledge = _find_failures(model, structures), Knowledge(model)
    if on_failure is None:
        report_failures(structures.failures(causes), None)

    def explain(index: int) -> Explanation | list[Failure]:
        if index in causes:
            return structures.failures({index: causes[index]})
        try:
            with tracking(None):
                if attribution is None:
                    return _explain_formula(knowledge, structures[index], against)
                return _explain(knowledge, attribution, structures[index], against)
        except StructureError as error:
            return error.failures

    explanations = []
    with blas_threads(1 if len(structures) > 1 else n_jobs):
        attribution = _attribution(model)
        work = map_ordered(explain, range(len(structures)), n_jobs)
        for found in track(work, "Explaining", len(structures)):
            if isinstance(found, Explanation):
                explanations.append(found)
            else:
                report_failures(found, on_failure)
    return explanations


def _attribution(model: Model) -> AnyAttribution | None:
    """None for a model of formulas, whose elements need nothing prepared."""
    if isinstance(model.featurizer, SpinFeaturizer):
        return SpinAttribution(model)
    if isinstance(model, NetworkModel):
        return HidingAttribution(model)
    return None if reads_formulas(model.featurizer) else Attribution(model.ensemble)


def _find_failures(model: Model, structures: Structures) -> dict[int, str]:
    if reads_formulas(model.featurizer):
        return find_refusals(model, structures)
    large = {
        index: f"its {structures.sizes[index]:,} sites are more than the {MAX_SITES:,} to explain"
        for index in np.flatnonzero(structures.sizes > MAX_SITES).tolist()
    }
    undescribed = find_undescribed_elements(structures)
    return (
        large | undescribed | find_geometry_failures(structures) | find_refusals(model, structures)
    )


def _explain(
    knowledge: Knowledge,
    attribution: AnyAttribution,
    structure: Structures,
    against: Structures | None,
) -> Explanation:
    model = knowledge.model
    target, (predictions, is_by_rule) = model.target, _predict(model, structure)
    if target.per_site:  # of a mixed site, the main element
        predictions = predictions.drop_duplicates("site", ignore_index=True)
    sites = surroundings.list_sites(structure)
    answered = predictions.prediction.notna()
    rows = predictions[answered & (sites.like == sites.site) if target.per_site else answered]
    features, contributions, rules = None, [], []
    if len(rows):
        distinct, places = model.featurizer.describe(
            structure, rows.site.to_numpy() if target.per_site else None
        )
        features = distinct.take(places)
        contributions = _contributions(model, attribution, structure, features, rows)
    if trees := _element_trees(model):
        names = [column.name for column in model.featurizer.columns()]
        for row in [] if features is None else dense(features.table):
            rules.append([(rule,) for rule in rules_met(trees, row, names, model.domain.elements)])
    if len(rows) and is_by_rule:
        start = attribution.baseline[list(target.classes).index(rows.prediction.iloc[0])]
        contributions = [[("the rule in the note", 1.0 - start)]]
    analogues = model.examples and surroundings.find_analogues(model, features, rows)
    baseline, like = attribution.baseline, sites.like.to_numpy()
    return Explanation(
        structure=structure,
        target=target,
        model=model.name or model.recipe,
        caveat=model.declaration.caption,
        predictions=predictions,
        baseline=_as_baseline(target, baseline),
        contributions=by_row(rows, contributions, {"group": str, "contribution": float}),
        sites=sites,
        neighbours=surroundings.list_neighbours(structure, sites),
        analogues=analogues,
        site_values=predictions.prediction if target.per_site else None,
        inquiry=Inquiry(
            knowledge, structure, predictions, rows, baseline, like, analogues, against, is_by_rule
        ),
        rules=by_row(rows, rules, {"rule": str}) if trees else None,
    )


def _explain_formula(
    knowledge: Knowledge, structure: Structures, against: Structures | None
) -> Explanation:
    model = knowledge.model
    target, (predictions, is_by_rule) = model.target, _predict(model, structure)
    rows, shares, features = predictions[predictions.prediction.notna()], [], None
    if len(rows):
        features = model.featurizer.describe(structure, None)[0]
        values = rows[[f"p_{name}" for name in target.classes] or "prediction"]
        found = split_by_elements(model, structure, values.to_numpy(np.float64).ravel())
        shares = [_ranked(found)]
    analogues = model.examples and surroundings.find_analogues(model, features, rows)
    baseline, like = formula_baseline(model, structure), np.empty(0, np.int64)
    return Explanation(
        structure=structure,
        target=target,
        model=model.name or model.recipe,
        caveat=model.declaration.caption,
        predictions=predictions,
        baseline=_as_baseline(target, baseline),
        contributions=by_row(rows, shares, {"group": str, "contribution": float}),
        sites=pd.DataFrame(columns=["site", "element", "like"]),
        neighbours=pd.DataFrame(),
        analogues=analogues,
        site_values=None,
        inquiry=Inquiry(
            knowledge, structure, predictions, rows, baseline, like, analogues, against, is_by_rule
        ),
    )


def _predict(model: Model, structure: Structures) -> tuple[pd.DataFrame, bool]:
    """The model's table, and whether a rule of physics gave it."""
    (found,) = predict_together([model], structure)
    report_failures(structure.failures(found.causes), None)
    return pd.DataFrame(found.columns()), bool(found.answer.flags.has_level(Level.RULE).any())


def _as_baseline(target: Target, values: np.ndarray) -> float | dict[str, float]:
    if target.classes:
        return dict(zip(target.classes, values.tolist(), strict=True))
    return float(values[0])


def _contributions(
    model: Model,
    attribution: AnyAttribution,
    structure: Structures,
    features: Any,
    rows: pd.DataFrame,
) -> list[list[tuple[Any, ...]]]:
    """For each row, its groups and their contributions, largest first."""
    if isinstance(attribution, SpinAttribution):
        return list(map(_ranked, attribution.split(features, rows.prediction.to_numpy(float))))
    if isinstance(attribution, HidingAttribution):
        return [_ranked(attribution.split(features))]
    target = model.target
    groups = group_columns(model.featurizer, target, model.domain.elements, elements_in(structure))
    # A small tree asks after few entries, and that one of them is zero is worth saying.
    own = (
        [groups] * len(rows)
        if groups.is_fixed or _element_trees(model)
        else [attribution.groups_for(row, groups) for row in dense(features.table)]
    )
    sizes = np.ones((len(rows), 3)) if target.per_site else measure_sizes(structure)
    predicted = rows[[f"p_{name}" for name in target.classes] or "prediction"].to_numpy(np.float64)
    if not (model.domain.averages_disorder and structure.is_disordered[0]):
        return list(map(_ranked, attribution.split(features, own, sizes, predicted)))
    # The groups are those of averaged atoms, and one more share leads to the prediction.
    as_is = model.ensemble.predict(features, sizes).value.reshape(len(rows), -1)
    predicted = predicted.reshape(as_is.shape)
    is_shown = np.arange(as_is.shape[1]) == predicted.argmax(axis=1)[:, None]
    found = attribution.split(features, own, sizes, as_is * is_shown)
    rests = (predicted - as_is)[is_shown].tolist()
    return [_ranked(each | {REAL_ATOMS: rest}) for each, rest in zip(found, rests, strict=True)]


def _ranked(shares: dict[str, float]) -> list[tuple[Any, ...]]:
    return sorted((item for item in shares.items() if item[1]), key=lambda item: -abs(item[1]))


def _element_trees(model: Model) -> ElementTrees | ElementTreesClassifier | None:
    first, *others = model.ensemble.members
    return (
        first if not others and isinstance(first, ElementTrees | ElementTreesClassifier) else None
    )
