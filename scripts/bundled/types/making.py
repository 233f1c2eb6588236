"""The structure types and their ranking.

Three libraries are fitted. The first lacks the compounds that teach the ranking. The second has
those, and lacks the ones that calibrate and score it. The one that is shipped has all.
"""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

import orbifield as of
from bundled.crystals import count_elements, draw_lots, read_crystals
from bundled.stages import keep
from bundled.types import affinities, clusters, fitting, names, orderings, parameters
from bundled.types.ranking import Trials, fit_ranking, join_trials, try_compounds
from bundled.types.standard import standard_cells
from orbifield._files import atomic_path
from orbifield.estimators.network.layers import Weights
from orbifield.properties.structure_types import library
from orbifield.properties.structure_types.library import TYPES_FILE, TypeLibrary
from orbifield.properties.structure_types.ranking import RANKING_FILE
from orbifield.structures import Structures
from orbifield.structures.building import concatenate
from orbifield.structures.composition import formulas

NAME = "structure-types"
COMMON, TEACHING, HELD = range(3)  # a crystal's tier: the first library that has it
TEACHING_LOTS = 170  # formulas in a thousand
MADE_UP = 0.06  # how much a crystal of WBM counts
NEAR_HULL, FEW_POLYMORPHS = 0.04, 4  # the first in eV/atom
# eV/atom, where a set gives no distance to the hull: if another does for the formula, and if not
POLYMORPH, ONLY_FORM = 0.05, 0.005
SOURCES = (
    *("mp_large_*", "mp_later", "formation_energy", "latx", "gap_hse", "moduli", "curie"),
    *("magnetic_order", "matbench_phonons", "csp*", "wbm_t*"),
)
SETTINGS = affinities, clusters, fitting, names, orderings, parameters, library


class Sorted(NamedTuple):
    crystals: Structures  # in their standard cells
    clusters: list[clusters.Cluster]
    names: dict[int, str]
    affinities: np.ndarray
    orderings: dict[int, list[orderings.Ordering]]


class Maker:
    def __init__(self, data: Path, work: Path) -> None:
        self.work, self.crystals, split = work, read_known(data), read_crystals(data)
        tested = [split.relaxed_calibration, split.relaxed_test]
        held = set(formulas(concatenate([*tested, of.read(sorted(data.glob("csp*")))])))
        own = formulas(self.crystals)
        teaches = (draw_lots(own) < TEACHING_LOTS) & (count_elements(self.crystals) > 1)
        tiers = np.where([each in held for each in own], HELD, TEACHING * teaches)
        self.crystals.info.update(formula=own, tier=tiers)
        self.mp_large = self.crystals[self.crystals.info["source"] == 0]
        seen = {*formulas(split.relaxed), *formulas(split.unrelaxed)}
        # Stable, and of formulas that the energy network never saw in any cell
        self.calibration, self.test = (
            _stable(each[[own not in seen for own in formulas(each)]]) for each in tested
        )

    def library(self, tier: int) -> TypeLibrary:
        """Of the crystals up to this tier."""
        path, inputs = (
            self.work / f"types-{tier}.npz",
            (self.crystals, SETTINGS, MADE_UP, NEAR_HULL, FEW_POLYMORPHS),
        )
        return library.from_arrays(keep(path, lambda: self._fit(tier), *inputs))

    def reference(self, tier: int) -> Structures:
        return self.mp_large[self.mp_large.info["tier"] <= tier]

    def ranking(self) -> Weights:
        """This takes two minutes, and is to be done again whenever the energy network changes."""
        return fit_ranking(self.teaching_trials(), self.calibration_trials())

    def teaching_trials(self) -> Trials:
        """Half of the compounds come again with a reference, which holds a few of them."""
        info, types = self.mp_large.info, self.library(COMMON)
        truths = standard_cells(_stable(self.mp_large[info["tier"] == TEACHING]))
        is_given = (info["tier"] == TEACHING) & (draw_lots(info["formula"]) % 16 == 0)
        reference = self.mp_large[(info["tier"] == COMMON) | is_given]
        again = truths[draw_lots(truths.info["formula"]) % 2 == 0]
        return join_trials([try_compounds(truths, types), try_compounds(again, types, reference)])

    def calibration_trials(self) -> Trials:
        types, truths = self.library(TEACHING), standard_cells(self.calibration)
        references = None, self.reference(TEACHING)
        return join_trials([try_compounds(truths, types, each) for each in references])

    @cached_property
    def _sorted(self) -> Sorted:
        """The most stable crystal leads each cluster, unless it is made up or held out."""
        info = self.crystals.info
        order = np.lexsort((info["e_above_hull"].clip(0, 3), info["made_up"], info["tier"] == HELD))
        sorter = clusters.Sorter(standard_cells(self.crystals[order]))
        found, info = sorter.sort(), sorter.crystals.info
        learned = affinities.learn(sorter.crystals, found, _weigh(sorter.crystals, TEACHING))
        named = names.name_clusters(sorter, found)
        is_worth, may_help = _is_worth(sorter.crystals), info["tier"] < HELD
        for tolerance in clusters.RELATED:
            found = sorter.add_relatives(found, is_worth, may_help, tolerance)
        return Sorted(sorter.crystals, found, named, learned, {})

    def _fit(self, tier: int) -> Weights:
        crystals, found, named, learned, known_orderings = self._sorted
        weights, is_worth, fitted = _weigh(crystals, tier), _is_worth(crystals), []
        # Without the teaching compounds, a rare type would have looked for one more relative.
        fewest = clusters.FEWEST - (tier == COMMON)
        for cluster in found:
            kept = [member for member in cluster if weights[member.row]]
            own = [member.row for member in kept if not member.is_relative]
            n_kept = len({crystals.info["formula"][member.row] for member in kept})
            n_own = len(set(crystals.info["formula"][own]))
            has_relatives = cluster[-1].is_relative and is_worth[own].any()
            if n_own >= clusters.FEWEST or (n_kept >= fewest and has_relatives):
                name = named.get(cluster[0].row, "")
                fitted.append(
                    fitting.fit_type(crystals, cluster, weights, learned, name, known_orderings)
                )
        return library.to_arrays(fitting.assemble_library(list(filter(None, fitted)), learned))


