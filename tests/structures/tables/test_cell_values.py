import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import orbifield as of
from orbifield.structures import interpret_column


def interpret(values, *options):
    return interpret_column(values, "y", [f"row {i}" for i in range(len(values))], *options)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["1.234", "2", "NA", None, "-"], [1.234, 2, np.nan, np.nan, np.nan]),
        (["1.234", "0,5", "1 000,25"], [1234, 0.5, 1000.25]),
        (["1,234", "0.5", "1e-3"], [1234, 0.5, 0.001]),
        (["FM", " fm", "FM.", "none", "", "Na"], ["FM", "FM", "FM", "none", None, "Na"]),
        ([True, False, None], ["True", "False", None]),
        (["2D", "3D", "1T"], ["2D", "3D", "1T"]),
        (["300", "1,200", "650"], [300, 1200, 650]),
        (["2D", "3D"], ["2D", "3D"]),
        (["mmm", "4/mmm", "6mm", "m-3m", "1"], ["mmm", "4/mmm", "6mm", "m-3m", "1"]),
        (["660°C", "1085 °C", "n/a"], [660, 1085, np.nan]),
        (["1043(2)", "1043 ± 2", "1,5+/-0,1", "2×10³", "5 x 10⁻²"], [1043, 1043, 1.5, 2000, 0.05]),
        ([r"15 $\pm$ 6", r"$2.5\pm0.1$"], [15, 2.5]),
        (["1043(2) K", "20±1K"], [1043, 20]),
        (["371", "999", "1811"], [371, 999, 1811]),
        (["-99", "20", "150"], [-99, 20, 150]),
    ],
)
def test_columns(values, expected):
    np.testing.assert_equal(interpret(values).tolist(), expected)


def test_classes_on_request():
    assert interpret([1.0, "1.0", "2", "x", np.nan], True).tolist() == ["1", "1", "2", "x", None]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (["1", "pending"], "row 1: y is 'pending', not a plain number"),
        (["failed", "failed", "0.5"], "row 0: y is 'failed'"),
        (["1,234", "2"], "row 0.*decimals or thousands"),
        (["1.5 eV", "2 eV", "30 meV"], "row 2.*the column is in eV"),
        (["900", "1043K", "20"], "row 1.*the others are plain numbers"),
        (["<5", "<5", "<5", "12"], "row 0.*not a plain number"),
        (["300-320", "~400", "high"], "row 0.*not a plain number"),
        (["933", "10³"], r"row 1: y is '10\^3'"),
        (["933", "1358¹"], "row 1.*not a plain number"),
        (["933", "1.811", "371"], "row 1.*decimals or thousands"),
        (["371", "3695", "-999", "-999"], "row 2.*missing value"),
        (np.array([0.5, -1.2, 9999.0]), "row 2.*missing value"),
        (["FM", "#REF!"], "row 1.*spreadsheet's error"),
        (np.array([1, np.inf]), "row 1.*not a finite number"),
    ],
)
def test_columns_that_are_refused(values, cause):
    with pytest.raises(of.OrbifieldError, match=cause):
        interpret(values)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False)))
def test_numbers_survive_either_decimal_mark(values):
    values = [value for value in values if "99" not in repr(value)[:3]]  # no codes of nines
    assert interpret([repr(value) for value in values]).tolist() == values
    commas = [repr(value).replace(".", ",") for value in values]
    assert interpret_column(commas, "y", commas, decimal_comma=True).tolist() == values
