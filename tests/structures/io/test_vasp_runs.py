"""Which step of a VASP run is read, and whether it counts as a result."""

import numpy as np
import pytest

import orbifield as of

DEFAULTS = {"NELM": 9, "EDIFF": "0.1E-03", "EDIFFG": "0.1E-02", "NSW": 0, "IBRION": -1, "ISIF": 2}
RELAX = {"NSW": 3, "IBRION": 2}
DONE = [1e-2, 1e-6]  # the changes of energy in an electronic loop


def outcar(steps, finished=True, ending="", **tags):
    """`steps` holds the energy, the force and the electronic loop of each ionic step."""
    text = " POTCAR: PAW_PBE Fe 2000\n ions per type = 1\n"
    text += "".join(f"   {tag} = {value}\n" for tag, value in (DEFAULTS | tags).items())
    text += " direct lattice vectors\n 3.0 0 0\n 0 3.0 0\n 0 0 3.0\n"
    text += " position of ions in cartesian coordinates  (Angst):\n 0 0 0\n"
    for ionic, (energy, force, loop) in enumerate(steps):
        for electronic, change in enumerate(loop, 1):
            text += f"---- Iteration {ionic + 1}( {electronic}) ----\n"
            text += f" total energy-change (2. order) :{change:.7E}  (0.1E-06)\n"
        text += "--- aborting loop because EDIFF is reached ---\n"
        text += f" POSITION TOTAL-FORCE (eV/Angst)\n ---\n {0.3 * ionic} 0 0 {force} 0 0\n"
        text += f" energy(sigma->0) = {energy:.6f}\n"
    return text + ending + " General timing\n" * finished


def vasprun(steps, finished=True, ending="", **tags):
    def structure(x, name=""):
        return (
            f'<structure{name}><crystal><varray name="basis"><v>3 0 0</v><v>0 3 0</v><v>0 0 3</v>'
            f'</varray></crystal><varray name="positions"><v>{x} 0 0</v></varray></structure>'
        )

    def energy_of(value):
        return f'<i name="e_fr_energy">{value}</i><i name="e_0_energy">{value}</i>'

    text = "<modeling><parameters>"
    text += "".join(f'<i name="{tag}"> {value}</i>' for tag, value in (DEFAULTS | tags).items())
    text += '</parameters><atominfo><array name="atomtypes"><set><rc><c>1</c><c>Fe</c>'
    text += "<c>PAW Fe</c></rc></set></array></atominfo>" + structure(0, ' name="initialpos" ')
    for ionic, (energy, force, loop) in enumerate(steps):
        text += "<calculation>"
        text += "".join(f"<scstep>{energy_of(value)}</scstep>" for value in np.cumsum(loop))
        text += f'{structure(0.1 * ionic)}<varray name="forces"><v>{force} 0 0</v></varray>'
        text += f"{energy_of(energy)}</calculation>"
    return text + "</modeling>" * finished


both = pytest.mark.parametrize("make", [outcar, vasprun])
FALLING = [(-1, 1, DONE), (-2, 1, DONE), (-3, 1, DONE)]
RELAXED = " reached required accuracy - stopping structural energy minimisation\n"


@both
@pytest.mark.parametrize(
    ("steps", "options", "cause"),
    [
        ([(-1, 0, [0.1] * 9)], {}, "did not converge in NELM = 9"),
        (FALLING, RELAX, "did not converge in NSW = 3"),
        (FALLING, RELAX | {"EDIFFG": "-.2E-01"}, "did not converge in NSW = 3"),
        (FALLING[:2], RELAX, "was stopped"),
        (FALLING[:2], RELAX | {"EDIFFG": "-.2E-01"}, "was stopped"),
        (FALLING[:2], RELAX | {"finished": False}, "did not finish"),
    ],
)
def test_a_run_that_did_not_converge_is_refused_unless_accepted(load, make, steps, options, cause):
    text = make(steps, **options)
    with pytest.raises(of.StructureError, match=f"{cause}.*--accept unconverged"):
        load(make.__name__, text)
    found = load(make.__name__, text, accept="incomplete,unconverged")
    assert found.info["energy"].tolist() == [steps[-1][0]]


@both
@pytest.mark.parametrize(
    ("steps", "options"),
    [
        ([(-1, 0, [0.1] * 8 + [1e-6])], {}),
        ([(-1, 0, [0.1])], {"NELM": 1, "IALGO": 90}),
        ([(-1, 1, [0.1] * 9), (-1.0001, 0.2, DONE)], RELAX | {"ending": RELAXED}),
        ([*FALLING[:2], (-3, 0.01, DONE)], RELAX | {"EDIFFG": "-.2E-01", "ending": RELAXED}),
        (FALLING, {"NSW": 3, "IBRION": 0}),
    ],
)
def test_a_run_that_converged_gives_its_last_step(load, make, steps, options):
    assert load(make.__name__, make(steps, **options)).info["energy"].tolist() == [steps[-1][0]]


@both
@pytest.mark.parametrize("ibrion", [5, 6, 8])
def test_a_phonon_run_gives_its_undisplaced_step(load, make, ibrion):
    found = load(make.__name__, make([*FALLING, (0, 0, [1] * 9)], NSW=1, IBRION=ibrion))
    assert (found.positions.tolist(), found.info["energy"][0]) == ([[0, 0, 0]], -1)


@both
def test_a_response_run_gives_its_structure_and_no_energy(load, make):
    found = load(make.__name__, make([]))
    assert (found.volumes[0], found.info) == (pytest.approx(27), {})
    with pytest.raises(of.StructureError, match="no whole step"):
        load(make.__name__, make([], finished=False), accept="unconverged")


def test_vasp_6_says_itself_that_it_did_not_converge(load):
    text = outcar([(-1, 0, [1e-6] * 9)]).replace("because EDIFF is", "EDIFF was not")
    with pytest.raises(of.StructureError, match="NELM = 9"):
        load("OUTCAR", text)


def test_a_hard_stop_is_refused(load):
    with pytest.raises(of.StructureError, match="was stopped"):
        load("OUTCAR", outcar([(-1, 0, [0.1])]).replace("EDIFF is reached", "hard stop was set"))


def test_an_unknown_word_to_accept_is_refused(load):
    with pytest.raises(of.OrbifieldError, match="Did you mean 'unconverged'"):
        load("OUTCAR", outcar([]), accept="unconverge")


def header(a):
    return f"md\n1\n{a} 0 0\n0 {a} 0\n0 0 {a}\nNa_pv Cl\n1 1\n"


@pytest.mark.parametrize("second", ["", header(5), header(5).replace("md", "")])
@pytest.mark.parametrize("name", ["XDATCAR", "md.vasp"])
def test_xdatcar(load, name, second):
    frame = "Direct configuration=     1\n 0.0 0.0 0.0 Na\n -0.50000000-10.50000000 0.5 Cl\n"
    text = header(4) + frame + second + frame + frame
    a = 5 if second else 4
    assert load(name, text).positions[1::2, 1].tolist() == [-42, -10.5 * a, -10.5 * a]
    failures = []
    assert len(load(name, text[:-20], on_failure=failures.append)) == 2
    assert len(failures) == 1
