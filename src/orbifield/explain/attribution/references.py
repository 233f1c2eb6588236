"""Typical training rows, which a prediction is compared with."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse

from orbifield.descriptors.fingerprint.columns import FIRST_LENGTH, FIRST_STRETCH, STRETCHES
from orbifield.descriptors.fingerprint.graph import BOND_STRETCHES, SiteGraph
from orbifield.errors import OrbifieldError
from orbifield.estimators.features import Features, GraphFeatures, TableFeatures
from orbifield.estimators.network.site_network import SiteNetwork

REFERENCES = (4, 32)  # the fewest and the most training rows to compare with
REFERENCE_ENTRIES = 8_000_000  # their number times the entries that the model holds
CANDIDATES = 16  # for each reference


def find_references(members: Sequence[Any], n_classes: int) -> Features:
    """Rows that all of these members can read."""
    table = np.zeros((1, 0))
    for member in members:
        if member.holds_rows or not member.reads_graph:
            table = _typical_rows(member, n_classes)
    for member in members:
        if member.reads_graph and not member.holds_rows:
            graph, owners = _average_crystal(member.networks[0]), np.zeros(table.shape[0], np.int64)
            found = GraphFeatures(graph, owners, None, np.zeros((1, 1)))  # inputs are standardised
            found.table = table
            return found
    return TableFeatures(table)


def _typical_rows(member: Any, n_classes: int) -> Any:
    """A training row from each slice of the predictions, so their mean is near that of all."""
    if (rows := member.reference_rows()) is None:
        raise OrbifieldError(f"predictions by {member!r:.60} cannot be explained")
    if rows.shape[0] == 1:
        return rows
    count = min(rows.shape[0], np.clip(REFERENCE_ENTRIES // max(rows.size, 1), *REFERENCES))
    rows = rows[np.random.default_rng(0).permutation(rows.shape[0])[: CANDIDATES * count]]
    values = member.ask(TableFeatures(rows), n_classes)[0].reshape(rows.shape[0], -1)
    slices = np.array_split(np.lexsort((values.max(axis=1), values.argmax(axis=1))), count)
    gaps = [np.abs(values[part] - values[part].mean(axis=0)).sum(axis=1) for part in slices]
    return rows[[part[gap.argmin()] for part, gap in zip(slices, gaps, strict=True)]]


def _average_crystal(network: SiteNetwork) -> SiteGraph:
    """The mean training site as its own neighbour, with an even mix of the training elements."""
    stretches, known = network.centre_[FIRST_STRETCH:FIRST_LENGTH], network.known_elements_
    peaks = np.eye(len(BOND_STRETCHES))
    channels = np.array([[stretches @ np.interp(STRETCHES, BOND_STRETCHES, p) for p in peaks]])
    ends, elements = np.arange(2), scipy.sparse.csr_array(known[None] / known.sum())
    return SiteGraph(ends, network.centre_[None], elements, np.ones(1), ends, ends[:1], channels)
