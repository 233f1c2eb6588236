"""Are explanations faithful? python benchmarks/explanations.py DATA_DIR [PART...]

The parts are bonds, lengths, shuffled, agreement, acting and time. The first four train the default
recipe on targets that are built from the geometry, and explain structures that it has not seen.
"""

import sys
import time
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from ase.build import bulk

import orbifield as of
from orbifield.properties.catalogue import BUNDLED
from orbifield.structures.elements import SPECIES

EXAMPLES = Path(__file__).parents[1] / "examples"
N_TRAINED, N_TESTED, MOST_SITES = 600, 40, 24
BOND = 0.2  # the weight from which a face counts as a planted bond
STRENGTHS = {
    "counted": lambda faces: 1.0,
    "by solid angle": lambda faces: faces.weight,
    "decaying": lambda faces: np.exp(2.5 - faces.distance),
}
# The data, the centre (None for every site), the neighbour, the strength, and whether by site
PLANTED_BONDS = [
    ("latx", "Co", "B", "counted", False),
    ("latx", "Fe", "Fe", "by solid angle", False),
    ("formation_energy", "Li", "O", "decaying", False),
    ("alloys", "Ni", "Al", "counted", False),
    ("alloys", "Co", "Co", "counted", False),
    ("latx", "Ni", "Ni", "decaying", True),
    ("alloys", None, "Fe", "counted", True),
]
# The data, the centre, the neighbour, which length, its sign, and whether by site
PLANTED_LENGTHS = [
    ("uranium_unlabelled", "U", "U", "shortest", 1, False),
    ("formation_energy", "Fe", "O", "mean", -1, False),
    ("latx", "Co", "Co", "shortest", -1, True),
]
ACTED_ON = {"magnetization": "novamag", "site-moment": "novamag", "curie-temperature": "curie"}
ACTED_ON |= {"uranium-order": "uranium_unlabelled"}
SUBSTITUTES = [SPECIES[s] for s in ("Mg", "Sc", "Zr", "Nb", "Ru", "Ag", "Ga", "Sn", "Au")]


def random_alloys(n: int) -> of.Structures:
    """Two to four of only four elements, so that few or none are left to be references."""
    rng, found = np.random.default_rng(0), []
    for _ in range(n):
        atoms = bulk("Fe", a=rng.uniform(2.8, 3.1), cubic=True).repeat((2, 2, 1))
        held = rng.choice(["Fe", "Co", "Ni", "Al"], rng.integers(2, 5), replace=False)
        atoms.symbols = rng.choice(held, len(atoms))
        atoms.rattle(0.03, rng=rng)
        found.append(atoms)
    return of.as_structures(found)


@cache
def crystals(name: str) -> of.Structures:
    if name == "alloys":
        return random_alloys(N_TRAINED + 4 * N_TESTED)
    batch = of.read(next(Path(sys.argv[1]).glob(f"{name}.extxyz*")))
    batch = batch[(batch.sizes <= MOST_SITES) & (batch.volumes < 60 * batch.sizes)]
    return batch[np.random.default_rng(0).permutation(len(batch))[:12_000]]


def faces_between(batch: of.Structures, centre: str | None, neighbour: str):
    faces = of.voronoi(batch)
    is_kind = (batch.numbers[faces.neighbour] == SPECIES[neighbour]) & (faces.weight >= BOND)
    if centre:
        is_kind &= batch.numbers[faces.centre] == SPECIES[centre]
    return type(faces)(*(column[is_kind] for column in faces))


def bond_target(batch, centre, neighbour, strength, per_site) -> np.ndarray:
    faces = faces_between(batch, centre, neighbour)
    values = np.broadcast_to(STRENGTHS[strength](faces), len(faces.centre))
    by_site = np.bincount(faces.centre, values, len(batch.numbers))
    return by_site if per_site else batch.sum_sites(by_site) / batch.sizes


def length_target(batch, centre, neighbour, which, sign, per_site) -> np.ndarray:
    """NaN where there is no such bond."""
    faces = faces_between(batch, centre, neighbour)
    n, rows = (
        (len(batch.numbers), faces.centre) if per_site else (len(batch), batch.owners[faces.centre])
    )
    lengths = np.full(n, np.nan)
    if which == "shortest":
        np.fmin.at(lengths, rows, faces.distance)
    else:
        counts = np.bincount(rows, minlength=n)
        np.divide(np.bincount(rows, faces.distance, n), counts, lengths, where=counts > 0)
    return sign * lengths


