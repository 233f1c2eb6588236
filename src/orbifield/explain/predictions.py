"""`explain_predictions`: why a model says what it does about each structure."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from orbifield._files import PathLike
from orbifield._progress import track, tracking
from orbifield._sparse import dense
from orbifield._threads import blas_threads, map_ordered
from orbifield.descriptors.checks import find_undescribed_elements
from orbifield.descriptors.composition.checks import find_broken_structures
from orbifield.errors import Failure, OnFailure, OrbifieldError, StructureError, report_failures
from orbifield.explain import surroundings
from orbifield.explain.attribution.shares import Attribution, find_element_trees
from orbifield.explain.importance.labelled import with_known
from orbifield.explain.reasons.comparisons import find_named
from orbifield.explain.reasons.inquiry import Inquiry, by_row
from orbifield.explain.reasons.knowledge import Knowledge
from orbifield.explain.results import Explanation
from orbifield.explain.rules import rules_met
from orbifield.learning.data.featurizers import reads_formulas
from orbifield.learning.data.inputs import at_values
from orbifield.learning.flags import Level
from orbifield.learning.model.model import Model, Trained
from orbifield.learning.model.predicting import predict_together
from orbifield.learning.model.predictor import find_refusals
from orbifield.learning.model.stand_ins import with_likeliest_cells
from orbifield.properties.catalogue import as_trained
from orbifield.structures import Structures, as_structures
from orbifield.structures.types import StructuresLike

MAX_STRUCTURES, MAX_SITES = 1000, 2000


def explain_predictions(
    model: Trained | PathLike,
    structures: StructuresLike,
    *,
    against: StructuresLike | str | None = None,
    known: StructuresLike | None = None,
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
        model's training rows. By default it is the nearest training compound, and for a site the
        other sites of its element.
    known : structures with the model's target and inputs as keys
        The training rows, which a saved model holds only with `keep_examples`.
    inputs : dict
        Values of the model's inputs, as for `Model.predict`.
    on_failure : function
        Told of each structure that the model refuses, which is then left out. By default they
        raise `StructureError`.
    n_jobs : int or None
        Threads; -1 is all cores.
    """
    models = as_trained(model).models
    told = on_failure and (lambda failure: None)  # the other targets refuse the same ones
    if known is not None:
        known = as_structures(known)
        models = [
            with_known(each, known, told if number else on_failure, n_jobs)
            for number, each in enumerate(models)
        ]
    structures = given = at_values(as_structures(structures), models[0].inputs, inputs)[0]
    if (find := models[0].declaration.find_cells) and len(structures) <= MAX_STRUCTURES:
        structures = with_likeliest_cells(structures, find, n_jobs)
    if len(structures) > MAX_STRUCTURES:
        raise OrbifieldError(
            f"{len(structures):,} structures are too many to explain one by one (the limit is "
            f"{MAX_STRUCTURES:,}): pick some, or give a target for the importance of each group"
        )
    other = _read_against(models[0], against, structures)
    return [
        explanation
        for number, each in enumerate(models)
        for explanation in _explain_all(
            each, given, structures, other, told if number else on_failure, n_jobs
        )
    ]


def _read_against(
    model: Model, against: StructuresLike | str | None, structures: Structures
) -> Structures | None:
    if against is None:
        return None
    is_name = isinstance(against, str)
    other = find_named(model, str(against), structures) if is_name else as_structures(against)
    if len(other) != 1:
        raise OrbifieldError(f"give one structure to compare with, not {len(other):,}")
    # It needs no inputs of its own, since it takes those of whatever it is compared with.
    typical = {each.label: each.typical for each in model.inputs}
    causes = _find_failures(model, at_values(other, model.inputs, typical)[0])
    report_failures(other.failures(causes), None)
    return other


