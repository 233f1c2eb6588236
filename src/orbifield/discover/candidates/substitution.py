"""`substitute`: check a request against its parents, count the candidates, and make them."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace as with_fields
from itertools import chain
from typing import Any

import numpy as np

from orbifield._progress import track
from orbifield._threads import count_threads
from orbifield.descriptors.checks import find_geometry_failures
from orbifield.discover.candidates.duplicates import Duplicates
from orbifield.discover.candidates.orderings import FEWER, MAX_CELLS
from orbifield.discover.candidates.parent import Parent
from orbifield.discover.candidates.request import Request, parse_request
from orbifield.discover.candidates.series import (
    CHUNK_SITES,
    Series,
    SeriesChunk,
    split_by_orderings,
)
from orbifield.discover.candidates.sites import number_repeats
from orbifield.discover.candidates.volumes import VolumeScaler
from orbifield.errors import OnFailure, OrbifieldError, StructureError, report_failures
from orbifield.estimators.inputs import check_count
from orbifield.structures import Structures, as_structures
from orbifield.structures.building import concatenate
from orbifield.structures.composition import elements_in
from orbifield.structures.elements import SYMBOLS

MAX_CANDIDATES = 20_000_000
MAX_ORDERINGS = 1_000_000  # not counting those that differ only in their elements
MAX_SITES_HELD = 30_000_000  # a few GB
PARENTS_SHOWN = 5
log = logging.getLogger("orbifield")


def substitute(
    parents: Any,
    replace: Any = None,
    *,
    fraction: Any = 1,
    insert: Any = None,
    holes: int = 1,
    orderings: bool = False,
    max_cells: int | None = None,
    keep_volume: bool = False,
    on_failure: OnFailure = None,
    n_jobs: int | None = None,
) -> Structures:
    """Make candidates from known crystals or formulas, each with the keys `parent` and `change`.

    Parameters
    ----------
    parents : Structures, ASE Atoms, pymatgen objects or formulas
    replace : text such as "Sm=Y,Ce", a list of such, or a dict such as {"Sm": ["Y", "Ce"]}
        On the left are elements, families or sites ("Co@2c"), and on the right elements, families
        or "vacancy". Replacements combine, and each is also left out.
    fraction : number or list of numbers
        How much of the element is replaced, or of the holes is filled.
    insert : element, family, or a list of them
        Fills the largest holes.
    holes : int
        How many kinds of hole to try, one at a time, from the largest.
    orderings : bool
        Give the symmetry-distinct orderings in place of partial occupancies.
    max_cells : int, optional
        Give the orderings in all supercells of up to so many primitive cells, not only in the
        smallest that fit.
    keep_volume : bool
        Do not scale the candidates to their predicted volumes.
    on_failure : callable, optional
        Told of each parent that cannot be used, which is then left out. By default they raise.
    n_jobs : int, optional
        Threads; -1 is all cores.

    Examples
    --------
    >>> substitute("SmCo5", "Sm=Y,Ce", fraction=0.5).info["change"].tolist()
    ['Sm→Y 0.5', 'Sm→Ce 0.5']
    """
    request = parse_request(replace, insert, fraction, holes)
    candidates = Substitutions(as_structures(parents), request, orderings, max_cells, on_failure)
    if (n_sites := sum(len(own) * own.size for own in candidates.series)) > MAX_SITES_HELD:
        raise OrbifieldError(
            f"these {len(candidates):,} candidates have {n_sites:,} sites, too many to hold in "
            "memory: write them as they are made, with substitute_files"
        )
    return concatenate(list(candidates.batches(keep_volume, n_jobs)))


class Substitutions:
    """All that a request gives, checked and counted but not yet built."""

    def __init__(
        self,
        structures: Structures,
        request: Request,
        orderings: bool,
        max_cells: int | None,
        on_failure: OnFailure,
    ) -> None:
        if max_cells is not None:
            check_count("max_cells", max_cells)
            if max_cells > MAX_CELLS:
                raise OrbifieldError(f"a supercell may have up to {MAX_CELLS} primitive cells")
        orderings = orderings or max_cells is not None
        if not (request.rules or request.inserted or orderings):
            raise OrbifieldError("nothing to do: say what to replace or to insert")
        if not len(structures):
            raise OrbifieldError("there are no parents")
        _check_elements(structures, request)
        parents = _make_parents(structures, request, on_failure)
        _check_sites(parents, request)
        duplicates = Duplicates()
        self.series = duplicates.distinct(parents)
        if orderings:
            self.series = _find_orderings(self.series, max_cells)
            duplicates.drop_orderings(self.series)
        _check_size(len(self))
        if not len(self):
            raise OrbifieldError("no candidate is left: these changes leave no possible structure")

    def __len__(self) -> int:
        return sum(map(len, self.series))

    def batches(self, keep_volume: bool, n_jobs: int | None) -> Iterator[Structures]:
        """Build the candidates a chunk at a time."""
        count_threads(n_jobs)
        volumes, unscaled = VolumeScaler(n_jobs), []
        for chunks in _gather(self.series):
            ratios = [np.ones(len(chunk.numbers)) for chunk in chunks]
            ratios = ratios if keep_volume else volumes.ratios(chunks)
            pairs = zip(chunks, ratios, strict=True)
            batch = concatenate([chunk.build(np.nan_to_num(own, nan=1)) for chunk, own in pairs])
            if len(ids := batch.ids[np.isnan(np.concatenate(ratios))]):
                unscaled.append((len(ids), ids[0]))
            yield batch
        if unscaled:
            log.warning(
                f"The volume model has no answer for {sum(n for n, _ in unscaled):,} of the "
                f"candidates, such as {unscaled[0][1]}. They keep their parent's volume."
            )


def _make_parents(structures: Structures, request: Request, on_failure: OnFailure) -> list[Parent]:
    causes = find_geometry_failures(structures)
    causes = {index: cause for index, cause in causes.items() if not structures.is_formula[index]}
    failures, parents, count = structures.failures(causes), [], 0
    ids = np.array(number_repeats(list(map(str, structures.ids)), "~"), object)
    usable = with_fields(structures, ids=ids, info={}, arrays={}).without(causes)
    for one in track(usable, "Reading parents", len(usable)):
        try:
            parents.append(Parent(one, request))
        except StructureError as error:
            failures += error.failures
        else:
            count += parents[-1].numbers.stop - parents[-1].numbers.start
            _check_size(count)
    report_failures(failures, on_failure)
    if not parents:
        raise OrbifieldError("none of the parents can be used")
    return parents


def _check_elements(structures: Structures, request: Request) -> None:
    present = elements_in(structures)
    for target in chain.from_iterable(rule.targets for rule in request.rules):
        if set(target.elements).isdisjoint(present):
            symbols = ", ".join(SYMBOLS[number] for number in present)
            raise OrbifieldError(f"no parent has {target.name}. Their elements are {symbols}")


def _check_sites(parents: Sequence[Parent], request: Request) -> None:
    for target in chain.from_iterable(rule.targets for rule in request.rules):
        if not any(target.name in parent.met for parent in parents):
            lines = [f"no parent has {target.name}"]
            holders = [p for p in parents if set(target.elements).intersection(p.elements)]
            for parent in holders[:PARENTS_SHOWN]:
                lines += [f"{parent.id} has these sites:"]
                lines += [f"  {site}" for z in target.elements for site in parent.sites_of(z)]
            raise OrbifieldError("\n".join(lines))
    # A Wyckoff letter depends on the choice of origin, so say which position it stands for.
    for parent in [parent for parent in parents if parent.named][:PARENTS_SHOWN]:
        log.info(f"In {parent.id}: {'; '.join(dict.fromkeys(map(str, parent.named)))}")
    if idle := [p.id for p in parents if not p.numbers]:
        names = ", ".join(idle[:PARENTS_SHOWN]) + ", ..." * (len(idle) > PARENTS_SHOWN)
        log.warning(f"No change applies to {len(idle):,} of the parents: {names}")


def _check_size(count: float) -> None:
    if count > MAX_CANDIDATES:
        amount = f"at least {int(count):,}" if count < 1e15 else f"over 10^{int(math.log10(count))}"
        raise OrbifieldError(
            f"this asks for {amount} candidates, past the limit of {MAX_CANDIDATES:,}. "
            "Give fewer elements, fractions or parents"
        )


def _find_orderings(series: Sequence[Series], max_cells: int | None) -> list[Series]:
    series = [part for own in series for part in split_by_orderings(own, max_cells)]
    disordered = [(own, own.orderings) for own in series if own.orderings is not None]
    if (least := sum(orderings.least for _, orderings in disordered)) > MAX_ORDERINGS:
        raise OrbifieldError(
            f"about {int(least):,} orderings are past the limit of {MAX_ORDERINGS:,}. {FEWER}"
        )
    _check_size(sum(len(own.numbers) * orderings.least for own, orderings in disordered))
    for own, orderings in track(disordered, "Finding orderings", len(disordered)):
        orderings.find()
        if not len(orderings):
            log.warning(
                f"{own.parent.names(own.numbers[:1])[0][0]} has no ordering in so few cells "
                "that keeps its split sites apart"
            )
    return series


def _gather(series: Sequence[Series]) -> Iterator[list[SeriesChunk]]:
    """Join small chunks, since each call of the model has a fixed cost."""
    chunks: list[SeriesChunk] = []
    cost = 0
    for chunk in chain.from_iterable(own.chunks() for own in series):
        if chunks and cost + chunk.cost > CHUNK_SITES:
            yield chunks
            chunks, cost = [], 0
        chunks.append(chunk)
        cost += chunk.cost
    yield chunks
