import itertools

import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk, fcc111, molecule
from hypothesis import given
from hypothesis import strategies as st
from samples import random_atoms, rock_salt, shared, smco5
from scipy.spatial import ConvexHull, HalfspaceIntersection
from scipy.spatial.transform import Rotation

import orbifield as of

SPHERE = 4 * np.pi


def totals(faces, values):
    return np.bincount(faces.centre, values)


def slab(c=20):
    return Atoms("Al2", [(0, 0, 0), (1.25, 1.25, 1.8)], cell=[2.5, 2.5, c], pbc=True)


def slow_solid_angles(atoms, centre, images=3, box=1e7):
    """Qhull on every image in a block of cells, closed by a far box: {offset: solid angle}."""
    shifts = itertools.product(*(range(-images * p, images * p + 1) for p in atoms.pbc.astype(int)))
    points = (
        (np.array(list(shifts)) @ atoms.cell)[:, None] + atoms.positions - atoms.positions[centre]
    )
    points = points.reshape(-1, 3)
    points = points[np.linalg.norm(points, axis=1) > 0]
    walls = np.vstack([points, 2 * box * np.eye(3), -2 * box * np.eye(3)])
    cell = HalfspaceIntersection(
        np.column_stack([walls, -0.5 * (walls**2).sum(axis=1)]), np.zeros(3)
    )
    angles = {}
    for index in {i for facet in cell.dual_facets for i in facet if i < len(points)}:
        normal = points[index] / np.linalg.norm(points[index])
        corners = cell.intersections[[index in facet for facet in cell.dual_facets]]
        plane = np.linalg.svd(normal[None])[2][1:]
        ring = corners[ConvexHull(corners @ plane.T).vertices]
        a = ring / np.linalg.norm(ring, axis=1)[:, None]
        b = np.roll(a, -1, axis=0)
        halves = np.arctan2(np.cross(a, b) @ normal, 1 + (a * b).sum(axis=1) + (a + b) @ normal)
        angles[tuple(points[index])] = abs(2 * halves.sum())
    return angles


@given(seed=st.integers(0, 9999), n_atoms=st.integers(4, 9), pbc=st.tuples(*[st.booleans()] * 3))
def test_faces_equal_qhull_for_any_mix_of_periodic_directions(seed, n_atoms, pbc):
    atoms = random_atoms(seed, n_atoms, pbc)
    faces = of.voronoi(atoms)
    for centre in (0, n_atoms - 1):
        expected = slow_solid_angles(atoms, centre)
        own = faces.centre == centre
        for vector, angle in zip(faces.vector[own], faces.solid_angle[own], strict=True):
            offset = min(expected, key=lambda key: np.linalg.norm(key - vector))
            assert np.linalg.norm(offset - vector) < 1e-9
            assert angle == pytest.approx(expected.pop(offset), abs=1e-10 if all(pbc) else 2e-5)
        assert sum(expected.values()) < 2e-5


@pytest.mark.parametrize(
    ("atoms", "site", "n_faces", "weight", "over_distance"),
    [
        (rock_salt(), 1, 6, 6, 2.127659574),
        (bulk("Fe", a=2.8665), 0, 14, 10.160609692, 3.976352346),
        (bulk("Cu", a=3.615), 0, 12, 12, 4.694484854),
        (bulk("Mg", "hcp", a=2.5, c=2.5 * np.sqrt(8 / 3)), 0, 12, 12, 4.8),
        (bulk("Co", "hcp", a=2.507, c=4.069), 0, 12, 11.907267982, 4.759347621),
        (bulk("Si", a=5.431), 0, 16, 4.538116164, 1.841026604),
        (smco5(), 0, 20, 13.696124433, 4.465345475),
        (smco5(), 1, 12, 9.475948828, 3.648799028),
        (smco5(), 3, 12, 9.475948828, 3.674054101),
        (slab(), 0, 12, 5.993966743, 2.378162876),
        (Atoms("Ar", cell=[30] * 3, pbc=True), 0, 6, 6, 0.2),
        (Atoms("Ar", cell=[1e5] * 3, pbc=True), 0, 6, 6, 6e-5),
        (Atoms("H", cell=[0.8] * 3, pbc=True), 0, 6, 6, 7.5),
    ],
)
def test_reference_values(atoms, site, n_faces, weight, over_distance):
    faces = of.voronoi(atoms)
    assert totals(faces, None)[site] == n_faces
    assert totals(faces, faces.weight)[site] == pytest.approx(weight, abs=1e-9)
    assert totals(faces, faces.weight / faces.distance)[site] == pytest.approx(
        over_distance, abs=1e-9
    )


@pytest.mark.parametrize("noise", [0, 1e-15, 1e-14, 1e-13, 1e-12, 1e-11, 1e-9, 1e-7])
@pytest.mark.parametrize(("atoms", "weight"), [(bulk("Cu", cubic=True), 12), (rock_salt(), 6)])
def test_degenerate_vertices(atoms, weight, noise):
    atoms = atoms.repeat(5)
    atoms.rotate(33, (1, 2, 3), rotate_cell=True)
    atoms.rattle(noise, seed=1)
    faces = of.voronoi(atoms)
    np.testing.assert_allclose(totals(faces, faces.solid_angle), SPHERE, atol=2e-10)
    np.testing.assert_allclose(totals(faces, faces.weight), weight, atol=1e-9 + 200 * noise)
    assert (totals(faces, faces.solid_angle > 1e-5) == weight).all()


