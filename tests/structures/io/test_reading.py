import bz2
import gzip
import lzma
import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from samples import ROOT, shared

import orbifield as of
from orbifield.structures import list_files
from orbifield.structures.io import streams

XYZ = "1\n\nFe 0 0 0\n"
POSCAR = "x\n1\n3 0 0\n0 3 0\n0 0 3\nCo\n1\nDirect\n0 0 0\n"
CIF = """data_SmCo5
_chemical_formula_sum 'Sm Co5'
_cell_length_a 5.004(2)
_cell_length_b 5.004(2)
_cell_length_c 3.971
_cell_angle_alpha 90
_cell_angle_beta 90
_cell_angle_gamma 120
_symmetry_space_group_name_H-M 'P 6/m m m'
loop_
_atom_site_label
_atom_site_fract_x
_atom_site_fract_y
_atom_site_fract_z
Sm1 0.00000 0.00000 0.00000
Co1 0.33333 0.66667 0.00000
Co2 0.50000 0.00000 0.50000
"""
SAMPLES = {
    "a.cif": CIF,
    "POSCAR": "x\n1.0\n4.000000 0 0\n0 4.000000 0\n0 0 4.000000\nNa Cl\n1 2\nDirect\n"
    "0.000000 0.000000 0.125000\n0.500000 0.500000 0.531250\n0.250000 0.250000 0.781250\n",
    "a.extxyz": '2\nLattice="4 0 0 0 4 0 0 0 4" Properties=species:S:1:pos:R:3:m:R:1  n="a b"\n'
    "Fe 0.00000 0.00000 0.12500 2.25000\nO 2.00000 2.00000 2.12500 0.12500\n",
    "a.pwi": "&system ibrav=2, A=5.4, nat=2 /\nATOMIC_SPECIES\nSi 28 x\nATOMIC_POSITIONS alat\n"
    "Si 0.00000 0.00000 0.00000\nSi 0.25000 0.25000 0.25000\n",
    "a.json": '{"lattice": {"matrix": [[3, 0, 0], [0, 3, 0], [0, 0, 3]]}, "sites": [{"abc": '
    '[0, 0, 0.5], "species": [{"element": "Fe", "occu": 0.5}], "properties": {"m": [1, 2]}}]}',
}
reuses_folder = settings(
    suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60
)


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    return folder


def test_a_folder_gives_its_structures_in_order_and_nothing_else(tmp_path):
    others = [
        "README.md",
        "labels.csv",
        "m.orbi",
        "run1/INCAR",
        "run1/CHGCAR",
        "._a.cif",
        ".git/a.xyz",
    ]
    fill(tmp_path, dict.fromkeys(others, POSCAR) | {"notes.txt": "hi", "settings.json": "{}"})
    files = {"Fe3.7B.XYZ": XYZ, "b.cif": CIF, "b.xyz": XYZ, "c.txt": CIF, "nameless": POSCAR}
    files |= {"run1/POSCAR": POSCAR, "run2/POSCAR": POSCAR, "run2/POSCAR.2": POSCAR}
    (fill(tmp_path, files) / "run2/loop").symlink_to(tmp_path)
    found = of.read(tmp_path)
    ids = ["Fe3.7B", "b.cif", "b.xyz", "c", "nameless", "run1/POSCAR", "run2/POSCAR", "POSCAR.2"]
    assert found.ids.tolist() == ids
    assert list_files(tmp_path) == [tmp_path / name for name in files]
    assert found.sources.tolist() == [str(tmp_path / name) for name in files]


def test_failures_are_all_named_and_cost_nothing_else(tmp_path):
    bad = {"a.cif": "", "b.xyz": "", "d.mol2": "x", "e.coords": "Fe 0.0 0.0 0.0", "f.json": "{"}
    fill(tmp_path, bad | {"c.xyz": XYZ, "h.vasp": POSCAR})
    (tmp_path / "g.cif").symlink_to(tmp_path / "gone")
    with pytest.raises(of.StructureError) as caught:
        of.read(tmp_path)
    failures = []
    assert of.read(tmp_path, on_failure=failures.append).ids.tolist() == ["c", "h"]
    assert failures == caught.value.failures
    assert [f.source for f in failures] == [str(tmp_path / name) for name in [*bad, "g.cif"]]