def plant(name, make, *how, seed=0):
    """A model of the target, and unseen structures that have the bond, each with its sites."""
    batch, per_site = crystals(name), how[-1]
    has = np.nan_to_num(y := make(batch, *how)) != 0
    having = np.flatnonzero(batch.sum_sites(has) if per_site else has)
    tested, n = having[-N_TESTED:], N_TRAINED // (2 if per_site else 1)
    rows = having[:n] if np.isnan(y).any() else np.union1d(np.arange(n), having[: n // 10])
    trained = batch[np.setdiff1d(rows, tested)]
    return of.train(trained, make(trained, *how), seed=seed), batch[tested]


def rows_having(explanation, make, how):
    """The sites that are explained and have the planted bond; [0] for a structure."""
    if not explanation.target.per_site:
        return [0]
    has = np.nan_to_num(make(explanation.structure, *how)) != 0
    return [site for site in explanation.sites.like.unique() if has[site]]


def first_of(table, site):
    lines = table[table.site == site] if "site" in table else table
    return lines.iloc[0] if len(lines) else None


def bonds() -> None:
    print("The planted bond is named first")
    for name, *how in PLANTED_BONDS:
        model, tested = plant(name, bond_target, *how)
        (centre, neighbour, strength, per_site), hits, shares = how, [], []
        for explanation in of.explain_predictions(model, tested):
            truth = bond_target(explanation.structure, *how)
            for site in rows_having(explanation, bond_target, how):
                top = first_of(explanation.bonds, site)
                wanted = sorted([centre or top.centre, neighbour])
                hits.append(sorted([top.centre, top.neighbour]) == wanted and top.contribution > 0)
                shares += [top.contribution / truth[site]] * int(hits[-1])
        print(
            f"  {name}, {centre or 'any'}–{neighbour} {strength}, R² {model.scores['r2']:.2f}: "
            f"{np.mean(hits):.0%} of {len(hits)} {'sites' if per_site else 'structures'}, "
            f"with a median {np.median(shares):.2f} of its true size"
        )


def lengths() -> None:
    print("The planted length is named with the right sign")
    for name, *how in PLANTED_LENGTHS:
        model, tested = plant(name, length_target, *how)
        (centre, neighbour, which, sign, per_site), hits = how, []
        pair = f" {neighbour} (" if per_site else f"{centre}–{neighbour}"
        for explanation in of.explain_predictions(model, tested):
            for site in rows_having(explanation, length_target, how):
                reason = explanation.summary_of(site).split(". ")[1]
                hits.append(
                    reason.startswith(f"It {'rises' if sign > 0 else 'falls'}") and pair in reason
                )
        first = of.explain_model(model).trends.iloc[0]
        print(
            f"  {name}, {sign:+} × {which} {centre}–{neighbour}, R² {model.scores['r2']:.2f}: "
            f"the first reason for {np.mean(hits):.0%} of {len(hits)}; overall, "
            f"{first.direction} with {first.quantity} ({first.explained:.0%})"
        )


def shuffled() -> None:
    batch, claims = crystals("latx"), []
    for seed, n in enumerate((30, 30, 30, 60, 60, 60, 120, 120, 300)):
        part = batch[np.random.default_rng(seed).permutation(len(batch))[: n + 1]]
        model = of.train(
            part[:n], np.random.default_rng(seed).permutation(part[:n].info["formation_energy"])
        )
        (found,) = of.explain_predictions(model, part[n])
        claims.append(len(found.bonds) + len(found.lengths) + len(of.explain_model(model).trends))
    print(f"Shuffled labels: {np.count_nonzero(claims)} of {len(claims)} models claim anything")


def by_pair(explanation):
    table = explanation.bonds
    ends = np.sort(table[["centre", "neighbour"]].to_numpy(), axis=1)
    return table.contribution.groupby([ends[:, 0], ends[:, 1]]).sum()


def agreement() -> None:
    batch = crystals("latx")
    trained, tested = batch[:N_TRAINED], batch[-N_TESTED:]
    models = [of.train(trained, "formation_energy", seed=seed) for seed in (0, 1)]
    others = []
    for atoms in tested.to_ase():
        atoms = atoms.repeat((1, 2, 1))[::-1]
        atoms.rotate(37, (1, 2, 3), rotate_cell=True)
        atoms.translate((0.3, 0.7, 0.1))
        others.append(atoms)
    first = list(map(by_pair, of.explain_predictions(models[0], tested)))
    for what, model, cells in (("seed", models[1], tested), ("cell", models[0], others)):
        second = list(map(by_pair, of.explain_predictions(model, cells)))
        same = [a.abs().idxmax() == b.abs().idxmax() for a, b in zip(first, second, strict=True)]
        a, b = np.concatenate(first), np.concatenate(second)
        print(
            f"Another {what}: the same first bond in {np.mean(same):.0%} of {len(same)}; terms "
            f"correlate by {np.corrcoef(a, b)[0, 1]:.3f}, and differ by at most "
            f"{np.abs(a - b).max():.2g} eV/atom"
        )


def blame(explanation):
    """The site that is explained, the element and size of its largest term, and if it is named."""
    inquiry, site = explanation.inquiry, explanation.find_site()
    if explanation.by_elements:
        name, term = explanation.contributions.iloc[0]
        return site, name, term, name in SPECIES and inquiry.main_element(name, term) is not None
    if (top := first_of(explanation.bonds, site)) is None:
        return site, "", 0.0, False
    row = inquiry.sites.tolist().index(site)
    return site, top.neighbour, top.contribution, inquiry.main_bond(row) is not None


def act(model, one, site, blamed, rng):
    """How far the prediction falls on replacing the blamed neighbour, and any neighbour."""
    if model.target.per_site:  # one neighbouring atom, in a supercell
        one = of.as_structures(one.to_ase()[0].repeat(2))
        faces, units = of.voronoi(one), np.arange(one.sizes[0])
        around = faces.neighbour[(faces.centre == site) & (faces.weight >= BOND)]
        is_blamed = one.numbers[around] == SPECIES[blamed]
    else:  # all atoms of an element
        units = one.numbers
        around = np.setdiff1d(units, [SPECIES["U"]] * (model.name == "uranium-order"))
        is_blamed = around == SPECIES[blamed]
    if is_blamed.all() or not is_blamed.any():
        return np.full(2, np.nan)
    choices = [units == rng.choice(each) for each in (around[is_blamed], around)]
    new = rng.choice(np.setdiff1d(np.intersect1d(SUBSTITUTES, model.domain.elements), one.numbers))
    species = np.concatenate([one.numbers, *(np.where(each, new, one.numbers) for each in choices)])
    table = model.predict(replace(one[[0] * 3], species=species[:, None]))
    key = f"p_{table.prediction[0]}" if model.target.classes else "prediction"
    values = table[key].to_numpy(np.float64).reshape(3, -1)[:, site]
    return values[0] - values[1:]


def acting() -> None:
    """How often the prediction moves as said by over half the MAE."""
    print("| Model | Names one | The blamed neighbour | Any neighbour | An unnamed largest term |")
    for name in BUNDLED:
        model, rng = of.load(name), np.random.default_rng(0)
        least, hits = model.scores.get("mae", 0.1) / 2, {True: [], False: []}
        batch = crystals(ACTED_ON.get(name, "wbm_test"))[:1000]
        batch = batch[[len(set(one.numbers)) > 2 for one in batch]]  # or chance is one in two
        explanations = of.explain_predictions(model, batch[: 2 * N_TESTED])
        blames = [
            (each.structure, *blame(each)) for each in explanations if len(each.contributions)
        ]
        for one, site, blamed, term, is_named in blames:
            if blamed in SPECIES and abs(term) > least:
                steps = np.sign(term) * act(model, one, site, blamed, rng)
                hits[is_named] += [steps > least] if np.isfinite(steps).all() else []
        named, unnamed = (np.reshape(hits[key], (-1, 2)) for key in (True, False))
        rates = [
            f"{each.mean():.0%} of {len(each)}" if len(each) else ""
            for each in (*named.T, unnamed[:, 0])
        ]
        print(f"| {name} | {np.mean([each[-1] for each in blames]):.0%} | {' | '.join(rates)} |")


def timing() -> None:
    print("CPU seconds for all of one explanation")
    for name in BUNDLED:
        model, seconds = of.load(name), []
        for formula in ("UFe2", "UFe2", "Nd2Fe14B"):  # the first loads the kernels
            structure, start = of.read(EXAMPLES / f"{formula}.cif"), time.process_time()
            (found,) = of.explain_predictions(model, structure)
            _ = found.summary, found.what_if
            seconds.append(time.process_time() - start)
        print(f"  {name}: UFe2 {seconds[1]:.2f}, Nd2Fe14B {seconds[2]:.2f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (bonds, lengths, shuffled, agreement, acting)}
    parts["time"] = timing
    for part in sys.argv[2:] or parts:
        parts[part]()