@given(seed=st.integers(0, 9999), stretch=st.sampled_from([1, 3, 30, 1000]), axes=st.integers(1, 3))
def test_cells_fill_space_whatever_the_vacuum(seed, stretch, axes):
    atoms = random_atoms(seed, 1 + seed % 20)
    atoms.cell[:axes] *= stretch
    faces = of.voronoi(atoms)
    np.testing.assert_allclose(totals(faces, faces.solid_angle), SPHERE, atol=1e-9)
    assert (faces.area * faces.distance).sum() / 6 == pytest.approx(atoms.get_volume(), rel=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_open_faces_have_the_limit_of_their_solid_angle(seed):
    def angles(atoms):
        turn = Rotation.random(random_state=seed).as_matrix()
        faces = of.voronoi(
            Atoms(atoms.numbers, atoms.positions @ turn, cell=atoms.cell @ turn, pbc=atoms.pbc)
        )
        assert np.isinf(faces.area).all()
        return faces.solid_angle[faces.centre == 0]

    triangle = Atoms("H3", [(0, 0, 0), (1, 0, 0), (0.5, np.sqrt(0.75), 0)])
    sheet = Atoms("Cu", cell=[2.5, 2.5, 0], pbc=(True, True, False))
    wire = Atoms("C", cell=[0, 1.3, 0], pbc=(False, True, False))
    np.testing.assert_allclose(angles(molecule("H2")), [2 * np.pi], atol=1e-11)
    np.testing.assert_allclose(angles(molecule("CO2")), [2 * np.pi] * 2, atol=1e-11)
    np.testing.assert_allclose(angles(triangle), [4 * np.pi / 3] * 2, atol=1e-11)
    np.testing.assert_allclose(angles(sheet), [np.pi] * 4, atol=1e-11)
    np.testing.assert_allclose(angles(wire), [2 * np.pi] * 2, atol=1e-11)


def test_a_lone_atom_has_no_faces():
    assert len(of.voronoi(Atoms("He")).centre) == 0


def test_an_open_slab_is_the_limit_of_a_wide_vacuum():
    open_slab = fcc111("Cu", (4, 4, 4))
    open_slab.rattle(0.1, seed=2)
    closed = open_slab.copy()
    closed.center(vacuum=1e6, axis=2)
    closed.pbc = True
    near = [of.voronoi(atoms) for atoms in (open_slab, closed)]
    sums = [totals(faces, faces.solid_angle / faces.distance) for faces in near]
    np.testing.assert_allclose(*sums, atol=1e-5)


def test_a_cluster_too_large_to_search_at_once_equals_qhull():
    cluster = bulk("Cu", cubic=True).repeat(4)
    cluster.pbc = False
    cluster.rattle(0.2, seed=3)
    faces = of.voronoi(cluster)
    for centre in (0, 7, 100, 255):
        expected = sum(slow_solid_angles(cluster, centre, box=1e8).values())
        assert totals(faces, faces.solid_angle)[centre] == pytest.approx(expected, abs=1e-4)


def test_a_cell_with_thousands_of_faces():
    k = np.arange(3000) + 0.5
    z, turn = 1 - 2 * k / len(k), np.pi * (1 + np.sqrt(5)) * k
    shell = 25 * np.column_stack(
        [np.sqrt(1 - z * z) * np.cos(turn), np.sqrt(1 - z * z) * np.sin(turn), z]
    )
    faces = of.voronoi(Atoms(f"C{len(k) + 1}", [(0, 0, 0), *shell]))
    assert totals(faces, None)[0] == len(k)
    assert totals(faces, faces.solid_angle)[0] == pytest.approx(SPHERE, abs=1e-9)


def test_faces_equal_pymatgen():
    local_env = pytest.importorskip("pymatgen.analysis.local_env")
    from pymatgen.io.ase import AseAtomsAdaptor

    atoms = random_atoms(5, 7)
    structure, faces = AseAtomsAdaptor.get_structure(atoms), of.voronoi(atoms)
    for site in range(3):
        theirs = local_env.VoronoiNN(cutoff=10).get_voronoi_polyhedra(structure, site).values()
        for key in ("solid_angle", "area"):
            ours = np.sort(getattr(faces, key)[faces.centre == site])
            np.testing.assert_allclose(ours, sorted(face[key] for face in theirs), atol=1e-10)


@pytest.mark.parametrize("name", ["formation_energy", "site_moments"])
def test_solid_angles_close_on_every_site_of_real_crystals(name):
    structures = of.read(shared(f"data/{name}.extxyz.gz"))
    for start in range(0, len(structures), 4000):
        faces = of.voronoi(structures[start : start + 4000])
        assert np.abs(totals(faces, faces.solid_angle) - SPHERE).max() < 1e-9
