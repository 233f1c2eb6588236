"""The rows that the order trees learn from: measured, and computed with DFT.

The measured non-magnets are superconductors and closed shells, so they alone would teach that all
with Fe, Ni or Ce orders. DFT says where else no moment forms. How moments order is only measured.
"""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import orbifield as of
from bundled.curie import draw_substitutes
from bundled.magnet_data import assign_folds, is_3d_metal
from orbifield._threads import cut_by_cost
from orbifield.descriptors.composition.statistics import atomic_fractions
from orbifield.estimators.network.bond_networks import BondNetworks
from orbifield.learning.data.compounds import compound_hashes
from orbifield.properties.magnetism.cells import examine
from orbifield.properties.magnetism.order.crystal_evidence import describe_cells
from orbifield.properties.magnetism.order.featurizer import OrderFeaturizer
from orbifield.properties.magnetism.order.formula_evidence import describe_formulas
from orbifield.properties.magnetism.spins import SpinFeaturizer
from orbifield.structures import Structures
from orbifield.structures.building import concatenate
from orbifield.structures.composition import element_fractions
from orbifield.structures.elements import SPECIES, parse_elements

MEASURED, URANIUM, DFT, DOPED = "measured", "uranium", "DFT", "doped"
MOST_SITES, OTHER_DFT_SHARE = 40, 0.2  # of the crystals that tell little
OFTEN_MAGNETIC = parse_elements("Cr Mn Fe Co Ni Ce Yb")
MOST_DOPANT = 0.1  # of the element that it replaces
NO_MOMENT = 0.002  # μB an atom
# In μB on a site. Spin fluctuations, which DFT lacks, mostly destroy a metal's moment this weak.
WEAK_SPIN, STRONG_SPIN, OPPOSED_SPIN = 0.4, 1.5, 0.8


class OrderSources(NamedTuple):
    formulas: Structures
    crystals: Structures
    uranium: Structures
    computed: Structures  # with the key `net`


class OrderRows(NamedTuple):
    table: np.ndarray  # of `OrderFeaturizer`
    # `source`, `fold`, `has_structure`, `compound`; and `order`, `orders` and `kelvin` where known
    about: pd.DataFrame

    def take(self, is_kept: np.ndarray | pd.Series) -> "OrderRows":
        return OrderRows(self.table[np.asarray(is_kept)], self.about[np.asarray(is_kept)])


def read_sources(data: Path, magnets: dict[str, Structures]) -> OrderSources:
    computed = concatenate([cells for name, cells in magnets.items() if name != "novamag"])
    lots = np.random.default_rng(0).random(len(computed))
    # Most telling are the crystals that have an element of many magnets, and yet no moment.
    has_none = computed.info["net"] < NO_MOMENT * computed.n_atoms
    is_telling = has_none & element_fractions(computed)[:, OFTEN_MAGNETIC].any(axis=1)
    is_used = is_telling | is_3d_metal(computed) | (lots < OTHER_DFT_SHARE)
    is_used &= computed.sizes <= MOST_SITES
    names = "magnetic_order.csv", "magnetic_order.extxyz.xz", "uranium_order.extxyz.gz"
    formulas, crystals, uranium = (of.read(data / name) for name in names)
    return OrderSources(formulas, crystals, uranium, computed[is_used])


def lay_out(networks: BondNetworks, crystals: Structures) -> OrderFeaturizer:
    """With every column that there is. Any crystals will do."""
    spins = SpinFeaturizer(networks, per_site=False)
    by_formula = describe_formulas(element_fractions(crystals))
    by_cell = describe_cells(examine(spins, crystals, None, None))
    layouts = ({group: list(own) for group, own in each.items()} for each in (by_formula, by_cell))
    return OrderFeaturizer(spins, next(layouts), next(layouts))


def without_fold(featurizer: OrderFeaturizer, fold: int) -> OrderFeaturizer:
    """With the one spin network that never saw this fold."""
    networks = featurizer.spins.networks
    own = SpinFeaturizer(BondNetworks([networks.weights[fold]], networks.outputs), per_site=False)
    return replace(featurizer, spins=own)


def describe_rows(sources: OrderSources, featurizer: OrderFeaturizer) -> OrderRows:
    """A compound with a structure has two rows: one with it, and one as a formula."""
    parts = []

    def add_formulas(cells: Structures, about: pd.DataFrame) -> None:
        parts.append(
            (
                featurizer.describe_fractions(element_fractions(cells)),
                about.assign(has_structure=False),
            )
        )

    def add_crystals(cells: Structures, about: pd.DataFrame) -> None:
        parts.append((_describe(featurizer, cells), about.assign(has_structure=True)))

    formulas, crystals, uranium, computed = sources
    add_formulas(formulas, _measured(formulas, MEASURED, "temperature_K"))
    add_crystals(crystals, _measured(crystals, MEASURED, "temperature_K"))
    about = _measured(uranium, URANIUM, "ordering_temperature_K")
    add_formulas(uranium, about)
    add_crystals(uranium, about)

    table, names = _describe(featurizer, computed), [each.name for each in featurizer.columns()]
    about = _computed(computed, pd.DataFrame(table, columns=names))
    about.loc[about.compound.isin(compound_hashes(concatenate([formulas, uranium]))), "orders"] = (
        np.nan
    )
    parts.append((table, about.assign(has_structure=True)))
    # Of several polymorphs, one with no moment is seldom only hypothetical, so a tie goes to it.
    by_compound, is_first = about.orders.groupby(about.compound), ~about.compound.duplicated()
    lacking = (about.orders == 0).groupby(about.compound).transform("mean")
    orders = np.select([lacking >= 0.5, by_compound.transform("min") == 1], [0.0, 1.0], np.nan)
    add_formulas(computed[is_first.to_numpy()], about.assign(orders=orders)[is_first])
    parts.append(_dope(formulas, featurizer))
    tables, abouts = zip(*parts, strict=True)
    return OrderRows(np.concatenate(tables, dtype=np.float32), pd.concat(abouts, ignore_index=True))