def _explain_all(
    model: Model,
    given: Structures,
    structures: Structures,
    against: Structures | None,
    on_failure: OnFailure,
    n_jobs: int | None,
) -> list[Explanation]:
    """`structures` are the `given` ones, with the likeliest cell in place of a formula."""

    def explain(index: int) -> Explanation | list[Failure]:
        if index in causes:
            return structures.failures({index: causes[index]})
        try:
            with tracking(None):
                return _explain(knowledge, attribution, given[index], structures[index], against)
        except StructureError as error:
            return error.failures

    explanations = []
    with blas_threads(1 if len(structures) > 1 else n_jobs):
        knowledge, attribution = Knowledge(model), Attribution(model)
        causes = _find_failures(model, structures)
        if on_failure is None:
            report_failures(structures.failures(causes), None)
        work = map_ordered(explain, range(len(structures)), n_jobs)
        for found in track(work, "Explaining", len(structures)):
            if isinstance(found, Explanation):
                explanations.append(found)
            else:
                report_failures(found, on_failure)
    return explanations


def _find_failures(model: Model, structures: Structures) -> dict[int, str]:
    if reads_formulas(model.featurizer):
        return find_refusals(model, structures)
    large = {
        index: f"its {structures.sizes[index]:,} sites are more than the {MAX_SITES:,} to explain"
        for index in np.flatnonzero(structures.sizes > MAX_SITES).tolist()
    }
    undescribed = find_undescribed_elements(structures)
    return (
        large | undescribed | find_broken_structures(structures) | find_refusals(model, structures)
    )


def _explain(
    knowledge: Knowledge,
    attribution: Attribution,
    given: Structures,
    structure: Structures,
    against: Structures | None,
) -> Explanation:
    model, target = knowledge.model, knowledge.model.target
    (found,) = predict_together([model], given)
    report_failures(structure.failures(found.causes), None)
    predictions = pd.DataFrame(found.columns())
    is_by_rule = bool(found.answer.flags.has_level(Level.RULE).any())
    sites, neighbours = pd.DataFrame(columns=["site", "element", "like"]), pd.DataFrame()
    if not (attribution.by_elements or structure.is_formula[0]):
        sites = surroundings.list_sites(structure)
        neighbours = surroundings.list_neighbours(structure, sites)
    if target.per_site:  # of a mixed site, the main element
        predictions = predictions.drop_duplicates("site", ignore_index=True)
    answered = predictions.prediction.notna()
    rows = predictions[answered & (sites.like == sites.site) if target.per_site else answered]
    features, contributions, rules = None, [], []
    if len(rows):
        own = rows.site.to_numpy() if target.per_site else None
        distinct, places = model.featurizer.describe(structure, own)
        features = distinct.take(places)
    baseline = attribution.baseline(features)
    if len(rows):
        ends = rows[[f"p_{name}" for name in target.classes] or ["prediction"]].to_numpy(np.float64)
        rest = "the rule in the note" if is_by_rule else attribution.name_of_rest
        contributions = attribution.split(structure, features, baseline, ends, rest)
    if trees := find_element_trees(model):
        names = [column.name for column in model.featurizer.columns()]
        for row in [] if features is None else dense(features.table):
            rules.append([(rule,) for rule in rules_met(trees, row, names, model.domain.elements)])
    analogues = model.examples and surroundings.find_analogues(model, features, rows)
    like, by_class = (
        sites.like.to_numpy(),
        dict(zip(target.classes, baseline.tolist(), strict=False)),
    )
    return Explanation(
        structure=structure,
        target=target,
        model=model.name or model.recipe,
        caveat=model.declaration.caption,
        predictions=predictions,
        baseline=by_class or float(baseline[0]),
        contributions=by_row(rows, contributions, {"group": str, "contribution": float}),
        sites=sites,
        neighbours=neighbours,
        analogues=analogues,
        site_values=predictions.prediction if target.per_site else None,
        inquiry=Inquiry(
            knowledge, structure, predictions, rows, baseline, like, analogues, against, is_by_rule
        ),
        flags=found.answer.flags,
        rules=by_row(rows, rules, {"rule": str}) if trees else None,
    )