def test_paths_that_lead_nowhere(tmp_path):
    with pytest.raises(of.OrbifieldError, match="holds no structure files"):
        of.read(fill(tmp_path, {"README": "x"}))
    for path in (tmp_path / "a.cif", ""):
        with pytest.raises(of.OrbifieldError, match="no such file"):
            of.read(path)
    with pytest.raises(of.OrbifieldError, match="not a int"):
        of.read([1])


@pytest.mark.parametrize(("suffix", "module"), [(".gz", gzip), (".bz2", bz2), (".xz", lzma)])
@pytest.mark.parametrize("name", ["a.cif", "a.extxyz"])
def test_compression(load, name, suffix, module):
    data = module.compress(SAMPLES[name].encode())
    found = load(name + suffix, data)
    assert found.ids.tolist() == ["a"]
    np.testing.assert_array_equal(found.positions, load(name, SAMPLES[name]).positions)
    with pytest.raises(of.StructureError, match="damaged or cut short"):
        load(name + suffix, data[:-9])


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_archives(tmp_path, kind):
    files = {"a.cif": CIF, "r1/POSCAR": POSCAR, "r2/POSCAR": POSCAR, "x.xyz": XYZ * 2, "README": ""}
    folder = fill(tmp_path / "in", files)
    found = of.read(shutil.make_archive(tmp_path / "all", kind, folder))
    assert found.ids.tolist() == ["a", "r1/POSCAR", "r2/POSCAR", "x@0", "x@1"]
    np.testing.assert_array_equal(found.positions, of.read(folder).positions)


def test_the_limit_on_decompressed_size(load, monkeypatch):
    monkeypatch.setattr(streams, "MAX_FILE_BYTES", streams.MIB)
    with pytest.raises(of.StructureError, match="limit of 1 MiB"):
        load("a.cif.gz", gzip.compress(b" " * 2 * streams.MIB))


def test_one_cif_needs_no_heavy_library():
    code = (
        "import sys, orbifield; orbifield.read(sys.argv[1]);"
        "assert not {'ase', 'pandas', 'pyarrow', 'spglib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, ROOT / "examples/Fe.cif"], check=True)


def is_read(load, name, data, whole=None):
    """False on our own error, and on any other a failure; else compare with the whole file."""
    failures = []
    found = load(name, data, on_failure=failures.append)
    assert len(found) or failures
    assert not any("is not a valid" in failure.cause for failure in failures) or whole is None
    assert np.isfinite(found.positions).all()
    if len(found) and whole is not None:
        np.testing.assert_array_equal(found[0].species, whole[0].species)
        np.testing.assert_allclose(found[0].positions, whole[0].positions)
    return len(found) > 0


@pytest.mark.parametrize("name", SAMPLES)
def test_a_file_cut_anywhere_is_right_or_refused(load, name):
    data = SAMPLES[name].encode()
    whole = load(name, data)
    verdicts = [is_read(load, name, data[:n], whole) for n in range(len(data) + 1)[-400:]]
    assert verdicts[-1]
    assert not all(verdicts)


EDITS = st.lists(
    st.tuples(
        st.floats(0, 1),
        st.integers(0, 12),
        st.binary(max_size=3)
        | st.sampled_from([b"\n", b" ", b'"', b"'", b"=", b"\\", b";", b"_", b"1e999", b"9" * 30]),
    ),
    min_size=1,
    max_size=4,
)


def garbled(data, edits):
    for place, length, filler in edits:
        start = int(place * len(data))
        data = data[:start] + filler + data[start + length :]
    return data


@pytest.mark.parametrize("name", SAMPLES)
@reuses_folder
@given(edits=EDITS)
def test_a_garbled_file_is_read_or_refused(load, name, edits):
    is_read(load, name, garbled(SAMPLES[name].encode(), edits))


@reuses_folder
@given(choice=st.integers(0, 1000), edits=EDITS)
def test_a_garbled_real_file_is_read_or_refused(load, choice, edits):
    paths = list_files(shared("files"))
    path = paths[choice % len(paths)]
    with streams.open_bytes(str(path)) as file:
        is_read(load, path.name.removesuffix(".gz"), garbled(file.read(), edits))
