"""Making and scaling 100,000 candidates, against pymatgen's substitution and volume predictor.

pymatgen's predictor takes only ordered cells. It is timed on a sample of whole replacements in the
same parents, which cost it no more than partial ones would, and it drops no duplicates.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from ase import Atoms
from harness import Case
from pymatgen.analysis.structure_prediction.volume_predictor import DLSVolumePredictor
from pymatgen.transformations.standard_transformations import SubstitutionTransformation

import orbifield as of
from orbifield.structures.elements import SPECIES, SYMBOLS, parse_elements

EXAMPLES = Path(__file__).parents[1] / "examples"
METALS = "transition-metals,rare-earths,Li,Na,K,Be,Mg,Ca,Sr,Ba,Al,Ga,In,Si,Ge,Sn,Sb,Pb,Bi"
PEER_SIZE = 200


def cases(data_dir: Path | None) -> Iterator[Case]:
    magnets = of.read([EXAMPLES / "SmCo5.cif", EXAMPLES / "Nd2Fe14B.cif"])
    rules = {"Sm,Nd": "rare-earths,Zr,Hf,Ca,Sr", "Co,Fe": "transition-metals"}
    yield case("two magnets, ten fractions", magnets, rules, np.arange(1, 11) / 10)
    yield case(
        "SmCo5, five fractions", magnets[0], {"Sm": METALS, "Co": METALS}, np.arange(1, 6) / 5
    )
    sites = [(0.25, 0.25, 0.25), (0.75, 0.75, 0.75), (0.5, 0.5, 0.5), (0, 0, 0)]
    heusler = Atoms("Co2MnSi", scaled_positions=sites, cell=2.83 * (1 - np.eye(3)), pbc=True)
    rules = {"Co": METALS, "Mn": METALS, "Si": METALS}
    yield case("a Heusler compound, whole replacements", of.as_structures(heusler), rules, [1])
    if data_dir:
        crystals = of.read(data_dir / "formation_energy.extxyz.gz")
        has_iron = np.flatnonzero(crystals.sum_sites(crystals.numbers == SPECIES["Fe"]))
        parents = crystals[np.random.default_rng(0).choice(has_iron, PEER_SIZE, replace=False)]
        yield case(f"{PEER_SIZE} parents, whole replacements", parents, {"Fe": METALS}, [1])


def case(name: str, parents: of.Structures, rules: dict[str, str], fractions: object) -> Case:
    ours = partial(of.substitute, parents, rules, fraction=fractions)
    size = len(ours(keep_volume=True))
    rng, jobs = np.random.default_rng(0), []
    for parent in parents.to_pymatgen() * (PEER_SIZE // len(parents)):
        changes = {
            old: SYMBOLS[rng.choice(parse_elements(new))]
            for olds, new in rules.items()
            for old in olds.split(",")
            if old in parent.symbol_set
        }
        jobs.append((parent, changes))

    def peer() -> list[object]:
        scale = DLSVolumePredictor().get_predicted_structure
        return [scale(SubstitutionTransformation(c).apply_transformation(p)) for p, c in jobs]

    return Case(
        f"{size:,} candidates, {name}", ours, {"pymatgen": peer}, size, "candidate", len(jobs)
    )
