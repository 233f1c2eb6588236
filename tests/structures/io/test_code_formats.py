"""VASP, Quantum ESPRESSO, JSON and the formats that ASE reads for us."""

import gzip
import json

import ase.io
import numpy as np
import pytest
from ase.geometry import cell_to_cellpar
from samples import random_atoms, shared

import orbifield as of
from orbifield.structures.composition import cell_contents


def poscar(comment="x", scale="2", names="Na Cl\n", counts="1 1", mode="Direct", ends=("", "")):
    head = f"{comment}\n{scale}\n2 0 0\n0 2 0\n0 0 2\n{names}{counts}\n{mode}\n"
    return f"{head}0 0 0 {ends[0]}\n.5 .5 .5 {ends[1]}\n"


@pytest.mark.parametrize(
    ("text", "last"),
    [
        (poscar(), [2, 2, 2]),
        (poscar(scale="-64 ! volume"), [2, 2, 2]),
        (poscar(mode="Cartesian"), [1, 1, 1]),
        (poscar(scale="2 4 6", mode="k"), [1, 2, 3]),
        (poscar(names="Na_pv/6a2f\nCl/77\n", counts="1\n1"), [2, 2, 2]),
        (poscar(mode="Selective\ndirect", ends=("T T F", "F F F")) + "\n1 1 1\n1 1 1\n", [2, 2, 2]),
        (poscar("Na Cl", names=""), [2, 2, 2]),
        (poscar("In bulk, NaCl (B1x)", names=""), [2, 2, 2]),
        (poscar("Cl Na", names="", ends=("Na", "Cl1")), [2, 2, 2]),
    ],
)
def test_poscar(load, text, last):
    found = load("POSCAR", text)
    assert found.numbers.tolist() == [11, 17]
    np.testing.assert_allclose(found.positions[1], last)


def test_a_potcar_names_the_species(load, tmp_path):
    (tmp_path / "POTCAR").write_text("TITEL = PAW_PBE K_sv 06Sep2000\nTITEL = PAW_PBE F 08Apr2002")
    assert load("POSCAR", poscar(names="")).numbers.tolist() == [19, 9]


def pw(system, unit="crystal", cards=""):
    return (
        f"&control outdir='./x/' /\n&SYSTEM nat=2, {system} ! a=9\n/\nATOMIC_SPECIES\n"
        f"Fe1 56 Fe.upf\nCO 12 C.pbe.UPF\nATOMIC_POSITIONS {unit}\n"
        f"Fe1 0 0 0\nCO 1/2 5d-1 .5 0 0 1\n{cards}"
    )


@pytest.mark.parametrize(
    ("ibrav", "volume", "first"),
    [
        (1, 64, [4, 0, 0]),
        (2, 16, [-2, 0, 2]),
        (3, 32, [2, 2, 2]),
        (-3, 32, [-2, 2, 2]),
        (4, 96 * 0.75**0.5, [4, 0, 0]),
        (5, 64 * (1 - 3 * 0.04 + 2 * 0.008) ** 0.5, None),
        (-5, 64 * (1 - 3 * 0.04 + 2 * 0.008) ** 0.5, None),
        (6, 96, [4, 0, 0]),
        (7, 48, [2, -2, 3]),
        (8, 120, [4, 0, 0]),
        (9, 60, [2, 2.5, 0]),
        (-9, 60, [2, -2.5, 0]),
        (91, 60, [4, 0, 0]),
        (10, 30, [2, 0, 3]),
        (11, 60, [2, 2.5, 3]),
        (12, 120 * 0.96**0.5, [4, 0, 0]),
        (-12, 120 * 0.91**0.5, [4, 0, 0]),
        (13, 60 * 0.96**0.5, [2, 0, -3]),
        (-13, 60 * 0.91**0.5, [2, 2.5, 0]),
    ],
)
def test_bravais_lattices_of_pw(load, ibrav, volume, first):
    by_length = load("a.in", pw(f"ibrav={ibrav}, A=4, B=5, C=6, cosAB=.2, cosAC=.3"))
    by_celldm = load("a.in", pw(f"ibrav={ibrav}, celldm={4 / 0.529177210903}, 1.25, 1.5, .2, .3"))
    np.testing.assert_allclose(by_length.cells, by_celldm.cells, atol=1e-12)
    assert by_length.volumes[0] == pytest.approx(volume)
    assert by_length.numbers.tolist() == [26, 6]
    if first:
        np.testing.assert_allclose(by_length.cells[0, 0], first, atol=1e-12)