def read_known(data: Path) -> Structures:
    """mp_large, the crystals of the other sets that it lacks, such as iron, and those of WBM."""
    parts: list[Structures] = []
    for source, pattern in enumerate(SOURCES):
        part = of.read(sorted(data.glob(f"{pattern}.ext*")))
        seen = {id_ for each in parts for id_ in each.ids}
        part = part[[each not in seen for each in part.ids]]
        n = len(part)
        info = {
            "e_above_hull": part.info.get("e_above_hull", np.full(n, np.nan)),
            "source": np.full(n, source),
            "made_up": np.full(n, float(pattern.startswith("wbm"))),
        }
        parts.append(replace(part, info=part.info | info if not source else info, arrays={}))
    known = concatenate(parts)
    heights, own = known.info["e_above_hull"], formulas(known)
    stated, unstated = (
        set(own[np.isfinite(heights) & (known.info["made_up"] == 0)]),
        np.isnan(heights),
    )
    heights[unstated] = np.where([each in stated for each in own[unstated]], POLYMORPH, ONLY_FORM)
    return known


def make(data: Path, work: Path) -> list[of.Model]:
    """These are no `Model`, so they are written here, beside their code."""
    maker = Maker(data, work)
    write_arrays(TYPES_FILE, library.to_arrays(maker.library(HELD)))
    write_arrays(RANKING_FILE, maker.ranking())
    return []


def write_arrays(path: Path, arrays: Weights) -> None:
    with atomic_path(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)


def _weigh(crystals: Structures, tier: int) -> np.ndarray:
    """0 for those of a higher tier."""
    info = crystals.info
    weights = library.crystal_weights(info["e_above_hull"], info["formula"].astype(str))
    return weights * MADE_UP ** info["made_up"] * (info["tier"] <= tier)


def _is_worth(crystals: Structures) -> np.ndarray:
    """Whether each deserves a rare type. One of many polymorphs is most likely only computed."""
    heights, made_up = crystals.info["e_above_hull"], crystals.info["made_up"]
    n_close = library.compare_polymorphs(heights, crystals.info["formula"].astype(str))[1]
    return (heights <= NEAR_HULL) & (made_up == 0) & (n_close <= FEW_POLYMORPHS)


def _stable(crystals: Structures) -> Structures:
    return crystals[(crystals.info["e_above_hull"] <= 0) & (crystals.info["suspect"] == 0)]
