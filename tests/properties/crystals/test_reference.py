import numpy as np
import pandas as pd
import pytest
from samples import rock_salt, shared

import orbifield as of
from orbifield.structures.composition import systems

# In eV/atom, near the Materials Project's values
PHASES = {"NaCl": -2.1, "KCl": -2.25, "MgO": -3.05, "CaO": -3.3, "NiAl": -0.66, "AlN": -1.59}
PHASES |= {"Li2S": -1.5, "Li3P": -0.7, "LiP": -0.54, "Li3P7": -0.35}


@pytest.fixture(scope="module")
def stability():
    return of.load("stability")


def reference(**shifts):
    energies = [energy + shifts.get(name, 0) for name, energy in PHASES.items()]
    return pd.DataFrame({"formula": list(PHASES), "formation_energy": energies})


@pytest.mark.parametrize(
    ("shifts", "system"),
    [
        ({"NaCl": -2.1}, "Cl-Na"),  # in eV for a formula unit
        ({"AlN": -150}, "Al-N"),  # in kJ/mol
        ({"MgO": -0.45}, "Mg-O"),
        ({"Li3P": -0.22, "LiP": -0.22, "Li3P7": -0.22}, "Li-P"),
    ],
)
def test_the_rows_of_a_system_on_another_scale_are_named(stability, shifts, system):
    stability.with_reference(reference())
    with pytest.raises(of.OrbifieldError, match="another scale") as caught:
        stability.with_reference(reference(**shifts))
    lines = [line.split() for line in str(caught.value).splitlines()[1:]]
    assert {(words[0], words[1]) for words in lines} == {(f"{system}:", name) for name in shifts}


def test_a_small_shift_shows_when_all_systems_share_it(stability):
    with pytest.raises(of.OrbifieldError, match=r"best compounds lie about 0\.2"):
        stability.with_reference(reference(NaCl=-0.24, KCl=-0.24, MgO=-0.24)[:3])


def test_one_low_phase_may_be_real_and_is_noted_where_it_matters(stability):
    notes = [
        stability.predict(rock_salt(), reference=reference(**{name: -0.25})).note[0]
        for name in ("NaCl", "KCl")
    ]
    assert ["unusually low" in note for note in notes] == [True, False]


def test_an_element_may_lie_a_little_below_zero(stability):
    stability.with_reference(pd.DataFrame({"formula": ["Br", "KBr"], "e_form": [-0.08, -2.03]}))


def test_the_thermo_type_is_heeded(stability, caplog):
    stability.with_reference(reference().assign(thermo_type="GGA_GGA+U"))
    with pytest.raises(of.OrbifieldError, match=r"thermo_type GGA_GGA\+U_R2SCAN"):
        stability.with_reference(reference().assign(thermo_type="GGA_GGA+U_R2SCAN"))
    assert not caplog.text
    fetched_before = reference().rename(columns={"formation_energy": "formation_energy_per_atom"})
    stability.with_reference(fetched_before.assign(id=[f"mp-{n}" for n in range(len(PHASES))]))
    assert "does not state its thermo_type" in caplog.text


def test_the_materials_projects_hull_passes_but_not_with_one_system_shifted(stability):
    rows = of.read(shared("data/mp_hull.csv"))
    stability.with_reference(rows)
    rows.info["formation_energy"] -= np.where(systems(rows) == "Fe-O", 0.25, 0)
    with pytest.raises(of.OrbifieldError, match="Fe-O: Fe2O3"):
        stability.with_reference(rows)


def test_a_failed_calculation_in_a_whole_database_is_left_out(stability, caplog):
    rows = of.read(shared("data/mp_hull.csv"))
    rows.info["formation_energy"] *= np.where(systems(rows) == "Cl-K", 2, 1)
    table = stability.predict("KCl", reference=rows)
    assert "KCl at -4.5" in caplog.text and "lack stable phases" in table.note[0]
    found = of.phases("K-Cl", reference=rows).table.set_index("formula")
    assert found.source["KCl"] == "proposed"