def test_triclinic_cell_and_units_of_pw(load):
    found = load("a.pwi", pw("ibrav=14 A=4 B=5 C=6 cosAB=.2 cosAC=.3 cosBC=.1", "{alat}"))
    assert np.cos(np.radians(cell_to_cellpar(found.cells[0])[3:])) == pytest.approx([0.1, 0.3, 0.2])
    assert found.positions[1] == pytest.approx([2, 2, 2])
    found = load("a.pwi", pw("ibrav=0", "(bohr)", "CELL_PARAMETERS bohr\n9 0 0\n0 9 0\n0 0 9\n"))
    assert found.positions[1, 0] * 18 == pytest.approx(found.cells[0, 0, 0])
    assert found.cells[0, 0, 0] == pytest.approx(4.762595)


@pytest.mark.parametrize(
    "name", ["OUTCAR_Co_moments", "OUTCAR_NiO_soc", "vasprun_relaxation.xml", "vasprun_Fe_atom.xml"]
)
def test_vasp_outputs_agree_with_ase(load, tmp_path, name):
    data = gzip.decompress(shared(f"files/{name}.gz").read_bytes())
    found, twin = load(name, data), ase.io.read(tmp_path / name)
    np.testing.assert_allclose(found.positions, twin.positions, atol=1e-7)
    np.testing.assert_allclose(found.arrays["forces"], twin.get_forces(apply_constraint=False))
    assert found.info["energy"][0] == pytest.approx(twin.get_potential_energy())
    if "OUTCAR" in name:
        moments = twin.get_magnetic_moments()
        if moments.ndim == 2:  # ASE leaves them in the frame of SAXIS, here (1, 1, 1)
            moments = np.outer(moments[:, 2], np.full(3, 3**-0.5))
        np.testing.assert_allclose(found.arrays["magmom"], moments, atol=1e-6)
    if "relaxation" in name:
        with pytest.raises(of.StructureError, match="did not finish"):
            load(name, data[: len(data) // 2])


def test_the_last_step_of_an_outcar(load):
    def step(z):
        return (
            " magnetization (x)\n\n# of ion s tot\n---\n"
            f" 1 0.0 {z}\n direct lattice vectors\n 4.0 0.0 0.0\n 0.0 4.0-10.0\n 0.0 0.0 {z}\n"
            f" POSITION TOTAL-FORCE (eV/Angst)\n ---\n 0 0 {z} 0 0 0\n"
        )

    text = " POTCAR: PAW_PBE Fe_pv 2000\n ions per type = 1\n NSW = 9\n" + step(3.0) + step(5.0)
    found = load("OUTCAR", text + " General timing\n")
    assert found.cells[0, 1:, 2].tolist() == [-10, 5]
    assert found.arrays["magmom"].tolist() == [5]
    with pytest.raises(of.StructureError, match="did not finish"):
        load("OUTCAR", text)


SITE = {"species": [{"element": "Fe", "occu": 0.75}, {"element": "Co", "occu": 0.25}]}
PYMATGEN = {
    "lattice": {"matrix": (3 * np.eye(3)).tolist()},
    "sites": [{**SITE, "abc": [0.5, 0, 0], "properties": {"magmom": [0, 1, 2]}}],
}
OPTIMADE = {
    "lattice_vectors": [[3, 0, 0], [0, 3, 0], [None] * 3],
    "dimension_types": [1, 1, 0],
    "cartesian_site_positions": [[0, 0, 1]],
    "species_at_sites": ["a"],
    "species": [{"name": "a", "chemical_symbols": ["vacancy", "Ti"], "concentration": [0.1, 0.9]}],
}


def test_json_records(load):
    records = [{"material_id": "mp-1", "gap": 2, "structure": PYMATGEN}, PYMATGEN]
    for text in (json.dumps({"data": records}, indent=1), "\n".join(map(json.dumps, records))):
        found = load("a.json", text)
        assert found.ids.tolist() == ["mp-1", "a@1"]
        assert cell_contents(found)[0] == "Fe:0.75 Co:0.25"
        np.testing.assert_equal(found.info["gap"], [2, np.nan])
        assert found.arrays["magmom"].tolist() == [[0, 1, 2]] * 2
        assert found.positions[0].tolist() == [1.5, 0, 0]
    found = load("a.json", json.dumps({"id": "x", "type": "structures", "attributes": OPTIMADE}))
    assert (found.ids[0], cell_contents(found)[0]) == ("x", "Ti:0.9")
    assert found.pbc.tolist() == [[True, True, False]]


@pytest.mark.parametrize(
    "name", ["a.traj", "a.xsf", "geometry.in", "a.json", "a.gen", "a.db", "a.xsd", "XDATCAR"]
)
@pytest.mark.filterwarnings("ignore:::ase")
def test_other_formats_of_ase(tmp_path, name):
    atoms = random_atoms(0, elements=("Fe",))
    ase.io.write(tmp_path / name, atoms)
    found = of.read(tmp_path)
    np.testing.assert_allclose(found.positions, atoms.positions, atol=1e-5)


@pytest.mark.filterwarnings("ignore:::ase")
def test_a_castep_cell_starts_no_program(load, monkeypatch):
    started = []
    monkeypatch.setattr("subprocess.Popen", lambda *args, **_: started.append(args))
    text = "%BLOCK LATTICE_ABC\n3 3 3\n90 90 90\n%ENDBLOCK LATTICE_ABC\n"
    text += "%BLOCK POSITIONS_FRAC\nFe 0 0 0\n%ENDBLOCK POSITIONS_FRAC\n"
    assert load("a.cell", text).volumes[0] == pytest.approx(27)
    assert not started


CRYST1 = "CRYST1    9.000    9.000    9.000  90.00  90.00  90.00 P 21 21 21    4\n"


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("POSCAR", poscar(names=""), "which elements"),
        ("POSCAR", poscar("Fe2O3", names=""), "which elements"),
        ("POSCAR", poscar(names="Na\n"), "1 species but has 2"),
        ("POSCAR", poscar(counts="1 2"), "should have 3 lines"),
        ("POSCAR", poscar() + "0 0 .5\n", "more positions"),
        ("POSCAR", poscar() * 2, "several structures"),
        ("POSCAR", poscar(scale="0"), "scale"),
        ("POSCAR", poscar(mode=""), "Direct or Cartesian"),
        ("POSCAR", poscar(counts="1 99999999999"), "limit"),
        ("a.pwi", pw("ibrav=1 A=4 space_group=221"), "space_group is not supported"),
        ("a.pwi", pw("ibrav=1 A=4", "crystal_sg"), "'crystal_sg' is not supported"),
        ("a.pwi", pw("ibrav=1"), "neither celldm"),
        ("a.pwi", pw("ibrav=15 A=4"), "ibrav = 15"),
        ("a.pwi", pw("ibrav=1 A=4", cards="Fe1 .2 .2 .2\n"), "nat is 2"),
        ("a.json", json.dumps({**OPTIMADE, "assemblies": [{}]}), "assemblies"),
        ("a.json", json.dumps({**OPTIMADE, "structure_features": ["implicit_atoms"]}), "implicit"),
        ("a.json", json.dumps({**PYMATGEN, "sites": [SITE]}), "malformed"),
        ("a.json", json.dumps(PYMATGEN)[:-9], "not valid JSON"),
        ("a.json", "[" * 100_000, "not valid JSON"),
        ("a.res", "CELL 1 4 4 4 90 90 90\nLATT 1\n", "no END"),
        ("a.pdb", CRYST1, "PDB files with symmetry"),
        ("a.pdb", "ATOM      1   Fe MOL     1       0.000   0.000   0.000", "no END"),
        ("a.lmp", "x\n1 atoms\n1 atom types\n", "without masses"),
        ("a.xsf", "CRYSTAL\n", "ASE cannot read it as xsf"),
        ("OUTCAR", " vasp.6\n", "ions per type"),
        ("vasprun.xml", "<modeling>", "no whole <atominfo>"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(load, name, text, cause):
    with pytest.raises(of.StructureError, match=cause):
        load(name, text)


@pytest.mark.parametrize("ending", ["\n", " T T F\n", " ! Fe\n\n", "\r\n"])
def test_a_long_poscar_reads_as_a_short_one_does(tmp_path, ending):
    fractions = np.random.default_rng(0).random((150, 3))
    lines = [" ".join(map(repr, row)) for row in fractions.tolist()]
    header = "long\n1.0\n20 0 0\n0 20 0\n0 0 20\nFe\n150\nDirect\n"
    path = tmp_path / "POSCAR"

    def read(lines):
        path.write_bytes((header + ending.join([*lines, ""])).encode())
        return of.read(path).positions

    np.testing.assert_array_equal(read(lines), 20 * fractions)
    assert read([*lines[:-1], "1/4 0.5D0 0"])[-1].tolist() == [5, 10, 0]
    with pytest.raises(of.OrbifieldError, match="where a number belongs"):
        read([*lines[:-1], "0 x 0"])
    with pytest.raises(of.OrbifieldError, match="the atom list"):
        read([*lines[:-1], "0 0"])
