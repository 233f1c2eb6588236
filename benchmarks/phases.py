"""How well `phases` and predictions from a formula do: phases.py DATA_DIR WORK_DIR [PART...]

The compounds are stable ones whose formula neither the networks, the types nor the chances saw.
WORK_DIR is that of scripts/train_bundled_models.py, which keeps the types that lack them.
"""

import sys
import time
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

import orbifield as of
from orbifield.discover.phases.diagram import Known, find_phases
from orbifield.discover.phases.systems import subsystems
from orbifield.learning.data.compounds import compound_hashes
from orbifield.properties.structure_types import proposals
from orbifield.properties.structure_types.ranking import bundled_ranking
from orbifield.structures.composition import elements_in, formulas, systems
from orbifield.structures.elements import FAMILIES, RADIOACTIVE, SYMBOLS, parse_elements

sys.path.insert(0, str(Path(__file__).parents[1] / "scripts"))
from bundled.crystals import count_elements
from bundled.types.making import TEACHING, Maker

TERNARIES, PAIRS, FORMULAS = 100, 150, 400
METALS = [
    *FAMILIES["transition-metals"],
    *parse_elements("Li Na K Mg Ca Sr Ba Al Ga In Sn Pb La Ce"),
]


def missing(unseen, hull, proposer):
    """Take one stable ternary out of the reference, and look for it among the proposed phases."""
    unseen = unseen[np.isin(compound_hashes(unseen), compound_hashes(hull))]
    ternaries = np.random.default_rng(0).permutation(np.flatnonzero(count_elements(unseen) == 3))
    stability, places, tables, start = of.load("stability"), [], [], time.process_time()
    for one in unseen[ternaries[:TERNARIES]]:
        system = tuple(elements_in(one))
        rest = hull[compound_hashes(hull) != compound_hashes(one)[0]]
        known = Known.within(rest, rest.info["formation_energy"], subsystems([system]))
        found = find_phases([system], known, proposer, stability, None)
        table = found.table.assign(is_it=compound_hashes(found.structures) == compound_hashes(one))
        tables.append(table[table["source"] == "proposed"])
        places.append(np.append(np.flatnonzero(tables[-1]["is_it"]), 99)[0])
    print(f"{len(places)} ternaries: first {np.mean(np.array(places) < 1):.0%},", end=" ")
    print(f"among five {np.mean(np.array(places) < 5):.0%},", end=" ")
    print(f"{(time.process_time() - start) / len(places):.2f} CPU s each")
    rows = pd.concat(tables)
    bins = pd.cut(rows["p_stable"], [0, 0.05, 0.2, 0.4, 0.6, 0.8, 1])
    print(rows.groupby(bins, observed=True)[["p_stable", "is_it"]].agg(["mean", "size"]).round(2))


def empty(unseen, hull, proposer):
    """Pairs of metals that have no compound on the hull."""
    formed = set(systems(hull))
    pairs = [
        pair
        for pair in combinations(sorted(set(METALS) - set(RADIOACTIVE)), 2)
        if "-".join(sorted(SYMBOLS[number] for number in pair)) not in formed
    ]
    pairs = [pairs[row] for row in np.random.default_rng(0).permutation(len(pairs))[:PAIRS]]
    table = find_phases(pairs, None, proposer, of.load("stability"), None).table
    n_wrong = table["system"][table["p_stable"] > 0.5].nunique()
    print(f"Of {len(pairs)} pairs with no compound, {n_wrong / len(pairs):.1%} get one over 50%")


def from_formulas(unseen, hull, proposer):
    """Against DFT for the true structure, beside the prediction that is given that structure."""
    proposals.bundled_library = lambda: proposer.libraries[0]
    cells = unseen[np.random.default_rng(0).permutation(len(unseen))[:FORMULAS]]
    truths = {
        "formation-energy": cells.info["formation_energy"],
        "volume": cells.volumes / cells.n_atoms,
    }
    for name, truth in truths.items():
        for kind, given in (("formula", formulas(cells).tolist()), ("crystal", cells)):
            table = of.load(name).predict(given)
            covered = ((table.low <= truth) & (truth <= table.high)).sum() / table.low.count()
            error = (table.prediction - truth).abs().mean()
            print(
                f"{name} of {table.low.count()} by {kind}: MAE {error:.4f}, coverage {covered:.0%}"
            )


PARTS = {"missing": missing, "empty": empty, "formulas": from_formulas}

if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    maker = Maker(Path(sys.argv[1]), Path(sys.argv[2]))
    stable = of.read(Path(sys.argv[1], "mp_hull.csv"))
    chosen = proposals.Proposer([maker.library(TEACHING)], bundled_ranking())
    for part in sys.argv[3:] or PARTS:
        PARTS[part](maker.test, stable, chosen)
