import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import rock_salt

import orbifield as of
from orbifield.descriptors.composition.graph import build_element_graph
from orbifield.descriptors.composition.statistics import atomic_fractions
from orbifield.descriptors.fingerprint.chemistry import properties, standard_properties
from orbifield.structures.elements import SYMBOLS

amounts = st.dictionaries(st.integers(1, 103), st.integers(1, 12), min_size=1, max_size=6)


def spelled(counts, factor=1):
    return "".join(f"{SYMBOLS[number]}{count * factor}" for number, count in counts.items())


def describe(*texts):
    fingerprint = of.CompositionFingerprint().set_output(transform="pandas")
    return fingerprint.transform(of.as_structures(list(texts)))


@settings(max_examples=30, deadline=None, derandomize=True)
@given(amounts)
def test_statistics_equal_a_plain_calculation(counts):
    row = describe("NaCl", spelled(counts)).iloc[1]
    weights = np.array(list(counts.values()))
    assert np.isfinite(row).all()
    for name, values in zip(properties(), standard_properties()[list(counts)].T, strict=True):
        mean = np.average(values, weights=weights)
        spread = np.average((values - mean) ** 2, weights=weights) ** 0.5
        assert row[f"mean {name}"] == pytest.approx(mean, abs=1e-6)
        assert row[f"spread of {name}"] == pytest.approx(spread, abs=1e-6)
        if weights.min() >= 0.05 * weights.sum():
            assert row[f"greatest {name}"] == pytest.approx(values.max(), abs=1e-6)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(amounts, st.integers(2, 9))
def test_only_fractions_count(counts, factor):
    one, other = describe(spelled(counts), spelled(dict(reversed(counts.items())), factor)).values
    np.testing.assert_array_equal(one, other)


def test_a_structure_has_the_row_of_its_formula():
    X = of.CompositionFingerprint().transform([rock_salt(), "NaCl"])
    np.testing.assert_array_equal(X[0], X[1])


def test_charges():
    closed = ["NaCl", "BaTiO3", "Bi2Te3", "GaAs", "CuInSe2", "BaSO4", "LiH", "Mg3Sb2", "BiOCl"]
    np.testing.assert_allclose(describe(*closed)["net charge"], 0, atol=1e-6)
    donor, acceptor = describe("PbTe0.99I0.01", "Pb0.99Na0.01Te")["net charge"]
    assert donor == pytest.approx(0.005, abs=1e-6) and acceptor == pytest.approx(-0.005, abs=1e-6)
    assert describe("FeO")["asinh unbalanced charge"][0] == 0  # Fe(II) is usual too


def test_a_trace_changes_little():
    pure, traced = describe("Fe2O3", "Fe2O3U0.0000000001").values
    assert np.abs(pure - traced).max() < 0.01


def test_each_element_reads_from_every_other():
    graph = build_element_graph(atomic_fractions(of.as_structures(["Fe", "Nd2Fe14B"])))
    assert np.diff(graph.edge_offsets).tolist() == [0, 2, 2, 2]
    assert graph.edge_steps.tolist() == [1, 2, -1, 1, -2, -1]
    heard = np.add.reduceat(graph.edge_channels[:, :3].sum(axis=1), [0, 2, 4])
    np.testing.assert_allclose(heard, 1 - graph.weights[1:], atol=1e-6)


def test_an_element_past_the_table_fails():
    with pytest.raises(of.StructureError, match=r"'RfO2'.*past Lr"):
        describe("NaCl", "RfO2")
