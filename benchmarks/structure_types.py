"""How often `propose` is right: python benchmarks/structure_types.py DATA_DIR WORK_DIR

It scores the shipped ranking on types that are fitted without the tested formulas. WORK_DIR is that
of scripts/train_bundled_models.py, where those types are kept. The judge is pymatgen's
StructureMatcher at its defaults.
"""

import resource
import sys
import time
from pathlib import Path

import numpy as np
from pymatgen.core.structure_matcher import StructureMatcher

import orbifield as of
from orbifield.properties.structure_types.proposals import Proposals, Proposer
from orbifield.properties.structure_types.ranking import bundled_ranking
from orbifield.properties.structure_types.templates import as_templates

sys.path.insert(0, str(Path(__file__).parents[1] / "scripts"))
from bundled.types.making import TEACHING, Maker

N_BINS, N_TIMED = 5, 10_000


def first_right(found: Proposals, truths: of.Structures) -> np.ndarray:
    """The rank of each compound's first right structure, or infinity."""
    matcher, ranks, wanted = StructureMatcher(), np.full(len(truths), np.inf), truths.to_pymatgen()
    # No cell matches one with another number of sites, unless that is a multiple.
    sizes = np.sort([found.cells.sizes, truths.sizes[found.owners]], axis=0)
    for row in np.flatnonzero((sizes[1] % sizes[0] == 0) & ~found.cells.is_disordered):
        owner = found.owners[row]
        if ranks[owner] == np.inf and matcher.fit(wanted[owner], found.cells[row].to_pymatgen()[0]):
            ranks[owner] = found.ranks[row]
    return ranks


def report(name: str, proposer: Proposer, truths: of.Structures) -> None:
    found = proposer.propose(truths)
    ranks, stated = first_right(found, truths), np.zeros(len(truths))
    stated[found.owners[found.ranks == 1]] = found.probabilities[found.ranks == 1]
    print(
        f"{name} ({len(truths)}): {np.mean(ranks == 1):.1%} first, {np.mean(ranks <= 5):.1%} in 5"
    )
    bins = np.array_split(stated.argsort(), N_BINS)
    pairs = (f"{stated[rows].mean():.0%}/{np.mean(ranks[rows] == 1):.0%}" for rows in bins)
    print("  stated/true chance of the first, in equal bins:", *pairs, flush=True)


def time_formulas(rows: of.Structures) -> None:
    of.propose("NaCl")
    start = time.process_time()
    of.propose(rows, on_failure=lambda _: None)
    each = (time.process_time() - start) / len(rows)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{len(rows):,} formulas: {1000 * each:.1f} ms of CPU each, {peak:.0f} MB at most")


def main(data: Path, work: Path) -> None:
    phases = of.read(data / "mp_hull.csv")
    time_formulas(phases[np.random.default_rng(0).permutation(len(phases))[:N_TIMED]])
    maker = Maker(data, work)
    types, templates = maker.library(TEACHING), as_templates(maker.reference(TEACHING))
    tested = {name: of.read(data / f"{name}.extxyz.xz") for name in ("cspbench", "cspml")}
    for name, truths in ({"held out": maker.test} | tested).items():
        report(name, Proposer([types], bundled_ranking()), truths)
        report(f"{name}, with mp_large", Proposer([types, templates], bundled_ranking()), truths)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