def _describe(featurizer: OrderFeaturizer, cells: Structures) -> np.ndarray:
    """Each crystal by the spin network that never saw its chemical system."""
    folds, table = assign_folds(cells), np.empty((len(cells), len(featurizer.columns())))
    for fold in np.unique(folds).tolist():
        own, rows = without_fold(featurizer, fold), np.flatnonzero(folds == fold)
        for chunk in cut_by_cost(cells.sizes[rows], 4096):
            table[rows[chunk]] = own.describe(cells[rows[chunk]], None)[0].table
    return table


def _identify(cells: Structures, source: str) -> pd.DataFrame:
    compounds = compound_hashes(cells).astype(object)  # they would not survive as floats
    return pd.DataFrame({"source": source, "fold": assign_folds(cells), "compound": compounds})


def _measured(cells: Structures, source: str, kelvin: str) -> pd.DataFrame:
    order = np.where(cells.info["order"] == "PM", "NM", cells.info["order"])
    is_measured_cell = (
        cells.info.get("structure_choice", np.full(len(cells), "")) == "magndata_cell"
    )
    return _identify(cells, source).assign(
        is_measured_cell=is_measured_cell,
        order=order,
        orders=1.0 * (order != "NM"),
        kelvin=cells.info[kelvin],
    )


def _computed(cells: Structures, evidence: pd.DataFrame) -> pd.DataFrame:
    """`orders` is 1 or 0 where DFT leaves little doubt. It cannot judge 5f shells."""
    fractions, net = element_fractions(cells), cells.info["net"] / cells.n_atoms
    by_dft = np.maximum.reduceat(np.abs(cells.arrays["spin"]), cells.offsets[:-1])
    largest = np.where(np.isnan(by_dft), evidence["largest d spin"], by_dft)
    is_zero = (net < NO_MOMENT) & ~(by_dft > 0.1)
    is_weak = (evidence["share of anions"] < 0.2) & (largest < WEAK_SPIN) & (net < WEAK_SPIN / 2)
    # DFT has the 4f electron of Ce, and so can tell if it forms no moment. It lacks the others'.
    of_4f, cerium = evidence["share of 4f moments"] ** 2, fractions[:, SPECIES["Ce"]]
    has_f = (of_4f > cerium * (by_dft == 0) + 1e-6) | (evidence["5f electrons"] > 0)
    # A run with no moment on an open 3d shell in an oxide or fluoride has missed a Mott state.
    is_ionic = fractions[:, [SPECIES["O"], SPECIES["F"]]].sum(axis=1) > 0.3
    may_be_low_spin = (evidence["d6 ions"] > 0.9) & (evidence["charge"] > 2.5)
    is_suspect = is_ionic & (evidence["3d ions"] > 0.5) & ~may_be_low_spin
    # Most runs tried only parallel spins. Where one found opposed spins, the others missed them.
    about, is_opposed = _identify(cells, DFT), (by_dft > OPPOSED_SPIN) & (net < WEAK_SPIN / 4)
    is_missed = about.compound.isin(about.compound[is_opposed]) | (evidence["largest d spin"] > 1)
    lacks = (is_zero | is_weak) & ~has_f & ~is_suspect & ~is_missed
    has = is_opposed | ((largest > STRONG_SPIN) & ~is_zero) | (evidence["de Gennes factor"] > 0.4)
    return about.assign(
        orders=np.select([lacks, has], [0.0, 1.0], np.nan),
        is_bare_metal=is_zero & is_3d_metal(cells),  # with Cr to Ni, but with no DFT moment
        has_f=(of_4f > 0) | (evidence["5f electrons"] > 0),
    )


def _dope(formulas: Structures, featurizer: OrderFeaturizer) -> tuple[np.ndarray, pd.DataFrame]:
    """Each antiferromagnet with a little of a like element, which is taken to leave its order.

    Only the table of ferromagnets has many doped compounds, so doping would else speak for them.
    """
    hosts, rng = formulas[formulas.info["order"] == "AFM"], np.random.default_rng(0)
    fractions, rows = element_fractions(hosts), np.arange(len(hosts))
    old = ((fractions > 0) * rng.random(fractions.shape)).argmax(axis=1)
    new = 1 + draw_substitutes(atomic_fractions(formulas), old - 1, rng)
    moved = fractions[rows, old] * rng.uniform(0, MOST_DOPANT, len(rows))
    fractions[rows, old] -= moved
    fractions[rows, new] += moved
    about = _identify(hosts, DOPED).assign(order="AFM", orders=1.0, has_structure=False)
    return featurizer.describe_fractions(fractions), about
