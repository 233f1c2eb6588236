"""Fig. 2 of Pham et al., and tests of what the paper reads from it."""

import numpy as np
import pandas as pd
from ase.data import atomic_numbers

import orbifield as of

OWN_ENTRIES = {"Mn": "(d5,d5)", "Fe": "(d6,d6)", "Co": "(d7,d7)", "Ni": "(d8,d8)"}
# In pandas' query language. `own` is (dn,dn), `total` is (dn,s2), and the moment is in μB.
PAPERS_RULES = [
    ("Fe", "own < 6.6", "moment < 2.2"),
    ("Fe", "own > 9.15", "moment < 2.2"),
    ("Fe", "own > 6.6 and total < 8.73", "moment > 2.5"),
    ("Ni", "own < 7.22", "moment < 0.2"),
    ("Ni", "own > 8.25", "moment > 0.4"),
    ("Ni", "own > 7.22 and total < 9.15", "moment > 0.4"),
    ("Mn", "own < 7.34 and total > 8.69", "moment > 2.0"),
]


class WithoutLanthanides(of.OrbitalFieldMatrix):
    """The matrix with zeros for the slots that name a lanthanide neighbour: f1 to f14, and d1."""

    def transform(self, X, errors="raise"):
        kept = [slot != "d1" and not slot.startswith("f") for slot in self.slots]
        return super().transform(X, errors) * np.tile(kept, len(kept))


BLIND_TREES = of.Recipe(
    "ofm-tree without lanthanide entries",
    of.table_of(lambda *_: [WithoutLanthanides(distance="none", pooling="none")], with_centre=True),
    lambda _: [of.ElementTrees()],
)


def check_papers_rules(structures, target):
    """How often each rule holds on the sites that meet its condition, and on the element's rest."""
    ofm = of.OrbitalFieldMatrix(distance="none", pooling="none", sparse=True)
    matrices, names = ofm.transform(structures), list(ofm.get_feature_names_out())
    rows = []
    for element, condition, claim in PAPERS_RULES:
        own = OWN_ENTRIES[element]
        total = own[:4] + "s2)"
        chosen = np.flatnonzero(structures.numbers == atomic_numbers[element])
        entries = matrices[chosen][:, [names.index(own), names.index(total)]].toarray()
        sites = pd.DataFrame(entries, columns=["own", "total"])
        sites["moment"] = np.abs(structures.arrays[target][chosen])
        meets, holds = sites.eval(condition), sites.eval(claim)
        rows.append(
            {
                "element": element,
                "if": condition.replace("own", own).replace("total", total),
                "then": claim,
                "sites": meets.sum(),
                "structures": len(set(structures.owners[chosen][meets])),
                "holds (%)": 100 * holds[meets].mean(),
                "on other sites (%)": 100 * holds[~meets].mean(),
            }
        )
    return pd.DataFrame(rows).round(0)


def unpruned_trees(structures, target, n_splits):
    """Each element's tree with its best splits, whether or not they hold on other structures."""
    ofm = of.OrbitalFieldMatrix(distance="none", pooling="none")
    chosen = np.isin(structures.numbers, [atomic_numbers[element] for element in OWN_ENTRIES])
    X = np.column_stack([structures.numbers, ofm.transform(structures)])[chosen]
    y = np.abs(structures.arrays[target][chosen])
    trees = of.ElementTrees(n_splits=n_splits).fit(X, y)
    return of.tree_rules(trees, X, y, ofm.get_feature_names_out(), set(structures.numbers))


def list_splits(tree):
    """A tree's entries with their thresholds, level by level from the root."""
    nodes, splits = [tree.root], []
    for node in nodes:
        if hasattr(node, "column"):
            splits.append(f"{node.column} {node.threshold:.3g}")
            nodes += [node.above, node.below]
    return ", ".join(splits) or "none"
